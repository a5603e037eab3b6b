//! What the GuardedCluster says.

use std::time::Duration;

use serde::Serialize;

use super::board::Wait;
use crate::controller::Context;
use crate::controller::hub::Cause;
use crate::fleet::Health;
use crate::policy::Signer;
use crate::text::{clip, limits};

/// A write that fails is tried again sooner, unless its request is gone.
const WRITE_FAULT_LAPSES: Duration = Duration::from_secs(30);
const WAITS_SHOWN: usize = 10;
const FINDINGS_SHOWN: usize = 20;

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::controller) struct Summary {
    nodes: usize,
    waiting: usize,
    findings: usize,
    oldest_waiting: Vec<Wait>,
    first_findings: Vec<String>,
    #[serde(skip)]
    pub(super) conditions: [Condition; 2],
}

#[derive(Clone, PartialEq)]
pub(super) struct Condition {
    pub kind: &'static str,
    /// `None` if that is not known.
    pub holds: Option<bool>,
    pub reason: &'static str,
    pub message: String,
}

impl Summary {
    /// Of a cluster that a hub cannot see into.
    pub(in crate::controller) fn unguarded(cause: &Cause) -> Self {
        let condition = |kind, holds| Condition {
            kind,
            holds,
            reason: cause.reason,
            message: clip(cause.message.clone(), limits::MESSAGE_BYTES),
        };
        Self {
            nodes: 0,
            waiting: 0,
            findings: 0,
            oldest_waiting: Vec::new(),
            first_findings: Vec::new(),
            conditions: [condition("Ready", Some(false)), condition("Enforced", None)],
        }
    }

    /// Adds a cause for which it is not ready.
    pub(in crate::controller) fn add(&mut self, cause: &Cause) {
        let [ready, _] = &mut self.conditions;
        if ready.holds == Some(true) {
            ready.holds = Some(false);
            ready.reason = cause.reason;
            ready.message = cause.message.clone();
        } else {
            ready.message = format!("{}. Also, {}", ready.message, cause.message);
        }
    }

    pub(in crate::controller) fn in_dry_run(mut self) -> Self {
        let [ready, _] = &mut self.conditions;
        if ready.holds == Some(true) {
            ready.reason = "DryRun";
            ready.message = "requests are judged, and no verdict is written".into();
        }
        self
    }

    /// A replica that does not lead cannot tell whether requests are being decided.
    pub(in crate::controller) fn of_standby(context: &Context) -> Self {
        let mut summary = Self::of(context);
        let [ready, _] = &mut summary.conditions;
        ready.holds = None;
        ready.reason = "Standby";
        ready.message =
            "another controller holds the Lease; the GuardedCluster in that cluster has its status"
                .into();
        summary
    }

    pub(in crate::controller) fn of(context: &Context) -> Self {
        let board = context.board.borrow();
        let waits = board.waits.borrow();
        let findings = [
            &board.joined_around,
            &board.competing_approvers,
            &board.retired_nodes,
        ];
        let findings = findings.into_iter().flatten();
        Self {
            nodes: context.cluster.borrow().nodes.len(),
            waiting: waits.count,
            findings: findings.clone().count(),
            oldest_waiting: waits.oldest.values().take(WAITS_SHOWN).cloned().collect(),
            first_findings: findings.take(FINDINGS_SHOWN).cloned().collect(),
            conditions: [ready(context), enforced(context)],
        }
    }
}

/// The first cause gives the reason, and all of them the message.
fn ready(context: &Context) -> Condition {
    let board = context.board.borrow();
    let mut causes = Vec::new();
    if let Some(fault) = &board.policy_fault {
        causes.push((
            "PolicyInvalid",
            format!("the last good policy stays in use: {fault}"),
        ));
    }
    if let Some(inventory) = &*context.inventory.borrow() {
        for (source, health) in inventory.source_health() {
            causes.extend(trouble(&format!("source {}", source.name), health));
        }
    }
    causes.extend(trouble(
        "the watch on Nodes",
        &context.cluster.borrow().nodes_health,
    ));
    if let Some((fault, at)) = &board.write_fault
        && at.elapsed() < WRITE_FAULT_LAPSES
    {
        causes.push(("WritesFailing", fault.clone()));
    }
    for fault in &board.enforcement_faults {
        causes.push(("NotEnforced", fault.clone()));
    }

    let (reason, message) = match causes.first() {
        None => ("Guarding", "requests are being decided".into()),
        Some(&(reason, _)) => {
            let messages: Vec<_> = causes.iter().map(|(_, message)| message.as_str()).collect();
            (
                reason,
                clip(messages.join(". Also, "), limits::MESSAGE_BYTES),
            )
        }
    };
    Condition {
        kind: "Ready",
        holds: Some(causes.is_empty()),
        reason,
        message,
    }
}

fn trouble(what: &str, health: &Health) -> Option<(&'static str, String)> {
    let state = match health {
        Health::Up => return None,
        Health::Untried => "has not answered yet".into(),
        Health::Failing { error, .. } => format!("is failing: {error}"),
    };
    Some(("SourceUnavailable", format!("{what} {state}")))
}

fn enforced(context: &Context) -> Condition {
    let inventory = context.inventory.borrow();
    let signers = inventory
        .iter()
        .flat_map(|inventory| &inventory.policy.signers);
    let is_open = |signer: &&Signer| context.enforced.covers(**signer) != Some(true);
    let open: Vec<_> = signers
        .filter(is_open)
        .map(|signer| signer.as_str())
        .collect();
    let (reason, message) = if open.is_empty() {
        (
            "InForce",
            "no other approver can decide the policy's signers".into(),
        )
    } else {
        (
            "NotInForce",
            format!("other approvers can decide {} requests", open.join(" and ")),
        )
    };
    Condition {
        kind: "Enforced",
        holds: Some(open.is_empty()),
        reason,
        message,
    }
}
