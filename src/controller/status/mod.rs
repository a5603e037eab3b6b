//! Keeps the GuardedCluster, so that kubectl, Flux and Argo CD can tell how the cluster is doing.

mod board;
mod summary;

use std::rc::Rc;
use std::time::Duration;

use jiff::Timestamp;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, PostParams};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tracing::warn;

pub(super) use board::{Board, Listed};
pub(super) use summary::Summary;

use super::hub::Standing;
use super::{Context, LEASE_NAME};
use crate::cluster::{CallError, bounded};
use crate::model::{items_at, text_at};
use summary::Condition;

/// Between two looks at whether it has changed.
const GAP: Duration = Duration::from_secs(1);
/// It is written this often even if it has not, which shows that a leader is there.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(30);
/// After a failed write. A cluster may lack the CRD for good.
pub(super) const RETRY: Duration = Duration::from_secs(10);

pub(super) fn resource() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(
        "csr-warden.io",
        "v1",
        "GuardedCluster",
    ))
}

pub(super) async fn run(context: Rc<Context>, namespace: String) {
    let resource = resource();
    let api = Api::namespaced_with(context.client.clone(), &namespace, &resource);
    let mut written: Option<(Summary, Instant)> = None;
    let mut is_failing = false;
    context.warmed_up().await;
    loop {
        sleep(GAP).await;
        if let Some(hub) = &context.hub {
            hub.report(Standing::of(&context));
        }
        if context.dry_run || !context.leadership.is_leader() {
            written = None;
            continue;
        }
        let summary = Summary::of(&context);
        if written
            .as_ref()
            .is_some_and(|(last, at)| *last == summary && at.elapsed() < HEARTBEAT)
        {
            continue;
        }
        match write(&context, &api, &resource, &summary).await {
            Ok(()) => {
                written = Some((summary, Instant::now()));
                is_failing = false;
            }
            Err(error) if error.is_conflict() => {}
            Err(error) => {
                if !is_failing && !error.is_not_found() {
                    warn!(%error, "cannot write the GuardedCluster");
                }
                is_failing = true;
                sleep(RETRY).await;
            }
        }
    }
}

async fn write(
    context: &Context,
    api: &Api<DynamicObject>,
    resource: &ApiResource,
    summary: &Summary,
) -> Result<(), CallError> {
    let params = PostParams::default();
    let mut object = match bounded(api.get_opt(LEASE_NAME)).await? {
        Some(object) => object,
        None => {
            let blank = DynamicObject::new(LEASE_NAME, resource).data(json!({}));
            context
                .leadership
                .write(api.create(&params, &blank))
                .await?
        }
    };
    set_status(&mut object, summary, None, context.now());
    context
        .leadership
        .write(api.replace_status(LEASE_NAME, &params, &object))
        .await?;
    Ok(())
}

/// `writer` tells a hub's replicas apart.
pub(super) fn set_status(
    object: &mut DynamicObject,
    summary: &Summary,
    writer: Option<&str>,
    now: Timestamp,
) {
    let before = items_at(&object.data, "/status/conditions");
    let generation = object.metadata.generation;
    let conditions = summary
        .conditions
        .iter()
        .map(|condition| with_history(condition, before, generation, now));
    let status = Status {
        summary,
        conditions: conditions.collect(),
        observed_generation: generation,
        seen: format!("{now:.0}"),
        writer,
    };
    object.data = json!({"status": status});
}

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct Status<'a> {
    #[serde(flatten)]
    summary: &'a Summary,
    conditions: Vec<Value>,
    observed_generation: Option<i64>,
    seen: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    writer: Option<&'a str>,
}

/// A condition as Kubernetes has them. It keeps its time for as long as its status is as `before`.
fn with_history(
    condition: &Condition,
    before: &[Value],
    generation: Option<i64>,
    now: Timestamp,
) -> Value {
    let status = match condition.holds {
        Some(true) => "True",
        Some(false) => "False",
        None => "Unknown",
    };
    let is_same = |old: &&Value| {
        text_at(old, "/type") == Some(condition.kind) && text_at(old, "/status") == Some(status)
    };
    let since = before
        .iter()
        .find(is_same)
        .and_then(|old| text_at(old, "/lastTransitionTime"));
    json!({
        "type": condition.kind,
        "status": status,
        "reason": condition.reason,
        "message": condition.message,
        "observedGeneration": generation,
        "lastTransitionTime": since.map_or_else(|| format!("{now:.0}"), String::from),
    })
}
