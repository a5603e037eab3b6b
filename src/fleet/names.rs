//! Whose each name is.

use std::sync::Arc;

use super::claims::{Claim, DECISIVE_CLAIMS};
use super::index::{Rival, settle};
use super::{ClaimSource, Entry, Fleet, Loss};
use crate::policy::{Rule, Template};

/// What a node name is wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Serving certificates. Names from `{nodeRef}` count.
    Serving,
    /// Client certificates, labels and taints. Names from `{nodeRef}` do not count, since a kubelet
    /// can steer them.
    Identity,
}

impl Purpose {
    /// Whether the node names from this template count.
    pub(super) fn counts(self, template: &Template) -> bool {
        self == Self::Serving || !template.follows_node_ref()
    }
}

/// Whose a node name is.
#[derive(Clone, Copy, Debug)]
pub enum Resolution<'f> {
    One(&'f Entry),
    /// Two machines have it. Both are the same one if a source has its providerID twice.
    Ambiguous(&'f Entry, &'f Entry),
    Unknown,
}

fn decisive(claims: &[Claim]) -> impl Iterator<Item = Claim> + Clone {
    claims.iter().copied().take(DECISIVE_CLAIMS)
}

impl Fleet {
    /// The machine that has `name` among its node names. A live one displaces a deleting one.
    pub fn resolve(&self, name: &str, purpose: Purpose) -> Resolution<'_> {
        let linked = match purpose {
            Purpose::Serving => self.linked_names.on(name),
            Purpose::Identity => &[],
        };
        let claims = decisive(self.node_names.on(name)).chain(decisive(linked));
        let Some(best) = claims.clone().min() else {
            return Resolution::Unknown;
        };
        let Some(entry) = self.entry(best.machine) else {
            return Resolution::Unknown;
        };

        let is_rival = |claim: &Claim| claim.machine != best.machine && claim.source <= best.source;
        let mut rival = claims
            .chain(decisive(self.other_names.on(name)))
            .find(is_rival);
        if rival.is_none() {
            let unindexed = self.unexpanded.on_node_name(name, purpose);
            rival = unindexed.into_iter().find(is_rival);
        }
        match rival.and_then(|claim| self.entry(claim.machine)) {
            Some(rival) => Resolution::Ambiguous(entry, rival),
            None if entry.is_doubled() => Resolution::Ambiguous(entry, entry),
            None => Resolution::One(entry),
        }
    }

    /// What gives the machine this DNS name, or why it may not have it.
    pub(crate) fn name_word<'f>(
        &'f self,
        entry: &Entry,
        name: &str,
    ) -> Result<ClaimSource, Loss<'f>> {
        let common_to = self.rules_with_constant(name);
        let mut own = entry.name_claim(name);
        if common_to.iter().any(|rule| entry.has_rule(rule)) {
            own = own.map(|source| source.min(ClaimSource::Shared));
        }
        let mut rival = self.rivals(self.dns_names.on(name), entry, own).next();
        // This takes a pass over templates, so it is left out for a name that is refused anyway.
        if rival.is_none()
            && let Some(own) = own
        {
            rival = self.unindexed_rival(entry, name, own);
        }
        settle(own, rival, common_to.first())
    }

    /// The rules whose `dnsNames` give this name to all of their machines.
    fn rules_with_constant(&self, name: &str) -> &[Arc<Rule>] {
        self.common_names.get(name).map_or(&[], Vec::as_slice)
    }

    /// The best claim by another machine's unexpanded templates, if it is at least as good as
    /// `own`.
    fn unindexed_rival(&self, entry: &Entry, name: &str, own: ClaimSource) -> Option<Rival<'_>> {
        self.unexpanded
            .on_name(name)
            .into_iter()
            .filter(|claim| claim.source <= own)
            .filter_map(|claim| self.as_rival(claim, entry))
            .min_by_key(|rival| rival.source)
    }

    /// Whether a name points to no other machine, whether or not this one may have it. Another
    /// kubelet cannot change the answer by reporting the name.
    pub(crate) fn is_exclusive(&self, entry: &Entry, name: &str) -> bool {
        if self.common_names.contains_key(name) {
            return false;
        }
        match self.name_word(entry, name) {
            Ok(_) => true,
            Err(Loss::Rival(_, source)) if source != ClaimSource::Report => false,
            Err(_) => {
                let own = entry.name_claim(name).unwrap_or(ClaimSource::NodeName);
                let to_match = own.min(ClaimSource::NodeName);
                self.unindexed_rival(entry, name, to_match).is_none()
            }
        }
    }

    /// Another machine whose claim on `name` is at least as good as `entry`'s.
    pub fn name_rival(&self, entry: &Entry, name: &str) -> Option<&Entry> {
        match self.name_word(entry, name) {
            Err(Loss::Rival(rival, _)) => Some(rival),
            _ => None,
        }
    }

    /// Whether the index has another machine's claim on the name, better or worse.
    pub(super) fn is_also_anothers(&self, entry: &Entry, name: &str) -> bool {
        let claims = self.dns_names.on(name);
        claims.iter().any(|claim| claim.machine != entry.id)
    }

    /// The machine with the best claim on a name, whether or not it is a node name.
    pub fn name_owner(&self, name: &str) -> Option<&Entry> {
        let best = self.dns_names.on(name).first()?;
        self.entry(best.machine)
    }

    /// A machine that has this name but fits no rule.
    pub fn ruleless_owner(&self, name: &str) -> Option<&Entry> {
        self.other_names
            .on(name)
            .iter()
            .filter_map(|claim| self.entry(claim.machine))
            .find(|entry| entry.rule.is_none() && !entry.is_skipped())
    }
}

impl Entry {
    fn name_claim(&self, name: &str) -> Option<ClaimSource> {
        Some(self.claim_source(self.name_standing(name)?))
    }
}
