//! What one policy grants and another does not.
//!
//! `Policy`, `Rule` and their parts are destructured here with no `..`. A new key of the policy
//! therefore does not compile until it has a term, or a comment that says why it needs none.

mod addresses;
mod anyone;
mod fold;
mod future;
mod holding;
mod machines;
mod pairs;
mod records;
mod rule;
mod term;

pub(crate) use fold::{Change, Holder, fold};
pub(crate) use pairs::sources;
pub(crate) use term::Direction;

use crate::decision::Facts;

/// Widenings first. Those who have the very same change are in one.
pub(crate) fn compare(old: Facts, new: Facts) -> Vec<Change> {
    let policies = [&*old.inventory.policy, &*new.inventory.policy];
    let mut changes = fold::Changes::default();
    anyone::compare(policies, &mut changes);
    future::compare([old.inventory, new.inventory], &mut changes);
    records::compare([old.inventory, new.inventory], &mut changes);
    machines::compare([old, new], &mut changes);
    changes.sorted()
}
