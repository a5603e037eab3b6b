//! A policy together with what its sources say.

use std::sync::Arc;

use super::{Entry, Fleet, Health};
use crate::policy::{Policy, SourceId, SourceSpec};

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

    pub(crate) fn health_of(&self, source: SourceId) -> &Health {
        self.health.get(source.index()).unwrap_or(&Health::Untried)
    }

    /// The name of the source that names this machine.
    pub fn source_of(&self, entry: &Entry) -> &str {
        match self.policy.source(entry.source_id()) {
            Some(source) => &source.name,
            None => "",
        }
    }
}
