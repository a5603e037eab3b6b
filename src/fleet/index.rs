//! Whose each name and address is.

use std::borrow::Borrow;
use std::collections::{BTreeSet, HashMap};
use std::hash::{Hash, Hasher};
use std::net::IpAddr;
use std::ops::Range;
use std::sync::Arc;

use super::claims::{Claim, Claims};
use super::merge::Record;
use super::unexpanded::Rests;
use super::{ClaimSource, Entry};
use crate::model::{
    HostName, Machine, MachineKey, Network, ProviderIds, first_label, is_link_local,
};
use crate::policy::{Policy, Rule, ServingRule, TooManyNames};
use crate::text::quoted;

/// Every machine, indexed so that no question about one costs a pass over the others.
#[derive(Debug, Default)]
pub struct Fleet {
    /// Skipped records, then machines, then the Nodes that are no machine's.
    pub(super) entries: Vec<Entry>,
    machines: Range<usize>,
    pub(super) ids: ProviderIds,
    pub(super) node_names: Claims<HostName>,
    pub(super) linked_names: Claims<HostName>,
    /// Names and hostnames that are no node names. They make one that another machine has ambiguous.
    pub(super) other_names: Claims<HostName>,
    pub(super) dns_names: Claims<HostName>,
    pub(super) rests: Rests,
    pub(super) addresses: Claims<IpAddr>,
    pub(super) networks: Claims<Network>,
    pub(super) keys: Claims<MachineKey>,
    pub(super) network_lengths: BTreeSet<u8>,
    /// The rules with `sharedAddresses` or `extraNetworks`, and those that have each constant in `dnsNames`.
    granting: Vec<Arc<Rule>>,
    common_names: HashMap<HostName, Vec<Arc<Rule>>>,
    /// For near misses: the first machine with a dotted name that starts with this label, the one that is linked
    /// to a Node, and the first record under `enrich` that fits no machine but has this name or address.
    pub(super) first_labels: HashMap<FirstLabel, usize>,
    pub(super) node_refs: HashMap<Box<str>, usize>,
    unmatched: HashMap<String, Record>,
    /// Every record under `enrich` that fits no machine.
    pub(super) strays: Vec<Record>,
}

/// A name that stands for its first label, so that the label needs no copy.
#[derive(Debug, Eq)]
pub(super) struct FirstLabel(pub HostName);

impl Borrow<str> for FirstLabel {
    fn borrow(&self) -> &str {
        self.0.as_str().split('.').next().unwrap_or_default()
    }
}

impl PartialEq for FirstLabel {
    fn eq(&self, other: &Self) -> bool {
        Borrow::<str>::borrow(self) == Borrow::<str>::borrow(other)
    }
}

impl Hash for FirstLabel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Borrow::<str>::borrow(self).hash(state);
    }
}

/// What a node name is wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// `{nodeRef}` names count.
    Serving,
    /// Client certificates, labels and taints.
    Identity,
}

/// Whose a node name is.
#[derive(Clone, Copy, Debug)]
pub enum Resolution<'f> {
    One(&'f Entry),
    /// Two machines have it, or the first has it and a providerID that stands twice.
    Ambiguous(&'f Entry, &'f Entry),
    Unknown,
}

/// Why a machine may not have a name or an address.
#[derive(Clone, Copy)]
pub(crate) enum Loss<'f> {
    /// Another's claim, on this word, is at least as good.
    Rival(&'f Entry, ClaimSource),
    /// Only a kubelet says so, and the policy gives it to this rule's machines.
    ToRule(&'f Rule),
    NotGiven,
}

impl Fleet {
    pub(super) fn empty(policy: &Policy, ids: ProviderIds, unmatched: Vec<Record>) -> Self {
        let mut fleet = Self {
            ids,
            ..Self::default()
        };
        for rule in &policy.rules {
            let ServingRule {
                shared_addresses,
                extra_networks,
                ..
            } = &rule.serving;
            let grants = !(shared_addresses.is_empty() && extra_networks.is_empty());
            fleet.granting.extend(grants.then(|| rule.clone()));
            for name in rule
                .serving
                .dns_names
                .iter()
                .filter_map(|template| HostName::parse(template.as_str()))
            {
                fleet
                    .common_names
                    .entry(name)
                    .or_default()
                    .push(rule.clone());
            }
        }
        for record in &unmatched {
            let addresses = record.machine.addresses.iter().map(IpAddr::to_string);
            let keys = record.machine.keys.iter().map(MachineKey::to_string);
            for value in record
                .machine
                .own_names()
                .map(|name| name.to_string())
                .chain(addresses)
                .chain(keys)
            {
                fleet
                    .unmatched
                    .entry(value)
                    .or_insert_with(|| record.clone());
            }
        }
        Self {
            strays: unmatched,
            ..fleet
        }
    }

    pub(super) fn sort(&mut self) {
        let start = self
            .entries
            .iter()
            .take_while(|entry| entry.is_skipped())
            .count();
        self.machines = start
            ..start
                + self
                    .entries
                    .iter()
                    .filter(|entry| !entry.is_skipped())
                    .count();
        for claims in [
            &mut self.node_names,
            &mut self.linked_names,
            &mut self.other_names,
            &mut self.dns_names,
        ] {
            claims.sort(&self.entries);
        }
        self.addresses.sort(&self.entries);
        self.networks.sort(&self.entries);
    }

    /// By source, then by name; machines from `nodes` come last.
    pub fn entries(&self) -> &[Entry] {
        self.entries.get(self.machines.clone()).unwrap_or_default()
    }

    /// Which machines the fleet's limit has cut short, in a sentence.
    pub(crate) fn shortfall(&self) -> Option<String> {
        let short = self
            .entries()
            .iter()
            .filter(|entry| !entry.rests.is_empty() && entry.overflow.is_none());
        let names = quoted(short.map(|entry| &entry.machine.name), "and");
        (!names.is_empty()).then(|| {
            format!(
                "{}, so only the first of their node names work for {names}; use fewer templates or placeholders",
                TooManyNames::ForFleet
            )
        })
    }

    /// The machine that has `name` among its node names. A live one displaces a deleting one.
    pub fn resolve(&self, name: &str, purpose: Purpose) -> Resolution<'_> {
        let linked = if purpose == Purpose::Serving {
            self.linked_names.on(name)
        } else {
            &[]
        };
        let claims = || {
            self.node_names
                .on(name)
                .iter()
                .take(2)
                .chain(linked.iter().take(2))
        };
        let Some((best, entry)) = claims()
            .min()
            .and_then(|best| Some((best, self.holder(best)?)))
        else {
            return Resolution::Unknown;
        };
        let rival = |claim: &Claim| {
            self.holder(claim)
                .filter(|_| claim.entry != best.entry && claim.word <= best.word)
        };
        let unindexed = || {
            self.rests
                .on_node_name(name, purpose == Purpose::Serving)
                .into_iter()
                .find_map(rival)
        };
        match claims()
            .chain(self.other_names.on(name).iter().take(2))
            .find_map(rival)
            .or_else(unindexed)
        {
            Some(rival) => Resolution::Ambiguous(entry, rival),
            None if entry.is_doubled() => Resolution::Ambiguous(entry, entry),
            None => Resolution::One(entry),
        }
    }

    /// The word on which the machine has this name.
    pub(crate) fn name_word<'f>(
        &'f self,
        entry: &Entry,
        name: &str,
    ) -> Result<ClaimSource, Loss<'f>> {
        let rules = self.common_names.get(name).map_or(&[][..], Vec::as_slice);
        let is_own = |rule: &Arc<Rule>| {
            entry
                .rule
                .as_ref()
                .is_some_and(|own| Arc::ptr_eq(own, rule))
        };
        let given = entry
            .name_standing(name)
            .map(|standing| entry.word(standing));
        let word = given.map(|word| {
            if rules.iter().any(is_own) {
                word.min(ClaimSource::Shared)
            } else {
                word
            }
        });
        let rival = self.rivals(self.dns_names.on(name), entry, word).next();
        settle(
            word,
            rival.or_else(|| self.unindexed_rival(entry, name, word?)),
            rules.first(),
        )
    }

    /// This takes a pass over templates, so it is not asked for a name that is refused anyway.
    fn unindexed_rival(
        &self,
        entry: &Entry,
        name: &str,
        word: ClaimSource,
    ) -> Option<(&Entry, ClaimSource)> {
        let as_good = self
            .rests
            .on_name(name)
            .into_iter()
            .filter(|claim| claim.word <= word);
        let rivals = as_good.filter_map(|claim| Some((self.holder(claim)?, claim.word)));
        rivals
            .filter(|(other, _)| !std::ptr::eq(*other, entry))
            .min_by_key(|(_, word)| *word)
    }

    /// The same for an address. Two machines whose rules both share it are no rivals.
    pub(crate) fn address_word<'f>(
        &'f self,
        entry: &Entry,
        address: IpAddr,
    ) -> Result<ClaimSource, Loss<'f>> {
        let (word, shared) = (entry.address_word(address), entry.shares(address));
        let mut rivals = self
            .claims_on(address)
            .flat_map(|claims| self.rivals(claims, entry, word));
        let rival = rivals.find(|(rival, _)| !(shared && rival.shares(address)));
        let is_own = |rule: &Arc<Rule>| {
            entry
                .rule
                .as_ref()
                .is_some_and(|own| Arc::ptr_eq(own, rule))
        };
        // A network in `extraNetworks` is open ground, but a single address there is that rule's.
        let names_it = |rule: &Arc<Rule>| rule.serving.singles_out(address) && !is_own(rule);
        settle(
            word,
            rival,
            self.granting
                .iter()
                .find(|rule| rule.serving.shares(address) || names_it(rule)),
        )
    }

    /// Whether a name says something of this machine and of no other, be it the machine's or not. A kubelet
    /// cannot end that by reporting the name.
    pub(crate) fn is_exclusive(&self, entry: &Entry, name: &str) -> bool {
        let is_anothers = match self.name_word(entry, name) {
            Err(Loss::Rival(_, word)) if word != ClaimSource::Report => true,
            Ok(_) => false,
            Err(_) => {
                let word = entry
                    .name_standing(name)
                    .map_or(ClaimSource::NodeName, |standing| entry.word(standing));
                self.unindexed_rival(entry, name, word.min(ClaimSource::NodeName))
                    .is_some()
            }
        };
        !self.common_names.contains_key(name) && !is_anothers
    }

    /// Another machine whose claim on `name` is at least as good as `entry`'s.
    pub fn name_rival(&self, entry: &Entry, name: &str) -> Option<&Entry> {
        if let Err(Loss::Rival(rival, _)) = self.name_word(entry, name) {
            Some(rival)
        } else {
            None
        }
    }

    /// The same for an address.
    pub fn address_rival(&self, entry: &Entry, address: IpAddr) -> Option<&Entry> {
        if let Err(Loss::Rival(rival, _)) = self.address_word(entry, address) {
            Some(rival)
        } else {
            None
        }
    }

    /// The machine with the best claim on a name, whether or not it is a node name.
    pub fn name_owner(&self, name: &str) -> Option<&Entry> {
        self.holder(self.dns_names.on(name).first()?)
    }

    /// A machine that has this name but fits no rule.
    pub fn ruleless_owner(&self, name: &str) -> Option<&Entry> {
        let mut owners = self
            .other_names
            .on(name)
            .iter()
            .filter_map(|claim| self.holder(claim));
        owners.find(|entry| entry.rule.is_none() && !entry.is_skipped())
    }

    /// The machine with the best claim on an address.
    pub fn address_owner(&self, address: IpAddr) -> Option<&Entry> {
        self.holder(self.claims_on(address).filter_map(<[Claim]>::first).min()?)
    }

    /// A machine with a name that has the same first label.
    pub fn namesake(&self, name: &str) -> Option<&Entry> {
        let first = first_label(name)?;
        self.name_owner(first)
            .or_else(|| self.entries.get(*self.first_labels.get(first)?))
    }

    /// The machine that its source links to this Node, though its rule does not give it the name.
    pub(crate) fn linked_to(&self, node: &str) -> Option<&Entry> {
        self.entries.get(*self.node_refs.get(node)?)
    }

    /// A record under `enrich` that has this name, address or key and fits no machine, after the index of its source.
    pub(crate) fn unmatched(&self, value: &str) -> Option<(usize, &Machine)> {
        self.unmatched
            .get(value)
            .map(|record| (record.source, &*record.machine))
    }

    /// Every address and network that a machine lists, reports or may have, some of them twice.
    pub(crate) fn claimed(&self) -> impl Iterator<Item = (Network, &Entry)> {
        let addresses = self
            .addresses
            .iter()
            .map(|(address, claim)| (Network::single(*address), claim));
        let indexed = addresses.chain(
            self.networks
                .iter()
                .map(|(network, claim)| (*network, claim)),
        );
        // The index keeps only two of many claims that are alike.
        let listed = self.entries().iter().flat_map(|entry| {
            let addresses = entry
                .machine
                .addresses
                .iter()
                .chain(entry.reported.iter().flat_map(|n| &n.addresses));
            let all = addresses
                .copied()
                .map(Network::single)
                .chain(entry.machine.networks.iter().copied());
            all.map(move |network| (network, entry))
        });
        indexed
            .filter_map(|(network, claim)| Some((network, self.holder(claim)?)))
            .chain(listed)
    }

    fn claims_on(&self, address: IpAddr) -> impl Iterator<Item = &[Claim]> {
        let networks = self
            .network_lengths
            .iter()
            .filter_map(move |length| Network::around(address, *length));
        std::iter::once(self.addresses.on(&address))
            .chain(networks.map(|network| self.networks.on(&network)))
            .filter(move |_| !is_link_local(address))
    }

    fn rivals<'f>(
        &'f self,
        claims: &'f [Claim],
        entry: &Entry,
        word: Option<ClaimSource>,
    ) -> impl Iterator<Item = (&'f Entry, ClaimSource)> {
        let as_good = claims
            .iter()
            .take_while(move |claim| word.is_none_or(|word| claim.word <= word));
        let rivals = as_good.filter_map(|claim| Some((self.holder(claim)?, claim.word)));
        rivals.filter(move |(other, _)| !std::ptr::eq(*other, entry))
    }

    /// Whether the index has another machine's claim on the name, better or worse.
    pub(super) fn is_also_anothers(&self, entry: &Entry, name: &str) -> bool {
        self.rivals(self.dns_names.on(name), entry, None)
            .next()
            .is_some()
    }

    fn holder(&self, claim: &Claim) -> Option<&Entry> {
        self.entries.get(claim.entry)
    }
}

/// `rule` is one that gives the value to all of its machines.
fn settle<'f>(
    word: Option<ClaimSource>,
    rival: Option<(&'f Entry, ClaimSource)>,
    rule: Option<&'f Arc<Rule>>,
) -> Result<ClaimSource, Loss<'f>> {
    match (word, rule, rival) {
        (Some(word), Some(rule), _) if word.is_kubelets() => Err(Loss::ToRule(rule)),
        (.., Some((rival, word))) => Err(Loss::Rival(rival, word)),
        _ => word.ok_or(Loss::NotGiven),
    }
}
