//! Claims on names and addresses, and whose word each rests on.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::Hash;
use std::net::IpAddr;
use std::sync::Arc;

use super::{Entry, Standing};

/// Whose word gives a machine a value. Of two claims the earlier here wins, and two equal ones both lose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum ClaimSource {
    Inventory,
    /// An inventory's, for a machine that is being deleted.
    Deleting,
    /// The policy's, for all of a rule's machines at once: `sharedAddresses`, or a constant in `dnsNames`.
    Shared,
    /// That of the certificate which a Node's kubelet holds.
    NodeName,
    /// The policy's, through `extraNetworks`.
    Extra,
    Report,
    /// The same as `Extra`, for a machine that is only a Node and does not report the address.
    ExtraForNode,
}

impl ClaimSource {
    /// An inventory lists the value for this machine.
    pub fn is_listed(self) -> bool {
        self <= Self::Deleting
    }

    /// It rests on what a kubelet says, or on a Node's being there.
    pub fn is_kubelets(self) -> bool {
        matches!(self, Self::NodeName | Self::Report | Self::ExtraForNode)
    }
}

impl Entry {
    pub(super) fn word(&self, standing: Standing) -> ClaimSource {
        match (standing, self.self_reported, self.machine.deleting) {
            (Standing::Common, ..) => ClaimSource::Shared,
            (Standing::Own, true, _) => ClaimSource::NodeName,
            (Standing::Own, false, false) => ClaimSource::Inventory,
            (Standing::Own, false, true) => ClaimSource::Deleting,
            (Standing::Reported, ..) => ClaimSource::Report,
        }
    }

    /// The best word on which it has an address.
    pub(super) fn address_word(&self, address: IpAddr) -> Option<ClaimSource> {
        let standing = self.address_standing(address);
        let extra = self
            .rule
            .as_ref()
            .filter(|rule| rule.serving.extends_to(address));
        let extra = extra.map(|_| {
            if self.self_reported {
                ClaimSource::ExtraForNode
            } else {
                ClaimSource::Extra
            }
        });
        let words = [
            standing.map(|standing| self.word(standing)),
            self.shares(address).then_some(ClaimSource::Shared),
            extra,
        ];
        words.into_iter().flatten().min()
    }

    /// A doubtful record's rule may not be its machine's.
    pub(super) fn shares(&self, address: IpAddr) -> bool {
        !self.is_doubled()
            && !self.is_skipped()
            && self
                .rule
                .as_ref()
                .is_some_and(|rule| rule.serving.shares(address))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Claim {
    pub word: ClaimSource,
    pub entry: usize,
}

/// Nearly every key has one claim, which then takes no allocation.
#[derive(Debug)]
enum Held {
    Once(Claim),
    #[expect(
        clippy::box_collection,
        reason = "a Vec would widen every slot of the table"
    )]
    Often(Box<Vec<Claim>>),
}

/// The claims on each key, best first once sorted.
#[derive(Debug)]
pub(super) struct Claims<K>(HashMap<K, Held>);

impl<K> Default for Claims<K> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Eq + Hash> Claims<K> {
    pub fn add(&mut self, key: K, claim: Claim) {
        let held = self.0.entry(key).or_insert(Held::Once(claim));
        match held {
            Held::Once(only) if only.entry == claim.entry => *only = claim.min(*only),
            Held::Once(first) => *held = Held::Often(Box::new(vec![*first, claim])),
            Held::Often(claims) => match claims.last_mut() {
                Some(last) if last.entry == claim.entry => *last = claim.min(*last),
                _ => claims.push(claim),
            },
        }
    }

    /// Two claims on one word and under one rule say all that more would, so a much-claimed key costs no more to
    /// ask about.
    pub fn sort(&mut self, entries: &[Entry]) {
        for held in self.0.values_mut() {
            let Held::Often(claims) = held else { continue };
            claims.sort_unstable();
            let mut alike: HashMap<_, usize> = HashMap::new();
            claims.retain(|claim| {
                let sure = entries
                    .get(claim.entry)
                    .filter(|entry| !entry.is_doubled() && !entry.is_skipped());
                let rule = sure.and_then(|entry| entry.rule.as_ref().map(Arc::as_ptr));
                *alike
                    .entry((claim.word, rule))
                    .and_modify(|count| *count += 1)
                    .or_insert(1)
                    <= 2
            });
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &Claim)> {
        self.0
            .keys()
            .flat_map(|key| self.on(key).iter().map(move |claim| (key, claim)))
    }

    pub fn on<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> &[Claim]
    where
        K: Borrow<Q>,
    {
        match self.0.get(key) {
            None => &[],
            Some(Held::Once(claim)) => std::slice::from_ref(claim),
            Some(Held::Often(claims)) => claims,
        }
    }
}
