//! What may still be approved while a source has no usable answer.
//!
//! A silent source could hold any record, so as a rule every approval waits for it. The one
//! exception is in [`Silence::awaited_source`].

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use jiff::Timestamp;

use super::{Entry, Inventory, Purpose, Resolution, Standing};
use crate::model::{HostName, IdMatch, Node};
use crate::policy::{Match, Rule, SourceId, SourceSpec, Template};

/// What a machine is about to be given.
#[derive(Default)]
pub(crate) struct Grant<'a> {
    /// The last is the name that is asked for.
    pub node_names: Vec<&'a str>,
    pub dns_names: Vec<&'a str>,
    pub addresses: Vec<IpAddr>,
    pub is_bootstrap: bool,
    /// The cluster's Nodes, unless it is settled that the machine has no other.
    pub nodes: Option<&'a HashMap<String, Node>>,
}

impl Grant<'_> {
    /// Whether inventories give the machine all of this, so that no part of it rests on nobody else
    /// having it.
    fn is_owned_by(&self, entry: &Entry) -> bool {
        let is_node_name = |name: &&str| {
            let mut own_names = entry.node_names.iter().chain(&entry.linked_names);
            own_names.any(|own| own.as_str() == *name)
        };
        let is_own_name = |name: &&str| entry.name_standing(name) == Some(Standing::Own);
        self.node_names.iter().all(is_node_name)
            && self.dns_names.iter().all(is_own_name)
            && self.addresses.iter().all(|ip| entry.machine.owns(*ip))
    }
}

/// The sources that have no usable answer.
pub(crate) struct Silence<'a> {
    inventory: &'a Inventory,
    /// In the policy's order.
    silent: Vec<&'a SourceSpec>,
}

impl Inventory {
    pub(crate) fn silence(&self, now: Timestamp) -> Silence<'_> {
        self.silence_after(self.policy.max_stale, now)
    }

    /// `maxStale` keeps nodes that have joined going. For a bootstrap, no failing source has a
    /// usable answer.
    pub(crate) fn silence_for_bootstrap(&self, now: Timestamp) -> Silence<'_> {
        self.silence_after(Duration::ZERO, now)
    }

    fn silence_after(&self, max_stale: Duration, now: Timestamp) -> Silence<'_> {
        let is_silent = |source: &&SourceSpec| !self.health_of(source.id).is_usable(now, max_stale);
        Silence {
            inventory: self,
            silent: self.policy.sources.iter().filter(is_silent).collect(),
        }
    }
}

impl<'a> Silence<'a> {
    pub(crate) fn first_source(&self) -> Option<&'a SourceSpec> {
        self.silent.first().copied()
    }

    fn silent_source(&self, id: SourceId) -> Option<&'a SourceSpec> {
        self.silent.iter().copied().find(|source| source.id == id)
    }

    fn is_silent(&self, id: SourceId) -> bool {
        self.silent_source(id).is_some()
    }

    /// Whether a silent source could give the machine more node names.
    pub(crate) fn may_hide_names(&self, entry: &Entry) -> bool {
        let lends_ids = |source: &&SourceSpec| source.capabilities.lends_provider_ids;
        if entry.machine.provider_id.is_none() && self.silent.iter().any(lends_ids) {
            return true;
        }
        let Some(rule) = &entry.rule else {
            return false;
        };
        let adds_values = |source: &&SourceSpec| source.enriches && !source.is_self_reported();
        self.silent.iter().any(adds_values)
            && rule.node_names.iter().any(Template::follows_other_records)
    }

    /// The source that the grant must wait for. It need not wait if no silent source could hold a
    /// record that restricts the machine, the machine is live, and usable sources list all of the
    /// grant as the machine's own.
    pub(crate) fn awaited_source<'g>(
        &self,
        entry: &Entry,
        grant: impl FnOnce() -> Grant<'g>,
    ) -> Option<&'a SourceSpec> {
        let first_silent = self.first_source()?;
        let grant = grant();
        for source in &self.silent {
            if self.could_restrict(source, entry, &grant) {
                return Some(source);
            }
        }
        if entry.self_reported || entry.machine.deleting || !grant.is_owned_by(entry) {
            return Some(first_silent);
        }
        let without_silent =
            entry.enriched_only_by(&self.inventory.policy, |source| !self.is_silent(source));
        if grant.is_owned_by(&without_silent) {
            return None;
        }
        // Part of the grant rests on what a silent source said earlier.
        let silent_enricher = entry
            .records
            .enriching
            .iter()
            .find_map(|record| self.silent_source(record.source));
        Some(silent_enricher.unwrap_or(first_silent))
    }

    /// Whether the silent `source` could hold a record that takes the grant from the machine.
    fn could_restrict(&self, source: &SourceSpec, entry: &Entry, grant: &Grant) -> bool {
        if source.is_self_reported() {
            return false;
        }
        let capabilities = &source.capabilities;

        // A key or an address proves a machine only if no other record lists it.
        if grant.is_bootstrap
            && let Some(rule) = &entry.rule
            && (rule.client.callback.is_some() || rule.client.takes_keys() && capabilities.has_keys)
        {
            return true;
        }
        if source.enriches {
            let could_name_user = grant.is_bootstrap && !capabilities.no_bootstrap_users;
            return could_name_user || self.could_have_another_node(entry, grant);
        }
        if entry.has_record_in(source.id) {
            return true;
        }
        let could_merge = entry.machine.provider_id.is_some() && !capabilities.no_provider_ids;
        if !could_merge {
            return false;
        }
        !capabilities.no_deletions || grant.is_bootstrap || self.could_change_rule(source, entry)
    }

    /// Whether an unseen record could give the machine the name of a Node that now seems to be
    /// nobody's. Any such Node makes a bootstrap wait. A node that already has its identity waits
    /// only for an older Node that looks like the same machine.
    fn could_have_another_node(&self, entry: &Entry, grant: &Grant) -> bool {
        let (Some(rule), Some(nodes)) = (&entry.rule, grant.nodes) else {
            return false;
        };
        if !self.may_hide_names(entry) {
            return false;
        }
        if grant.is_bootstrap {
            return nodes.values().any(|node| self.is_unlisted(node));
        }
        if rule.client.rename {
            return false;
        }
        let own = grant.node_names.last().and_then(|name| nodes.get(*name));
        nodes.values().any(|node| {
            let created = node.meta.creation_timestamp;
            node.not_ready_since.is_none()
                && own.is_none_or(|own| created <= own.meta.creation_timestamp)
                && self.resembles(entry, node)
                && self.is_unlisted(node)
        })
    }

    /// Whether no inventory's machine has the Node's name.
    fn is_unlisted(&self, node: &Node) -> bool {
        let fleet = &self.inventory.fleet;
        match fleet.resolve(&node.meta.name, Purpose::Serving) {
            Resolution::One(owner) => owner.self_reported,
            Resolution::Ambiguous(..) => false,
            Resolution::Unknown => true,
        }
    }

    /// Goes by the providerIDs where they compare, and else by the first label of the names.
    fn resembles(&self, entry: &Entry, node: &Node) -> bool {
        if let Some(id_match) = self.inventory.fleet.id_match(entry, node) {
            return id_match == IdMatch::Same;
        }
        let label = node.meta.name.split('.').next();
        let is_namesake = |name: &HostName| name.as_str().split('.').next() == label;
        entry.node_names.iter().any(is_namesake)
    }

    /// Whether a record in the silent `source` with the machine's providerID could move it to
    /// another rule. Such a record adds labels. If its source comes before the one that names the
    /// machine, it also replaces the labels and the name.
    fn could_change_rule(&self, source: &SourceSpec, entry: &Entry) -> bool {
        let Some(rule) = &entry.rule else {
            return true;
        };
        let replaces = source.id < entry.source_id();
        for earlier in &self.inventory.policy.rules {
            if earlier.name == rule.name {
                break;
            }
            if self.could_be_listed(&earlier.selects, entry)
                && (replaces || could_fit_with_more_labels(&earlier.selects, entry))
            {
                return true;
            }
        }
        could_stop_fitting(rule, entry, replaces)
    }

    /// Whether the source that `selects` asks for, if any, lists the machine or could do so.
    fn could_be_listed(&self, selects: &Match, entry: &Entry) -> bool {
        let Some(wanted) = &selects.source else {
            return true;
        };
        self.inventory.policy.sources.iter().any(|source| {
            source.name == wanted.value
                && (self.is_silent(source.id) || entry.has_record_in(source.id))
        })
    }
}

/// Only the labels of the machine's first record are safe from a later source's record.
fn could_fit_with_more_labels(selects: &Match, entry: &Entry) -> bool {
    let name = entry.machine.name.trim_end_matches('.');
    let fixed = &entry.records.first.machine.labels;
    selects.name.as_ref().is_none_or(|p| p.matches(name))
        && selects
            .labels
            .iter()
            .all(|(key, wanted)| fixed.get(key).is_none_or(|value| value == wanted))
}

/// Whether the machine's own rule selects it by something that an unseen record could change.
fn could_stop_fitting(rule: &Rule, entry: &Entry, replaces: bool) -> bool {
    let selects = &rule.selects;
    if replaces {
        let by_name = selects.name.as_ref().is_some_and(|p| p.as_str() != ".*");
        return by_name || !selects.labels.is_empty();
    }
    let fixed = &entry.records.first.machine.labels;
    selects.labels.keys().any(|key| !fixed.contains_key(key))
}
