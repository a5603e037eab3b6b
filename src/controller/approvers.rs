//! Keeps checking whether client CSRs can be approved past the policy. `kubeadm upgrade` puts the
//! binding that allows it back.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use tracing::{info, warn};

use super::Context;
use super::mirror::Mirror;
use crate::audit::bypass::{self, Binding, Bypass};
use crate::cluster::Query;
use crate::fleet::Inventory;
use crate::policy::{Policy, Signer};

struct Rbac {
    /// Only those that get a client CSR approved.
    roles: Mirror<()>,
    bindings: Mirror<Binding>,
}

/// Reads RBAC only while `client` is among the signers, so a serving-only policy needs no access to
/// it.
pub(super) async fn run(context: Rc<Context>) {
    let mut inventory = context.inventory.subscribe();
    let decides_clients = |inventory: &Option<Inventory>| policy_for_clients(inventory).is_some();
    while inventory.wait_for(decides_clients).await.is_ok() {
        let [roles, bindings] = Query::rbac();
        let mut rbac = Rbac {
            roles: Mirror::new(&context, roles, |role| {
                bypass::grants_nodeclient(&role).then_some(())
            }),
            bindings: Mirror::new(&context, bindings, Binding::read),
        };
        rbac.follow(&context).await;
        context.metrics.competing_approvers.set(0);
        context.board.borrow_mut().competing_approvers.clear();
        rbac.roles.close(&context);
        rbac.bindings.close(&context);
    }
}

/// The policy, if it decides client requests.
fn policy_for_clients(inventory: &Option<Inventory>) -> Option<Arc<Policy>> {
    let policy = &inventory.as_ref()?.policy;
    policy
        .signers
        .contains(&Signer::Client)
        .then(|| policy.clone())
}

impl Rbac {
    /// Returns when the policy no longer decides client requests.
    async fn follow(&mut self, context: &Context) {
        let mut inventory = context.inventory.subscribe();
        let mut enforcement = context.enforced.state.subscribe();
        let mut reported = BTreeSet::new();
        loop {
            let Some(policy) = policy_for_clients(&inventory.borrow_and_update()) else {
                return;
            };
            let bypasses = self.bypasses(context, &policy);
            for new in bypasses.difference(&reported) {
                warn!(
                    detail = %new.problem(),
                    fix = %new.removal(),
                    "a competing approver bypasses the policy"
                );
            }
            for gone in reported.difference(&bypasses) {
                info!(
                    binding = gone.binding,
                    "a competing approver is gone or disarmed"
                );
            }
            context
                .metrics
                .competing_approvers
                .set(bypasses.len() as i64);
            context.board.borrow_mut().competing_approvers =
                bypasses.iter().map(Bypass::problem).collect();
            reported = bypasses;
            tokio::select! {
                () = self.roles.changed(context) => {}
                () = self.bindings.changed(context) => {}
                _ = inventory.changed() => {}
                _ = enforcement.changed() => {}
            }
        }
    }

    /// There are none unless enforcement is known not to cover client requests.
    fn bypasses(&self, context: &Context, policy: &Policy) -> BTreeSet<Bypass> {
        if context.enforced.covers(Signer::Client) != Some(false) {
            return BTreeSet::new();
        }
        self.bindings
            .objects
            .values()
            .filter(|binding| self.roles.objects.contains_key(&binding.role))
            .filter_map(|binding| binding.bypass(&policy.bootstrappers))
            .collect()
    }
}
