//! Names, addresses and keys that two machines claim, so that neither gets a certificate for them.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;

use super::{Entry, Fleet, Inventory, Purpose, Resolution, Standing};
use crate::model::Network;
use crate::text::Quoted;

/// Two of the machines that claim one value.
#[derive(Clone, Debug)]
pub struct Conflict<'f> {
    /// Such as `name "twin"` or `address 192.0.2.1`.
    pub value: String,
    pub machines: [&'f Entry; 2],
}

/// The kind of value in a conflict.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Contested {
    Name,
    Address,
    #[strum(serialize = "providerID")]
    ProviderId,
    Key,
}

impl Conflict<'_> {
    pub fn describe(&self, inventory: &Inventory) -> String {
        let [first, second] = self.machines.map(|entry| {
            let name = Quoted(&entry.machine.name);
            format!("{name} (source {})", inventory.source_of(entry))
        });
        format!("{} is claimed by machines {first} and {second}", self.value)
    }
}

/// The first pair of machines that was seen for each value.
#[derive(Default)]
struct Conflicts<'f>(BTreeMap<(String, Contested), [&'f Entry; 2]>);

impl<'f> Conflicts<'f> {
    fn add(&mut self, kind: Contested, value: impl Display, machines: [&'f Entry; 2]) {
        let key = (format!("{kind} {value}"), kind);
        self.0.entry(key).or_insert(machines);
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

    /// The conflicts, each with the kind of its value.
    pub(crate) fn contested(&self) -> Vec<(Conflict<'_>, Contested)> {
        let mut conflicts = Conflicts::default();
        self.doubled_ids(&mut conflicts);
        for entry in self.entries().iter().filter(|entry| !entry.is_doubled()) {
            self.contested_node_names(entry, &mut conflicts);
            self.contested_dns_names(entry, &mut conflicts);
            self.contested_keys(entry, &mut conflicts);
            self.contested_addresses(entry, &mut conflicts);
        }
        conflicts
            .0
            .into_iter()
            .map(|((value, kind), machines)| (Conflict { value, machines }, kind))
            .collect()
    }

    fn doubled_ids<'f>(&'f self, conflicts: &mut Conflicts<'f>) {
        let mut seen = HashMap::new();
        for entry in self.entries.iter().filter(|entry| entry.is_doubled()) {
            let written = entry.machine.provider_id.as_deref().unwrap_or_default();
            let id = self.ids.normal(written);
            if let Some(earlier) = seen.insert(id.clone(), entry) {
                conflicts.add(Contested::ProviderId, Quoted(id), [earlier, entry]);
            }
        }
    }

    /// Here and for DNS names, only a name that the index has twice is looked at. Matching every
    /// name against the unexpanded templates would take too long.
    fn contested_node_names<'f>(&'f self, entry: &Entry, conflicts: &mut Conflicts<'f>) {
        for name in &entry.node_names {
            let name = name.as_str();
            if self.is_also_anothers(entry, name)
                && let Resolution::Ambiguous(first, second) = self.resolve(name, Purpose::Serving)
            {
                conflicts.add(Contested::Name, Quoted(name), [first, second]);
            }
        }
    }

    fn contested_dns_names<'f>(&'f self, entry: &'f Entry, conflicts: &mut Conflicts<'f>) {
        for (name, standing) in entry.dns_names() {
            let name = name.as_str();
            if !self.is_also_anothers(entry, name) {
                continue;
            }
            let Some(rival) = self.name_rival(entry, name) else {
                continue;
            };
            if standing == Standing::Common || self.name_rival(rival, name).is_some() {
                conflicts.add(Contested::Name, Quoted(name), [entry, rival]);
            }
        }
    }

    fn contested_keys<'f>(&'f self, entry: &'f Entry, conflicts: &mut Conflicts<'f>) {
        for key in entry.keys() {
            if let Some(rival) = self.key_rival(entry, key) {
                conflicts.add(Contested::Key, key, [entry, rival]);
            }
        }
    }

    fn contested_addresses<'f>(&'f self, entry: &'f Entry, conflicts: &mut Conflicts<'f>) {
        let network_starts = entry.machine.networks.iter().map(Network::first);
        for address in entry.all_addresses().chain(network_starts) {
            if let Some(rival) = self.address_rival(entry, address)
                && self.address_rival(rival, address).is_some()
            {
                conflicts.add(Contested::Address, address, [entry, rival]);
            }
        }
    }
}
