//! Keeps checking whether the API server shuts other approvers out.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::api::PostParams;
use kube::{Api, Client};
use tokio::sync::watch;
use tracing::{info, warn};

use super::telemetry::Metrics;
use super::{Context, cluster_facts};
use crate::audit::enforcement::{Enforcement, Fault, Guard, GuardBinding};
use crate::cluster::{Query, Seen, Update, bounded};
use crate::fleet::Health;
use crate::policy::Signer;

/// Between attempts where enforcement is not expected, and the cluster is too old or the access not granted.
const UNHURRIED: Duration = Duration::from_secs(30);

/// What the other tasks see of it.
pub(super) struct Enforced {
    /// `None` until the cluster has answered or failed to.
    pub state: watch::Sender<Option<Enforcement>>,
    expected: bool,
}

impl Enforced {
    pub fn new(expected: bool) -> Self {
        Self {
            state: watch::Sender::new(None),
            expected,
        }
    }

    pub fn covers(&self, signer: Signer) -> Option<bool> {
        self.state
            .borrow()
            .as_ref()
            .map(|state| state.covers(signer))
    }

    fn publish(&self, metrics: &Metrics, state: Enforcement, faults: &[Fault]) {
        for signer in Signer::ALL {
            if state.covers(signer) && self.covers(signer) != Some(true) {
                info!(signer = signer.as_str(), "enforcement is in force");
            }
            metrics
                .enforced
                .with_label_values(&[signer.as_str()])
                .set(state.covers(signer).into());
            for (label, no_approver) in [("not_in_force", false), ("no_approver", true)] {
                let has = faults
                    .iter()
                    .any(|fault| (fault.signer, fault.no_approver) == (signer, no_approver));
                metrics
                    .enforcement_faults
                    .with_label_values(&[signer.as_str(), label])
                    .set(has.into());
            }
        }
        self.state.send_replace(Some(state));
    }
}

/// The objects of one kind, for as long as their watch works.
struct Watched<V> {
    resource: &'static str,
    objects: Option<Result<HashMap<String, V>, String>>,
    health: Health,
    was_listed: bool,
}

impl<V> Watched<V> {
    fn new(context: &Context, query: &Query) -> Self {
        let resource = query.kind.plural().unwrap_or_default();
        if context.enforced.expected {
            context.metrics.watch_up.with_label_values(&[resource]);
        }
        Self {
            resource,
            objects: None,
            health: Health::Untried,
            was_listed: false,
        }
    }

    fn apply(&mut self, context: &Context, seen: Seen<Update<V>>) {
        let Seen::Change(update) = seen else { return };
        let listed = match (update, &mut self.objects) {
            (Update::Listed(objects), _) => Ok(objects),
            (Update::Failed(error), _) => Err(error),
            (Update::Changed(name, Some(value)), Some(Ok(objects))) => {
                return drop(objects.insert(name, value));
            }
            (Update::Changed(name, None), Some(Ok(objects))) => return drop(objects.remove(&name)),
            (Update::Changed(..), _) => return,
        };
        if context.enforced.expected {
            let result = listed.as_ref().map(drop).map_err(String::clone);
            context.watch_health(self.resource, &mut self.health, None, result);
        }
        self.was_listed |= listed.is_ok();
        self.objects = Some(listed);
    }

    fn is_out_of_reach(&self) -> bool {
        self.objects.is_some() && !self.was_listed
    }
}

/// Any user may ask this, and nothing is stored.
async fn own_user(client: &Client) -> Option<String> {
    let (reviews, review) = (Api::all(client.clone()), SelfSubjectReview::default());
    bounded(reviews.create(&PostParams::default(), &review))
        .await
        .ok()?
        .status?
        .user_info?
        .username
}

/// It looks even where nothing is expected: an admission policy that was left behind shuts every approver out.
pub(super) async fn run(context: Rc<Context>) {
    let [guard_query, binding_query] = Query::admission();
    let (mut guards, mut bindings) = (
        Watched::new(&context, &guard_query),
        Watched::new(&context, &binding_query),
    );
    let mut guard_updates = cluster_facts::follow(&context, guard_query, Guard::read);
    let mut binding_updates = cluster_facts::follow(&context, binding_query, GuardBinding::read);
    let (mut inventory, mut warned, mut user) = (context.inventory.subscribe(), Vec::new(), None);
    loop {
        tokio::select! {
            Some(seen) = guard_updates.next() => guards.apply(&context, seen),
            Some(seen) = binding_updates.next() => bindings.apply(&context, seen),
            _ = inventory.changed() => {}
        }
        let state = match (&guards.objects, &bindings.objects) {
            (Some(Err(error)), _) | (_, Some(Err(error))) => Enforcement::unreadable(error.clone()),
            (Some(Ok(guards)), Some(Ok(bindings))) => {
                if user.is_none() && !guards.is_empty() {
                    user = own_user(&context.client).await;
                }
                Enforcement::of(guards.values(), bindings.values(), user.as_deref())
            }
            _ => continue,
        };
        let Some(policy) = inventory
            .borrow_and_update()
            .as_ref()
            .map(|known| known.policy.clone())
        else {
            continue;
        };
        let decided = if context.dry_run {
            &[]
        } else {
            policy.signers.as_slice()
        };
        let faults = state.faults(decided, context.enforced.expected);
        for Fault { problem, fix, .. } in faults.iter().filter(|fault| !warned.contains(*fault)) {
            warn!(detail = %problem, %fix, "enforcement does not fit the policy");
        }
        context.enforced.publish(&context.metrics, state, &faults);
        warned = faults;
        if !context.enforced.expected && guards.is_out_of_reach() && bindings.is_out_of_reach() {
            tokio::time::sleep(UNHURRIED).await;
        }
    }
}
