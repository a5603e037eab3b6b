//! Keeps checking whether client CSRs can be approved past the policy. `kubeadm upgrade` puts the
//! binding that allows it back.

use std::collections::BTreeSet;
use std::rc::Rc;

use futures::StreamExt;
use tracing::{info, warn};

use super::Context;
use super::cluster_facts::{self, Known};
use crate::audit::bypass::{self, Binding, Bypass};
use crate::cluster::Query;
use crate::fleet::Inventory;
use crate::model::AnyObject;
use crate::policy::Signer;

const RESOURCES: [&str; 2] = ["clusterroles", "clusterrolebindings"];

fn decides_clients(inventory: &Option<Inventory>) -> bool {
    inventory
        .as_ref()
        .is_some_and(|inventory| inventory.policy.signers.contains(&Signer::Client))
}

/// Reads RBAC only while `client` is among the signers, so a serving-only policy needs no access to it.
pub(super) async fn run(context: Rc<Context>) {
    let mut inventory = context.inventory.subscribe();
    while inventory.wait_for(decides_clients).await.is_ok() {
        RESOURCES
            .iter()
            .for_each(|resource| context.expect_watch(resource));
        follow(&context).await;
        context.metrics.competing_approvers.set(0);
        RESOURCES
            .iter()
            .for_each(|resource| _ = context.metrics.watch_up.remove_label_values(&[resource]));
    }
}

async fn follow(context: &Context) {
    let [role_query, binding_query] = Query::rbac();
    let granting = |role: AnyObject| bypass::grants_nodeclient(&role).then_some(());
    let mut role_updates = cluster_facts::follow(context, role_query, granting);
    let mut binding_updates = cluster_facts::follow(context, binding_query, Binding::read);
    let (mut roles, mut bindings) = (Known::new(RESOURCES[0]), Known::new(RESOURCES[1]));
    let mut inventory = context.inventory.subscribe();
    let mut enforcement = context.enforced.state.subscribe();
    let mut warned = BTreeSet::<Bypass>::new();
    loop {
        let current = inventory.borrow_and_update().clone();
        let (true, Some(Inventory { policy, .. })) = (decides_clients(&current), current) else {
            return;
        };
        let is_armed = context.enforced.covers(Signer::Client) == Some(false);
        let grants = |binding: &&Binding| is_armed && roles.objects.contains_key(&binding.role);
        let granted = bindings.objects.values().filter(grants);
        let found: BTreeSet<_> = granted
            .filter_map(|binding| binding.bypass(&policy.bootstrappers))
            .collect();
        for new in found.difference(&warned) {
            warn!(detail = %new.problem(), fix = %new.removal(), "a competing approver bypasses the policy");
        }
        for gone in warned.difference(&found) {
            info!(
                binding = gone.binding,
                "a competing approver is gone or disarmed"
            );
        }
        context.metrics.competing_approvers.set(found.len() as i64);
        warned = found;
        tokio::select! {
            Some(update) = role_updates.next() => roles.apply(context, update),
            Some(update) = binding_updates.next() => bindings.apply(context, update),
            _ = inventory.changed() => {}
            _ = enforcement.changed() => {}
        }
    }
}
