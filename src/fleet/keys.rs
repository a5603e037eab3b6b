//! Whose each key is. A key that records of two machines list proves neither.

use super::{Entry, Fleet};
use crate::model::{Machine, MachineKey};

impl Entry {
    /// The keys of the records that are surely its own.
    pub(crate) fn keys(&self) -> impl Iterator<Item = MachineKey> {
        self.records
            .attached()
            .filter(|record| !record.skipped)
            .flat_map(|record| &record.machine.keys)
            .copied()
    }

    /// Those, and the keys of its doubtful records, which it keeps from other machines.
    pub(super) fn possible_keys(&self) -> impl Iterator<Item = MachineKey> {
        self.records
            .possible()
            .flat_map(|record| &record.machine.keys)
            .copied()
    }
}

impl Fleet {
    /// Another machine that has the key, or may have.
    pub(super) fn key_rival(&self, entry: &Entry, key: MachineKey) -> Option<&Entry> {
        let claims = self.keys.on(&key);
        let rival = claims.iter().find(|claim| claim.machine != entry.id)?;
        self.entry(rival.machine)
    }

    /// Such a machine, or else a record under `enrich` that has the key and fits no machine.
    pub(crate) fn other_holder(&self, entry: &Entry, key: MachineKey) -> Option<&Machine> {
        if let Some(rival) = self.key_rival(entry, key) {
            return Some(&rival.machine);
        }
        let (_, stray) = self.stray_with(&key.to_string())?;
        Some(stray)
    }
}
