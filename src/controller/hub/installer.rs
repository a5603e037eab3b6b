//! Installs what a cluster needs, and keeps it so. This alone uses the administrator's credentials:
//! all else is done as the account that it installs.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use kube::Client;
use tokio::time::{Instant, interval, sleep};
use tracing::{info, warn};

use super::leaving::{has_left, is_led, lift_join_taints};
use super::objects::{ACCOUNT, NAME, Needs, REVOKED, Served};
use super::stored::{Stored, served};
use super::{Cause, Membership, Standing};
use crate::cluster::{CallError, Kind, Objects, Query, ReadError, Target};
use crate::controller::Context;
use crate::controller::enforcement::own_user;
use crate::model::{AnyObject, text_at};
use crate::policy::Policy;
use crate::text::Quoted;

/// Between calls to a cluster that has not answered, and between looks at whether a pass is due.
const POLL: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(5);
/// A pass is made this often even if nothing calls for one.
const RESYNC: Duration = Duration::from_mins(5);
/// New roles and CRDs take a moment to work.
const SETTLING: Duration = Duration::from_millis(50);
const SETTLING_ATTEMPTS: u32 = 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum InstallError {
    #[error("it has left the hub")]
    Left,
    #[error(
        "enforcement stays on, since node {} was revoked and has joined again, and a renewal that a dry \
         run does not record would lock it out; take dryRun off, or run `csr-warden hub leave`",
        Quoted(.0)
    )]
    WouldLockOut(String),
    #[error("cannot {what}: {cause}")]
    Call { what: String, cause: CallError },
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("{0}")]
    Credentials(String),
    #[error(transparent)]
    Malformed(#[from] serde_json::Error),
}

pub(in crate::controller) struct Installer {
    administrator: Target,
}

/// A change in any of these calls for a pass.
#[derive(PartialEq)]
struct Occasion {
    needs: Needs,
    leads: bool,
    /// The account cannot even ask for the Lease, so no replica will ever lead.
    is_locked_out: bool,
    admission_changes: u64,
}

/// Whether a pass has done all that it could.
enum Pass {
    Done,
    Unfinished,
}

impl Installer {
    /// Waits until the cluster answers, and is not one that has left. `None` if the credentials are
    /// the account's own, for which an administrator has done the install.
    pub(in crate::controller) async fn await_cluster(
        client: &Client,
        target: &Target,
        hub: &Membership,
        dry_run: bool,
    ) -> Option<Self> {
        if first_answer(client, hub).await.as_deref() == Some(ACCOUNT) {
            return None;
        }
        loop {
            match has_left(client).await {
                Ok(true) if !dry_run => hub.report(Standing::Left),
                Ok(_) => break,
                Err(error) => hub.report(Standing::Unguarded(Cause::unreachable(error))),
            }
            sleep(RETRY).await;
        }
        let administrator = target.clone();
        Some(Self { administrator })
    }

    pub(in crate::controller) fn as_account(&self) -> Target {
        Target {
            acts_as: Some(ACCOUNT.into()),
            ..self.administrator.clone()
        }
    }

    /// Makes what is missing, and says whether that is to enforce anything. It changes nothing, since
    /// another install may hold the Lease.
    pub(in crate::controller) async fn install(
        &self,
        account: &Client,
        policy: &Policy,
    ) -> Result<bool, InstallError> {
        let client = self.connect().await?;
        let (needs, served) = (Needs::of(policy), served(&client).await?);
        for object in Stored::all(&client, needs.objects(&served))? {
            object.create_if_missing().await?;
        }
        if policy.ledger.is_some() {
            await_ledger(account).await;
        }
        Ok(needs.enforces(&served))
    }

    /// Follows the policy, and puts back what goes missing. It ends when the cluster has left.
    pub(in crate::controller) async fn maintain(&self, context: &Context) {
        let mut last = None;
        let mut due = Instant::now();
        loop {
            sleep(POLL).await;
            let Some(occasion) = Occasion::of(context) else {
                continue;
            };
            if last.as_ref() == Some(&occasion) && Instant::now() < due {
                continue;
            }
            let pause = match self.pass(context, &occasion).await {
                Ok(Pass::Done) => RESYNC,
                Ok(Pass::Unfinished) => RETRY,
                Err(InstallError::Left) => return,
                Err(InstallError::Call { cause, .. }) if cause.is_conflict() => POLL,
                Err(error) => {
                    if context.reporter.allows("installs") {
                        warn!(%error, "cannot keep the install as it should be");
                    }
                    context.board.borrow_mut().write_fault =
                        Some((error.to_string(), Instant::now()));
                    RETRY
                }
            };
            due = Instant::now() + pause;
            last = Some(occasion);
        }
    }

    async fn pass(&self, context: &Context, occasion: &Occasion) -> Result<Pass, InstallError> {
        let client = self.connect().await?;
        let served = served(&client).await?;
        if context.dry_run {
            return stand_down(&client, &served, context).await;
        }
        if has_left(&client).await? {
            return Err(InstallError::Left);
        }
        let needs = &occasion.needs;
        context.enforced.is_expected.set(needs.enforces(&served));
        if !occasion.leads && !occasion.is_locked_out {
            return Ok(Pass::Done);
        }
        let mut is_done = occasion.leads;
        for object in Stored::all(&client, needs.objects(&served))? {
            // A hub's own release has a CRD for good. Any other is about to be handed over.
            is_done &= object.make_as_wanted().await? || object.kind == "CustomResourceDefinition";
        }
        prune(&client, &unwanted(&client, needs, &served)?, needs).await?;
        Ok(if is_done {
            Pass::Done
        } else {
            Pass::Unfinished
        })
    }

    /// Each pass has connections of its own, so that none is kept open between them.
    async fn connect(&self) -> Result<Client, InstallError> {
        self.administrator
            .connect()
            .await
            .map_err(InstallError::Credentials)
    }
}

impl Occasion {
    fn of(context: &Context) -> Option<Self> {
        let failure = context.leadership.failure();
        Some(Self {
            needs: Needs::of(&context.inventory.borrow().as_ref()?.policy),
            leads: context.leadership.is_leader(),
            is_locked_out: failure
                .is_some_and(|error| error.is_forbidden() || error.is_not_found()),
            admission_changes: context.enforced.changes.get(),
        })
    }
}

/// Who the client is, if the API server says. A new call starts each second, since a load balancer
/// with no server behind it lets the earlier ones hang.
async fn first_answer(client: &Client, hub: &Membership) -> Option<String> {
    let mut calls = FuturesUnordered::new();
    let mut ticks = interval(POLL);
    let mut is_reported = false;
    loop {
        tokio::select! {
            _ = ticks.tick() => calls.push(own_user(client)),
            Some(answer) = calls.next() => match answer {
                Ok(user) => return user,
                // Before Kubernetes 1.28.
                Err(error) if error.is_not_found() => return None,
                Err(error) => {
                    if !std::mem::replace(&mut is_reported, true) {
                        info!(%error, "waiting for the API server");
                    }
                    hub.report(Standing::Unguarded(Cause::unreachable(error)));
                }
            },
        }
    }
}

/// It is the last to work. If it still does not, the watches will tell why.
async fn await_ledger(account: &Client) {
    let objects = Objects::Live(account.clone());
    let query = Query {
        name: Some("none".into()),
        ..Query::identities()
    };
    for _ in 0..SETTLING_ATTEMPTS {
        if objects.read(&query, |_: AnyObject| Some(())).await.is_ok() {
            return;
        }
        sleep(SETTLING).await;
    }
}

/// A dry run decides nothing, so what a hub enforces there would leave the cluster with no approver.
async fn stand_down(
    client: &Client,
    served: &Served,
    context: &Context,
) -> Result<Pass, InstallError> {
    let nothing = Needs::default();
    let unwanted = unwanted(client, &nothing, served)?;
    let mut is_any_there = false;
    for object in &unwanted {
        is_any_there |= object.is_a_hubs().await?;
    }
    if !is_any_there {
        return Ok(Pass::Done);
    }
    if is_led(client, context.now()).await? {
        return Ok(Pass::Unfinished);
    }
    if let Some(node) = rejoined_node(client).await? {
        return Err(InstallError::WouldLockOut(node));
    }
    prune(client, &unwanted, &nothing).await?;
    Ok(Pass::Done)
}

/// One for which the API server takes only the certificates that the ledger has.
async fn rejoined_node(client: &Client) -> Result<Option<String>, ReadError> {
    let kind = Kind::built_in("csr-warden.io", "RevocationSet", "revocationsets");
    let first_rejoined = |set: AnyObject| {
        let mut nodes = set.json.pointer("/spec/nodes")?.as_object()?.iter();
        let (node, _) = nodes.find(|(_, entry)| text_at(entry, "/refuse") == Some("unlisted"))?;
        Some(node.clone())
    };
    let objects = Objects::Live(client.clone());
    match objects
        .read(&Query::named(kind, Some(NAME), NAME), first_rejoined)
        .await
    {
        Err(ReadError::NotServed(_)) => Ok(None),
        read => Ok(read?.pop()),
    }
}

/// The admission policies that these needs do without, each after its binding.
fn unwanted(client: &Client, needs: &Needs, served: &Served) -> Result<Vec<Stored>, InstallError> {
    let wanted = Stored::all(client, needs.objects(served))?;
    let mut objects = Stored::all(client, Needs::all().objects(served))?;
    objects.retain(|object| {
        let is_wanted = wanted
            .iter()
            .any(|other| other.is_admission() && other.name == object.name);
        object.is_admission() && object.name != REVOKED && !is_wanted
    });
    objects.reverse();
    Ok(objects)
}

async fn prune(client: &Client, unwanted: &[Stored], needs: &Needs) -> Result<(), InstallError> {
    let mut has_tainted = false;
    for object in unwanted {
        if object.delete_if_a_hubs().await? {
            info!(kind = object.kind, name = object.name, "deleted");
            has_tainted |= object.kind.starts_with("Mutating");
        }
    }
    if has_tainted && !needs.sets_nodes() {
        lift_join_taints(client).await?;
    }
    Ok(())
}
