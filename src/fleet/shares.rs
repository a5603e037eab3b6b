//! Shares out the room in the index for names from templates.

use super::Entry;
use crate::policy::Policy;
use crate::text::limits;

/// An amount for each of a machine's three lists, in the order in which they are served: its node names, its other
/// DNS names, and those made of its kubelet's report. So a report takes nothing from what an inventory gives.
pub(super) type ExpansionBudget = [usize; 3];

pub(super) const UNLIMITED: ExpansionBudget = [usize::MAX; 3];

/// Gives every machine its names. All are counted first, so that their order cannot decide who goes short.
pub(super) fn expand_fleet(policy: &Policy, entries: &mut [Entry]) -> ExpansionBudget {
    let mut wanted = [const { Vec::new() }; 3];
    for entry in entries.iter() {
        // The names that its disputed records would add are kept too.
        let doubt =
            (!entry.records.disputed.is_empty()).then(|| entry.with_disputed(policy).demand());
        for ((list, own), doubted) in wanted
            .iter_mut()
            .zip(entry.demand())
            .zip(doubt.unwrap_or_default())
        {
            list.push(own.max(doubted));
        }
    }
    let mut left = limits::FLEET_EXPANSIONS;
    let shares = wanted.map(|demands| share(demands, &mut left));
    entries.iter_mut().for_each(|entry| entry.expand(shares));
    shares
}

/// The most that each may have. What the modest leave goes to the others.
fn share(mut demands: Vec<usize>, left: &mut usize) -> usize {
    demands.sort_unstable();
    for (waiting, demand) in (1..=demands.len()).rev().zip(demands) {
        let equal = (*left / waiting).max(limits::ASSURED_EXPANSIONS);
        if demand > equal {
            *left = left.saturating_sub(equal * waiting);
            return equal;
        }
        *left = left.saturating_sub(demand);
    }
    usize::MAX
}
