//! Gives a machine its providerID before its own source knows it, so that it is one machine from the start.

use std::collections::HashMap;
use std::sync::Arc;

use crate::model::{Machine, Snapshot};
use crate::policy::Policy;

/// An infrastructure machine that two hosts claim gets neither's.
pub(super) fn lend(policy: &Policy, snapshots: &[Arc<Snapshot>]) -> Vec<Arc<Snapshot>> {
    let mut ids: HashMap<&String, Option<&String>> = HashMap::new();
    let lenders = policy
        .sources
        .iter()
        .zip(snapshots)
        .filter(|(source, _)| source.capabilities.lends_provider_ids);
    for host in lenders.flat_map(|(_, snapshot)| &snapshot.machines) {
        if let Some(consumer) = &host.infra_name {
            let id = ids.entry(consumer).or_insert(host.provider_id.as_ref());
            *id = id.filter(|id| Some(*id) == host.provider_id.as_ref());
        }
    }
    let id_for = |machine: &Machine| {
        *ids.get(
            machine
                .infra_name
                .as_ref()
                .filter(|_| machine.provider_id.is_none())?,
        )?
    };
    let mut lent = snapshots.to_vec();
    for snapshot in &mut lent {
        if snapshot
            .machines
            .iter()
            .any(|machine| id_for(machine).is_some())
        {
            for machine in &mut Arc::make_mut(snapshot).machines {
                if let Some(id) = id_for(machine) {
                    Arc::make_mut(machine).provider_id = Some(id.clone());
                }
            }
        }
    }
    lent
}
