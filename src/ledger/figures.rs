//! The ledger in numbers.

use std::collections::HashMap;

use jiff::Timestamp;

use super::{Identity, State, Surroundings};
use crate::policy::Signer;

#[derive(Default)]
pub struct Figures {
    pub certificates: HashMap<(Signer, &'static str), usize>,
    /// Of the certificates that present Nodes are taken to use.
    pub soonest_expiry: HashMap<Signer, Timestamp>,
    /// Those of them with under a twentieth of their life left. A kubelet renews with a tenth left at the latest.
    pub overdue: HashMap<Signer, usize>,
}

impl Figures {
    pub(super) fn count(&mut self, signer: Signer, state: State, more: usize) {
        *self
            .certificates
            .entry((signer, state.as_str()))
            .or_default() += more;
    }

    pub(super) fn add(
        &mut self,
        node: &str,
        identity: &Identity,
        Surroundings { nodes, now, .. }: Surroundings,
    ) {
        identity
            .certificates
            .iter()
            .for_each(|it| self.count(it.signer, identity.state_of(it, now), 1));
        let in_use = Signer::ALL
            .into_iter()
            .filter_map(|signer| identity.current(signer));
        for it in in_use.filter(|_| nodes.contains_key(node)) {
            let soonest = self.soonest_expiry.entry(it.signer).or_insert(it.not_after);
            *soonest = it.not_after.min(*soonest);
            let is_overdue =
                it.not_after.duration_since(now) < it.not_after.duration_since(it.issued_at) / 20;
            *self.overdue.entry(it.signer).or_default() += usize::from(is_overdue);
        }
    }
}
