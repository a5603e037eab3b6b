//! May a node have this name in its next client certificate?

use super::faults::ClientFault::*;
use super::{Findings, Reason, Subject};
use crate::fleet::{Purpose, Resolution};

pub(super) fn check(subject: &Subject, current: &str, found: &mut Findings) {
    found.checking([Reason::RenameNotAllowed]);
    let is_same = |entry| std::ptr::eq(entry, subject.entry);
    let fault = match subject
        .case
        .inventory
        .fleet
        .resolve(current, Purpose::Identity)
    {
        _ if current == subject.node_name => return,
        Resolution::One(entry) if is_same(entry) && subject.rule.client.rename => return,
        Resolution::One(entry) if is_same(entry) => RenameOff(current),
        Resolution::One(other) | Resolution::Ambiguous(other, _) if !is_same(other) => {
            RenameFromAnother(current, other)
        }
        _ => RenameFromUnknown(current),
    };
    found.refuse(fault, subject);
}
