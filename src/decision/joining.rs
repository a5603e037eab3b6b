//! May a bootstrapper become this machine's node?

use std::time::Duration;

use super::existing_nodes::{self, NodeAnswer};
use super::faults::{ClientFault, Outage};
use super::{Class, Findings, Live, Question, Reason, Subject, attestation, callback, turn};
use crate::model::{HostName, NodeRef};

/// A source's clock may run this far ahead of the API server's.
const CLOCK_SKEW: Duration = Duration::from_secs(60);

pub(super) fn check(subject: &Subject, findings: &mut Findings) {
    let client = &subject.rule.client;
    findings.checking([
        Reason::BootstrapNotAllowed,
        Reason::MachineDeleting,
        Reason::NodeExists,
    ]);
    if client.join_window.is_some() {
        findings.checking([Reason::JoinWindowClosed]);
    }

    if client.needs_proof() {
        findings.proof = attestation::check(subject, findings);
    }
    let nodes = existing_nodes::check(subject, findings);
    check_permission(subject, findings);
    if !nodes.is_rejoin {
        check_join_window(subject, findings);
    }

    // Before the live checks, so that a request which proves nothing has no source asked.
    callback::check(subject, findings);

    let is_refused_for_good = findings
        .reasons()
        .any(|reason| reason.class() == Class::Final);
    if let Some(live) = subject.case.live
        && !is_refused_for_good
    {
        check_live(subject, live, nodes.in_the_way, findings);
    }
}

fn check_permission(subject: &Subject, findings: &mut Findings) {
    let entry = subject.entry;
    let requester = &subject.case.request.username;
    if !subject.rule.client.bootstrap {
        findings.refuse(ClientFault::BootstrapOff, subject);
    }
    if entry.self_reported {
        findings.refuse(ClientFault::OnlyANode, subject);
    }
    if let Some(user) = entry.bootstrap_users().find(|user| user != requester) {
        findings.refuse(ClientFault::OtherToken(user), subject);
    }
    if let Some(gap) = entry.token_gap(&subject.case.inventory.policy) {
        findings.refuse(ClientFault::NoToken(gap), subject);
    }
    if entry.machine.deleting {
        findings.refuse(ClientFault::Deleting, subject);
    }
}

fn check_join_window(subject: &Subject, findings: &mut Findings) {
    let Some(window) = subject.rule.client.join_window else {
        return;
    };
    let Some(created_at) = subject.entry.machine.created_at else {
        findings.refuse(ClientFault::NoCreatedAt(window), subject);
        return;
    };
    let age = subject.case.created_at().duration_since(created_at);
    let limit = if age.is_negative() {
        CLOCK_SKEW
    } else {
        window.0
    };
    if age.unsigned_abs() > limit {
        findings.refuse(ClientFault::OutsideWindow(window, created_at, age), subject);
    }
}

/// The checks that only a running controller makes: of the request's past, of other bootstraps, and
/// of Nodes that the watch may have missed.
fn check_live(
    subject: &Subject,
    live: Live,
    in_the_way: Option<&HostName>,
    findings: &mut Findings,
) {
    if let Some(waited_on) = live.waited_on
        && refuse_if_deleted(subject, waited_on, findings)
    {
        return;
    }
    // The requester can write the annotation too, so one that names another Node is replaced.
    if let Some(name) = in_the_way
        && live.waited_on.is_none_or(|node| node.name != *name)
        && let NodeAnswer::Exists(node) = existing_nodes::confirm(subject, name, findings)
    {
        findings.waits_on = Some(NodeRef {
            name: name.clone(),
            uid: node.meta.uid.clone(),
        });
    }
    if findings.is_clean() {
        turn::check(subject, findings);
    }
    if findings.is_clean() {
        confirm_listing(subject, live, findings);
    }
    // Approve only once the API server itself has answered for each of the machine's names.
    if findings.is_clean() {
        for name in subject.entry.possible_node_names() {
            existing_nodes::confirm(subject, name, findings);
        }
    }
}

/// The machine may have left a source since that last answered.
fn confirm_listing(subject: &Subject, live: Live, findings: &mut Findings) {
    for source in &subject.case.inventory.policy.sources {
        if live.unconfirmed_sources.contains(&source.id) && subject.entry.has_record_in(source.id) {
            findings.ask(Question::Source(source.id));
            findings.refuse(Outage::Unconfirmed(&source.name), Some(subject));
        }
    }
}

/// Deleting a Node must not let in a request that was waiting for its place, since the token behind
/// it may have been revoked meanwhile. Says whether it has refused.
fn refuse_if_deleted(subject: &Subject, waited_on: &NodeRef, findings: &mut Findings) -> bool {
    let case = subject.case;
    let name = &waited_on.name;
    let watched = case.node(name.as_str());
    let is_in_watch = watched.is_some_and(|node| node.meta.uid == waited_on.uid);
    if is_in_watch && !case.answers.nodes.contains_key(name) {
        return false;
    }
    // The watch may be behind, so only the API server can say that the Node is gone.
    let is_deleted = match existing_nodes::confirm(subject, name, findings) {
        NodeAnswer::Exists(node) => node.meta.uid != waited_on.uid,
        NodeAnswer::Absent => true,
        NodeAnswer::Unknown => false,
    };
    if is_deleted {
        findings.refuse(ClientFault::NodeDeleted(name), subject);
    }
    is_deleted
}
