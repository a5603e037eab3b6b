//! What the Nodes under a machine's names mean for its bootstrap.

use std::time::Duration;

use jiff::Timestamp;

use super::faults::{ClientFault, Outage};
use super::findings::end_of;
use super::questions::NO_ANSWER_YET;
use super::{Findings, Question, Subject};
use crate::model::{HostName, Node};

/// Kubernetes marks a silent Node as not Ready well within this time.
const LAST_HEARTBEAT: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(super) struct ExistingNodes<'a> {
    /// The first name whose Node blocks the bootstrap.
    pub in_the_way: Option<&'a HostName>,
    /// The machine has a Node of its own and a way to rejoin, so this is no first join.
    pub is_rejoin: bool,
}

/// What the API server itself says of a Node.
#[derive(Clone, Copy)]
pub(super) enum NodeAnswer<'a> {
    Exists(&'a Node),
    Absent,
    /// It has not been asked, or has failed to answer.
    Unknown,
}

/// Refuses for each of the machine's names under which the API server or the watch shows a Node in
/// the way.
pub(super) fn check<'a>(subject: &Subject<'a>, findings: &mut Findings) -> ExistingNodes<'a> {
    let client = &subject.rule.client;
    let proven_at = match &findings.proof {
        Some(proof) if client.rejoins_by_proof() => proof.rejoin_time(subject.case.now),
        _ => None,
    };
    let may_rejoin = client.rejoin_after.is_some() || proven_at.is_some();

    let mut existing = ExistingNodes::default();
    for name in subject.entry.possible_node_names() {
        let watched = subject.case.node(name.as_str());
        let answer = answer_for(subject, name);
        let answered = match answer {
            NodeAnswer::Exists(node) => Some(node),
            NodeAnswer::Absent | NodeAnswer::Unknown => None,
        };
        let newest = match answer {
            NodeAnswer::Unknown => watched,
            NodeAnswer::Exists(_) | NodeAnswer::Absent => answered,
        };
        if may_rejoin && newest.is_some_and(|node| is_own(subject, name, node)) {
            existing.is_rejoin = true;
        }
        for node in [answered, watched].into_iter().flatten() {
            if refuse_if_in_the_way(subject, node, proven_at, findings) {
                existing.in_the_way.get_or_insert(name);
                break;
            }
        }
    }
    existing
}

fn is_own(subject: &Subject, name: &HostName, node: &Node) -> bool {
    let fleet = subject.fleet();
    !fleet.is_predecessors(subject.entry, node)
        && fleet.is_node_name_of(subject.entry, name.as_str())
}

/// Says whether it has refused.
fn refuse_if_in_the_way(
    subject: &Subject,
    node: &Node,
    proven_at: Option<Timestamp>,
    findings: &mut Findings,
) -> bool {
    if subject.fleet().is_predecessors(subject.entry, node) {
        findings.refuse(ClientFault::Predecessor(node), subject);
        return true;
    }
    if let Some(opens_at) = rejoin_opens_at(subject, node, proven_at) {
        if subject.case.now >= opens_at {
            return false;
        }
        findings.recheck_at(opens_at);
    }
    findings.refuse(ClientFault::Joined(node), subject);
    true
}

/// From when the machine may bootstrap although this Node exists. `None` if it may not.
fn rejoin_opens_at(
    subject: &Subject,
    node: &Node,
    proven_at: Option<Timestamp>,
) -> Option<Timestamp> {
    let down_since = node.down_since()?;
    if proven_at.is_some_and(|proven_at| is_proof_after_node(proven_at, node, down_since)) {
        return Some(down_since);
    }
    let wait = subject.rule.client.rejoin_after?;
    Some(end_of(down_since, wait.0))
}

/// A Node that registered after the proof, or stayed up long after it, shows that the request is a
/// copy of an old one.
fn is_proof_after_node(proven_at: Timestamp, node: &Node, down_since: Timestamp) -> bool {
    let noticed_by = proven_at.checked_add(LAST_HEARTBEAT);
    node.meta.creation_timestamp <= Some(proven_at)
        && noticed_by.is_ok_and(|noticed_by| down_since <= noticed_by)
}

fn answer_for<'a>(subject: &Subject<'a>, name: &HostName) -> NodeAnswer<'a> {
    match subject.case.answers.nodes.get(name) {
        Some(Ok(Some(node))) => NodeAnswer::Exists(node),
        Some(Ok(None)) => NodeAnswer::Absent,
        Some(Err(_)) | None => NodeAnswer::Unknown,
    }
}

/// Gives the API server's answer on a Node. Until there is one, it asks and holds the request.
pub(super) fn confirm<'a>(
    subject: &Subject<'a>,
    name: &HostName,
    findings: &mut Findings,
) -> NodeAnswer<'a> {
    match subject.case.answers.nodes.get(name) {
        Some(Ok(_)) => {}
        Some(Err(error)) => findings.refuse(Outage::Node(name, error), Some(subject)),
        None => {
            findings.ask(Question::Node(name.clone()));
            findings.refuse(Outage::Node(name, NO_ANSWER_YET), Some(subject));
        }
    }
    answer_for(subject, name)
}
