//! An outage neither denies nor approves: it turns either into a wait.

use super::faults::Outage;
use super::{Ask, Case, Class, Findings, Question, Reason, Subject};
use crate::fleet::{Grant, Health};
use crate::policy::SourceSpec;

/// Puts an outage that could change the verdict ahead of the violations.
pub(super) fn check(case: &Case, subject: Option<&Subject>, findings: &mut Findings) {
    let class = findings.class();
    if class == Class::Late {
        if let Some(outage) = against_denial(case) {
            wait_for(outage, None, findings);
        }
        return;
    }

    let Some(subject) = subject else {
        return;
    };
    if class == Class::Sound {
        findings.checking([Reason::SourceUnavailable]);
    }
    let approving = match class {
        Class::Sound | Class::Held => Some(subject),
        // A fault in the proof waits too, but its message promises no approval.
        Class::Final if findings.reasons().all(may_change_with_evidence) => None,
        Class::Final | Class::Late | Class::NotOurs => return,
    };
    if let Some(outage) = against_approval(subject) {
        wait_for(outage, approving, findings);
    }
}

/// A missing or flawed proof is final. But the machine's rule says whether one is needed, and an
/// outage may leave in doubt which rule that is.
fn may_change_with_evidence(reason: Reason) -> bool {
    match reason {
        Reason::AttestationRequired | Reason::AttestationFailed => true,
        _ => reason.class() != Class::Final,
    }
}

/// Makes the outage the decision's reason. `approving` is the machine that the message names as
/// waiting for its approval.
fn wait_for(outage: Outage, approving: Option<&Subject>, findings: &mut Findings) {
    // The API server's answers cannot end this wait. A Node that is in the way is still confirmed,
    // so that the wait on it is recorded.
    // A machine that has contradicted the request at one address may still name it at another.
    let goes_on_calling = findings.class() == Class::Late;
    if findings.count(Reason::NodeExists) == 0 {
        findings.questions.retain(|question| match question {
            Question::Dns(_) => true,
            Question::Call(_) => goes_on_calling,
            _ => false,
        });
    }
    findings.overrule(outage, approving);
}

/// Any source or watch that is not up may hold what would let the request pass.
fn against_denial<'a>(case: &Case<'a>) -> Option<Outage<'a>> {
    for source in &case.inventory.policy.sources {
        if !case.inventory.health_of(source.id).is_up() {
            return Some(source_outage(case, source));
        }
    }
    watch_outage(case, Health::is_up)
}

/// An approval needs a recent answer from the watches, and from each source that could object.
fn against_approval<'a>(subject: &Subject<'a>) -> Option<Outage<'a>> {
    let case = subject.case;
    let is_recent = |health: &Health| match case.ask {
        Ask::Bootstrap => health.is_up(),
        Ask::Serving | Ask::Renewal(_) => {
            health.is_usable(case.now, case.inventory.policy.max_stale)
        }
    };
    if let Some(outage) = watch_outage(case, is_recent) {
        return Some(outage);
    }
    let silence = match case.ask {
        Ask::Bootstrap => case.inventory.silence_for_bootstrap(case.now),
        Ask::Serving | Ask::Renewal(_) => case.inventory.silence(case.now),
    };
    let silent_source = silence.awaited_source(subject.entry, || grant(subject))?;
    Some(source_outage(case, silent_source))
}

/// What an approval would give.
fn grant<'a>(subject: &Subject<'a>) -> Grant<'a> {
    let case = subject.case;
    let requester = case.request.requesting_node();
    Grant {
        node_names: requester.into_iter().chain([subject.node_name]).collect(),
        dns_names: case.names.iter().map(|name| name.as_str()).collect(),
        addresses: case.addresses.iter().copied().collect(),
        is_bootstrap: case.ask == Ask::Bootstrap,
        nodes: Some(&case.cluster.nodes),
    }
}

fn source_outage<'a>(case: &Case<'a>, source: &'a SourceSpec) -> Outage<'a> {
    Outage::Source(&source.name, case.inventory.health_of(source.id))
}

/// A watch on the cluster that the request rests on, and whose health is not enough.
fn watch_outage<'a>(case: &Case<'a>, is_enough: impl Fn(&Health) -> bool) -> Option<Outage<'a>> {
    let cluster = case.cluster;
    if case.ask == Ask::Serving && !is_enough(&cluster.api_health) {
        return Some(Outage::Watch(
            "the API server's addresses",
            &cluster.api_health,
        ));
    }
    if !is_enough(&cluster.nodes_health) {
        return Some(Outage::Watch("Nodes", &cluster.nodes_health));
    }
    None
}
