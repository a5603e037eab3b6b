//! Whose each key is. One that two records of different machines list proves neither.

use super::{Entry, Fleet, Inventory};
use crate::model::{Machine, MachineKey};
use crate::text::quoted;

impl Entry {
    /// Those of the records that are surely its own.
    pub(crate) fn keys(&self) -> impl Iterator<Item = MachineKey> {
        let records = self
            .records
            .listed()
            .chain(&self.records.enriching)
            .filter(|record| !record.skipped);
        records.flat_map(|record| &record.machine.keys).copied()
    }

    /// With those of its doubtful records, which it keeps from others.
    pub(super) fn possible_keys(&self) -> impl Iterator<Item = MachineKey> {
        let records = self
            .records
            .listed()
            .chain(&self.records.enriching)
            .chain(&self.records.disputed);
        records.flat_map(|record| &record.machine.keys).copied()
    }
}

impl Fleet {
    /// Another machine that has the key, or may have.
    pub(super) fn key_rival(&self, entry: &Entry, key: MachineKey) -> Option<&Entry> {
        let mut holders = self
            .keys
            .on(&key)
            .iter()
            .filter_map(|claim| self.entries.get(claim.entry));
        holders.find(|holder| !std::ptr::eq(*holder, entry))
    }

    /// The same, or a record under `enrich` that fits no machine.
    pub(crate) fn other_holder(&self, entry: &Entry, key: MachineKey) -> Option<&Machine> {
        let unmatched = || self.unmatched(&key.to_string()).map(|(_, record)| record);
        self.key_rival(entry, key)
            .map(|rival| &*rival.machine)
            .or_else(unmatched)
    }
}

impl Inventory {
    /// A line about the machines that must prove themselves and cannot, once every source of keys has answered.
    pub(crate) fn keyless(&self) -> Option<String> {
        let is_keyless = |entry: &&Entry| {
            let Some(rule) = &entry.rule else {
                return false;
            };
            rule.client.needs_proof()
                && !entry.self_reported
                && !entry
                    .keys()
                    .any(|key| rule.client.attestation.contains(&key.method))
        };
        let names = quoted(
            self.fleet
                .entries()
                .iter()
                .filter(is_keyless)
                .map(|entry| &entry.machine.name),
            "or",
        );
        (!names.is_empty()
            && self.source_health().all(|(source, health)| !source.capabilities.has_keys || health.is_up()))
        .then(|| {
            format!("client.attestation asks for a key, but none is listed for {names}; a machine without one cannot join")
        })
    }
}
