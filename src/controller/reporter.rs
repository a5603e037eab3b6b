//! Events, and the rate limit that they share with the log lines about the same things.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use prometheus::IntCounter;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tracing::warn;

use super::budget::Budget;
use super::telemetry::Metrics;
use crate::model::Meta;

/// Room for the budget's whole burst, at an Event on the request and one on its Node.
const QUEUE: usize = 2048;
/// Between two warnings that reports are being left out.
const WARNING_GAP: Duration = Duration::from_secs(30);

/// What lasts is said again after this time, since Kubernetes keeps an Event for an hour.
pub(super) const ROUND: Duration = Duration::from_mins(50);

pub(super) fn event_round(now: Timestamp) -> u64 {
    now.as_second().unsigned_abs() / ROUND.as_secs()
}

/// An Event about a cluster-wide object.
pub(super) struct Event {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub about: Meta,
    /// An object gets one Event for each action, reason and round, across restarts and replicas
    /// too.
    pub action: &'static str,
    pub reason: &'static str,
    /// 0, or what tells apart the Events of something that is said again.
    pub round: u64,
    pub warning: bool,
    pub message: String,
}

pub(super) struct Reporter {
    limiter: Mutex<Limiter>,
    unreported: IntCounter,
    /// `None` in a dry run.
    events: Option<mpsc::Sender<Event>>,
}

#[derive(Default)]
struct Limiter {
    budget: Budget,
    warned_at: Option<Instant>,
}

impl Reporter {
    /// With the queue of Events to write, unless it is a dry run.
    pub(super) fn new(metrics: &Metrics, dry_run: bool) -> (Self, Option<mpsc::Receiver<Event>>) {
        let (events, queue) = (!dry_run).then(|| mpsc::channel(QUEUE)).unzip();
        let reporter = Self {
            limiter: Mutex::default(),
            unreported: metrics.unreported.clone(),
            events,
        };
        (reporter, queue)
    }

    /// Whether one more thing that `who` caused may be logged and made an Event.
    pub(super) fn allows(&self, who: &str) -> bool {
        let now = Instant::now();
        let mut limiter = self.limiter.lock().unwrap_or_else(PoisonError::into_inner);
        if limiter.budget.allows(who, now) {
            return true;
        }
        self.unreported.inc();
        if limiter.warned_at.is_none_or(|at| now - at > WARNING_GAP) {
            limiter.warned_at = Some(now);
            let total = self.unreported.get();
            warn!(
                cause = who,
                total, "too many reports; some get no log line or Event"
            );
        }
        false
    }

    /// Never waits: an Event is not worth delaying a decision for. False if the queue had no room.
    pub(super) fn event(&self, event: Event) -> bool {
        if let Some(events) = &self.events
            && events.try_send(event).is_err()
        {
            self.unreported.inc();
            return false;
        }
        true
    }
}
