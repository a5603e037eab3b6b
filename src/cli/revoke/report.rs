//! What `revoke` prints.

use jiff::Timestamp;

use super::Args;
use super::names::Machine;
use super::records::{Action, Change};
use super::workload::Workload;
use crate::ledger::State;
use crate::policy::Signer;
use crate::text::{count, list, printable};

/// Every pod with every Secret, since this is the list of what to rotate.
pub(super) fn workload(machine: &Machine, workload: &Workload) -> String {
    if workload.pods.is_empty() {
        return String::new();
    }
    let mut text = format!(
        "{} on {}:\n",
        count(workload.pods.len(), "pod"),
        list(&machine.node_names, "and")
    );
    for pod in &workload.pods {
        let mut line = format!("  {}/{}", pod.namespace, pod.name);
        if !pod.secrets.is_empty() {
            line += &format!(
                ", with Secrets {}",
                Vec::from_iter(pod.secrets.iter().cloned()).join(", ")
            );
        }
        text += &(printable(&line) + "\n");
    }
    text + "\n"
}

pub(super) fn question(args: &Args, machine: &Machine) -> String {
    let names = list(&machine.node_names, "and");
    if args.superseded {
        format!("Revoke the superseded certificates of {names}?")
    } else if args.keep_node || machine.nodes.is_empty() {
        format!("Revoke {names}?")
    } else {
        format!("Revoke {names}, and delete the Node with its pods?")
    }
}

pub(super) fn changes(
    args: &Args,
    machine: &Machine,
    changes: &[Change],
    now: Timestamp,
) -> String {
    let of_machine = machine
        .name
        .as_ref()
        .map(|name| format!(" (machine {})", printable(name)))
        .unwrap_or_default();
    let any_is_made = changes.iter().any(Change::is_made);
    let mut text = String::new();
    for change in changes
        .iter()
        .filter(|change| change.is_made() || !any_is_made)
    {
        text += &describe(args, &format!("{}{of_machine}", change.node), change, now);
    }
    if args.dry_run && args.action() == Action::Revoke && !args.keep_node {
        for node in &machine.nodes {
            text += &format!("would delete Node {} and its pods\n", node.meta.name);
        }
    }
    if args.undo
        && !args.dry_run
        && any_is_made
        && machine.nodes.is_empty()
        && !changes.iter().any(|change| change.after.is_barred())
    {
        text += "Restart its kubelet, which registers the Node only when it starts.\n";
    }
    text
}

fn describe(args: &Args, node: &str, change: &Change, now: Timestamp) -> String {
    let Change { before, after, .. } = change;
    let mut affected = Vec::new();
    for certificate in after
        .certificates
        .iter()
        .filter(|certificate| certificate.signer == Signer::Client)
    {
        let was_revoked = before.state_of(certificate, now) == State::Revoked;
        if was_revoked != (after.state_of(certificate, now) == State::Revoked) {
            affected.push(certificate);
        }
    }
    let number = count(affected.len(), "client certificate");
    let revoked = if args.dry_run {
        "would revoke"
    } else {
        "revoked"
    };
    let took_back = if args.dry_run {
        "would take back"
    } else {
        "took back"
    };
    let mut text = match (args.action(), before.revocations.last()) {
        (Action::Undo, Some(last)) if change.is_made() && after.is_barred() => {
            format!(
                "{took_back} the last command for {node}, of {}; it is still revoked, until another --undo\n",
                last.at
            )
        }
        (Action::Undo, Some(last)) if change.is_made() => {
            format!(
                "{took_back} the revocation of {node} at {}, with {number}\n",
                last.at
            )
        }
        (Action::Undo, _) => format!("{node} is not revoked\n"),
        (Action::RevokeSuperseded, _) if !change.is_made() => {
            format!("{node} has no superseded certificate that is not revoked\n")
        }
        (Action::RevokeSuperseded, _) => {
            format!("{revoked} {node}: {number}, and any other from before its last bootstrap\n")
        }
        (Action::Revoke, Some(last)) if before.is_barred() => {
            format!("{node} was already revoked at {}\n", last.at)
        }
        (Action::Revoke, _) => {
            format!("{revoked} {node}: {number}, and any other under that name\n")
        }
    };
    for certificate in affected {
        text += &format!(
            "  sha256 {}, which expires at {}\n",
            certificate.sha256, certificate.not_after
        );
    }
    if args.superseded
        && let Some(kept) = after.current(Signer::Client)
    {
        text += &format!(
            "  keeps the host with sha256 {}, issued at {}\n",
            kept.sha256, kept.issued_at
        );
    }
    text
}

pub(super) fn deleted(workload: &Workload) -> String {
    let mut what: Vec<_> = workload
        .nodes
        .iter()
        .map(|(name, _)| format!("Node {name}"))
        .collect();
    if !workload.pods.is_empty() {
        what.push(count(workload.pods.len(), "pod"));
    }
    if what.is_empty() {
        String::new()
    } else {
        format!("deleted {}\n", list(what, "and"))
    }
}

pub(super) fn consequences(args: &Args, stops_writes: bool, stops_reads: bool) -> String {
    let name = printable(&args.name.text);
    let mut stopped =
        vec!["csr-warden's approval of its renewals, serving certificates and bootstraps"];
    let mut left = Vec::new();
    let writes = "its writes to the API server: its Node, CSRs and service account tokens";
    let reads = "its reading of its pods' Secrets, and its use of their tokens";
    if stops_writes {
        &mut stopped
    } else {
        &mut left
    }
    .push(writes);
    if stops_reads { &mut stopped } else { &mut left }.push(reads);
    left.push(
        "a watch that it has open, which would be sent a rotated Secret too: rotate those Secrets under\n    \
         new names, or restart the API servers first",
    );
    left.push("its serving certificate, until that expires");
    if args.rejoin {
        left.push(
            "its reading of the next host's Secrets. If the old key was stolen, use a new node name instead",
        );
    }
    let next = if args.rejoin {
        "The machine's next bootstrap is let in, once.\n".into()
    } else {
        format!("To let the machine join again: csr-warden revoke {name} --rejoin\n")
    };
    format!(
        "\nThis stops:\n  - {}\n\nThis does not stop:\n  - {}\n\n{}To take it back: csr-warden revoke {name} --undo\n",
        stopped.join("\n  - "),
        left.join("\n  - "),
        if args.superseded { "" } else { &next },
    )
}
