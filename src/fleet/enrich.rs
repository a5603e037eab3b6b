//! Finds the machine for each record under `enrich`. What Nodes report is joined later, by node name.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::merge::{Record, Records};
use crate::model::{HostName, Machine, Network, ProviderIds, Snapshot};
use crate::policy::Policy;

/// Of a record that fits many machines, this many keep its values from the rest.
const DISPUTANTS: usize = 8;

#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    Provider(Cow<'a, str>),
    Name(HostName),
    /// Only machines that have no providerID stand under this key.
    NameAlone(HostName),
    /// An address stands as a network of one.
    Network(Network),
}

/// Gives each record to the one machine that it fits, if no other record of its source fits that machine. Any
/// other fit is a dispute. Gives back the records that fit none.
pub fn enrich(
    policy: &Policy,
    snapshots: &[Arc<Snapshot>],
    ids: &ProviderIds,
    groups: &mut [Records],
) -> Vec<Record> {
    let mut unmatched = Vec::new();
    for (index, (source, snapshot)) in policy.sources.iter().zip(snapshots).enumerate() {
        if !source.enriches || source.is_self_reported() {
            continue;
        }
        let fitting = {
            let finder = Finder::new(policy, ids, groups, source.capabilities.joins_by_address);
            Vec::from_iter(
                Record::all(index, snapshot).map(|record| (finder.fits(&record.machine), record)),
            )
        };
        let mut suitors: HashMap<usize, usize> = HashMap::new();
        fitting
            .iter()
            .flat_map(|(fits, _)| fits)
            .for_each(|group| *suitors.entry(*group).or_default() += 1);
        let mut holders: HashMap<String, usize> = HashMap::new();
        let id_of = |record: &Record| {
            Some(
                ids.normal(record.machine.provider_id.as_ref()?)
                    .into_owned(),
            )
        };
        fitting
            .iter()
            .filter_map(|(_, record)| id_of(record))
            .for_each(|id| *holders.entry(id).or_default() += 1);
        for (fits, record) in fitting {
            let is_doubled = id_of(&record).is_some_and(|id| holders.get(&id) != Some(&1));
            for group in &fits {
                let is_sure = !record.skipped
                    && !is_doubled
                    && fits.len() == 1
                    && suitors.get(group) == Some(&1);
                let Some(records) = groups.get_mut(*group) else {
                    continue;
                };
                if is_sure {
                    &mut records.enriching
                } else {
                    &mut records.disputed
                }
                .push(record.clone());
            }
            unmatched.extend(fits.is_empty().then_some(record));
        }
    }
    for records in groups {
        records.disputed.sort_unstable();
    }
    unmatched.sort_unstable();
    unmatched
}

/// Whether a machine is only a Node, and whether it is deleting.
type Rank = (bool, bool);

struct Finder<'a> {
    ids: &'a ProviderIds,
    by_address: bool,
    /// Those of the networks among the keys.
    lengths: BTreeSet<u8>,
    /// The machines under each key, best first: live ones, then deleting ones, then those that are only Nodes.
    machines: HashMap<Key<'a>, Vec<(Rank, usize)>>,
}

impl<'a> Finder<'a> {
    fn new(policy: &Policy, ids: &'a ProviderIds, groups: &'a [Records], by_address: bool) -> Self {
        let mut machines: HashMap<Key, Vec<_>> = HashMap::new();
        let mut lengths = BTreeSet::new();
        for (index, records) in groups.iter().enumerate() {
            let (first, name) = (
                &records.first.machine,
                HostName::parse(&records.first.machine.name),
            );
            let is_node = policy
                .sources
                .get(records.first.source)
                .is_some_and(|source| source.is_self_reported());
            let keys: Vec<Key> = match (by_address, is_node) {
                // A kubelet reports any address that it likes.
                (true, true) => Vec::new(),
                (true, false) => {
                    let addresses = records.listed().flat_map(|r| &r.machine.addresses);
                    let single = addresses.copied().map(Network::single);
                    let networks = single.chain(
                        records
                            .listed()
                            .flat_map(|r| r.machine.networks.iter().copied()),
                    );
                    networks
                        .inspect(|network| _ = lengths.insert(network.length()))
                        .map(Key::Network)
                        .collect()
                }
                (false, _) => {
                    let id = first
                        .provider_id
                        .as_deref()
                        .map(|id| Key::Provider(ids.normal(id)));
                    id.or(name.clone().map(Key::NameAlone))
                        .into_iter()
                        .chain(name.map(Key::Name))
                        .collect()
                }
            };
            keys.into_iter().for_each(|key| {
                machines
                    .entry(key)
                    .or_default()
                    .push(((is_node, records.is_deleting()), index))
            });
        }
        for holders in machines.values_mut() {
            holders.sort_unstable();
            holders.dedup();
        }
        Self {
            ids,
            by_address,
            lengths,
            machines,
        }
    }

    fn fits(&self, record: &Machine) -> Vec<usize> {
        let name = HostName::parse(&record.name);
        let keys = match (self.by_address, &record.provider_id) {
            (true, _) => {
                let around =
                    |length: &u8| Network::around(record.connection_ip?, *length).map(Key::Network);
                self.lengths.iter().map(around).collect()
            }
            (false, Some(id)) => vec![
                Some(Key::Provider(self.ids.normal(id))),
                name.map(Key::NameAlone),
            ],
            (false, None) => vec![name.map(Key::Name)],
        };
        let holders = keys
            .iter()
            .flatten()
            .filter_map(|key| self.machines.get(key));
        let mut fits: Vec<_> = holders
            .flat_map(|holders| holders.iter().take(DISPUTANTS))
            .collect();
        fits.sort_unstable();
        fits.dedup();
        fits.chunk_by(|a, b| a.0 == b.0)
            .take(1)
            .flatten()
            .map(|(_, group)| *group)
            .collect()
    }
}
