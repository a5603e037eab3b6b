//! What the sources say of one machine.

use std::sync::Arc;

use jiff::Timestamp;

use crate::model::{Machine, Snapshot};
use crate::policy::SourceId;

/// One source's record of a machine. Records sort by their source first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Record {
    pub source: SourceId,
    /// Its source made no machine of it, but its values are still kept from other machines.
    pub skipped: bool,
    pub machine: Arc<Machine>,
    pub deleted_at: Option<Timestamp>,
}

impl Record {
    /// The snapshot's machines, then what it skipped.
    pub(super) fn all(source: SourceId, snapshot: &Snapshot) -> impl Iterator<Item = Self> {
        let record = move |machine: &Arc<Machine>, skipped| Self {
            source,
            skipped,
            machine: machine.clone(),
            deleted_at: snapshot.deletions.get(&machine.name).copied(),
        };
        let machines = snapshot.machines.iter().map(move |m| record(m, false));
        let skipped = snapshot.skipped.iter().map(move |m| record(m, true));
        machines.chain(skipped)
    }
}

/// The records of one machine.
#[derive(Clone, Debug)]
pub(super) struct Records {
    /// From the earliest source, which names the machine.
    pub first: Record,
    /// From later sources, in their order. A skipped one gives no name or address, and is also
    /// among the `disputed`.
    pub merged: Vec<Record>,
    /// From the sources under `enrich`.
    pub enriching: Vec<Record>,
    /// Records that may or may not be this machine's. They give it nothing, but their restrictions
    /// apply to it, and their values are kept from other machines.
    pub disputed: Vec<Record>,
    /// One source has two records with this providerID.
    pub doubled: bool,
}

impl Records {
    pub(super) fn alone(first: Record) -> Self {
        Self {
            first,
            merged: Vec::new(),
            enriching: Vec::new(),
            disputed: Vec::new(),
            doubled: false,
        }
    }

    /// The records from `sources`.
    pub(super) fn listed(&self) -> impl Iterator<Item = &Record> {
        std::iter::once(&self.first).chain(&self.merged)
    }

    /// The records from `sources`, then those from `enrich`.
    pub(super) fn attached(&self) -> impl Iterator<Item = &Record> {
        self.listed().chain(&self.enriching)
    }

    /// The attached records, then the disputed ones.
    pub(super) fn possible(&self) -> impl Iterator<Item = &Record> {
        self.attached().chain(&self.disputed)
    }

    pub(super) fn is_deleting(&self) -> bool {
        self.listed().any(|record| record.machine.deleting)
    }
}
