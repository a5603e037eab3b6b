//! What a source with no usable answer leaves unknown: everything, with the one exception spelled out here.

use std::collections::HashMap;
use std::net::IpAddr;

use jiff::Timestamp;

use super::{Entry, Inventory, Purpose, Resolution, Standing};
use crate::model::{HostName, IdMatch, Node};
use crate::policy::{Match, SourceSpec, Template};

/// What a machine is about to be given.
#[derive(Default)]
pub(crate) struct Grant<'a> {
    pub node_names: Vec<&'a str>,
    pub dns_names: Vec<&'a str>,
    pub addresses: Vec<IpAddr>,
    pub is_bootstrap: bool,
    /// The cluster's, unless it is settled that the machine has no other.
    pub nodes: Option<&'a HashMap<String, Node>>,
}

/// The sources that have no usable answer, by their index.
pub(crate) struct Silence<'a> {
    inventory: &'a Inventory,
    silent: Vec<usize>,
}

impl Inventory {
    pub(crate) fn silence(&self, now: Timestamp) -> Silence<'_> {
        let is_usable = |index: &usize| {
            self.health
                .get(*index)
                .is_some_and(|h| h.is_usable(now, self.policy.max_stale))
        };
        Silence {
            inventory: self,
            silent: (0..self.policy.sources.len())
                .filter(|index| !is_usable(index))
                .collect(),
        }
    }
}

impl Silence<'_> {
    pub fn first(&self) -> Option<usize> {
        self.silent.first().copied()
    }

    /// Whether a silent source could give the machine more node names.
    pub fn may_hide_names(&self, entry: &Entry) -> bool {
        let adds = |index: &usize| {
            self.inventory
                .policy
                .sources
                .get(*index)
                .is_some_and(|s| s.enriches && !s.is_self_reported())
        };
        let lends = |index: &usize| {
            self.inventory
                .policy
                .sources
                .get(*index)
                .is_some_and(|s| s.capabilities.lends_provider_ids)
        };
        entry.machine.provider_id.is_none() && self.silent.iter().any(lends)
            || self.silent.iter().any(adds)
                && entry
                    .rule
                    .iter()
                    .flat_map(|rule| &rule.node_names)
                    .any(Template::follows_other_records)
    }

    /// The source that the grant must wait for. It need not wait if the machine is live, a usable source lists all
    /// of it as the machine's own, and no silent one could hold a record that restricts the machine.
    pub fn withholds<'g>(&self, entry: &Entry, grant: impl FnOnce() -> Grant<'g>) -> Option<usize> {
        let (any, grant) = (self.first()?, grant());
        let sources = || {
            self.silent
                .iter()
                .filter_map(|index| Some((*index, self.inventory.policy.sources.get(*index)?)))
        };
        let restricting =
            sources().find(|(index, source)| self.could_restrict(entry, &grant, *index, source));
        let lean = entry.enriched_only_by(&self.inventory.policy, |source| {
            !self.silent.contains(&source)
        });
        match restricting {
            Some((index, _)) => Some(index),
            None if entry.self_reported || entry.machine.deleting || !owns(entry, &grant) => {
                Some(any)
            }
            None if owns(&lean, &grant) => None,
            None => Some(
                entry
                    .records
                    .enriching
                    .iter()
                    .map(|r| r.source)
                    .find(|s| self.silent.contains(s))
                    .unwrap_or(any),
            ),
        }
    }

    fn could_restrict(
        &self,
        entry: &Entry,
        grant: &Grant,
        index: usize,
        source: &SourceSpec,
    ) -> bool {
        let capabilities = &source.capabilities;
        // That a key is the machine's alone rests on no one else having it.
        let rests_on_key = grant.is_bootstrap
            && entry
                .rule
                .as_ref()
                .is_some_and(|rule| rule.client.needs_proof());
        if source.is_self_reported() {
            false
        } else if rests_on_key && capabilities.has_keys {
            true
        } else if source.enriches {
            grant.is_bootstrap && !capabilities.no_bootstrap_users
                || self.could_have_another_node(entry, grant)
        } else {
            let could_merge = entry.machine.provider_id.is_some() && !capabilities.no_provider_ids;
            entry.is_listed_by(index)
                || could_merge
                    && (!capabilities.no_deletions
                        || grant.is_bootstrap
                        || self.could_change_rule(entry, index))
        }
    }

    /// Whether another record could give the machine the name of a Node that now seems to be nobody's. Any such
    /// Node holds a bootstrap. A node that has its identity already waits only for an older one that looks its own.
    fn could_have_another_node(&self, entry: &Entry, grant: &Grant) -> bool {
        let Some((rule, nodes)) = entry.rule.as_ref().zip(grant.nodes) else {
            return false;
        };
        let own = grant.node_names.last().and_then(|name| nodes.get(*name));
        let is_rival = |node: &Node| {
            let is_namesake = |name: &HostName| {
                name.as_str().split('.').next() == node.meta.name.split('.').next()
            };
            !rule.client.rename
                && node.not_ready_since.is_none()
                && own.is_none_or(|own| node.meta.creation_timestamp <= own.meta.creation_timestamp)
                && self.inventory.fleet.id_match(entry, node).map_or_else(
                    || entry.node_names.iter().any(is_namesake),
                    |id_match| id_match == IdMatch::Same,
                )
        };
        let is_stray = |name: &String| match self.inventory.fleet.resolve(name, Purpose::Serving) {
            Resolution::One(entry) => entry.self_reported,
            Resolution::Ambiguous(..) => false,
            Resolution::Unknown => true,
        };
        self.may_hide_names(entry)
            && nodes
                .values()
                .any(|node| (grant.is_bootstrap || is_rival(node)) && is_stray(&node.meta.name))
    }

    /// A record with the same providerID adds labels. An earlier source's also replaces them, and the name.
    fn could_change_rule(&self, entry: &Entry, index: usize) -> bool {
        let (policy, machine, replaces) = (
            &self.inventory.policy,
            &entry.machine,
            index < entry.source(),
        );
        let Some(rule) = &entry.rule else { return true };
        let could_list = |name: &str| {
            let mut named = policy
                .sources
                .iter()
                .enumerate()
                .filter(|(_, source)| source.name == name);
            named.any(|(other, _)| self.silent.contains(&other) || entry.is_listed_by(other))
        };
        let could_fit = |selects: &Match| {
            let name_fits = selects
                .name
                .as_ref()
                .is_none_or(|p| p.matches(machine.name.trim_end_matches('.')));
            // A label that a later source gave would yield to this one's.
            let first = &entry.records.first.machine.labels;
            let labels_can = selects
                .labels
                .iter()
                .all(|(key, value)| first.get(key).is_none_or(|has| has == value));
            selects
                .source
                .as_ref()
                .is_none_or(|wanted| could_list(&wanted.value))
                && (replaces || (name_fits && labels_can))
        };
        let own = &rule.selects;
        let is_lent =
            |key: &String| replaces || !entry.records.first.machine.labels.contains_key(key);
        policy
            .rules
            .iter()
            .take_while(|earlier| earlier.name != rule.name)
            .any(|earlier| could_fit(&earlier.selects))
            || own.labels.keys().any(is_lent)
            || (replaces
                && own
                    .name
                    .as_ref()
                    .is_some_and(|pattern| pattern.as_str() != ".*"))
    }
}

/// Whether inventories give the machine all of it, so that none of it rests on nobody else having it.
fn owns(entry: &Entry, grant: &Grant) -> bool {
    let is_named = |name: &&str| {
        entry
            .node_names
            .iter()
            .chain(&entry.linked_names)
            .any(|own| own.as_str() == *name)
    };
    grant.node_names.iter().all(is_named)
        && grant
            .dns_names
            .iter()
            .all(|name| entry.name_standing(name) == Some(Standing::Own))
        && grant
            .addresses
            .iter()
            .all(|address| entry.machine.owns(*address))
}
