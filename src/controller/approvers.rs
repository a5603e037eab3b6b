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
    let mut enforcement = context.enforced.state.subscribe();
    loop {
        if policy_if_open(&context).is_none() {
            tokio::select! {
                _ = inventory.changed() => {}
                _ = enforcement.changed() => {}
            }
            continue;
        }
        let [roles, bindings] = Query::rbac();
        let mut rbac = Rbac {
            roles: Mirror::new(&context, roles, |role| {
                bypass::grants_nodeclient(&role).then_some(())
            }),
            bindings: Mirror::new(&context, bindings, Binding::read),
        };
        rbac.follow(&context).await;
        rbac.roles.close(&context);
        rbac.bindings.close(&context);
    }
}

/// The policy, if it decides client requests and enforcement is known not to cover those. No binding
/// matters otherwise.
fn policy_if_open(context: &Context) -> Option<Arc<Policy>> {
    let policy = context.inventory.borrow().as_ref()?.policy.clone();
    let is_open = context.enforced.covers(Signer::Client) == Some(false);
    (is_open && policy.signers.contains(&Signer::Client)).then_some(policy)
}

impl Rbac {
    /// Returns when no binding matters any more.
    async fn follow(&mut self, context: &Context) {
        let mut inventory = context.inventory.subscribe();
        let mut enforcement = context.enforced.state.subscribe();
        let mut reported = BTreeSet::new();
        loop {
            let policy = policy_if_open(context);
            let bypasses = policy
                .as_ref()
                .map(|policy| self.bypasses(policy))
                .unwrap_or_default();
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
            if policy.is_none() {
                return;
            }
            reported = bypasses;
            tokio::select! {
                () = self.roles.changed(context) => {}
                () = self.bindings.changed(context) => {}
                _ = inventory.changed() => {}
                _ = enforcement.changed() => {}
            }
        }
    }

    fn bypasses(&self, policy: &Policy) -> BTreeSet<Bypass> {
        self.bindings
            .objects
            .values()
            .filter(|binding| self.roles.objects.contains_key(&binding.role))
            .filter_map(|binding| binding.bypass(&policy.bootstrappers))
            .collect()
    }
}
