//! `csr-warden run`: tasks that keep the evidence current, and the ones that act on it.

mod approvers;
mod budget;
mod cluster_facts;
mod departures;
mod enforcement;
mod leader;
mod ledger;
mod nodes;
mod reload;
mod reporter;
mod requests;
mod retired_nodes;
mod server;
mod sink;
mod sources;
pub(crate) mod telemetry;
mod time;
mod timers;
mod webhook;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use kube::Client;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tracing::{info, warn};

pub use nodes::patch_node;
pub use reload::Reloader;
pub use webhook::{Certificate, Webhook};

use crate::cluster::{Clock, Query};
use crate::decision::ClusterFacts;
use crate::evidence::Freshness;
use crate::fleet::{Health, Inventory};
use crate::sources::{Loaded, watcher};
use enforcement::Enforced;
use leader::{Elector, Leadership};
use reporter::Reporter;
use telemetry::Metrics;

/// How long decisions wait for a source's first answer. Until then, another source's machine could be
/// approved for a name that this one is about to contest.
const FIRST_ANSWER: Duration = Duration::from_secs(2);
/// A write's reply is of no use, so it is asked for at its smallest.
const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

pub struct Options {
    pub policy: PathBuf,
    pub listener: TcpListener,
    pub webhook: Option<Webhook>,
    pub dry_run: bool,
    /// Where the Lease is, with leader election.
    pub lease_namespace: Option<String>,
}

/// What the tasks share.
struct Context {
    client: Client,
    dry_run: bool,
    metrics: Arc<Metrics>,
    source_failures: prometheus::IntCounterVec,
    enforced: Enforced,
    ledger: ledger::Shared,
    /// Requests that may be approved await their turn.
    has_backlog: AtomicBool,
    reporter: Reporter,
    unwritable: prometheus::IntCounter,
    leadership: Leadership,
    /// `None` until the sources have had their first chance to answer.
    inventory: watch::Sender<Option<Inventory>>,
    cluster: watch::Sender<ClusterFacts>,
    departures: watch::Sender<departures::Departures>,
    clock: watch::Sender<Clock>,
    freshness: Arc<Freshness>,
    /// Sent when a refusal may be for want of a machine that an API has not been asked about yet.
    refresh_wanted: watch::Sender<()>,
    notices: mpsc::UnboundedSender<nodes::Notice>,
}

impl Context {
    /// By the API server's clock.
    fn now(&self) -> Timestamp {
        self.clock.borrow().now()
    }

    /// The health after a failure of what was last confirmed `as_of`.
    fn failed(&self, health: &Health, error: String, as_of: Option<Instant>) -> Health {
        health.failed(
            error,
            self.clock.borrow().at(self.freshness.stale_since(as_of)),
        )
    }

    /// Tells the Node reconciler, which takes every notice before it does anything else.
    fn notify(&self, notice: nodes::Notice) {
        _ = self.notices.send(notice);
    }

    /// A watch is down until its first list ends. With no series, no alert would see that it never does.
    fn expect_watch(&self, resource: &str) {
        self.metrics.watch_up.with_label_values(&[resource]);
    }

    /// Records a watch's health, and logs when it changes.
    fn watch_health(
        &self,
        resource: &str,
        health: &mut Health,
        as_of: Option<Instant>,
        result: Result<(), String>,
    ) {
        let next = match result {
            Ok(()) => Health::Up,
            Err(error) => {
                self.metrics.api_errors.with_label_values(&["watch"]).inc();
                self.failed(health, error, as_of)
            }
        };
        match (&*health, &next) {
            (Health::Failing { .. }, Health::Up) => info!(resource, "watch restored"),
            (Health::Up | Health::Untried, Health::Failing { error, .. }) => {
                warn!(resource, %error, "watch failing")
            }
            _ => {}
        }
        self.metrics
            .watch_up
            .with_label_values(&[resource])
            .set(next.is_up().into());
        *health = next;
    }

    fn cluster_is_tried(&self) -> bool {
        let cluster = self.cluster.borrow();
        cluster.nodes_health != Health::Untried && cluster.api_health != Health::Untried
    }

    /// Waits until there is evidence enough to start on.
    async fn warmed_up(&self) {
        let (mut inventory, mut cluster) = (self.inventory.subscribe(), self.cluster.subscribe());
        let tried = async { while !self.cluster_is_tried() && cluster.changed().await.is_ok() {} };
        _ = tokio::time::timeout(FIRST_ANSWER, tried).await;
        _ = inventory.wait_for(Option::is_some).await;
    }
}

/// Runs until SIGTERM or SIGINT. `loaded` is what `reloader` has just read.
pub async fn run(
    client: Client,
    reloader: Reloader,
    loaded: Loaded,
    options: Options,
) -> Result<(), String> {
    let namespace = options
        .lease_namespace
        .clone()
        .unwrap_or_else(|| client.default_namespace().into());
    run_with(
        client,
        reloader,
        loaded,
        options,
        More {
            expect_enforcement: false,
            namespace,
        },
    )
    .await
}

/// The settings for which the released `Options` has no field.
pub(crate) struct More {
    pub expect_enforcement: bool,
    /// The Lease's, with or without leader election.
    pub namespace: String,
}

pub(crate) async fn run_with(
    client: Client,
    reloader: Reloader,
    loaded: Loaded,
    options: Options,
    More {
        expect_enforcement,
        namespace,
    }: More,
) -> Result<(), String> {
    let listen = |kind| signal(kind).map_err(|error| format!("cannot take signals: {error}"));
    let (mut terminate, mut interrupt) = (
        listen(SignalKind::terminate())?,
        listen(SignalKind::interrupt())?,
    );
    let metrics = Arc::new(Metrics::new(options.dry_run).map_err(|error| error.to_string())?);
    let lease_namespace = options.lease_namespace.filter(|_| !options.dry_run);
    let (mut elector, leadership) = Elector::new(&client, lease_namespace.as_deref(), &metrics);
    let (reporter, events) = Reporter::new(&metrics, options.dry_run);
    let (notices, noticed) = mpsc::unbounded_channel();
    let sets_nodes = crate::join::sets_nodes(&loaded.policy);
    let gauges = ledger::Gauges::new(&metrics).map_err(|error| error.to_string())?;
    let context = Arc::new(Context {
        ledger: ledger::Shared::new(loaded.policy.ledger.is_some(), namespace, gauges),
        has_backlog: AtomicBool::new(false),
        dry_run: options.dry_run,
        inventory: watch::Sender::new(None),
        cluster: watch::Sender::default(),
        departures: watch::Sender::default(),
        clock: watch::Sender::new(Clock::local()),
        freshness: Arc::new(Freshness::new(reloader.opened)),
        refresh_wanted: watch::Sender::default(),
        source_failures: metrics
            .add_source_failures()
            .map_err(|error| error.to_string())?,
        enforced: Enforced::new(&metrics, expect_enforcement).map_err(|error| error.to_string())?,
        notices,
        unwritable: metrics
            .add_unwritable()
            .map_err(|error| error.to_string())?,
        client,
        metrics,
        reporter,
        leadership,
    });
    info!(version = env!("CARGO_PKG_VERSION"), policy = ?options.policy, dry_run = options.dry_run, "starting");

    for query in [Query::csrs(), Query::nodes()]
        .into_iter()
        .chain(crate::cluster::api_queries())
    {
        context.expect_watch(query.kind.plural().unwrap_or_default());
    }
    let (reloads, reloaded) = mpsc::channel(1);
    let (mut tasks, opened) = (JoinSet::new(), reloader.opened);
    tasks.spawn(reloader.run(
        loaded.policy.clone(),
        watcher::RETRY,
        context.metrics.clone(),
        context.freshness.demands(),
        reloads,
    ));
    tasks.spawn(sources::run(context.clone(), loaded, opened, reloaded));
    tasks.spawn(time::follow_clock(context.clone()));
    tasks.spawn(time::notice_pauses(context.clone()));
    tasks.spawn(cluster_facts::follow_nodes(context.clone()));
    tasks.spawn(cluster_facts::follow_api(context.clone()));
    tasks.spawn(requests::run(context.clone()));
    tasks.spawn(nodes::run(context.clone(), noticed, sets_nodes));
    if let Some(webhook) = options.webhook {
        tasks.spawn(webhook::serve(context.clone(), webhook));
    }
    tasks.spawn(reporter::write_events(context.clone(), events));
    tasks.spawn(enforcement::run(context.clone()));
    tasks.spawn(approvers::run(context.clone()));
    tasks.spawn(ledger::run(context.clone()));
    tasks.spawn(retired_nodes::run(context.clone()));
    tasks.spawn(serve(context.clone(), options.listener));

    // Every task is meant to run for ever, so the process ends with any of them and is restarted.
    let outcome = tokio::select! {
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        () = elector.run() => Err("leader election ended".into()),
        ended = tasks.join_next() => Err(format!("a task ended: {ended:?}")),
    };
    tasks.shutdown().await;
    elector.release().await;
    info!("stopped");
    outcome
}

/// Readiness never goes back, so a source that a reload adds does not take the webhook out of service.
async fn serve(context: Arc<Context>, listener: TcpListener) {
    let (registry, ready) = (
        context.metrics.registry.clone(),
        Arc::new(AtomicBool::new(false)),
    );
    let is_ready = move || {
        let tried = |inventory: &Inventory| !inventory.health.contains(&Health::Untried);
        let now =
            context.inventory.borrow().as_ref().is_some_and(tried) && context.cluster_is_tried();
        ready.fetch_or(now, Ordering::Relaxed) || now
    };
    if let Ok(address) = listener.local_addr() {
        info!(%address, "listening");
    }
    if let Err(error) = telemetry::serve(listener, registry, is_ready).await {
        warn!(%error, "cannot serve metrics");
    }
}
