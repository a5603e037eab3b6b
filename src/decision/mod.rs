//! The one function that judges a request, for the controller, `check` and `audit` alike.

mod attestation;
mod availability;
mod bootstraps;
mod case;
mod facts;
mod faults;
mod findings;
mod identity;
mod joining;
mod own_addresses;
mod questions;
mod reach;
mod reason;
mod renewal;
mod reserved;
mod revocation;
mod serving;
mod shape;
mod verify_dns;

use std::collections::BTreeSet;

use jiff::Timestamp;

pub use bootstraps::Bootstraps;
pub use facts::{ApiIdentity, ClusterFacts};
pub use findings::{Checks, Violation};
pub(crate) use own_addresses::own_addresses;
pub use questions::{Answers, DnsAnswers, Live, Lookup, Question};
pub(crate) use reach::{
    Permission, Reach, is_always_reserved, is_always_reserved_name, special_networks,
};
pub use reason::{Class, Reason, Verdict};
pub use revocation::Ledger;

use crate::attest::note_of_proof;
use crate::fleet::Inventory;
use crate::model::{NodeRef, Request};
use crate::policy::{ForeignRequesters, OnRefusal};
use crate::text::Quoted;
use attestation::Progress;
use case::{Ask, Case, Subject};
use findings::Findings;

/// What is known before any question is asked.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub inventory: &'a Inventory,
    pub cluster: &'a ClusterFacts,
    /// By the API server's clock.
    pub now: Timestamp,
    pub live: Option<Live<'a>>,
    pub ledger: Option<Ledger<'a>>,
}

impl<'a> Facts<'a> {
    /// Facts that were just read, with no ledger.
    pub fn new(inventory: &'a Inventory, cluster: &'a ClusterFacts, now: Timestamp) -> Self {
        Self {
            inventory,
            cluster,
            now,
            live: None,
            ledger: None,
        }
    }
}

/// A decision, which stands only once it has no questions.
pub struct Judgement {
    pub decision: Decision,
    pub questions: BTreeSet<Question>,
    /// The Node that a bootstrap has just been found to wait on. It comes back as [`Live::waited_on`].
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

pub fn judge(request: &Request, facts: Facts, answers: &Answers) -> Judgement {
    let (policy, now) = (&*facts.inventory.policy, facts.now);
    let mut found = Findings {
        unworded: facts.live.map(|_| 0),
        ..Findings::default()
    };
    let case = shape::classify(request, policy, &mut found).and_then(|ask| {
        let content = shape::check(request, ask, policy, now, &mut found)?;
        Some(Case::new(request, content, ask, facts, answers))
    });
    let subject = case.as_ref().and_then(|case| examine(case, &mut found));

    found.violations.sort_by_key(|violation| violation.reason);
    if let Some(case) = &case {
        availability::check(case, subject.as_ref(), &mut found);
    }
    let proof = found.proof.take();
    let mut challenges = false;
    if let (Some(Progress::Announced(challenge)), Some(subject), []) =
        (&proof, &subject, &*found.violations)
    {
        found.refuse(faults::ProofFault::Challenged(challenge), subject);
        challenges = true;
    }
    let reason = found
        .violations
        .first()
        .map_or(Reason::MachineVerified, |violation| violation.reason);
    let created_at = request.created_at.unwrap_or(now);
    let verdict = match reason.class() {
        Class::Sound if subject.is_some() && found.questions.is_empty() => Verdict::Approve,
        Class::NotOurs if reason == Reason::OtherSigner => Verdict::Ignore,
        Class::NotOurs if policy.foreign_requesters == ForeignRequesters::Ignore => Verdict::Ignore,
        _ if challenges => Verdict::Deny,
        _ if policy.on_refusal == OnRefusal::LeavePending => Verdict::Wait,
        Class::NotOurs | Class::Final => Verdict::Deny,
        Class::Late if found.has_passed(created_at, policy.grace, now) => match facts.live {
            // What was read before grace ended may lack what came just in time.
            Some(Live { as_of, .. })
                if as_of.is_none_or(|at| {
                    created_at
                        .checked_add(policy.grace)
                        .is_ok_and(|end| at < end)
                }) =>
            {
                found.questions.insert(Question::Current);
                Verdict::Wait
            }
            _ => Verdict::Deny,
        },
        Class::Late | Class::Held | Class::Sound => Verdict::Wait,
    };
    let decision = Decision {
        message: match &subject {
            Some(subject) if verdict == Verdict::Approve => {
                let note = if let Some(Progress::Proven(key, _)) = proof {
                    note_of_proof(key)
                } else {
                    String::new()
                };
                format!(
                    "node {} is machine {subject}{note}",
                    Quoted(subject.node_name)
                )
            }
            _ => findings::message(&found),
        },
        machine: subject
            .as_ref()
            .map(|subject| subject.entry.machine.name.clone()),
        rule: subject.as_ref().map(|subject| subject.rule.name.clone()),
        recheck_at: found.recheck_at.filter(|_| verdict == Verdict::Wait),
        violations: found.violations,
        checks: found.checks,
        verdict,
        reason,
    };
    Judgement {
        decision,
        questions: found.questions,
        waits_on: found.waits_on,
    }
}

fn examine<'a>(case: &'a Case<'a>, found: &mut Findings) -> Option<Subject<'a>> {
    if revocation::refuse(case, found) {
        return None;
    }
    reserved::check(case, found);
    let subject = identity::find(case, found)?;
    match case.ask {
        Ask::Bootstrap => joining::check(&subject, found),
        // Whatever it asks for, it is not the machine that would be judged.
        _ if identity::refuse_predecessor(&subject, found) => {}
        _ if revocation::refuse_replaced(&subject, found) => {}
        Ask::Renewal(current) => {
            renewal::check(&subject, current, found);
            identity::refuse_new_node(&subject, found);
            identity::refuse_second_name(&subject, found);
        }
        Ask::Serving => {
            identity::refuse_new_node(&subject, found);
            identity::refuse_second_name(&subject, found);
            serving::check(&subject, found);
        }
    }
    if found.violations.is_empty() {
        revocation::check_room(&subject, found);
    }
    Some(subject)
}
