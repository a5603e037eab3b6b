//! What one machine is granted under one policy.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::net::SocketAddr;

use super::rule::{self, Applicant, DNS_NAME, LABEL, MATCHES_ID, RENAME, SETS_ID};
use super::term::Sense::{Condition, Grant};
use super::term::{Extent, Kind, Pattern, Term};
use crate::decision::{Facts, Permission, Reach};
use crate::fleet::{Entry, Purpose, Resolution};
use crate::model::{HostName, Method, is_localhost, is_node_name};
use crate::policy::{ClientRule, NodeRule, Rule, ServingRule, Signer, Template, expand_all};
use crate::text::printable;

const WAITS_FOR_DELETION: Kind = Condition.many(
    "nodeExists",
    "wait for a Node to be deleted, to be the node",
);
const WAITS_TO_JOIN: Kind = Condition.many("nodeExists", "wait, to join, for the Node");
const CONFIRMED_BY: Kind = Grant.many(
    "verifyDNS",
    "have an address confirmed by the DNS records of",
);

/// Where each of a machine's names comes from.
type Patterns = BTreeMap<HostName, Pattern>;

/// A machine that some request could be approved for.
pub(super) struct Holding<'a> {
    facts: Facts<'a>,
    reach: &'a Reach<'a>,
    pub entry: &'a Entry,
    pub rule: &'a Rule,
    /// Each with the signer that it counts for, if not for both.
    pub node_names: BTreeMap<&'a str, Option<Signer>>,
    /// The one of them under which it may have most, as only a control-plane node gets the API
    /// server's values.
    serves_as: Option<&'a str>,
}

impl<'a> Holding<'a> {
    pub(super) fn new(facts: Facts<'a>, reach: &'a Reach<'a>, entry: &'a Entry) -> Option<Self> {
        let serves = facts.inventory.policy.signers.contains(&Signer::Serving);
        let names = entry
            .node_names
            .iter()
            .chain(&entry.linked_names)
            .map(HostName::as_str);
        let names = names
            .filter(|name| is_node_name(name) && !is_localhost(name))
            .filter_map(|name| {
                let resolved = [Purpose::Serving, Purpose::Identity]
                    .map(|purpose| facts.inventory.fleet.resolve(name, purpose));
                match resolved.map(
                    |resolution| matches!(resolution, Resolution::One(owner) if owner.id == entry.id),
                ) {
                    [true, true] => Some((name, None)),
                    [true, false] => serves.then_some((name, Some(Signer::Serving))),
                    [false, true] => Some((name, Some(Signer::Client))),
                    [false, false] => None,
                }
            });
        let mut holding = Self {
            facts,
            reach,
            entry,
            rule: entry.rule.as_ref()?,
            node_names: names.collect(),
            serves_as: None,
        };
        holding.serves_as = holding
            .names_for(Signer::Serving)
            .max_by_key(|name| holding.is_control_plane(name))
            .filter(|_| serves);
        (!holding.node_names.is_empty()).then_some(holding)
    }

    fn names_for(&self, signer: Signer) -> impl Iterator<Item = &'a str> {
        self.node_names
            .iter()
            .filter(move |(_, only)| only.is_none_or(|only| only == signer))
            .map(|(name, _)| *name)
    }

    fn is_control_plane(&self, name: &str) -> bool {
        self.facts
            .cluster
            .nodes
            .get(name)
            .is_some_and(|node| node.is_control_plane())
    }

    /// All that [`Self::address`] goes by, where the machine has no claim.
    pub(super) fn likeness(&self) -> (*const Rule, bool, Option<bool>) {
        (
            self.rule,
            self.entry.self_reported,
            self.serves_as.map(|name| self.is_control_plane(name)),
        )
    }

    pub(super) fn address(&self, address: IpAddr) -> Permission {
        self.serves_as.map_or(Permission::No, |node| {
            self.reach.address(self.entry, node, address)
        })
    }

    /// All but its addresses. A condition on what it lacks under the `other` policy is no news, and
    /// is left out.
    pub(super) fn terms(&self, other: Option<&Self>) -> Vec<Term> {
        let Rule {
            // It only labels the change.
            name: _,
            // Already applied: they gave the machine this rule and its node names.
            selects: _,
            node_names: _,
            spells_out_hostname: _,
            serving,
            client,
            node,
        } = self.rule;
        let patterns = self.patterns();
        let mut terms = self.identity_terms(client, other, &patterns);
        if let Some(node_name) = self.serves_as {
            terms.extend(self.serving_terms(serving, node_name, other, &patterns));
        }
        if self.names_for(Signer::Client).next().is_some() {
            terms.extend(self.join_terms(other, &patterns));
            terms.extend(self.node_terms(node));
        }
        terms
    }

    /// Which Nodes it may be.
    fn identity_terms(
        &self,
        client: &ClientRule,
        other: Option<&Self>,
        patterns: &Patterns,
    ) -> Vec<Term> {
        let entry = self.entry;
        let mut terms = Vec::new();
        for (name, only_for) in &self.node_names {
            terms.push(rule::node_name(name, *only_for).like(patterns.get(*name).cloned()));
        }
        if client.rename && self.node_names.len() > 1 {
            terms.push(RENAME.of(""));
        }
        let normal_id = self.facts.inventory.fleet.normal_id(entry);
        if let Some((shown, normal)) = entry.provider_id().zip(normal_id) {
            // One from `enrich` does not contradict an ID of another scheme.
            let extents = [
                Extent::Just(normal),
                Extent::of(entry.machine.provider_id.is_none().then_some("its scheme")),
            ];
            terms.push(MATCHES_ID.reaching(shown, extents).like(listed("its own")));
        }
        for name in self.node_names.keys() {
            let is_kept = other.is_some_and(|other| other.node_names.contains_key(name));
            if is_kept && self.reach.is_displaced(entry, name) {
                terms.push(
                    WAITS_FOR_DELETION
                        .of(name)
                        .like(patterns.get(*name).cloned()),
                );
            }
        }
        terms
    }

    /// What its serving certificate may hold, but for the addresses.
    fn serving_terms(
        &self,
        serving: &ServingRule,
        node_name: &'a str,
        other: Option<&Self>,
        patterns: &Patterns,
    ) -> Vec<Term> {
        let node_names = if serving.require_node_name_prefix {
            self.names_for(Signer::Serving).collect()
        } else {
            vec![node_name]
        };
        let mut names = BTreeSet::new();
        for node_name in node_names {
            names.extend(self.reach.names(self.entry, node_name));
        }
        let pattern = |name: &HostName| patterns.get(name).cloned();

        let mut terms = Vec::from_iter(
            names
                .iter()
                .map(|name| DNS_NAME.of(name).like(pattern(name))),
        );
        let other = other.map(|other| other.rule);
        terms.extend(rule::serving(serving, other));
        if rule::both_ask_dns(serving, other) {
            for name in &names {
                for witness in self.reach.witnesses(self.entry, node_name, name) {
                    terms.push(CONFIRMED_BY.of(witness).like(pattern(name)));
                }
            }
        }
        terms
    }

    /// How it may join, and the Nodes that are in its way.
    fn join_terms(&self, other: Option<&Self>, patterns: &Patterns) -> Vec<Term> {
        let joins = self.joins(other);
        let both_join =
            !joins.is_empty() && other.is_some_and(|other| !other.joins(None).is_empty());
        let mut terms = Vec::new();
        for name in self.entry.possible_node_names() {
            if both_join && self.facts.cluster.nodes.contains_key(name.as_str()) {
                terms.push(
                    WAITS_TO_JOIN
                        .of(name)
                        .like(patterns.get(name.as_str()).cloned()),
                );
            }
        }
        terms.extend(joins);
        terms
    }

    /// What its Node is given.
    fn node_terms(&self, node: &NodeRule) -> Vec<Term> {
        let mut terms = Vec::new();
        let labels = self
            .entry
            .node_labels(&self.facts.inventory.policy, self.rule);
        for (key, value) in labels.given {
            let template = node
                .labels
                .get(&key)
                .filter(|written| written.is_template());
            let pattern =
                template.map(|template| Pattern::Made(printable(&format!("{key}={template}"))));
            terms.push(LABEL.of(format!("{key}={value}")).like(pattern));
        }
        terms.extend(rule::taints(node));
        if node.set_provider_id
            && let Some(id) = &self.entry.machine.provider_id
        {
            terms.push(
                SETS_ID
                    .of(id)
                    .like(Some(Pattern::Made("of its record".into()))),
            );
        }
        terms
    }

    fn joins(&self, other: Option<&Self>) -> Vec<Term> {
        let applicant = self
            .names_for(Signer::Client)
            .next()
            .and_then(|_| self.applicant(other));
        applicant.map_or(Vec::new(), |applicant| {
            rule::joins(&self.facts.inventory.policy, &self.rule.client, applicant)
        })
    }

    /// `None` if no bootstrapper can become it.
    fn applicant(&self, other: Option<&Self>) -> Option<Applicant<'a>> {
        let entry = self.entry;
        let inventory = self.facts.inventory;
        let awaited = entry.token_gap(&inventory.policy).map(|_| rule::OWN_TOKEN);
        let user = awaited.or(entry.bootstrap_users().next());
        let methods = &self.rule.client.attestation;
        let keys = entry.keys().filter(|key| {
            methods.contains(&key.method()) && inventory.fleet.other_holder(entry, *key).is_none()
        });
        let mut proofs: Vec<_> = keys.map(|key| (key.method(), key.to_string())).collect();
        if let Some(callback) = &self.rule.client.callback {
            for address in inventory
                .fleet
                .exclusive_addresses(entry, &inventory.policy)
            {
                if callback.reaches(address) {
                    proofs.push((
                        Method::Address,
                        SocketAddr::new(address, callback.port).to_string(),
                    ));
                }
            }
        }
        let created_at = entry.machine.created_at;
        let is_moved = other.is_some_and(|other| other.entry.machine.created_at != created_at);
        (!entry.self_reported
            && !entry.machine.deleting
            && entry.bootstrap_users().all(|other| Some(other) == user))
        .then_some(Applicant {
            user,
            created_at,
            is_moved,
            proofs,
        })
    }

    /// A constant name is the same for all machines, and needs no pattern.
    fn patterns(&self) -> Patterns {
        let Self { entry, rule, .. } = *self;
        let made = |template: &Template| Pattern::Made(printable(template.as_str()));
        let mut patterns = BTreeMap::new();
        patterns.extend(
            entry
                .dns_names()
                .filter_map(|(name, _)| Some((name.clone(), listed("that it reports")?))),
        );
        for templates in [&rule.serving.dns_names, &rule.node_names] {
            for (name, template) in expand_all(templates, &entry.machine)
                .into_iter()
                .flatten()
                .rev()
            {
                if template.is_constant() {
                    patterns.remove(&name);
                } else {
                    patterns.insert(name, made(template));
                }
            }
        }
        patterns.extend(
            entry
                .machine
                .hostnames
                .iter()
                .filter_map(|name| Some((name.clone(), listed("{hostname}")?))),
        );
        patterns.extend(
            HostName::parse(&entry.machine.name).map(|name| (name, Pattern::Made("{name}".into()))),
        );
        patterns
    }
}

fn listed(pattern: &str) -> Option<Pattern> {
    Some(Pattern::Listed(pattern.into()))
}
