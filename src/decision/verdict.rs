//! From the gravest violation to a verdict.

use serde::Serialize;
use strum::{Display, IntoStaticStr};

use super::findings::end_of;
use super::{Class, Facts, Findings, Question, Reason, Subject};
use crate::model::Request;
use crate::policy::{ForeignRequesters, OnRefusal};

/// What to do with a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Display, IntoStaticStr)]
pub enum Verdict {
    Approve,
    Deny,
    /// Leave it pending, and look again when anything changes.
    Wait,
    /// Write nothing.
    Ignore,
}

impl Verdict {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// For a wait, it also notes in `findings` what would end it: a time, or newer evidence.
pub(super) fn choose(
    request: &Request,
    facts: Facts,
    subject: Option<&Subject>,
    findings: &mut Findings,
) -> Verdict {
    let policy = &facts.inventory.policy;
    let reason = findings.reason();
    let ignores_foreigners = policy.foreign_requesters == ForeignRequesters::Ignore;
    let may_deny = policy.on_refusal != OnRefusal::LeavePending;
    match findings.class() {
        Class::Sound if subject.is_some() && findings.questions.is_empty() => Verdict::Approve,
        Class::NotOurs if reason == Reason::OtherSigner || ignores_foreigners => Verdict::Ignore,
        // A challenge reaches the machine as a denial, so it is written under any policy.
        Class::Final if reason == Reason::AttestationChallenge => Verdict::Deny,
        Class::NotOurs | Class::Final if may_deny => Verdict::Deny,
        Class::Late if may_deny => deny_after_grace(request, facts, findings),
        Class::Sound | Class::NotOurs | Class::Final | Class::Late | Class::Held => Verdict::Wait,
    }
}

/// The inventory has until the end of `grace` to catch up with the request.
fn deny_after_grace(request: &Request, facts: Facts, findings: &mut Findings) -> Verdict {
    let created_at = request.created_at.unwrap_or(facts.now);
    let grace_ends = end_of(created_at, facts.inventory.policy.grace);
    if facts.now < grace_ends {
        findings.recheck_at(grace_ends);
        return Verdict::Wait;
    }
    if findings
        .questions
        .iter()
        .any(|question| question.call().is_some())
    {
        return Verdict::Wait;
    }
    // Evidence that was read before grace ended may lack a change that came just in time.
    if let Some(live) = facts.live
        && live.confirmed_at.is_none_or(|at| at < grace_ends)
    {
        findings.ask(Question::Current);
        return Verdict::Wait;
    }
    Verdict::Deny
}
