//! What the tasks of one cluster share.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::Client;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, timeout};
use tracing::{Span, info, trace_span, warn};

use super::departures::Departures;
use super::enforcement::Enforced;
use super::hub::Membership;
use super::leader::Leadership;
use super::ledger;
use super::listings::Listing;
use super::nodes::Notice;
use super::reporter::Reporter;
use super::status::Board;
use super::telemetry::Metrics;
use crate::cluster::Clock;
use crate::decision::ClusterFacts;
use crate::evidence::Freshness;
use crate::fleet::{Health, Inventory};

/// How long decisions wait for a source's first answer. Until then, another source's machine could
/// be approved for a name that this one is about to contest.
pub(super) const FIRST_ANSWER: Duration = Duration::from_secs(2);

/// Tasks borrow its channels in any order, and some of them twice, which would deadlock between
/// threads. So it is held in an `Rc`, and its `Cell`s keep a reference from crossing threads too.
pub(super) struct Context {
    pub client: Client,
    pub hub: Option<Membership>,
    pub dry_run: bool,
    pub webhook_if_needed: bool,
    pub metrics: Metrics,
    pub reporter: Arc<Reporter>,
    pub leadership: Leadership,
    pub board: RefCell<Board>,

    /// `None` until the sources have had their first chance to answer.
    pub inventory: watch::Sender<Option<Inventory>>,
    /// Sent together with the inventory, and so in step with its policy.
    pub listings: watch::Sender<Vec<Listing>>,
    pub cluster: watch::Sender<ClusterFacts>,
    pub departures: watch::Sender<Departures>,
    pub enforced: Enforced,
    pub ledger: ledger::Shared,
    pub clock: watch::Sender<Clock>,
    pub freshness: Arc<Freshness>,

    /// Sent when a refusal may be for want of a machine that an API has not been asked about yet.
    pub refresh_wanted: watch::Sender<()>,
    pub notices: mpsc::UnboundedSender<Notice>,
    /// Requests that may be approved await their turn.
    pub has_backlog: Cell<bool>,
    pub was_ready: Cell<bool>,
    /// The API server has yet to be told of the webhook certificate that this replica has made.
    pub awaits_trust: Cell<bool>,
}

pub(super) fn watch_span(resource: &str) -> Span {
    trace_span!("watch", resource)
}

impl Context {
    /// By the API server's clock.
    pub(super) fn now(&self) -> Timestamp {
        self.clock.borrow().now()
    }

    /// The health after a failure of what was last confirmed `as_of`.
    pub(super) fn failed(&self, health: &Health, error: String, as_of: Option<Instant>) -> Health {
        let stale_since = self.freshness.stale_since(as_of);
        health.failed(error, self.clock.borrow().at(stale_since))
    }

    /// Tells the Node reconciler, which takes every notice before it does anything else.
    pub(super) fn notify(&self, notice: Notice) {
        _ = self.notices.send(notice);
    }

    /// Shows a watch as down. With no series, no alert would see that its first list never ends.
    pub(super) fn expect_watch(&self, resource: &str) {
        self.metrics.watch_up.with_label_values(&[resource]);
    }

    /// Records a watch's health, and logs when it changes.
    pub(super) fn watch_health(
        &self,
        resource: &str,
        health: &mut Health,
        as_of: Option<Instant>,
        result: Result<(), String>,
    ) {
        let was_failing = matches!(health, Health::Failing { .. });
        match result {
            Ok(()) => {
                if was_failing {
                    info!(resource, "watch restored");
                }
                *health = Health::Up;
            }
            Err(error) => {
                self.metrics.count_api_error("watch");
                if !was_failing {
                    warn!(resource, %error, "watch failing");
                }
                *health = self.failed(health, error, as_of);
            }
        }
        let watch_up = self.metrics.watch_up.with_label_values(&[resource]);
        watch_up.set(health.is_up().into());
    }

    /// Waits until there is evidence enough to start on.
    pub(super) async fn warmed_up(&self) {
        _ = timeout(FIRST_ANSWER, self.cluster.subscribe().wait_for(is_tried)).await;
        _ = self.inventory.subscribe().wait_for(Option::is_some).await;
    }

    /// Whether each source and watch has been tried, and some source of machines has answered. It never goes back, so that a source which a
    /// reload adds does not take the webhook out of service.
    pub(super) fn is_ready(&self) -> bool {
        if let Some(inventory) = &*self.inventory.borrow()
            && !inventory.health.contains(&Health::Untried)
            && inventory
                .source_health()
                .any(|(source, health)| !source.enriches && health.is_up())
            && is_tried(&self.cluster.borrow())
        {
            self.was_ready.set(true);
        }
        self.was_ready.get()
    }
}

fn is_tried(cluster: &ClusterFacts) -> bool {
    cluster.nodes_health != Health::Untried && cluster.api_health != Health::Untried
}
