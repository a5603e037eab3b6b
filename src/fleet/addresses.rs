//! Whose each address is.

use std::net::IpAddr;

use super::claims::Claim;
use super::index::settle;
use super::{ClaimSource, Entry, Fleet, Loss};
use crate::model::{Network, is_link_local};
use crate::policy::Policy;

impl Fleet {
    /// What gives the machine this address, or why it may not have it.
    pub(crate) fn address_word<'f>(
        &'f self,
        entry: &Entry,
        address: IpAddr,
    ) -> Result<ClaimSource, Loss<'f>> {
        let own = entry.address_claim(address);
        // Two machines whose rules both share the address are no rivals.
        let is_shared = entry.shares(address);
        let rival = self
            .claims_on(address)
            .flat_map(|claims| self.rivals(claims, entry, own))
            .find(|rival| !(is_shared && rival.entry.shares(address)));
        // A network in `extraNetworks` is open to all, but a single address there is that rule's.
        let reserved_for = self.address_rules.iter().find(|rule| {
            rule.serving.shares(address)
                || (rule.serving.singles_out(address) && !entry.has_rule(rule))
        });
        settle(own, rival, reserved_for)
    }

    /// Another machine whose claim on `address` is at least as good as `entry`'s.
    pub fn address_rival(&self, entry: &Entry, address: IpAddr) -> Option<&Entry> {
        match self.address_word(entry, address) {
            Err(Loss::Rival(rival, _)) => Some(rival),
            _ => None,
        }
    }

    /// The addresses at which only this machine can answer, as far as the inventories say.
    pub(crate) fn exclusive_addresses(&self, entry: &Entry, policy: &Policy) -> Vec<IpAddr> {
        let mut addresses = Vec::new();
        for record in entry.records.attached().filter(|record| !record.skipped) {
            // Whoever can add a VPN peer can give it any machine's name.
            let is_vouched_for = policy.source(record.source).is_some_and(|source| {
                let is_by_name = source.lends_peer_names() && !source.capabilities.joins_by_address;
                !is_by_name && !source.is_self_reported()
            });
            if is_vouched_for {
                addresses.extend(&record.machine.addresses);
            }
        }
        addresses.sort_unstable();
        addresses.dedup();
        addresses.retain(|&address| {
            let is_shared = self
                .address_rules
                .iter()
                .any(|rule| rule.serving.shares(address));
            let is_own = matches!(
                self.address_word(entry, address),
                Ok(ClaimSource::Inventory)
            );
            // A machine that is being deleted yields its address, but may still answer there.
            let has_other_holder = self
                .claims_on(address)
                .flatten()
                .any(|claim| claim.machine != entry.id && claim.source.is_listed());
            is_own && !is_shared && !has_other_holder && !is_link_local(address)
        });
        addresses
    }

    /// The machine with the best claim on an address.
    pub fn address_owner(&self, address: IpAddr) -> Option<&Entry> {
        let best = self.claims_on(address).filter_map(<[_]>::first).min()?;
        self.entry(best.machine)
    }

    /// Every address and network that a machine lists, reports or may have, some of them twice.
    pub(crate) fn claimed(&self) -> impl Iterator<Item = (Network, &Entry)> {
        let mut claimed = Vec::new();
        for (address, claim) in self.addresses.iter() {
            if let Some(entry) = self.entry(claim.machine) {
                claimed.push((Network::single(*address), entry));
            }
        }
        for (network, claim) in self.networks.iter() {
            if let Some(entry) = self.entry(claim.machine) {
                claimed.push((*network, entry));
            }
        }
        // The index keeps only two of many claims that are alike, so go through the machines too.
        for entry in self.entries() {
            for address in entry.all_addresses() {
                claimed.push((Network::single(address), entry));
            }
            for network in &entry.machine.networks {
                claimed.push((*network, entry));
            }
        }
        claimed.into_iter()
    }

    /// The claims on the address itself, then those on each network around it. A link-local address
    /// has none, since every link may have the same one.
    fn claims_on(&self, address: IpAddr) -> impl Iterator<Item = &[Claim]> {
        let on_networks = self
            .network_lengths
            .iter()
            .filter_map(move |length| Network::around(address, *length))
            .map(|network| self.networks.on(&network));
        std::iter::once(self.addresses.on(&address))
            .chain(on_networks)
            .filter(move |_| !is_link_local(address))
    }
}

impl Entry {
    /// The best of its claims on an address.
    fn address_claim(&self, address: IpAddr) -> Option<ClaimSource> {
        let standing = self.address_standing(address);
        let listed = standing.map(|standing| self.claim_source(standing));
        listed.into_iter().chain(self.claim_by_rule(address)).min()
    }

    fn claim_by_rule(&self, address: IpAddr) -> Option<ClaimSource> {
        if self.shares(address) {
            Some(ClaimSource::Shared)
        } else if !self.rule.as_ref()?.serving.extends_to(address) {
            None
        } else if self.self_reported {
            Some(ClaimSource::ExtraForNode)
        } else {
            Some(ClaimSource::Extra)
        }
    }

    /// Whether the address is among its rule's `sharedAddresses`.
    fn shares(&self, address: IpAddr) -> bool {
        self.certain_rule()
            .is_some_and(|rule| rule.serving.shares(address))
    }
}
