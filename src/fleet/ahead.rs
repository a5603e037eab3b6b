//! Records in files, which people write ahead of the machines that they are for.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Inventory;
use super::merge::Record;
use crate::model::{Machine, Network};
use crate::text::quoted;

pub(crate) struct FileRecord<'a> {
    pub machine: &'a Machine,
    /// Both in their one spelling.
    pub name: String,
    pub provider_id: Option<String>,
    /// It gives nothing today, for want of a machine, a rule or a node name, and a source that is no file may bring that.
    pub is_ahead: bool,
    /// Its file has its name or its providerID twice.
    pub has_rival: bool,
}

impl FileRecord<'_> {
    fn is_anothers(&self, other: &Self) -> bool {
        self.provider_id
            .as_ref()
            .zip(other.provider_id.as_ref())
            .map_or(self.name != other.name, |(a, b)| a != b)
    }
}

impl Inventory {
    /// All but those that fit no machine, where none can come.
    pub(crate) fn file_records(&self) -> Vec<FileRecord<'_>> {
        let (specs, fleet) = (&self.policy.sources, &self.fleet);
        let may_change = specs.iter().any(|source| !source.capabilities.in_file);
        let mut records = BTreeMap::from_iter(
            fleet
                .strays
                .iter()
                .filter(|_| self.may_grow())
                .map(|r| (r, true)),
        );
        for entry in fleet.entries() {
            let is_idle =
                may_change && entry.node_names.is_empty() && entry.linked_names.is_empty();
            records.extend(
                entry
                    .records
                    .listed()
                    .chain(&entry.records.enriching)
                    .map(|record| (record, is_idle)),
            );
            records.extend(
                entry
                    .records
                    .disputed
                    .iter()
                    .map(|record| (record, self.may_grow())),
            );
        }
        records.retain(|record, _| {
            specs
                .get(record.source)
                .is_some_and(|source| source.capabilities.in_file)
        });

        let keys = |Record { machine, .. }: &Record| {
            let id = machine
                .provider_id
                .as_deref()
                .map(|id| fleet.ids.normal(id).into_owned());
            (machine.name.trim_end_matches('.').to_ascii_lowercase(), id)
        };
        let mut counts = HashMap::<_, usize>::new();
        for record in records.keys() {
            let (name, id) = keys(record);
            id.into_iter()
                .chain([name])
                .for_each(|key| *counts.entry((record.source, key)).or_default() += 1);
        }
        let all = records.into_iter().map(|(record, is_ahead)| {
            let (name, id) = keys(record);
            let has_rival = id
                .iter()
                .chain([&name])
                .any(|key| counts.get(&(record.source, key.clone())) > Some(&1));
            FileRecord {
                machine: &record.machine,
                name,
                provider_id: id,
                is_ahead,
                has_rival,
            }
        });
        all.collect()
    }

    fn may_grow(&self) -> bool {
        self.policy
            .sources
            .iter()
            .any(|source| !source.enriches && !source.capabilities.in_file)
    }

    /// What would be wrong once the machines of these records have come, and the records for which none can.
    pub(crate) fn doubts_ahead(&self) -> Vec<String> {
        let records = self.file_records();
        let networks = records.iter().flat_map(|record| &record.machine.networks);
        let lengths = BTreeSet::from_iter(networks.map(Network::length));
        let mut holders = BTreeMap::<String, Vec<&FileRecord>>::new();
        let mut owners = HashMap::<Network, Vec<&FileRecord>>::new();
        for record in &records {
            record
                .machine
                .networks
                .iter()
                .for_each(|network| owners.entry(*network).or_default().push(record));
        }
        for record @ FileRecord { machine, .. } in &records {
            let names = machine.own_names().map(|name| format!("name \"{name}\""));
            for value in names.chain(machine.keys.iter().map(|key| format!("key {key}"))) {
                holders.entry(value).or_default().push(record);
            }
            let is_shared = |address: &_| {
                self.policy
                    .rules
                    .iter()
                    .any(|rule| rule.serving.shares(*address))
            };
            let addresses = machine
                .addresses
                .iter()
                .copied()
                .filter(|address| !is_shared(address));
            for address in addresses.chain(machine.networks.iter().map(Network::first)) {
                let around = lengths
                    .iter()
                    .filter_map(|length| owners.get(&Network::around(address, *length)?));
                let around = around.flat_map(|all| all.iter().copied().take(2));
                holders
                    .entry(format!("address {address}"))
                    .or_default()
                    .extend(around.chain([record]));
            }
        }
        let mut doubts = Vec::from_iter(holders.into_iter().filter_map(|(value, all)| {
            let ahead = all.iter().find(|record| record.is_ahead)?;
            let other = all.iter().find(|other| other.is_anothers(ahead))?;
            Some(format!(
                "{value} is listed for {}",
                quoted([&ahead.machine.name, &other.machine.name], "and")
            ))
        }));

        let rivals = records
            .iter()
            .filter(|record| record.is_ahead && record.has_rival);
        let idle = self.fleet.strays.iter().filter(|record| {
            !self.may_grow()
                && self
                    .policy
                    .sources
                    .get(record.source)
                    .is_some_and(|source| source.capabilities.in_file)
        });
        for (names, doubt) in [
            (
                quoted(
                    BTreeSet::from_iter(rivals.map(|record| &record.machine.name)),
                    "and",
                ),
                "a file has the name or providerID twice of",
            ),
            (
                quoted(idle.map(|record| &record.machine.name), "or"),
                "no machine fits the enrich record",
            ),
        ] {
            doubts.extend((!names.is_empty()).then(|| format!("{doubt} {names}")));
        }
        doubts
    }
}
