//! Gives a machine its providerID before its own source knows it, so that its records merge into
//! one machine from the start.

use std::collections::HashMap;
use std::sync::Arc;

use crate::model::{Machine, Snapshot};
use crate::policy::Policy;

/// The snapshots, with the providerIDs that their machines lacked and another source lends.
pub(super) fn lend(policy: &Policy, snapshots: &[Arc<Snapshot>]) -> Vec<Arc<Snapshot>> {
    let offers = Offers::collect(policy, snapshots);
    let mut lent = snapshots.to_vec();
    for snapshot in &mut lent {
        // `make_mut` copies the snapshot, so leave alone one that gains nothing.
        if snapshot.machines.iter().all(|m| offers.id_for(m).is_none()) {
            continue;
        }
        for machine in &mut Arc::make_mut(snapshot).machines {
            if let Some(id) = offers.id_for(machine) {
                Arc::make_mut(machine).provider_id = Some(id.to_owned());
            }
        }
    }
    lent
}

/// The providerID on offer for each infrastructure name. `None` where two hosts disagree.
struct Offers<'a>(HashMap<&'a str, Option<&'a str>>);

impl<'a> Offers<'a> {
    fn collect(policy: &Policy, snapshots: &'a [Arc<Snapshot>]) -> Self {
        let mut offers = HashMap::new();
        for (source, snapshot) in policy.sources.iter().zip(snapshots) {
            if !source.capabilities.lends_provider_ids {
                continue;
            }
            for host in &snapshot.machines {
                let Some(infra_name) = host.infra_name.as_deref() else {
                    continue;
                };
                let id = host.provider_id.as_deref();
                let offer = offers.entry(infra_name).or_insert(id);
                if *offer != id {
                    *offer = None;
                }
            }
        }
        Self(offers)
    }

    fn id_for(&self, machine: &Machine) -> Option<&'a str> {
        if machine.provider_id.is_some() {
            return None;
        }
        *self.0.get(machine.infra_name.as_deref()?)?
    }
}
