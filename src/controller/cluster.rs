//! One guarded cluster. It has a thread and a runtime of its own, so that nothing which stalls it
//! delays another cluster, or looks like a pause there.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::sync::Arc;

use kube::Client;
use tokio::runtime::{self, LocalOptions};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::context::watch_span;
use super::enforcement::{self, Enforced};
use super::hub::{Cause, InstallError, Installer, Standing};
use super::leader::Elector;
use super::link::{self, Errands, Link};
use super::listings::Asking;
use super::reload::Reloader;
use super::reporter::Reporter;
use super::telemetry::Metrics;
use super::{
    ClusterSpec, Context, api_facts, approvers, diversions, event_writer, joined_around, ledger,
    node_facts, nodes, requests, retired_nodes, sources, status, time, webhook,
};
use crate::cluster::{Clock, Query, Target, api_queries};
use crate::evidence::Freshness;
use crate::join;
use crate::policy::OnRefusal;
use crate::sources::{Loaded, watcher};
use crate::text::FileError;

/// As much as a main thread has, on which the commands read the same files.
const STACK_BYTES: usize = 8 << 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ClusterError {
    #[error(transparent)]
    Policy(#[from] FileError),
    #[error("{0}")]
    Credentials(String),
    #[error(transparent)]
    Metrics(#[from] prometheus::Error),
    #[error("cannot start: {0}")]
    NoThread(#[from] io::Error),
    #[error("a task ended: {0}")]
    TaskEnded(String),
    #[error("the cluster's thread ended")]
    ThreadEnded,
    #[error(transparent)]
    Install(#[from] InstallError),
}

impl ClusterError {
    pub(super) fn standing(&self) -> Standing {
        let (reason, message) = match self {
            Self::Install(InstallError::Left) => return Standing::Left,
            Self::Policy(fault) => ("PolicyInvalid", fault.line()),
            Self::Credentials(why) => ("KubeconfigInvalid", why.clone()),
            Self::Install(error) => ("InstallFailed", error.to_string()),
            other => ("Restarting", other.to_string()),
        };
        Standing::Unguarded(Cause { reason, message })
    }
}

/// A cluster whose policy and credentials have been read. Nothing is sent to it until it runs.
pub(crate) struct Cluster {
    pub(super) spec: ClusterSpec,
    pub(super) metrics: Metrics,
    pub(super) link: Link,
    start: oneshot::Sender<Start>,
}

/// The word for a cluster's thread to begin.
struct Start {
    stop: CancellationToken,
    ended: oneshot::Sender<Result<(), ClusterError>>,
}

/// What a cluster's thread reads before it begins.
struct Inputs {
    reloader: Reloader,
    loaded: Loaded,
    client: Client,
    /// Under a hub, unless its kubeconfig is that of the controller's own account.
    installer: Option<Installer>,
    hub_enforces: bool,
}

impl Cluster {
    pub(crate) async fn open(spec: ClusterSpec) -> Result<Self, ClusterError> {
        let metrics = Metrics::for_cluster(&spec)?;
        let (opened, is_open) = oneshot::channel();
        let (start, started) = oneshot::channel();
        let (link, errands) = link::pair();
        let thread = Thread {
            spec: spec.clone(),
            metrics: metrics.clone(),
            errands,
        };
        std::thread::Builder::new()
            .name("cluster".into())
            .stack_size(STACK_BYTES)
            .spawn(move || thread.main(opened, started))?;
        is_open.await.map_err(|_| ClusterError::ThreadEnded)??;
        Ok(Self {
            spec,
            metrics,
            link,
            start,
        })
    }

    /// Runs until `stop` is cancelled or a task ends. Either way its Lease is released.
    pub(super) async fn run(self, stop: CancellationToken) -> Result<(), ClusterError> {
        let (ended, outcome) = oneshot::channel();
        _ = self.start.send(Start { stop, ended });
        outcome.await.map_err(|_| ClusterError::ThreadEnded)?
    }
}

/// What goes to a cluster's thread.
struct Thread {
    spec: ClusterSpec,
    metrics: Metrics,
    errands: Errands,
}

impl Thread {
    fn main(
        self,
        mut opened: oneshot::Sender<Result<(), ClusterError>>,
        started: oneshot::Receiver<Start>,
    ) {
        let runtime = runtime::Builder::new_current_thread()
            .enable_all()
            .build_local(LocalOptions::default());
        let runtime = match runtime {
            Ok(runtime) => runtime,
            Err(error) => return drop(opened.send(Err(error.into()))),
        };
        // The thread does nothing else, so the span holds what libraries spawn on it too.
        let _span = self.spec.span().entered();
        runtime.block_on(async {
            let inputs = tokio::select! {
                inputs = self.read_inputs() => inputs,
                () = opened.closed() => return,
            };
            let inputs = match inputs {
                Ok(inputs) => inputs,
                Err(error) => return drop(opened.send(Err(error))),
            };
            _ = opened.send(Ok(()));
            if let Ok(Start { stop, ended }) = started.await {
                _ = ended.send(self.guard(inputs, stop).await);
            }
        });
        runtime.shutdown_background();
    }

    /// A client works on the runtime that made it, so it is made here.
    async fn read_inputs(&self) -> Result<Inputs, ClusterError> {
        let ClusterSpec {
            hub,
            target,
            policy,
            options,
        } = &self.spec;
        let open_policy = || Reloader::open(self.spec.name(), policy);
        let connect =
            async |target: &Target| target.connect().await.map_err(ClusterError::Credentials);
        let (mut reloader, mut loaded) = open_policy()?;
        let mut client = connect(target).await?;
        let mut installer = None;
        let mut hub_enforces = false;
        if let Some(hub) = hub {
            installer = Installer::await_cluster(&client, target, hub, options.dry_run).await;
            match &installer {
                _ if options.dry_run => {}
                Some(installer) => {
                    client = connect(&installer.as_account()).await?;
                    hub_enforces = installer.install(&client, &loaded.policy).await?;
                }
                None => hub_enforces = loaded.policy.on_refusal == OnRefusal::Deny,
            }
            // A new cluster takes minutes to answer.
            (reloader, loaded) = open_policy()?;
        }
        Ok(Inputs {
            reloader,
            loaded,
            client,
            installer,
            hub_enforces,
        })
    }

    async fn guard(self, mut inputs: Inputs, stop: CancellationToken) -> Result<(), ClusterError> {
        let installer = inputs.installer.take();
        let (mut tasks, mut elector, context) = self.start_tasks(inputs);
        let left = async {
            match &installer {
                Some(installer) => installer.maintain(&context).await,
                None => std::future::pending().await,
            }
        };
        // Every task is meant to run for ever, so the cluster ends with any of them.
        let outcome = tokio::select! {
            () = stop.cancelled() => Ok(()),
            () = left => Err(InstallError::Left.into()),
            never = elector.run() => match never {},
            ended = tasks.join_next() => Err(ClusterError::TaskEnded(format!("{ended:?}"))),
        };
        tasks.shutdown().await;
        elector.release().await;
        outcome
    }

    fn start_tasks(self, inputs: Inputs) -> (JoinSet<()>, Elector, Rc<Context>) {
        let Inputs {
            reloader,
            loaded,
            client,
            installer: _,
            hub_enforces,
        } = inputs;
        let options = self.spec.options;
        let expects_enforcement = options.expect_enforcement || hub_enforces;
        let namespace = options
            .namespace
            .unwrap_or_else(|| client.default_namespace().into());
        let elects = options.leader_elect && !options.dry_run;
        let lease_namespace = elects.then_some(namespace.as_str());
        let (elector, leadership) = Elector::new(&client, lease_namespace, &self.metrics);
        let (reporter, events) = Reporter::new(&self.metrics, options.dry_run);
        let (notices, noticed) = mpsc::unbounded_channel();
        let opened = reloader.opened;
        let sets_nodes = join::sets_nodes(&loaded.policy);
        let context = Rc::new(Context {
            client,
            hub: self.spec.hub,
            dry_run: options.dry_run,
            webhook_if_needed: options.webhook_if_needed,
            metrics: self.metrics,
            reporter: Arc::new(reporter),
            leadership,
            board: RefCell::default(),
            inventory: watch::Sender::new(None),
            listings: watch::Sender::default(),
            cluster: watch::Sender::default(),
            departures: watch::Sender::default(),
            enforced: Enforced::new(expects_enforcement),
            ledger: ledger::Shared::new(loaded.policy.ledger.is_some(), namespace.clone()),
            clock: watch::Sender::new(Clock::local()),
            freshness: Arc::new(Freshness::new(opened)),
            refresh_wanted: watch::Sender::default(),
            notices,
            has_backlog: Cell::new(false),
            was_ready: Cell::new(false),
            awaits_trust: Cell::new(options.own_certificate.is_some()),
        });
        let always_watched = [Query::csrs(), Query::nodes()];
        for query in always_watched.into_iter().chain(api_queries()) {
            context.expect_watch(query.kind.plural().unwrap_or_default());
        }

        // These keep the evidence current.
        let mut tasks = JoinSet::new();
        let (reloads, reloaded) = mpsc::channel(1);
        let asking_files = Asking::new(opened);
        tasks.spawn_local(reloader.run(
            loaded.policy.clone(),
            watcher::RETRY,
            context.metrics.clone(),
            context.freshness.demands(),
            asking_files.clone(),
            reloads,
        ));
        tasks.spawn_local(sources::run(
            context.clone(),
            loaded,
            opened,
            reloaded,
            asking_files,
        ));
        tasks.spawn_local(time::follow_clock(context.clone()));
        tasks.spawn_local(time::notice_pauses(context.clone()));
        let follow_nodes = node_facts::run(context.clone());
        tasks.spawn_local(follow_nodes.instrument(watch_span(node_facts::RESOURCE)));
        tasks.spawn_local(api_facts::run(context.clone()));
        tasks.spawn_local(diversions::run(context.clone()));

        // These act on it.
        tasks.spawn_local(requests::run(context.clone()));
        tasks.spawn_local(nodes::run(context.clone(), noticed, sets_nodes));
        if let Some(events) = events {
            tasks.spawn_local(event_writer::run(context.clone(), events));
        }
        if let Some(own) = options.own_certificate {
            tasks.spawn_local(webhook::keep_trusted(context.clone(), own));
        }
        tasks.spawn_local(enforcement::run(context.clone()));
        tasks.spawn_local(approvers::run(context.clone()));
        tasks.spawn_local(ledger::run(context.clone()));
        tasks.spawn_local(retired_nodes::run(context.clone()));
        tasks.spawn_local(joined_around::run(context.clone()));
        tasks.spawn_local(status::run(context.clone(), namespace));
        tasks.spawn_local(self.errands.run(context.clone()));
        (tasks, elector, context)
    }
}
