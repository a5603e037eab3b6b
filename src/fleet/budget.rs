//! Shares out the room in the index for names from templates.

use crate::text::limits::{ASSURED_EXPANSIONS, FLEET_EXPANSIONS};

/// How much room one machine has, or wants, for each of its three lists of names.
#[derive(Clone, Copy)]
pub(super) struct ExpansionBudget {
    pub node_names: usize,
    pub dns_names: usize,
    /// The DNS names that are made of its kubelet's report.
    pub reported_names: usize,
}

impl ExpansionBudget {
    pub(super) const NONE: Self = Self::each(0);
    pub(super) const UNLIMITED: Self = Self::each(usize::MAX);

    const fn each(room: usize) -> Self {
        Self {
            node_names: room,
            dns_names: room,
            reported_names: room,
        }
    }

    /// The most that any one machine may take, given what each wants. Node names are served first
    /// and reports last, so that a kubelet cannot crowd out what an inventory gives.
    pub(super) fn fair_share(wanted: &[Self]) -> Self {
        let mut room = FLEET_EXPANSIONS;
        let node_names = share_out(wanted.iter().map(|w| w.node_names), &mut room);
        let dns_names = share_out(wanted.iter().map(|w| w.dns_names), &mut room);
        let reported_names = share_out(wanted.iter().map(|w| w.reported_names), &mut room);
        Self {
            node_names,
            dns_names,
            reported_names,
        }
    }

    /// The larger amount for each list.
    pub(super) fn max(self, other: Self) -> Self {
        Self {
            node_names: self.node_names.max(other.node_names),
            dns_names: self.dns_names.max(other.dns_names),
            reported_names: self.reported_names.max(other.reported_names),
        }
    }
}

/// Takes the demands out of `room`, and returns the cap on each. Small demands are met in full, and
/// the large ones share equally what is left.
fn share_out(demands: impl Iterator<Item = usize>, room: &mut usize) -> usize {
    let mut demands: Vec<usize> = demands.collect();
    demands.sort_unstable();
    for (served, demand) in demands.iter().enumerate() {
        let waiting = demands.len() - served;
        let equal_share = (*room / waiting).max(ASSURED_EXPANSIONS);
        if *demand > equal_share {
            *room = room.saturating_sub(equal_share * waiting);
            return equal_share;
        }
        *room = room.saturating_sub(*demand);
    }
    usize::MAX
}
