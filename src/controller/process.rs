//! What a process has one of, however many clusters it guards.

use std::convert::Infallible;
use std::io;

use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing::info;
use tracing::level_filters::LevelFilter;

use super::cluster::{Cluster, ClusterError};
use super::link::Link;
use super::telemetry::{self, LogFormat, LogQueue, Page, ProcessMetrics};
use super::{Hub, HubSettings, Supervisor, Webhook};

/// What every command exits with when it could not do its work.
const FAILED: i32 = 2;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ProcessError {
    #[error(transparent)]
    Metrics(#[from] prometheus::Error),
    #[error(transparent)]
    Log(io::Error),
    #[error("cannot take signals: {0}")]
    Signals(io::Error),
    #[error(transparent)]
    Cluster(#[from] ClusterError),
}

pub(crate) struct Ports {
    /// For the probes too.
    pub metrics: TcpListener,
    pub webhook: Option<Webhook>,
}

pub(crate) struct Process {
    log: LogQueue,
    page: Page,
    metrics: ProcessMetrics,
}

impl Process {
    /// Starts the log, which can be done only once.
    pub(crate) fn start(format: LogFormat, level: LevelFilter) -> Result<Self, ProcessError> {
        let page = Page::default();
        let metrics = ProcessMetrics::register(&page.process)?;
        let log = telemetry::start_logging(format, level, metrics.log_lines_dropped.clone());
        Ok(Self {
            log: log.map_err(ProcessError::Log)?,
            page,
            metrics,
        })
    }

    /// Guards one cluster until SIGTERM or SIGINT. If the cluster fails so does the process, and
    /// whoever started that starts it again.
    pub(crate) async fn guard(&self, cluster: Cluster, ports: Ports) -> Result<(), ProcessError> {
        let stopped = stop_signal()?;
        info!(
            version = env!("CARGO_PKG_VERSION"),
            policy = ?cluster.spec.policy,
            dry_run = cluster.spec.options.dry_run,
            "starting"
        );
        let link = cluster.link.clone();
        let mut supervisor = Supervisor::new(self.page.clone());
        supervisor.start_once(cluster);
        let outcome = tokio::select! {
            () = stopped => Ok(()),
            Some(error) = supervisor.failure() => Err(error.into()),
            never = self.serve(ports, link) => match never {},
        };
        supervisor.stop_all().await;
        info!("stopped");
        outcome
    }

    /// Guards the clusters of a hub file until SIGTERM or SIGINT. No cluster's failure ends it.
    pub(crate) async fn guard_fleet(
        &self,
        settings: HubSettings,
        listener: TcpListener,
    ) -> Result<(), ProcessError> {
        let stopped = stop_signal()?;
        info!(version = env!("CARGO_PKG_VERSION"), config = ?settings.path, "starting");
        let hub = Hub::new(&settings, &self.page)?;
        tokio::select! {
            () = stopped => {}
            never = hub.run(settings) => match never {},
            never = telemetry::serve_hub(listener, self.page.clone(), hub.clone()) => match never {},
        }
        hub.stop().await;
        info!("stopped");
        Ok(())
    }

    async fn serve(&self, ports: Ports, link: Link) -> Infallible {
        let metrics = telemetry::serve(ports.metrics, self.page.clone(), link.clone());
        let Some(webhook) = ports.webhook else {
            return metrics.await;
        };
        tokio::select! {
            never = webhook.serve(link, self.metrics.webhook_requests.clone()) => never,
            never = metrics => never,
        }
    }

    /// Gives the last log lines a moment to be written.
    pub(crate) fn finish(self) {
        self.log.drain();
    }

    /// The error goes through the log's queue, since standard error may block.
    pub(crate) fn exit_with(self, error: &ProcessError) -> ! {
        self.log.push(format!("error: {error}\n").as_bytes());
        self.finish();
        std::process::exit(FAILED)
    }
}

fn stop_signal() -> Result<impl Future<Output = ()>, ProcessError> {
    let mut terminate = signal(SignalKind::terminate()).map_err(ProcessError::Signals)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(ProcessError::Signals)?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
