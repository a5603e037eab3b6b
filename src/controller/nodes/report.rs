//! Counts and logs writes to Nodes, and makes Events of what holds one back.

use tracing::{info, warn};

use super::certificates::SILENCE;
use super::tracked::REPEAT;
use crate::cluster::CallError;
use crate::controller::Context;
use crate::controller::reporter::Event;
use crate::join::{Hold, Plan};
use crate::model::{Meta, NODE_PREFIX};

/// A Node shares its kubelet's budget for reports.
fn may_report(context: &Context, node: &Meta) -> bool {
    context
        .reporter
        .allows(&format!("{NODE_PREFIX}{}", node.name))
}

/// False if it was dropped.
fn event(
    context: &Context,
    node: &Meta,
    reason: &'static str,
    warning: bool,
    message: String,
) -> bool {
    let about = node.clone();
    let age = node
        .creation_timestamp
        .map_or(0, |at| context.now().duration_since(at).as_secs());
    context.reporter.event(Event {
        api_version: "v1",
        kind: "Node",
        about,
        action: "Join",
        reason,
        round: u64::try_from(age).unwrap_or(0) / REPEAT.as_secs(),
        warning,
        message,
    })
}

/// False if the report was dropped.
pub(super) fn held(context: &Context, node: &Meta, hold: &Hold) -> bool {
    if !may_report(context, node) {
        return false;
    }
    let reason = hold.reason();
    let warning = *hold != Hold::AwaitingCertificate;
    if warning {
        warn!(node = node.name, reason, detail = %hold, "node held");
    } else {
        info!(node = node.name, reason, detail = %hold, "node held");
    }
    event(context, node, reason, warning, hold.to_string())
}

pub(super) const LEFT_OUT: &str = "LabelLeftOut";

/// False if the report was dropped.
pub(super) fn left_out(context: &Context, node: &Meta, message: String) -> bool {
    if !may_report(context, node) {
        return false;
    }
    warn!(node = node.name, detail = message, "label left out");
    event(context, node, LEFT_OUT, true, message)
}

pub(super) fn no_access(error: &CallError) {
    warn!(%error, "cannot update nodes; grant patch on nodes (RBAC), as the chart does with join.enabled=true");
}

pub(super) fn would_write(context: &Context, node: &Meta, changes: &str) {
    context
        .metrics
        .node_updates
        .with_label_values(&["dry_run"])
        .inc();
    info!(node = node.name, changes, "would update node");
}

pub(super) fn written(
    context: &Context,
    node: &Meta,
    plan: &Plan,
    result: &Result<(), CallError>,
    is_locked_out: bool,
) {
    let outcome = match result {
        Ok(()) => {
            info!(node = node.name, changes = plan.describe(), "node updated");
            "success"
        }
        Err(error) if error.is_not_found() || error.is_conflict() => "conflict",
        Err(error) => {
            context.metrics.count_api_error("node");
            if !is_locked_out && context.reporter.allows("Nodes") {
                warn!(node = node.name, changes = plan.describe(), %error, "cannot update a node");
            }
            "failure"
        }
    };
    context
        .metrics
        .node_updates
        .with_label_values(&[outcome])
        .inc();
}

pub(super) fn lifted_on_silence(context: &Context, node: &Meta) {
    let message = format!(
        "the join taint was lifted because the kubelet, Ready for {} s, asked for no \
         serving certificate: it has one already, or it lacks \
         serverTLSBootstrap: true",
        SILENCE.as_secs()
    );
    warn!(
        node = node.name,
        detail = message,
        "no certificate requested"
    );
    event(context, node, "NoCertificateRequested", true, message);
}
