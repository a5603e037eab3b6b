//! Judges a request, for the controller, `check` and `audit` alike. Start reading at [`judge`].

mod attestation;
mod audience;
mod availability;
mod bootstraps;
mod callback;
mod case;
mod existing_nodes;
mod facts;
mod faults;
mod findings;
mod identity;
mod joining;
mod judgement;
mod own_addresses;
mod questions;
mod reach;
mod reason;
mod renewal;
mod reserved;
mod revocation;
mod serving;
mod shape;
mod token;
mod turn;
mod verdict;
mod verify_dns;
mod violation;

pub use bootstraps::Bootstraps;
pub use facts::{ApiIdentity, ClusterFacts, Diversions, Facts, Live};
pub use findings::Checks;
pub use judgement::{Decision, Judgement};
pub(crate) use own_addresses::own_addresses;
pub use questions::{Answers, Call, DnsAnswers, Lookup, Question, Replies, Reply};
pub(crate) use reach::{
    Permission, Reach, is_always_reserved, is_always_reserved_name, special_networks,
};
pub use reason::{Class, Reason};
pub use revocation::Ledger;
pub use verdict::Verdict;
pub use violation::Violation;

use crate::model::Request;
use audience::Audience;
use case::{Ask, Case, Subject};
use findings::Findings;

/// Says what to do with a request. It reads only its arguments: what else it needs to know comes
/// back as questions, and the caller calls it again with the answers.
///
/// Each check notes what is wrong in `findings`, and the gravest of those violations gives the
/// verdict. A few checks also return whether they have noted one, because the checks after them
/// would then mislead.
pub fn judge(request: &Request, facts: Facts, answers: &Answers) -> Judgement {
    judge_for(Audience::Operator, request, facts, answers)
}

/// The message for the CSR itself, of a request that [`judge`] has denied.
pub fn public_denial(
    request: &Request,
    facts: Facts,
    answers: &Answers,
    denial: &Decision,
) -> String {
    // A challenge tells of no other machine, and a second one would be another.
    if denial.reason == Reason::AttestationChallenge {
        return denial.message.clone();
    }
    let mut violations = judge_for(Audience::Requester, request, facts, answers)
        .decision
        .violations;
    // What it would have waited for is no cause of the denial, and tells of Nodes and of sources.
    violations.retain(|violation| violation.reason.class() != Class::Held);
    if violations == denial.violations {
        return denial.message.clone();
    }
    violation::summarize_in_part(&violations)
}

fn judge_for(audience: Audience, request: &Request, facts: Facts, answers: &Answers) -> Judgement {
    let mut findings = Findings::new(facts);

    // 1. Is it ours to decide, and can it be read?
    let Some(case) = open_case(audience, request, facts, answers, &mut findings) else {
        return conclude(request, facts, None, findings);
    };

    // 2. Which machine is it for, and may that machine have what it asks for?
    let subject = find_machine(&case, &mut findings);
    if let Some(subject) = &subject {
        check_machine(subject, &mut findings);
    }

    // 3. Could a source or a watch that is down change that? Then the request waits.
    availability::check(&case, subject.as_ref(), &mut findings);

    // 4. If it would pass: is its token still there, and must a TPM first answer a challenge?
    if let Some(subject) = &subject {
        token::check(subject, &mut findings);
        attestation::challenge_if_due(subject, &mut findings);
    }

    // 5. Turn the findings into a verdict and a message.
    conclude(request, facts, subject.as_ref(), findings)
}

/// Runs the checks that need only the request and the policy.
fn open_case<'a>(
    audience: Audience,
    request: &'a Request,
    facts: Facts<'a>,
    answers: &'a Answers,
    findings: &mut Findings,
) -> Option<Case<'a>> {
    let policy = &facts.inventory.policy;
    let ask = shape::classify(request, policy, findings)?;
    let content = shape::check(request, ask, policy, facts.now, findings)?;
    Some(Case {
        audience,
        ..Case::new(request, content, ask, facts, answers)
    })
}

/// Runs the checks that hold for any machine, and then looks up the node name.
fn find_machine<'a>(case: &'a Case<'a>, findings: &mut Findings) -> Option<Subject<'a>> {
    if revocation::refuse(case, findings) {
        return None;
    }
    reserved::check(case, findings);
    // The node name is another's, and so is all that the checks would go on to say.
    if case.is_for_requester() && findings.count(Reason::RequesterMismatch) > 0 {
        return None;
    }
    identity::find(case, findings)
}

fn check_machine(subject: &Subject, findings: &mut Findings) {
    match subject.case.ask {
        Ask::Bootstrap => joining::check(subject, findings),
        Ask::Renewal(current_name) => {
            if !refuse_former_machine(subject, findings) {
                renewal::check(subject, current_name, findings);
                identity::check_nodes(subject, findings);
            }
        }
        Ask::Serving => {
            if !refuse_former_machine(subject, findings) {
                identity::check_nodes(subject, findings);
                serving::check(subject, findings);
            }
        }
    }
    if findings.is_clean() {
        revocation::check_ledger_has_room(subject, findings);
    }
}

/// Refuses a node whose name has passed to another machine, and says whether it has. Further checks
/// would compare its request with the wrong machine.
fn refuse_former_machine(subject: &Subject, findings: &mut Findings) -> bool {
    identity::refuse_predecessor(subject, findings)
        || revocation::refuse_replaced(subject, findings)
}

fn conclude(
    request: &Request,
    facts: Facts,
    subject: Option<&Subject>,
    mut findings: Findings,
) -> Judgement {
    let verdict = verdict::choose(request, facts, subject, &mut findings);
    Judgement::new(verdict, subject, findings)
}
