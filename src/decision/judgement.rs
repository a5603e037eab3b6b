//! What [`judge`](super::judge) gives back.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::attestation::Progress;
use super::{Ask, Checks, Findings, Question, Reason, Subject, Verdict, Violation, violation};
use crate::attest::ProvenBy;
use crate::model::NodeRef;
use crate::text::Quoted;

/// A decision, which stands only once it has no questions.
pub struct Judgement {
    pub decision: Decision,
    pub questions: BTreeSet<Question>,
    /// The Node that a bootstrap has just been found to wait on. The caller records it, and passes
    /// it back as [`Live::waited_on`](super::Live::waited_on).
    pub waits_on: Option<NodeRef>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub verdict: Verdict,
    pub reason: Reason,
    /// One printable line.
    pub message: String,
    pub machine: Option<String>,
    pub rule: Option<String>,
    /// The first has the decision's reason.
    pub violations: Vec<Violation>,
    pub checks: Checks,
    /// For a Wait, the next moment at which time alone may change the verdict.
    pub recheck_at: Option<Timestamp>,
}

impl Judgement {
    pub(super) fn new(verdict: Verdict, subject: Option<&Subject>, findings: Findings) -> Self {
        let message = match (verdict, subject) {
            (Verdict::Approve, Some(subject)) => approval_message(subject, &findings),
            _ => violation::summarize(&findings.violations, findings.only_counted),
        };
        let recheck_at = match verdict {
            Verdict::Wait => findings.next_recheck,
            _ => None,
        };
        let decision = Decision {
            verdict,
            reason: findings.reason(),
            message,
            machine: subject.map(|subject| subject.entry.machine.name.clone()),
            rule: subject.map(|subject| subject.rule.name.clone()),
            violations: findings.violations,
            checks: findings.checks,
            recheck_at,
        };
        Self {
            decision,
            questions: findings.questions,
            waits_on: findings.waits_on,
        }
    }
}

fn approval_message(subject: &Subject, findings: &Findings) -> String {
    let mut message = format!("node {} is machine {subject}", Quoted(subject.node_name));
    let proof = match &findings.proof {
        Some(Progress::Verified(verified)) => Some(verified.identity),
        _ if subject.case.ask == Ask::Bootstrap => subject
            .fleet()
            .own_token(subject.entry)
            .map(ProvenBy::Token),
        _ => None,
    };
    if let Some(proof) = proof {
        message += &proof.note();
    }
    message
}
