//! May a bootstrapper become this machine's node?

use std::time::Duration;

use jiff::Timestamp;

use super::bootstraps::HOLD;
use super::faults::ClientFault::{self, *};
use super::faults::Outage;
use super::{
    Answers, Bootstraps, Class, Facts, Findings, Question, Reason, Subject, Verdict, attestation,
    judge, revocation,
};
use crate::fleet::{Purpose, Resolution};
use crate::model::{HostName, Node, NodeRef};

/// A source's clock may run this far ahead of the API server's.
const CLOCK_SKEW: Duration = Duration::from_secs(60);
/// Kubernetes marks a silent Node as not Ready well within this time.
const LAST_HEARTBEAT: Duration = Duration::from_secs(300);
/// Nothing tells a request that the newer one was withdrawn.
const BEHIND_NEWER: Duration = Duration::from_secs(2);

pub(super) fn check(subject: &Subject, found: &mut Findings) {
    let Subject {
        case, entry, rule, ..
    } = subject;
    found.checking([
        Reason::BootstrapNotAllowed,
        Reason::MachineDeleting,
        Reason::NodeExists,
    ]);
    found.checking(rule.client.join_window.map(|_| Reason::JoinWindowClosed));
    if rule.client.needs_proof() {
        found.proof = attestation::check(subject, &rule.client.attestation, found);
    }
    let proof = found
        .proof
        .as_ref()
        .filter(|_| rule.client.rejoins_by_proof());
    let nodes = Nodes::of(
        subject,
        proof.map(|proof| proof.made_by().unwrap_or(case.now)),
        found,
    );
    let faults = [
        (!rule.client.bootstrap).then_some(BootstrapOff),
        entry.self_reported.then_some(OnlyANode),
        entry
            .bootstrap_users()
            .find(|user| *user != case.request.username)
            .map(OtherToken),
        entry.machine.deleting.then_some(Deleting),
        join_window(subject).filter(|_| !nodes.may_rejoin),
    ];
    faults
        .into_iter()
        .flatten()
        .for_each(|fault| found.refuse(fault, subject));

    let is_final = found
        .violations
        .iter()
        .any(|violation| violation.reason.class() == Class::Final);
    let Some(live) = case.live.filter(|_| !is_final) else {
        return;
    };
    if let Some(NodeRef { name, uid }) = live.waited_on {
        let is_it = |node: &Node| node.meta.uid == *uid;
        // The watch may be the one that is behind.
        if !case.cluster.nodes.get(name.as_str()).is_some_and(is_it)
            || case.answers.nodes.contains_key(name)
        {
            match confirmed(subject, name, found) {
                Some(node) if !node.is_some_and(is_it) => {
                    return found.refuse(NodeDeleted(name), subject);
                }
                _ => {}
            }
        }
    }
    // A requester can write the annotation itself, so one that names another Node is replaced.
    if let Some(name) = nodes
        .in_the_way
        .filter(|name| live.waited_on.is_none_or(|node| node.name != **name))
    {
        let node = confirmed(subject, name, found).flatten();
        found.waits_on = node.map(|node| NodeRef {
            name: name.clone(),
            uid: node.meta.uid.clone(),
        });
    }
    // Skip the hold under attestation: any earlier approval was this machine's own. But a revoked machine may
    // rejoin only once, and the ledger learns of that only when the certificate is signed.
    let rejoin_allowed_at = revocation::rejoin_allowed_at(subject);
    if found.violations.is_empty() && (!rule.client.needs_proof() || rejoin_allowed_at.is_some()) {
        match live.bootstraps {
            Some(others) => await_turn(subject, others, rejoin_allowed_at, found),
            None => {
                found.questions.insert(Question::Current);
                found.refuse(Outage::Bootstraps, Some(subject));
            }
        }
    }
    if found.violations.is_empty() {
        entry
            .possible_node_names()
            .for_each(|name| _ = confirmed(subject, name, found));
    }
}

/// What the machine's Nodes mean for a bootstrap.
#[derive(Default)]
struct Nodes<'a> {
    in_the_way: Option<&'a HostName>,
    /// It has a Node of its own and a way to rejoin, so this is no first join.
    may_rejoin: bool,
}

impl<'a> Nodes<'a> {
    /// Refuses for each Node that the API server or the watch shows in the way. `proven_by` is the time of a proof
    /// that lets the machine rejoin at once.
    fn of(subject: &Subject<'a>, proven_by: Option<Timestamp>, found: &mut Findings) -> Self {
        let Subject {
            case, entry, rule, ..
        } = subject;
        let mut nodes = Self::default();
        let wait = rule.client.rejoin_after.map(|span| span.0);
        // A Node that registered after the proof, or stayed up long after it, shows that the request is a copy.
        let is_replaced = |node: &Node, down: Timestamp| {
            proven_by.is_some_and(|at| {
                node.meta.creation_timestamp <= Some(at)
                    && at.checked_add(LAST_HEARTBEAT).is_ok_and(|end| down <= end)
            })
        };
        for name in entry.possible_node_names() {
            let watched = case.cluster.nodes.get(name.as_str());
            let answered = case
                .answers
                .nodes
                .get(name)
                .and_then(|answer| answer.as_ref().ok());
            let is_predecessors = |node| case.inventory.fleet.is_predecessors(entry, node);
            let newest = answered.map_or(watched, Option::as_ref);
            let is_own = newest.is_some_and(|node| !is_predecessors(node))
                && case.inventory.fleet.is_node_name_of(entry, name.as_str());
            nodes.may_rejoin |= is_own && (wait.is_some() || proven_by.is_some());
            let fault = answered
                .into_iter()
                .flatten()
                .chain(watched)
                .find_map(|node| {
                    let rejoin = node.down_since().and_then(|down| {
                        Some((
                            if is_replaced(node, down) {
                                Duration::ZERO
                            } else {
                                wait?
                            },
                            down,
                        ))
                    });
                    match is_predecessors(node) {
                        true => Some(Predecessor(node)),
                        false => (!rejoin
                            .is_some_and(|(wait, since)| found.has_passed(since, wait, case.now)))
                        .then_some(Joined(node)),
                    }
                });
            if let Some(fault) = fault {
                found.refuse(fault, subject);
                nodes.in_the_way.get_or_insert(name);
            }
        }
        nodes
    }
}

/// The API server's own word on a Node. Until there is one, the request is held.
fn confirmed<'a>(
    subject: &Subject<'a>,
    name: &HostName,
    found: &mut Findings,
) -> Option<Option<&'a Node>> {
    let error = match subject.case.answers.nodes.get(name) {
        Some(Ok(node)) => return Some(node.as_ref()),
        Some(Err(error)) => error,
        None => {
            found.questions.insert(Question::Node(name.clone()));
            "no answer yet"
        }
    };
    found.refuse(Outage::Node(name, error), Some(subject));
    None
}

/// A kubelet that restarted has lost the keys of its earlier requests, so the newest goes first. A bootstrap from
/// before the machine was revoked is in nobody's way.
fn await_turn(
    subject: &Subject,
    others: &Bootstraps,
    revoked_at: Option<Timestamp>,
    found: &mut Findings,
) {
    let Subject { case, entry, .. } = subject;
    let (fleet, in_doubt) = (
        &case.inventory.fleet,
        case.inventory.silence(case.now).may_hide_names(entry),
    );
    let is_nobodys = |name: &&HostName| {
        matches!(
            fleet.resolve(name.as_str(), Purpose::Identity),
            Resolution::Unknown
        )
    };
    let strays = in_doubt
        .then(|| others.approved_names().filter(is_nobodys))
        .into_iter()
        .flatten();
    let names = entry.possible_node_names().chain(strays);
    let approvals = names
        .filter_map(|name| Some((others.last_approved(name, case.request, revoked_at)?, name)));
    if let Some((_, name)) = approvals
        .max()
        .filter(|(at, _)| !found.has_passed(*at, HOLD, case.now))
    {
        return found.refuse(JustApproved(name), subject);
    }
    let alone = Facts::new(case.inventory, case.cluster, case.now);
    let is_sound = |other: &&_| {
        let decision = judge(other, alone, &Answers::default()).decision;
        decision.verdict == Verdict::Approve
            && decision.machine.as_ref() == Some(&entry.machine.name)
    };
    if let Some(newer) = entry
        .node_names
        .iter()
        .flat_map(|name| others.newer(name, case.request))
        .find(is_sound)
    {
        found.has_passed(case.now, BEHIND_NEWER, case.now);
        found.refuse(BehindNewer(&newer.name), subject);
    }
}

fn join_window<'a>(
    Subject {
        case, entry, rule, ..
    }: &Subject,
) -> Option<ClientFault<'a>> {
    let window = rule.client.join_window?;
    let Some(created_at) = entry.machine.created_at else {
        return Some(NoCreatedAt(window));
    };
    let age = case
        .request
        .created_at
        .unwrap_or(case.now)
        .duration_since(created_at);
    let bound = if age.is_negative() {
        CLOCK_SKEW
    } else {
        window.0
    };
    (age.unsigned_abs() > bound).then_some(OutsideWindow(window, created_at, age))
}
