//! Who may become, or go on being, this machine's node?

use std::time::Duration;

use super::{Case, Findings, Reason, Subject};
use crate::fleet::{Purpose, Resolution};
use crate::policy::Span;
use crate::text::{Quoted, list};

/// A source's clock may run this far ahead of the API server's.
const CLOCK_SKEW: Duration = Duration::from_secs(60);

pub(super) fn check_renewal(case: &Case, subject: &Subject, current: &str, found: &mut Findings) {
    found.checking(Reason::RenameNotAllowed);
    if current == subject.node_name {
        return;
    }
    let resolution = case.evidence.inventory.fleet.resolve(current, Purpose::Identity);
    let advice = match resolution {
        Resolution::One(entry) if std::ptr::eq(entry, subject.entry) && subject.rule.client.rename => return,
        Resolution::One(entry) if std::ptr::eq(entry, subject.entry) => {
            format!(". Both are names of machine {subject}; to allow this, set client.rename in that rule")
        }
        Resolution::One(other) | Resolution::Ambiguous(other, _) if !std::ptr::eq(other, subject.entry) => {
            format!(
                ", but it is {} and that name belongs to machine {subject}; client.rename works only within one machine",
                case.other(other)
            )
        }
        _ => format!(
            ". Machine {subject} may be called {}; for client.rename, that rule's nodeNames must give both names \
             to this machine alone",
            list(subject.entry.node_names.iter().map(Quoted), "or")
        ),
    };
    let problem = format!("node {} asks to become {}", Quoted(current), Quoted(subject.node_name));
    found.refuse(Reason::RenameNotAllowed, problem, &advice);
}

pub(super) fn check_bootstrap(case: &Case, subject: &Subject, found: &mut Findings) {
    permission(case, subject, found);
    found.checking(Reason::MachineDeleting);
    if subject.entry.machine.deleting {
        let problem = format!("machine {subject} is being deleted");
        found.refuse(Reason::MachineDeleting, problem, ", so it cannot join; create a new machine");
    }
    if let Some(window) = subject.rule.client.join_window {
        join_window(case, subject, window, found);
    }
    existing_nodes(case, subject, found);
}

fn permission(case: &Case, subject: &Subject, found: &mut Findings) {
    found.checking(Reason::BootstrapNotAllowed);
    let mut refuse = |why: String, advice: &str| {
        found.refuse(
            Reason::BootstrapNotAllowed,
            format!("machine {subject} may not bootstrap{why}"),
            advice,
        );
    };
    if !subject.rule.client.bootstrap {
        refuse(String::new(), "; to allow it, set client.bootstrap to true in that rule");
    }
    if subject.entry.self_reported {
        refuse(
            ", as it is known only from its Node".into(),
            "; list it in a source of another kind than nodes",
        );
    }
    let requester = &case.request.username;
    if let Some(user) = subject.entry.machine.bootstrap_user.as_ref().filter(|user| *user != requester) {
        let advice = format!("; use the token of {}, or change the machine's bootstrapUser", Quoted(user));
        refuse(format!(" as {}", Quoted(requester)), &advice);
    }
}

fn join_window(case: &Case, subject: &Subject, window: Span, found: &mut Findings) {
    found.checking(Reason::JoinWindowClosed);
    let asked_at = case.request.created_at.unwrap_or(case.now);
    let (problem, fix) = match subject.entry.machine.created_at {
        None => (format!("machine {subject} has no createdAt"), "set createdAt, or remove"),
        Some(created_at) => {
            let age = asked_at.duration_since(created_at);
            let (bound, side) = if age.is_negative() { (CLOCK_SKEW, "before") } else { (window.0, "after") };
            if age.unsigned_abs() <= bound {
                return;
            }
            let age = Span(age.unsigned_abs());
            let problem = format!(
                "the request was made {age} {side} the createdAt ({created_at}) of machine {subject}"
            );
            (problem, "create the machine again or correct its createdAt, or change")
        }
    };
    let advice = format!(". It may join for {window} from createdAt; {fix} that rule's client.joinWindow");
    found.refuse(Reason::JoinWindowClosed, problem, &advice);
}

fn existing_nodes(case: &Case, subject: &Subject, found: &mut Findings) {
    found.checking(Reason::NodeExists);
    let names = subject.entry.node_names.iter().chain(&subject.entry.linked_names);
    for name in names {
        let Some(node) = case.evidence.cluster.nodes.get(name.as_str()) else {
            found.absent_nodes.push(name.clone());
            continue;
        };
        let otherwise = match (subject.rule.client.rejoin_after, node.not_ready_since) {
            (Some(wait), Some(since)) if found.has_passed(since, wait.0, case.now) => continue,
            (Some(wait), _) => format!("wait until it has been not Ready for {wait} (client.rejoinAfter)"),
            (None, _) => "set client.rejoinAfter in that rule".into(),
        };
        let problem = format!("machine {subject} has already joined, as Node {}", Quoted(&node.meta.name));
        let advice = format!(
            ". If it was reinstalled, run `kubectl delete node {}` or {otherwise}; if not, someone else holds a \
             bootstrap token",
            node.meta.name
        );
        found.refuse(Reason::NodeExists, problem, &advice);
    }
}
