//! Does the machine name this request when it is called at its address?

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use jiff::Timestamp;

use super::attestation::Progress;
use super::faults::{CallFault, Outage};
use super::findings::end_of;
use super::questions::NO_ANSWER_YET;
use super::{Call, Findings, Question, Reason, Reply, Subject, reserved};
use crate::attest::{ProvenBy, Verified};
use crate::model::Fingerprint;
use crate::policy::{Callback, OnRefusal};

/// A request has its machine called again after a quarter of its age, within these bounds.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// Time for the sources to be confirmed after the right answer.
const GOOD_FOR: Duration = Duration::from_secs(30);
/// Of a machine with more addresses in the rule's networks, the rest are not called.
const MOST_ADDRESSES: usize = 8;

/// An address of the machine, and the last call to it for this request.
type Target<'a> = (SocketAddr, Option<&'a Reply>);

/// Runs only for a request that nothing else speaks against, so that no other makes a call.
pub(super) fn check(subject: &Subject, findings: &mut Findings) {
    let (Some(Progress::ToCall(awaited)), Some(callback), true) = (
        &findings.proof,
        &subject.rule.client.callback,
        findings.is_clean(),
    ) else {
        return;
    };
    let (line, time) = (awaited.line, awaited.time);
    findings.checking([Reason::AttestationFailed, Reason::MachineUnreachable]);
    let Some(targets) = targets(subject, callback, findings) else {
        return;
    };

    if let Some(address) = confirmed_at(subject, &targets, line) {
        findings.proof = Some(Progress::Verified(Verified {
            identity: ProvenBy::Address(address),
            time,
            may_rejoin: false,
        }));
        return;
    }

    let contradiction = targets
        .iter()
        .filter_map(|(address, reply)| Some((*address, (*reply)?)))
        .filter(|(_, reply)| reply.line.as_ref().is_ok_and(|heard| *heard != line))
        .max_by_key(|(_, reply)| reply.called_at);
    match contradiction {
        Some(_) => {
            findings.proof = Some(Progress::Contradicted);
            findings.refuse(CallFault::OtherLine, subject);
        }
        None => refuse_as_unanswered(subject, &targets, findings),
    }
    if let Some(address) = next_to_call(subject, &targets, contradiction, findings) {
        findings.ask(Question::Call(Call {
            machine: subject.entry.machine.name.clone(),
            address,
            awaited_line: line,
        }));
    }
}

/// `None` if it has refused, since there is nowhere to call.
fn targets<'a>(
    subject: &Subject<'a>,
    callback: &Callback,
    findings: &mut Findings,
) -> Option<Vec<Target<'a>>> {
    let case = subject.case;
    let policy = &case.inventory.policy;
    let diversions = &case.cluster.diversions;
    if case.live.is_some() && !diversions.health.is_up() {
        findings.refuse(Outage::Watch("Services", &diversions.health), Some(subject));
        return None;
    }

    let mut targets = Vec::new();
    let mut diverted = None;
    for address in subject.fleet().exclusive_addresses(subject.entry, policy) {
        // No certificate may name loopback, but a policy may say that a machine is on this host.
        let is_reserved = !address.is_loopback()
            && reserved::of_address_in(policy, case.cluster, address).is_some();
        if is_reserved || !callback.reaches(address) {
            continue;
        }
        let address = SocketAddr::new(address, callback.port);
        match diversions.services.get(&address) {
            Some(service) => diverted = Some((address, service)),
            None => targets.push((address, case.answers.calls.get(&address))),
        }
    }
    targets.truncate(MOST_ADDRESSES);
    if !targets.is_empty() {
        return Some(targets);
    }
    match diverted {
        Some((address, service)) => findings.refuse(CallFault::Diverted(address, service), subject),
        None => findings.refuse(CallFault::NoAddress(&callback.networks), subject),
    }
    None
}

/// The address at which the machine has just said this line.
fn confirmed_at(subject: &Subject, targets: &[Target], line: Fingerprint) -> Option<IpAddr> {
    let case = subject.case;
    let is_recent =
        |reply: &Reply| case.live.is_none() || case.now <= end_of(reply.called_at, GOOD_FOR);
    let confirms = |reply: &Reply| reply.line == Ok(line) && is_recent(reply);
    let (address, _) = targets
        .iter()
        .find(|(_, reply)| reply.is_some_and(confirms))?;
    Some(address.ip())
}

fn refuse_as_unanswered(subject: &Subject, targets: &[Target], findings: &mut Findings) {
    let Some((address, reply)) = targets.first() else {
        return;
    };
    let error = reply.and_then(|reply| reply.line.as_ref().err());
    let error = error.map_or(NO_ANSWER_YET, String::as_str);
    findings.refuse(CallFault::NoAnswer(*address, error), subject);
}

/// The address to call now. If there is none, it notes when there will be.
fn next_to_call(
    subject: &Subject,
    targets: &[Target],
    contradiction: Option<(SocketAddr, &Reply)>,
    findings: &mut Findings,
) -> Option<SocketAddr> {
    let case = subject.case;
    let called_at = |(_, reply): &&Target| reply.map(|reply| reply.called_at);
    let (longest_uncalled, its_reply) = targets.iter().min_by_key(called_at)?;
    if its_reply.is_none() {
        return Some(*longest_uncalled);
    }
    // A command calls each address once.
    case.live?;

    // A denial rests on a call from after the end of grace.
    let policy = &case.inventory.policy;
    let grace_ends = end_of(case.created_at(), policy.grace);
    if let Some((address, reply)) = contradiction
        && case.now >= grace_ends
        && policy.on_refusal != OnRefusal::LeavePending
    {
        return (reply.called_at < grace_ends).then_some(address);
    }

    let last_call: Timestamp = targets
        .iter()
        .filter_map(|target| called_at(&target))
        .max()?;
    let age = last_call.duration_since(case.created_at()).unsigned_abs();
    let due = end_of(last_call, (age / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    if case.now < due {
        findings.recheck_at(due);
        return None;
    }
    Some(*longest_uncalled)
}
