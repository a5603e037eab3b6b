//! Finds the machine for each record under `enrich`. What Nodes report is joined later, by node
//! name, in `reports`.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::records::{Record, Records};
use crate::model::{HostName, Machine, Network, ProviderIds, Snapshot};
use crate::policy::{Policy, SourceSpec};

/// A record that fits very many machines is disputed by only so many. That is enough to keep its
/// values from all of them.
const MAX_DISPUTANTS: usize = 8;

/// Attaches each record under `enrich` to its machine, and returns the records that fit none.
pub(super) fn enrich(
    policy: &Policy,
    snapshots: &[Arc<Snapshot>],
    ids: &ProviderIds,
    groups: &mut [Records],
) -> Vec<Record> {
    let mut strays = Vec::new();
    for (source, snapshot) in policy.sources.iter().zip(snapshots) {
        if source.enriches && !source.is_self_reported() {
            let fits = Finder::new(policy, source, ids, groups).fit_all(source, snapshot);
            attach(fits, ids, groups, &mut strays);
        }
    }
    for group in groups {
        group.disputed.sort_unstable();
    }
    strays.sort_unstable();
    strays
}

/// A record, with the positions of the groups that it fits.
struct Fit {
    record: Record,
    groups: Vec<usize>,
}

/// A record enriches a machine only if it fits no other machine, and no other record of its source
/// fits that machine or has its providerID. Any other fit is a dispute.
fn attach(fits: Vec<Fit>, ids: &ProviderIds, groups: &mut [Records], strays: &mut Vec<Record>) {
    let normal_id = |record: &Record| {
        let id = record.machine.provider_id.as_ref()?;
        Some(ids.normal(id).into_owned())
    };
    let mut records_per_group: HashMap<usize, usize> = HashMap::new();
    let mut records_per_id: HashMap<String, usize> = HashMap::new();
    for fit in &fits {
        for position in &fit.groups {
            *records_per_group.entry(*position).or_default() += 1;
        }
        if let Some(id) = normal_id(&fit.record) {
            *records_per_id.entry(id).or_default() += 1;
        }
    }

    for fit in fits {
        if fit.groups.is_empty() {
            strays.push(fit.record);
            continue;
        }
        let is_doubled =
            normal_id(&fit.record).is_some_and(|id| records_per_id.get(&id) != Some(&1));
        let is_sound = !fit.record.skipped && !is_doubled && fit.groups.len() == 1;
        for position in &fit.groups {
            let Some(group) = groups.get_mut(*position) else {
                continue;
            };
            if is_sound && records_per_group.get(position) == Some(&1) {
                group.enriching.push(fit.record.clone());
            } else {
                group.disputed.push(fit.record.clone());
            }
        }
    }
}

/// What a record and a machine must have in common.
#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    ProviderId(Cow<'a, str>),
    Name(HostName),
    /// The name of a machine that has no providerID.
    NameWithoutId(HostName),
    /// An address stands as a network of one.
    Network(Network),
}

/// Live machines sort first, then deleting ones, then those that are only Nodes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_node: bool,
    is_deleting: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    rank: Rank,
    /// Its position among the groups.
    group: usize,
}

/// The machines, indexed for the records of one source.
struct Finder<'a> {
    ids: &'a ProviderIds,
    by_address: bool,
    /// The prefix lengths of the networks among the keys.
    lengths: BTreeSet<u8>,
    /// Best first.
    candidates: HashMap<Key<'a>, Vec<Candidate>>,
}

impl<'a> Finder<'a> {
    fn new(
        policy: &Policy,
        source: &SourceSpec,
        ids: &'a ProviderIds,
        groups: &'a [Records],
    ) -> Self {
        let mut finder = Self {
            ids,
            by_address: source.capabilities.joins_by_address,
            lengths: BTreeSet::new(),
            candidates: HashMap::new(),
        };
        for (group, records) in groups.iter().enumerate() {
            let rank = Rank {
                is_node: policy
                    .source(records.first.source)
                    .is_some_and(SourceSpec::is_self_reported),
                is_deleting: records.is_deleting(),
            };
            let candidate = Candidate { rank, group };
            if !finder.by_address {
                finder.add_by_identity(&records.first.machine, candidate);
            } else if !rank.is_node {
                // A Node is never found by address, since a kubelet reports any that it likes.
                finder.add_by_address(records, candidate);
            }
        }
        for candidates in finder.candidates.values_mut() {
            candidates.sort_unstable();
            candidates.dedup();
        }
        finder
    }

    fn add_by_identity(&mut self, machine: &'a Machine, candidate: Candidate) {
        if let Some(id) = &machine.provider_id {
            self.add(Key::ProviderId(self.ids.normal(id)), candidate);
        }
        if let Some(name) = HostName::parse(&machine.name) {
            if machine.provider_id.is_none() {
                self.add(Key::NameWithoutId(name.clone()), candidate);
            }
            self.add(Key::Name(name), candidate);
        }
    }

    fn add_by_address(&mut self, records: &Records, candidate: Candidate) {
        for Record { machine, .. } in records.listed() {
            let addresses = machine.addresses.iter().copied().map(Network::single);
            for network in addresses.chain(machine.networks.iter().copied()) {
                self.lengths.insert(network.length());
                self.add(Key::Network(network), candidate);
            }
        }
    }

    fn add(&mut self, key: Key<'a>, candidate: Candidate) {
        self.candidates.entry(key).or_default().push(candidate);
    }

    fn fit_all(&self, source: &SourceSpec, snapshot: &Snapshot) -> Vec<Fit> {
        let mut fits = Vec::new();
        for record in Record::all(source.id, snapshot) {
            let groups = self.best_groups(&record.machine);
            fits.push(Fit { record, groups });
        }
        fits
    }

    /// Of the machines that the record fits, those of the best rank.
    fn best_groups(&self, record: &Machine) -> Vec<usize> {
        let mut fitting: Vec<Candidate> = Vec::new();
        for key in self.keys_of(record) {
            if let Some(candidates) = self.candidates.get(&key) {
                fitting.extend(candidates.iter().take(MAX_DISPUTANTS));
            }
        }
        fitting.sort_unstable();
        fitting.dedup();
        let best_rank = fitting.first().map(|candidate| candidate.rank);
        fitting.retain(|candidate| Some(candidate.rank) == best_rank);
        fitting.iter().map(|candidate| candidate.group).collect()
    }

    fn keys_of<'r>(&'r self, record: &'r Machine) -> Vec<Key<'r>> {
        if self.by_address {
            let Some(address) = record.connection_ip else {
                return Vec::new();
            };
            let around = |length: &u8| Network::around(address, *length);
            let networks = self.lengths.iter().filter_map(around);
            return networks.map(Key::Network).collect();
        }
        let name = HostName::parse(&record.name);
        let mut keys = Vec::new();
        match &record.provider_id {
            Some(id) => {
                keys.push(Key::ProviderId(self.ids.normal(id)));
                keys.extend(name.map(Key::NameWithoutId));
            }
            None => keys.extend(name.map(Key::Name)),
        }
        keys
    }
}
