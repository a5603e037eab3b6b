//! Machines, and the index from names and addresses to them.

mod ahead;
mod build;
mod claims;
mod conflicts;
mod early_ids;
mod enrich;
mod entry;
mod health;
mod identity;
mod index;
mod keys;
mod label_typos;
mod merge;
mod node_labels;
mod reports;
mod shares;
mod silence;
mod unexpanded;

use std::sync::Arc;

pub(crate) use ahead::FileRecord;
pub(crate) use claims::ClaimSource;
pub use conflicts::Conflict;
pub(crate) use conflicts::Contested;
pub use entry::{Entry, Standing};
pub use health::Health;
pub(crate) use index::Loss;
pub use index::{Fleet, Purpose, Resolution};
pub(crate) use silence::Grant;

use crate::policy::{Policy, SourceSpec};

/// A policy, with the machines that its sources last gave and how those sources are doing.
#[derive(Clone, Debug)]
pub struct Inventory {
    pub policy: Arc<Policy>,
    pub fleet: Arc<Fleet>,
    /// One for each of the policy's sources, in their order.
    pub health: Vec<Health>,
}

impl Inventory {
    pub(crate) fn source_health(&self) -> impl Iterator<Item = (&SourceSpec, &Health)> {
        self.policy.sources.iter().zip(&self.health)
    }

    /// The name of the source that names this machine.
    pub fn source_of(&self, entry: &Entry) -> &str {
        self.policy
            .sources
            .get(entry.source())
            .map_or("", |source| &source.name)
    }
}
