use jiff::Timestamp;

use super::bypass::Bypass;
use crate::decision::{ClusterFacts, Facts};
use crate::fleet::Inventory;
use crate::ledger::Surroundings;

/// Everything that an audit reads.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub inventory: &'a Inventory,
    pub cluster: &'a ClusterFacts,
    pub bypasses: &'a [Bypass],
    pub now: Timestamp,
}
impl<'a> Input<'a> {
    pub(crate) fn around_ledger(self) -> Surroundings<'a> {
        Surroundings {
            inventory: self.inventory,
            nodes: &self.cluster.nodes,
            now: self.now,
        }
    }

    pub(crate) fn facts(self) -> Facts<'a> {
        Facts::new(self.inventory, self.cluster, self.now)
    }
}
