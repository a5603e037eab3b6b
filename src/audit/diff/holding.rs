//! What one machine is granted under one policy.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use super::rule::{self, Applicant, DNS_NAME, LABEL, MATCHES_ID, RENAME, SETS_ID};
use super::term::Sense::{Condition, Grant};
use super::term::{Extent, Pattern, Term};
use crate::decision::{Facts, Permission, Reach};
use crate::fleet::{Entry, Purpose, Resolution};
use crate::model::{HostName, is_localhost, is_node_name};
use crate::policy::{Rule, Signer, Template, expand_all};
use crate::text::printable;

/// A machine that some request could be approved for.
pub(super) struct Holding<'a> {
    facts: Facts<'a>,
    reach: &'a Reach<'a>,
    pub entry: &'a Entry,
    pub rule: &'a Rule,
    /// Each with the signer that it counts for, if not for both.
    pub node_names: BTreeMap<&'a str, Option<Signer>>,
    /// The one of them under which it may have most, as only a control-plane node gets the API server's values.
    serves_as: Option<&'a str>,
}

impl<'a> Holding<'a> {
    pub fn new(facts: Facts<'a>, reach: &'a Reach<'a>, entry: &'a Entry) -> Option<Self> {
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
                    |found| matches!(found, Resolution::One(owner) if std::ptr::eq(owner, entry)),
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
    pub fn likeness(&self) -> (*const Rule, bool, Option<bool>) {
        (
            self.rule,
            self.entry.self_reported,
            self.serves_as.map(|name| self.is_control_plane(name)),
        )
    }

    pub fn address(&self, address: IpAddr) -> Permission {
        self.serves_as.map_or(Permission::No, |node| {
            self.reach.address(self.entry, node, address)
        })
    }

    /// All but its addresses. A condition on what it lacks under the `other` policy is no news, and is left out.
    pub fn terms(&self, other: Option<&Self>) -> Vec<Term> {
        let Self {
            entry,
            rule,
            facts: Facts {
                inventory, cluster, ..
            },
            ..
        } = *self;
        let patterns = self.patterns();
        let pattern = |name: &str| patterns.get(name).cloned();
        let named = self
            .node_names
            .iter()
            .map(|(name, only_for)| rule::node_name(name, *only_for).like(pattern(name)));
        let mut terms = Vec::from_iter(named);
        terms.extend((rule.client.rename && self.node_names.len() > 1).then(|| RENAME.of("")));
        if let Some((shown, normal)) = entry.provider_id().zip(inventory.fleet.normal_id(entry)) {
            // One from `enrich` does not contradict an ID of another scheme.
            let extents = [
                Extent::Just(normal),
                Extent::of(entry.machine.provider_id.is_none().then_some("its scheme")),
            ];
            let term = MATCHES_ID.reaching(shown, extents);
            terms.push(term.like(listed("its own")));
        }
        let kept = self
            .node_names
            .keys()
            .filter(|name| other.is_some_and(|o| o.node_names.contains_key(*name)));
        let displaced = kept.filter(|name| self.reach.is_displaced(entry, name));
        let waits = Condition.many(
            "nodeExists",
            "wait for a Node to be deleted, to be the node",
        );
        terms.extend(displaced.map(|name| waits.of(name).like(pattern(name))));

        if let Some(node) = self.serves_as {
            let nodes = match rule.serving.require_node_name_prefix {
                true => self.names_for(Signer::Serving).collect(),
                false => vec![node],
            };
            let names = BTreeSet::from_iter(
                nodes
                    .into_iter()
                    .flat_map(|node| self.reach.names(entry, node)),
            );
            terms.extend(
                names
                    .iter()
                    .map(|name| DNS_NAME.of(name).like(pattern(name.as_str()))),
            );
            let other = other.map(|other| other.rule);
            terms.extend(rule::serving(&rule.serving, other));
            let witnesses = names
                .iter()
                .filter(|_| rule::both_ask_dns(&rule.serving, other));
            let confirms = Grant.many(
                "verifyDNS",
                "have an address confirmed by the DNS records of",
            );
            for name in witnesses {
                let witnesses = self.reach.witnesses(entry, node, name);
                terms.extend(
                    witnesses
                        .iter()
                        .map(|witness| confirms.of(witness).like(pattern(name.as_str()))),
                );
            }
        }

        if self.names_for(Signer::Client).next().is_some() {
            let joins = self.joins(other);
            let both_join =
                !joins.is_empty() && other.is_some_and(|other| !other.joins(None).is_empty());
            let in_the_way = entry
                .possible_node_names()
                .filter(|name| both_join && cluster.nodes.contains_key(name.as_str()));
            let waits = Condition.many("nodeExists", "wait, to join, for the Node");
            terms.extend(in_the_way.map(|name| waits.of(name).like(pattern(name.as_str()))));
            terms.extend(joins);
            terms.extend(
                entry
                    .node_labels(&inventory.policy, rule)
                    .given
                    .into_iter()
                    .map(|(key, value)| {
                        let template = rule
                            .node
                            .labels
                            .get(&key)
                            .filter(|written| written.is_template());
                        let pattern = template
                            .map(|template| Pattern::Made(printable(&format!("{key}={template}"))));
                        LABEL.of(format!("{key}={value}")).like(pattern)
                    }),
            );
            terms.extend(rule::taints(rule));
            let id = entry
                .machine
                .provider_id
                .as_ref()
                .filter(|_| rule.node.set_provider_id);
            terms.extend(id.map(|id| {
                SETS_ID
                    .of(id)
                    .like(Some(Pattern::Made("of its record".into())))
            }));
        }
        terms
    }

    fn joins(&self, other: Option<&Self>) -> Vec<Term> {
        let applicant = self
            .names_for(Signer::Client)
            .next()
            .and_then(|_| self.applicant(other));
        applicant.map_or(Vec::new(), |applicant| {
            rule::joins(&self.facts.inventory.policy, self.rule, applicant)
        })
    }

    /// `None` if no bootstrapper can become it.
    fn applicant(&self, other: Option<&Self>) -> Option<Applicant<'a>> {
        let (entry, inventory) = (self.entry, self.facts.inventory);
        let user = entry.bootstrap_users().next();
        let methods = &self.rule.client.attestation;
        let keys = entry.keys().filter(|key| {
            methods.contains(&key.method) && inventory.fleet.other_holder(entry, *key).is_none()
        });
        let keys = keys
            .map(|key| (key.method.as_str(), key.to_string()))
            .collect();
        let created_at = entry.machine.created_at;
        let is_moved = other.is_some_and(|other| other.entry.machine.created_at != created_at);
        (!entry.self_reported
            && !entry.machine.deleting
            && entry.bootstrap_users().all(|other| Some(other) == user))
        .then_some(Applicant {
            user,
            created_at,
            is_moved,
            keys,
        })
    }

    /// Where each of its names comes from. A constant is the same for all, and needs no pattern.
    fn patterns(&self) -> BTreeMap<HostName, Pattern> {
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
                _ = if template.is_constant() {
                    patterns.remove(&name)
                } else {
                    patterns.insert(name, made(template))
                };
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
