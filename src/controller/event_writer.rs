//! Writes the Events that the reporter has queued. kube's `Recorder` would tell a repeat only
//! within one process; here an Event's name does.

use std::rc::Rc;

use futures::StreamExt;
use http::StatusCode;
use jiff::Timestamp;
use k8s_openapi::api::core::v1;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use kube::Api;
use kube::api::PostParams;
use tokio::sync::mpsc;
use tokio::time::sleep;
use tracing::warn;

use super::Context;
use super::reporter::Event;
use crate::cluster::{Backoff, CallError};

/// Where Events about cluster-wide objects live.
const NAMESPACE: &str = "default";
const COMPONENT: &str = "csr-warden";
const WRITES: usize = 2;
const ATTEMPTS: u32 = 4;
const RETRIES: Backoff = Backoff::millis(250, 750);

pub(super) async fn run(context: Rc<Context>, mut queue: mpsc::Receiver<Event>) {
    let api = Api::namespaced(context.client.clone(), NAMESPACE);
    futures::stream::poll_fn(|task| queue.poll_recv(task))
        .for_each_concurrent(WRITES, |event| write(&context, &api, event))
        .await;
}

async fn write(context: &Context, api: &Api<v1::Event>, event: Event) {
    let object = object_of(event, context.now());
    let params = PostParams::default();
    for attempt in 1..=ATTEMPTS {
        let error = match context.leadership.write(api.create(&params, &object)).await {
            Ok(_) => return,
            // It has been said before.
            Err(error) if error.is_conflict() => return,
            Err(error) => error,
        };
        context.metrics.count_api_error("event");
        if attempt == ATTEMPTS || !is_worth_a_retry(&error) {
            if context.reporter.allows("Events") {
                warn!(%error, "cannot write an Event");
            }
            return;
        }
        sleep(RETRIES.after(attempt).max(error.retry_after)).await;
    }
}

fn is_worth_a_retry(error: &CallError) -> bool {
    error.code.is_none_or(|code| {
        code == StatusCode::TOO_MANY_REQUESTS || code >= StatusCode::INTERNAL_SERVER_ERROR.as_u16()
    })
}

fn object_of(event: Event, now: Timestamp) -> v1::Event {
    let mut name = format!(
        "{COMPONENT}.{}.{}-{}",
        event.about.uid, event.action, event.reason
    );
    if event.round != 0 {
        name = format!("{name}-{}", event.round);
    }
    v1::Event {
        metadata: ObjectMeta {
            name: Some(name.to_lowercase()),
            ..ObjectMeta::default()
        },
        involved_object: v1::ObjectReference {
            api_version: Some(event.api_version.into()),
            kind: Some(event.kind.into()),
            name: Some(event.about.name),
            uid: Some(event.about.uid),
            ..v1::ObjectReference::default()
        },
        type_: Some(if event.warning { "Warning" } else { "Normal" }.into()),
        action: Some(event.action.into()),
        reason: Some(event.reason.into()),
        message: Some(event.message),
        source: Some(v1::EventSource {
            component: Some(COMPONENT.into()),
            host: None,
        }),
        reporting_component: Some(COMPONENT.into()),
        first_timestamp: Some(Time(now)),
        last_timestamp: Some(Time(now)),
        count: Some(1),
        ..v1::Event::default()
    }
}
