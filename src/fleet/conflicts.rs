//! Names, addresses and keys that two machines claim, so that neither gets a certificate for them.

use std::collections::{BTreeMap, HashMap};

use super::{Entry, Fleet, Inventory, Purpose, Resolution, Standing};
use crate::model::HostName;
use crate::text::Quoted;

/// Two of the machines that claim one value.
#[derive(Clone, Debug)]
pub struct Conflict<'f> {
    /// Such as `name "twin"` or `address 192.0.2.1`.
    pub value: String,
    pub machines: [&'f Entry; 2],
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Contested {
    Name,
    Address,
    ProviderId,
    Key,
}

impl Conflict<'_> {
    pub fn describe(&self, inventory: &Inventory) -> String {
        let [first, second] = self.machines.map(|entry| {
            format!(
                "{} (source {})",
                Quoted(&entry.machine.name),
                inventory.source_of(entry)
            )
        });
        format!("{} is claimed by machines {first} and {second}", self.value)
    }
}

impl Fleet {
    /// Each contested value once. A claim that yields to a better one is no conflict.
    pub fn conflicts(&self) -> Vec<Conflict<'_>> {
        self.contested()
            .into_iter()
            .map(|(conflict, _)| conflict)
            .collect()
    }

    /// The same, each with what its value is.
    pub(crate) fn contested(&self) -> Vec<(Conflict<'_>, Contested)> {
        let mut found = BTreeMap::new();
        let mut doubled = HashMap::new();
        for entry in self.entries.iter().filter(|entry| entry.is_doubled()) {
            let id = self
                .ids
                .normal(entry.machine.provider_id.as_deref().unwrap_or_default());
            if let Some(earlier) = doubled.insert(id.clone(), entry) {
                found
                    .entry((format!("providerID {}", Quoted(id)), Contested::ProviderId))
                    .or_insert([earlier, entry]);
            }
        }
        for entry in self.entries().iter().filter(|entry| !entry.is_doubled()) {
            let name_key = |name| (format!("name {}", Quoted(name)), Contested::Name);
            // Matching every name against the templates that a limit cut off would take too long.
            let is_shared = |name: &HostName| self.is_also_anothers(entry, name.as_str());
            for name in entry.node_names.iter().filter(|name| is_shared(name)) {
                if let Resolution::Ambiguous(first, second) =
                    self.resolve(name.as_str(), Purpose::Serving)
                {
                    found.entry(name_key(name)).or_insert([first, second]);
                }
            }
            for (name, standing) in entry.dns_names().filter(|(name, _)| is_shared(name)) {
                let blocks = |rival: &&Entry| {
                    standing == Standing::Common || self.name_rival(rival, name.as_str()).is_some()
                };
                if let Some(rival) = self.name_rival(entry, name.as_str()).filter(blocks) {
                    found.entry(name_key(name)).or_insert([entry, rival]);
                }
            }
            for (key, rival) in entry
                .keys()
                .filter_map(|key| Some((key, self.key_rival(entry, key)?)))
            {
                found
                    .entry((format!("key {key}"), Contested::Key))
                    .or_insert([entry, rival]);
            }
            let reported = entry.reported.iter().flat_map(|node| &node.addresses);
            let networks = entry.machine.networks.iter().map(|network| network.first());
            for address in entry
                .machine
                .addresses
                .iter()
                .chain(reported)
                .copied()
                .chain(networks)
            {
                let blocks = |rival: &&Entry| self.address_rival(rival, address).is_some();
                if let Some(rival) = self.address_rival(entry, address).filter(blocks) {
                    found
                        .entry((format!("address {address}"), Contested::Address))
                        .or_insert([entry, rival]);
                }
            }
        }
        found
            .into_iter()
            .map(|((value, what), machines)| (Conflict { value, machines }, what))
            .collect()
    }
}
