//! Events, and the rate limit that they share with the log lines about the same things.

use std::rc::Rc;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use kube::Error::BuildRequest;
use prometheus::IntCounter;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tracing::warn;

use super::Context;
use super::budget::Budget;
use super::telemetry::Metrics;
use crate::cluster::Backoff;
use crate::model::Meta;

/// Room for the budget's whole burst, at an Event on the request and one on its Node.
const QUEUE: usize = 2048;
const ATTEMPTS: u32 = 4;

/// An Event about a cluster-wide object. Such Events live in the namespace `default`.
pub(super) struct Event {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub about: Meta,
    /// An object gets one Event for each action, reason and round, across restarts and replicas too.
    pub action: &'static str,
    pub reason: &'static str,
    /// 0, or what tells apart the Events of something that is said again.
    pub round: u64,
    pub warning: bool,
    pub message: String,
}

pub(super) struct Reporter {
    /// With the time of the last notice that reports are being left out.
    budget: Mutex<(Budget, Option<Instant>)>,
    unreported: IntCounter,
    /// `None` in a dry run.
    events: Option<mpsc::Sender<Event>>,
}

impl Reporter {
    pub fn new(metrics: &Metrics, dry_run: bool) -> (Self, Option<mpsc::Receiver<Event>>) {
        let (events, queue) = (!dry_run).then(|| mpsc::channel(QUEUE)).unzip();
        (
            Self {
                budget: Mutex::default(),
                unreported: metrics.unreported.clone(),
                events,
            },
            queue,
        )
    }

    /// Whether one more thing that `who` caused may be logged and made an Event.
    pub fn allows(&self, who: &str) -> bool {
        let now = Instant::now();
        let (budget, noticed) = &mut *self.budget.lock().unwrap_or_else(PoisonError::into_inner);
        if budget.allows(who, now) {
            return true;
        }
        self.unreported.inc();
        if noticed.is_none_or(|at| now - at > Duration::from_secs(30)) {
            *noticed = Some(now);
            let total = self.unreported.get();
            warn!(
                cause = who,
                total, "too many reports; some get no log line or Event"
            );
        }
        false
    }

    /// Never waits: an Event is not worth delaying a decision for. False if the queue had no room.
    pub fn event(&self, event: Event) -> bool {
        let dropped = self
            .events
            .as_ref()
            .is_some_and(|events| events.try_send(event).is_err());
        self.unreported.inc_by(dropped.into());
        !dropped
    }
}

pub(super) async fn write_events(context: Rc<Context>, queue: Option<mpsc::Receiver<Event>>) {
    let Some(mut queue) = queue else {
        return std::future::pending().await;
    };
    futures::stream::poll_fn(|task| queue.poll_recv(task))
        .for_each_concurrent(2, |event| write(&context, event))
        .await;
}

async fn write(context: &Context, event: Event) {
    let Event {
        api_version,
        kind,
        about,
        action,
        reason,
        round,
        warning,
        message,
    } = event;
    let round = if round == 0 {
        String::new()
    } else {
        format!("-{round}")
    };
    let now = format!("{:.0}", context.now());
    let body = json!({
        "metadata": {"name": format!("csr-warden.{}.{action}-{reason}{round}", about.uid).to_lowercase()},
        "involvedObject": {"apiVersion": api_version, "kind": kind, "name": about.name, "uid": about.uid},
        "type": if warning { "Warning" } else { "Normal" },
        "action": action,
        "reason": reason,
        "message": message,
        "source": {"component": "csr-warden"},
        "reportingComponent": "csr-warden",
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    });
    let events = kube::core::Request::new("/api/v1/namespaces/default/events");
    for attempt in 1..=ATTEMPTS {
        let request = events.create(&Default::default(), body.to_string().into());
        let create = async {
            context
                .client
                .request::<IgnoredAny>(request.map_err(BuildRequest)?)
                .await
        };
        let Some(error) = context
            .leadership
            .write(create)
            .await
            .err()
            .filter(|e| e.code != Some(409))
        else {
            return;
        };
        context
            .metrics
            .api_errors
            .with_label_values(&["event"])
            .inc();
        if attempt == ATTEMPTS || error.code.is_some_and(|code| code < 500 && code != 429) {
            if context.reporter.allows("Events") {
                warn!(%error, "cannot write an Event");
            }
            return;
        }
        tokio::time::sleep(
            error
                .retry_after
                .max(Backoff::millis(250, 750).after(attempt)),
        )
        .await;
    }
}
