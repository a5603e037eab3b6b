//! Makes a fleet of the sources' answers.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::claims::Claim;
use super::index::FirstLabel;
use super::merge::{self, Record, Records};
use super::reports::Reports;
use super::shares::expand_fleet;
use super::{Entry, Fleet, Standing, early_ids, enrich};
use crate::model::{ProviderIds, Snapshot, first_label};
use crate::policy::Policy;
use crate::text::limits::ASSURED_EXPANSIONS;

impl Fleet {
    /// `snapshots` holds the last good answer of each of the policy's sources, in their order.
    pub fn new(policy: &Policy, snapshots: &[Arc<Snapshot>]) -> Self {
        let snapshots = &early_ids::lend(policy, snapshots);
        let ids = ProviderIds::new(snapshots.iter().flat_map(|snapshot| &snapshot.aliases));
        let mut groups = merge::group(policy, snapshots, &ids);
        let unmatched = enrich::enrich(policy, snapshots, &ids, &mut groups);
        groups.extend(
            unmatched
                .iter()
                .filter(|record| record.skipped)
                .cloned()
                .map(Records::alone),
        );
        let mut entries: Vec<_> = groups
            .into_iter()
            .map(|records| Entry::assemble(policy, records, None))
            .collect();
        let mut shares = expand_fleet(policy, &mut entries);

        let sources = || {
            policy
                .sources
                .iter()
                .zip(snapshots)
                .enumerate()
                .filter(|(_, (s, _))| s.is_self_reported())
        };
        let enriching = sources().filter(|(_, (source, _))| source.enriches);
        let reports = Reports::new(enriching.flat_map(|(_, (_, s))| &s.machines), &entries);
        if !reports.is_empty() {
            let with_report = |entry: Entry| {
                let node = reports.surely_of(&entry);
                Entry::assemble(policy, entry.records, node)
            };
            entries = entries.into_iter().map(with_report).collect();
            shares = expand_fleet(policy, &mut entries);
        }

        let mut fleet = Self::empty(policy, ids, unmatched);
        let mut bystanders: BTreeMap<_, _> = sources()
            .flat_map(|(index, (_, snapshot))| Record::all(index, snapshot))
            .map(|record| {
                (
                    record.machine.name.clone(),
                    Record {
                        skipped: true,
                        ..record
                    },
                )
            })
            .collect();
        entries.sort_by_key(|entry| (!entry.is_skipped(), entry.self_reported));
        fleet.entries.reserve_exact(entries.len());
        for mut entry in entries {
            if entry.self_reported && fleet.is_taken(&entry.machine.name) {
                continue;
            }
            // What a doubt takes from a machine must not become free for the others.
            let mut doubts = Vec::from_iter(
                (!entry.records.disputed.is_empty()).then(|| entry.with_disputed(policy)),
            );
            let unattached = if entry.reported.is_none() {
                reports.fitting(&entry)
            } else {
                Vec::new()
            };
            doubts.extend(
                unattached
                    .into_iter()
                    .map(|node| Entry::assemble(policy, entry.records.clone(), Some(node))),
            );
            // The reports in doubt have no share of their own.
            let [for_node_names, for_dns_names, _] = shares;
            doubts.iter_mut().for_each(|doubt| {
                doubt.expand([for_node_names, for_dns_names, ASSURED_EXPANSIONS])
            });
            // With too many names to go through, it could not be known whether it has a Node already.
            entry.overflow = entry
                .overflow
                .or(doubts.iter().find_map(|doubt| doubt.overflow));
            fleet.claim(&entry, !entry.is_skipped() && entry.overflow.is_none());
            for doubt in doubts {
                fleet.claim(&doubt, false);
                let more = Vec::from_iter(
                    doubt
                        .indexed_node_names()
                        .filter(|name| !entry.node_names.contains(name))
                        .cloned(),
                );
                entry.disputed_names.extend(more);
                entry.disputed_rests.extend(doubt.rests);
            }
            entry
                .reported
                .iter()
                .for_each(|node| _ = bystanders.remove(&node.name));
            fleet.push(entry);
        }
        for record in bystanders.into_values() {
            let mut entry = Entry::assemble(policy, Records::alone(record), None);
            entry.expand(shares);
            fleet.claim(&entry, false);
            fleet.push(entry);
        }
        fleet.sort();
        fleet
    }

    /// A Node is a machine of its own only under a name that no other has.
    fn is_taken(&self, name: &str) -> bool {
        !self.node_names.on(name).is_empty()
            || self
                .dns_names
                .on(name)
                .iter()
                .chain(self.rests.on_name(name))
                .any(|claim| claim.word.is_listed())
    }

    /// Makes these values the claims of the entry that comes next. Without `answers_to_names`, its node names are
    /// only kept from the others.
    fn claim(&mut self, entry: &Entry, answers_to_names: bool) {
        let index = self.entries.len();
        let claim = |word| Claim { word, entry: index };
        let own = claim(entry.word(Standing::Own));
        self.rests.add(entry, index);
        let node_names = if answers_to_names {
            &mut self.node_names
        } else {
            &mut self.other_names
        };
        entry
            .node_names
            .iter()
            .for_each(|name| node_names.add(name.clone(), own));
        let linked_names = if answers_to_names {
            &mut self.linked_names
        } else {
            &mut self.other_names
        };
        let only_linked = entry
            .linked_names
            .iter()
            .filter(|name| !entry.node_names.contains(name));
        only_linked.for_each(|name| linked_names.add(name.clone(), own));
        if !(entry.self_reported && entry.is_skipped()) {
            let others = entry
                .machine
                .own_names()
                .filter(|name| !entry.node_names.contains(name));
            others.for_each(|name| self.other_names.add(name, own));
        }

        for (name, standing) in entry
            .dns_names()
            .filter(|(_, standing)| *standing != Standing::Common)
        {
            self.dns_names
                .add(name.clone(), claim(entry.word(standing)));
            let first =
                first_label(name.as_str()).filter(|first| entry.indexed_standing(first).is_none());
            if first.is_some() && !entry.self_reported {
                self.first_labels
                    .entry(FirstLabel(name.clone()))
                    .or_insert(index);
            }
        }
        entry
            .machine
            .addresses
            .iter()
            .for_each(|address| self.addresses.add(*address, own));
        for address in entry.reported.iter().flat_map(|node| &node.addresses) {
            self.addresses
                .add(*address, claim(entry.word(Standing::Reported)));
        }
        entry
            .possible_keys()
            .for_each(|key| self.keys.add(key, own));
        for network in &entry.machine.networks {
            self.networks.add(*network, own);
            self.network_lengths.insert(network.length());
        }
    }

    fn push(&mut self, entry: Entry) {
        if let Some(node) = entry
            .machine
            .node_ref
            .as_deref()
            .filter(|node| entry.indexed_standing(node).is_none())
        {
            self.node_refs
                .entry(node.into())
                .or_insert(self.entries.len());
        }
        self.entries.push(entry);
    }
}
