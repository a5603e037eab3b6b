//! May a node have this name in its next client certificate?

use super::faults::ClientFault;
use super::{Findings, Reason, Subject};
use crate::fleet::{Entry, Purpose, Resolution};

pub(super) fn check(subject: &Subject, current_name: &str, findings: &mut Findings) {
    findings.checking([Reason::RenameNotAllowed]);
    if current_name == subject.node_name {
        return;
    }
    let is_same_machine = |entry: &Entry| entry.id == subject.entry.id;
    match subject.fleet().resolve(current_name, Purpose::Identity) {
        Resolution::One(entry) if is_same_machine(entry) => {
            if !subject.rule.client.rename {
                findings.refuse(ClientFault::RenameOff(current_name), subject);
            }
        }
        Resolution::One(other) | Resolution::Ambiguous(other, _) if !is_same_machine(other) => {
            findings.refuse(ClientFault::RenameFromAnother(current_name, other), subject);
        }
        _ => findings.refuse(ClientFault::RenameFromUnknown(current_name), subject),
    }
}
