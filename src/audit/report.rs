//! An audit's result. Its JSON form is a public interface: add to it, and rename nothing.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Forecast;
use crate::decision::{Decision, Reason, Verdict, Violation};

/// The same cluster and policy give the same report, in the same order.
#[derive(Debug, Serialize)]
pub struct Report {
    /// There is no failure and no finding.
    pub ok: bool,
    pub summary: Summary,
    pub failures: Vec<Failure>,
    pub findings: Vec<Item>,
    pub notes: Vec<Item>,
}

impl Report {
    pub(super) fn new(
        summary: Summary,
        failures: Vec<Failure>,
        mut findings: Vec<Item>,
        mut notes: Vec<Item>,
    ) -> Self {
        findings.sort();
        notes.sort();
        Self {
            ok: failures.is_empty() && findings.is_empty(),
            summary,
            failures,
            findings,
            notes,
        }
    }

    /// How many Nodes would miss a certificate.
    pub fn failing_nodes(&self) -> usize {
        self.failures.chunk_by(|a, b| a.node == b.node).count()
    }
}

/// A report, with what tells the findings of one topic apart where their fixes do not.
pub(crate) struct Audit {
    pub report: Report,
    /// By topic and subject.
    pub causes: BTreeMap<(Topic, String), String>,
}

/// How much was examined.
#[derive(Debug, Serialize)]
pub struct Summary {
    pub nodes: usize,
    pub machines: usize,
    pub requests: usize,
}

/// A certificate that a Node would not get.
#[derive(Debug, Serialize)]
pub struct Failure {
    pub node: String,
    pub signer: &'static str,
    pub verdict: Verdict,
    pub reason: Reason,
    pub message: String,
    pub machine: Option<String>,
    pub rule: Option<String>,
    pub violations: Vec<Violation>,
}

impl Failure {
    pub(super) fn new(forecast: &Forecast, decision: Decision) -> Self {
        let Decision {
            verdict,
            reason,
            message,
            machine,
            rule,
            violations,
            ..
        } = decision;
        let node = forecast.node.meta.name.clone();
        let signer = forecast.signer.as_str();
        Self {
            node,
            signer,
            verdict,
            reason,
            message,
            machine,
            rule,
            violations,
        }
    }
}

/// A finding or a note.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Item {
    pub kind: Topic,
    /// The Node, machine, rule, source, binding or value that it is about.
    pub subject: String,
    /// One printable line.
    pub message: String,
    pub fix: Option<String>,
}

impl Item {
    pub(super) fn new(kind: Topic, subject: &str, message: String) -> Self {
        Self {
            kind,
            subject: subject.into(),
            message,
            fix: None,
        }
    }

    pub(super) fn fix(self, fix: impl Into<String>) -> Self {
        Self {
            fix: Some(fix.into()),
            ..self
        }
    }
}

/// The findings' kinds, then the notes', in the order in which they are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Topic {
    NoLeader,
    NotReady,
    FailingSource,
    Bypass,
    JoinedAround,
    DuplicateNode,
    Conflict,
    NodeChange,
    NodeHeld,
    NoAddress,
    MachineWithoutNode,
    UnusedRule,
    Claimable,
}
