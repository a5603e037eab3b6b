//! Starts clusters, starts them again, and stops them.

use std::collections::HashMap;
use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::{Instrument, error};

use super::ClusterSpec;
use super::cluster::{Cluster, ClusterError};
use super::telemetry::Page;
use crate::cluster::Backoff;
use crate::policy::ClusterName;

const RESTARTS: Backoff = Backoff::millis(500, 30_000);
/// After a run of this length, a failure counts as a first one.
const STEADY: Duration = Duration::from_secs(60);

/// Its clusters stop when it is dropped, but only [`Self::stop_all`] waits for their Leases to be
/// released. Use it within a tokio runtime.
pub(super) struct Supervisor {
    page: Page,
    clusters: HashMap<Option<ClusterName>, Supervised>,
    report_failure: mpsc::UnboundedSender<ClusterError>,
    failures: mpsc::UnboundedReceiver<ClusterError>,
}

struct Supervised {
    stop_on_drop: DropGuard,
    task: JoinHandle<()>,
}

impl Supervised {
    async fn stop(self) {
        drop(self.stop_on_drop);
        _ = self.task.await;
    }
}

impl Supervisor {
    /// A cluster's series are on the page for as long as it runs.
    pub(super) fn new(page: Page) -> Self {
        let (report_failure, failures) = mpsc::unbounded_channel();
        Self {
            page,
            clusters: HashMap::new(),
            report_failure,
            failures,
        }
    }

    /// Guards a cluster from now on, and starts it again whenever it fails. It takes the place of
    /// one of the same name, once that has stopped.
    pub(super) fn start(&mut self, spec: ClusterSpec) {
        let page = self.page.clone();
        let span = spec.span();
        self.supervise(spec.name().cloned(), |stop| {
            keep_running(spec, page, stop).instrument(span)
        });
    }

    /// The same for a cluster whose failure is to end the process: see [`Self::failure`].
    pub(super) fn start_once(&mut self, cluster: Cluster) {
        let page = self.page.clone();
        let report_failure = self.report_failure.clone();
        self.supervise(cluster.spec.name().cloned(), |stop| async move {
            if let Err(error) = run_once(cluster, &page, stop).await {
                _ = report_failure.send(error);
            }
        });
    }

    /// Waits until a cluster that is not started again has failed.
    pub(super) async fn failure(&mut self) -> Option<ClusterError> {
        self.failures.recv().await
    }

    /// The cluster releases its Lease, and its series go.
    pub(super) fn stop(&mut self, name: &ClusterName) {
        self.supervise(Some(name.clone()), |_| async {});
    }

    /// Ends once they have all released their Leases.
    pub(super) fn stop_all(&mut self) -> impl Future<Output = ()> + use<> {
        let clusters = std::mem::take(&mut self.clusters);
        join_all(clusters.into_values().map(Supervised::stop)).map(drop)
    }

    fn supervise<F: Future<Output = ()> + Send + 'static>(
        &mut self,
        name: Option<ClusterName>,
        run: impl FnOnce(CancellationToken) -> F,
    ) {
        self.clusters
            .retain(|_, cluster| !cluster.task.is_finished());
        let stop = CancellationToken::new();
        let run = run(stop.clone());
        let predecessor = self.clusters.remove(&name);
        let task = tokio::spawn(async move {
            if let Some(predecessor) = predecessor {
                predecessor.stop().await;
            }
            run.await;
        });
        let stop_on_drop = stop.drop_guard();
        self.clusters
            .insert(name, Supervised { stop_on_drop, task });
    }
}

async fn keep_running(spec: ClusterSpec, page: Page, stop: CancellationToken) {
    let mut failures = 0;
    while let Some(opened) = stop.run_until_cancelled(Cluster::open(spec.clone())).await {
        let began = Instant::now();
        let outcome = match opened {
            Ok(cluster) => run_once(cluster, &page, stop.clone()).await,
            Err(error) => Err(error),
        };
        let Err(error) = outcome else { return };
        error!(%error, "the cluster is not guarded; will try again");
        if let Some(hub) = &spec.hub {
            hub.report(error.standing());
        }
        if began.elapsed() > STEADY {
            failures = 0;
        }
        failures += 1;
        stop.run_until_cancelled(sleep(RESTARTS.after(failures)))
            .await;
    }
}

async fn run_once(
    cluster: Cluster,
    page: &Page,
    stop: CancellationToken,
) -> Result<(), ClusterError> {
    let _shown = page.show(&cluster.metrics);
    cluster.run(stop).await
}
