//! Has the API server shut other approvers out once this controller is ready, and keeps checking
//! that it does.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Api, Client};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::sleep;
use tracing::{info, warn};

use super::Context;
use super::mirror::Mirror;
use crate::audit::enforcement::{
    Account, AccountName, ENFORCES, Enforcement, Fault, Guard, GuardBinding, mark_for,
};
use crate::cluster::{CallError, Query, bounded};
use crate::model::AnyObject;
use crate::policy::{Policy, Signer};

/// Between attempts where enforcement is not expected, and the cluster is too old or the access not
/// granted.
const UNHURRIED: Duration = Duration::from_secs(30);
/// Between looks at whether the account can be marked, while its mark is not the policy's.
const MARK_RETRY: Duration = Duration::from_millis(250);
/// After a failure to mark it.
const MARK_BACKOFF: Duration = Duration::from_secs(2);

/// What the other tasks see of it.
pub(super) struct Enforced {
    /// `None` until the cluster has answered or failed to.
    pub state: watch::Sender<Option<Enforcement>>,
    /// Under a hub, it follows the policy.
    pub is_expected: Cell<bool>,
    /// Of the admission policies, their bindings and the account.
    pub changes: Cell<u64>,
}

impl Enforced {
    pub(super) fn new(is_expected: bool) -> Self {
        Self {
            state: watch::Sender::new(None),
            is_expected: Cell::new(is_expected),
            changes: Cell::new(0),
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
    /// `None` unless a policy lets this controller's service account in.
    own_account: Option<OwnAccount>,
}

struct OwnAccount {
    name: AccountName,
    mirror: Mirror<Account>,
}

impl OwnAccount {
    fn state(&self) -> Account {
        let account = self.mirror.objects.values().next();
        account.cloned().unwrap_or(Account::Missing)
    }
}

/// It looks even where nothing is expected: an admission policy that was left behind shuts every
/// approver out.
pub(super) async fn run(context: Rc<Context>) {
    let [guards, bindings] = Query::admission();
    let mut admission = Admission {
        guards: mirror(&context, guards, Guard::read),
        bindings: mirror(&context, bindings, GuardBinding::read),
        own_user: None,
        own_account: None,
    };
    let mut inventory = context.inventory.subscribe();
    let mut reported = Vec::new();
    let mut retry = None;
    loop {
        tokio::select! {
            () = admission.changed(&context) => context.enforced.changes.update(|count| count + 1),
            _ = inventory.changed() => {}
            () = sleep(retry.unwrap_or_default()), if retry.is_some() => {}
        }
        retry = None;
        let is_expected = context.enforced.is_expected.get();
        let Some(state) = admission.state(&context).await else {
            continue;
        };
        let policy = match &*inventory.borrow_and_update() {
            None => continue,
            Some(_) if context.dry_run => None,
            Some(inventory) => Some(inventory.policy.clone()),
        };
        let mut faults = state.faults(policy.as_deref(), is_expected);
        publish(&context, state, &faults);

        if admission.lacks_own_user() {
            retry = Some(MARK_BACKOFF);
        }
        if let Some(policy) = &policy {
            match admission.mark_account(&context, policy).await {
                Marking::NothingToDo => {}
                Marking::NotYet => {
                    // A ready replica is about to mend them.
                    faults.retain(|fault| reported.contains(fault));
                    retry = Some(MARK_RETRY);
                }
                Marking::Done => continue,
                Marking::Failed => retry = Some(MARK_BACKOFF),
            }
        }
        for fault in &faults {
            if !reported.contains(fault) {
                let Fault { problem, fix, .. } = fault;
                warn!(detail = %problem, %fix, "enforcement does not fit the policy");
            }
        }
        reported = faults;
        if !is_expected && admission.is_out_of_reach() {
            sleep(UNHURRIED).await;
        }
    }
}

enum Marking {
    NothingToDo,
    /// This replica is not ready, or does not lead.
    NotYet,
    /// The watch will show it.
    Done,
    Failed,
}

fn mirror<T: Send + 'static>(
    context: &Context,
    query: Query,
    read: fn(AnyObject) -> Option<T>,
) -> Mirror<T> {
    if context.enforced.is_expected.get() {
        Mirror::new(context, query, read)
    } else {
        Mirror::unreported(context, query, read)
    }
}

impl Admission {
    async fn changed(&mut self, context: &Context) {
        let account_changed = async {
            match &mut self.own_account {
                Some(account) => account.mirror.changed(context).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            () = self.guards.changed(context) => {}
            () = self.bindings.changed(context) => {}
            () = account_changed => {}
        }
    }

    /// `None` until the watches have answered, or one has failed.
    async fn state(&mut self, context: &Context) -> Option<Enforcement> {
        if let Some(error) = self.guards.error().or(self.bindings.error()) {
            return Some(Enforcement::unreadable(error.to_owned()));
        }
        if !self.guards.health.is_up() || !self.bindings.health.is_up() {
            return None;
        }
        if self.lacks_own_user() {
            self.own_user = own_user(&context.client).await.unwrap_or_default();
        }
        self.follow_own_account(context);
        if let Some(OwnAccount { mirror, .. }) = &self.own_account {
            if let Some(error) = mirror.error() {
                return Some(Enforcement::unreadable(error.to_owned()));
            }
            if !mirror.health.is_up() {
                return None;
            }
        }
        let account_named = |name: &AccountName| match &self.own_account {
            Some(own) if own.name == *name => own.state(),
            _ => Account::Unknown,
        };
        Some(Enforcement::of(
            self.guards.objects.values(),
            self.bindings.objects.values(),
            account_named,
            self.own_user.as_deref(),
        ))
    }

    /// Watches this controller's account for as long as a binding has it as its parameter.
    fn follow_own_account(&mut self, context: &Context) {
        let own = self.own_user.as_deref().and_then(AccountName::of_user);
        let mut bindings = self.bindings.objects.values();
        let is_parameter = bindings.any(|binding| binding.account == own);
        let Some(name) = own.filter(|_| is_parameter) else {
            self.own_account = None;
            return;
        };
        if self.own_account.is_none() {
            let query = Query::service_account(&name.namespace, &name.name);
            let mirror = Mirror::unreported(context, query, Account::read);
            self.own_account = Some(OwnAccount { name, mirror });
        }
    }

    /// Notes on the account what the policy has the API server enforce.
    async fn mark_account(&self, context: &Context, policy: &Policy) -> Marking {
        let Some(account) = &self.own_account else {
            return Marking::NothingToDo;
        };
        let mark = mark_for(policy, context.enforced.is_expected.get());
        let may_write = match account.state() {
            Account::Missing | Account::Unknown => return Marking::NothingToDo,
            Account::Marked(present) if present == mark => return Marking::NothingToDo,
            // Replicas may differ in their policy for a while.
            Account::Marked(_) => context.leadership.is_leader(),
            // An earlier install's Lease takes a while to run out, and strangers would join meanwhile.
            Account::Unmarked => true,
        };
        if !context.is_ready() || !may_write {
            return Marking::NotYet;
        }
        match write_mark(context, &account.name, &mark).await {
            Ok(()) => Marking::Done,
            Err(error) => {
                context.metrics.count_api_error("enforcement");
                if context.reporter.allows("failed writes") {
                    warn!(%error, "cannot note on the service account what to enforce");
                }
                Marking::Failed
            }
        }
    }

    /// The API server has failed to say who this controller is, although that matters.
    fn lacks_own_user(&self) -> bool {
        self.own_user.is_none() && !self.guards.objects.is_empty()
    }

    fn is_out_of_reach(&self) -> bool {
        self.guards.has_only_failed() && self.bindings.has_only_failed()
    }
}

async fn write_mark(context: &Context, account: &AccountName, mark: &str) -> Result<(), CallError> {
    let accounts: Api<ServiceAccount> = Api::namespaced(context.client.clone(), &account.namespace);
    let params = PatchParams {
        field_manager: Some("csr-warden".into()),
        ..PatchParams::default()
    };
    let patch = Patch::Merge(json!({"metadata": {"annotations": {ENFORCES: mark}}}));
    bounded(accounts.patch_metadata(&account.name, &params, &patch)).await?;
    Ok(())
}

/// Any user may ask this, and nothing is stored.
pub(super) async fn own_user(client: &Client) -> Result<Option<String>, CallError> {
    let reviews = Api::all(client.clone());
    let review = SelfSubjectReview::default();
    let review = bounded(reviews.create(&PostParams::default(), &review)).await?;
    Ok(review.status.and_then(|status| status.user_info?.username))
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
    let problems = faults.iter().map(|fault| fault.problem.clone());
    context.board.borrow_mut().enforcement_faults = problems.collect();
    context.enforced.state.send_replace(Some(state));
}
