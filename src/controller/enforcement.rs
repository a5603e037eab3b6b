//! Keeps checking whether the API server shuts other approvers out.

use std::rc::Rc;
use std::time::Duration;

use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::api::PostParams;
use kube::{Api, Client};
use tokio::sync::watch;
use tokio::time::sleep;
use tracing::{info, warn};

use super::Context;
use super::mirror::Mirror;
use crate::audit::enforcement::{Enforcement, Fault, Guard, GuardBinding};
use crate::cluster::{Query, bounded};
use crate::model::AnyObject;
use crate::policy::Signer;

/// Between attempts where enforcement is not expected, and the cluster is too old or the access not
/// granted.
const UNHURRIED: Duration = Duration::from_secs(30);

/// What the other tasks see of it.
pub(super) struct Enforced {
    /// `None` until the cluster has answered or failed to.
    pub state: watch::Sender<Option<Enforcement>>,
    is_expected: bool,
}

impl Enforced {
    pub(super) fn new(is_expected: bool) -> Self {
        Self {
            state: watch::Sender::new(None),
            is_expected,
        }
    }

    pub(super) fn covers(&self, signer: Signer) -> Option<bool> {
        Some(self.state.borrow().as_ref()?.covers(signer))
    }
}

/// The cluster's admission policies and their bindings.
struct Admission {
    guards: Mirror<Guard>,
    bindings: Mirror<GuardBinding>,
    /// Who this controller is to the API server, once that has mattered.
    own_user: Option<String>,
}

/// It looks even where nothing is expected: an admission policy that was left behind shuts every
/// approver out.
pub(super) async fn run(context: Rc<Context>) {
    let [guards, bindings] = Query::admission();
    let mut admission = Admission {
        guards: mirror(&context, guards, Guard::read),
        bindings: mirror(&context, bindings, GuardBinding::read),
        own_user: None,
    };
    let mut inventory = context.inventory.subscribe();
    let mut reported = Vec::new();
    loop {
        tokio::select! {
            () = admission.guards.changed(&context) => {}
            () = admission.bindings.changed(&context) => {}
            _ = inventory.changed() => {}
        }
        let Some(state) = admission.state(&context.client).await else {
            continue;
        };
        let decided_signers = match &*inventory.borrow_and_update() {
            None => continue,
            Some(_) if context.dry_run => Vec::new(),
            Some(inventory) => inventory.policy.signers.clone(),
        };
        let faults = state.faults(&decided_signers, context.enforced.is_expected);
        for fault in &faults {
            if !reported.contains(fault) {
                let Fault { problem, fix, .. } = fault;
                warn!(detail = %problem, %fix, "enforcement does not fit the policy");
            }
        }
        publish(&context, state, &faults);
        reported = faults;
        if !context.enforced.is_expected && admission.is_out_of_reach() {
            sleep(UNHURRIED).await;
        }
    }
}

fn mirror<T: Send + 'static>(
    context: &Context,
    query: Query,
    read: fn(AnyObject) -> Option<T>,
) -> Mirror<T> {
    if context.enforced.is_expected {
        Mirror::new(context, query, read)
    } else {
        Mirror::unreported(context, query, read)
    }
}

impl Admission {
    /// `None` until both watches have answered, or one has failed.
    async fn state(&mut self, client: &Client) -> Option<Enforcement> {
        if let Some(error) = self.guards.error().or(self.bindings.error()) {
            return Some(Enforcement::unreadable(error.to_owned()));
        }
        if !self.guards.health.is_up() || !self.bindings.health.is_up() {
            return None;
        }
        if self.own_user.is_none() && !self.guards.objects.is_empty() {
            self.own_user = own_user(client).await;
        }
        Some(Enforcement::of(
            self.guards.objects.values(),
            self.bindings.objects.values(),
            self.own_user.as_deref(),
        ))
    }

    fn is_out_of_reach(&self) -> bool {
        self.guards.has_only_failed() && self.bindings.has_only_failed()
    }
}

/// Any user may ask this, and nothing is stored.
async fn own_user(client: &Client) -> Option<String> {
    let reviews = Api::all(client.clone());
    let review = SelfSubjectReview::default();
    let review = bounded(reviews.create(&PostParams::default(), &review)).await;
    review.ok()?.status?.user_info?.username
}

fn publish(context: &Context, state: Enforcement, faults: &[Fault]) {
    let metrics = &context.metrics;
    for signer in Signer::ALL {
        let name = signer.as_str();
        let is_covered = state.covers(signer);
        if is_covered && context.enforced.covers(signer) != Some(true) {
            info!(signer = name, "enforcement is in force");
        }
        metrics
            .enforced
            .with_label_values(&[name])
            .set(is_covered.into());
        for (label, no_approver) in [("not_in_force", false), ("no_approver", true)] {
            let fits = |fault: &Fault| fault.signer == signer && fault.no_approver == no_approver;
            let gauge = metrics.enforcement_faults.with_label_values(&[name, label]);
            gauge.set(faults.iter().any(fits).into());
        }
    }
    context.enforced.state.send_replace(Some(state));
}
