//! `verifyDNS` and `resolveAll`: do the request's names lead to its addresses?

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;

use super::faults::DnsFault;
use super::questions::NO_ANSWER_YET;
use super::{Findings, Lookup, Question, Reason, Subject};
use crate::fleet::ClaimSource;
use crate::model::{HostName, first_label};
use crate::policy::ServingRule;

/// `claims` are the request's addresses, each with the source of the machine's claim to it.
pub(super) fn check(subject: &Subject, claims: &[(IpAddr, ClaimSource)], findings: &mut Findings) {
    let serving = &subject.rule.serving;
    if serving.resolve_all {
        for name in resolvable_names(subject) {
            check_resolves(subject, name, findings);
        }
    }

    // Addresses of one kind share their lookups, so the replies are gathered once for each kind.
    let mut replies_by_kind = HashMap::new();
    for &(address, claim) in claims {
        let kind = AddressKind {
            ipv6: address.is_ipv6(),
            rests_on_dns: rests_on_dns(serving, address, claim),
        };
        if serving.resolve_all || kind.rests_on_dns {
            let replies = replies_by_kind
                .entry(kind)
                .or_insert_with(|| replies_for(subject, kind));
            check_confirmed(subject, address, replies, findings);
        }
    }
}

/// What decides which lookups can confirm an address.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct AddressKind {
    ipv6: bool,
    rests_on_dns: bool,
}

/// Whether DNS is what gives the machine the address.
pub(super) fn rests_on_dns(serving: &ServingRule, address: IpAddr, claim: ClaimSource) -> bool {
    if claim.is_listed() || claim == ClaimSource::Shared {
        return false;
    }
    serving.resolve_all || (serving.verify_dns && serving.extends_to(address))
}

/// The request's DNS names, without those that spell an address.
fn resolvable_names<'a>(subject: &Subject<'a>) -> impl Iterator<Item = &'a HostName> {
    let names = subject.case.names.iter();
    names.filter(|name| first_label(name.as_str()).is_some())
}

/// The names to look up for this one: itself, or a short name under each search domain.
fn lookups(subject: &Subject, name: &HostName) -> BTreeSet<HostName> {
    let domains = &subject.rule.serving.search_domains;
    if domains.is_empty() || name.as_str().contains('.') {
        return BTreeSet::from([name.clone()]);
    }
    domains
        .iter()
        .filter_map(|domain| HostName::parse(&format!("{name}.{domain}")))
        .collect()
}

/// Those of [`lookups`] that are this machine's alone. Only they can give it an address: a name
/// that other machines have too would give it theirs.
pub(super) fn exclusive_lookups(subject: &Subject, name: &HostName) -> BTreeSet<HostName> {
    let is_exclusive = |name: &HostName| subject.fleet().is_exclusive(subject.entry, name.as_str());
    if !is_exclusive(name) {
        return BTreeSet::new();
    }
    let mut names = lookups(subject, name);
    names.retain(is_exclusive);
    names
}

fn replies_for<'a>(subject: &Subject<'a>, kind: AddressKind) -> Replies<'a> {
    let mut names = BTreeSet::new();
    for name in resolvable_names(subject) {
        if kind.rests_on_dns {
            names.extend(exclusive_lookups(subject, name));
        } else {
            names.extend(lookups(subject, name));
        }
    }
    Replies::gather(subject, names, &[kind.ipv6])
}

fn check_confirmed(
    subject: &Subject,
    address: IpAddr,
    replies: &mut Replies,
    findings: &mut Findings,
) {
    findings.checking([Reason::DNSMismatch]);
    if replies.addresses.contains(&address) {
        return;
    }
    // A mismatch needs every answer: any name that did not answer might have been the one.
    if replies.hold_if_incomplete(subject, Some(address), findings) {
        return;
    }
    let fault = DnsFault::Unconfirmed(address, &replies.names, &replies.addresses);
    findings.refuse(fault, subject);
}

/// Under `resolveAll` a name must resolve, and only to addresses inside `withinNetworks`.
fn check_resolves(subject: &Subject, name: &HostName, findings: &mut Findings) {
    findings.checking([Reason::DNSMismatch]);
    // Both families must answer, since either might lead outside.
    let mut replies = Replies::gather(subject, lookups(subject, name), &[IPV4, IPV6]);
    if replies.hold_if_incomplete(subject, None, findings) {
        return;
    }
    if replies.addresses.is_empty() {
        findings.refuse(DnsFault::Unresolved(name), subject);
        return;
    }
    let within = &subject.rule.serving.within_networks;
    if within.is_empty() {
        return;
    }
    let mut outside = Vec::new();
    for address in replies.addresses {
        let canonical = address.to_canonical();
        if !within.iter().any(|network| network.contains(canonical)) {
            outside.push(address);
        }
    }
    if !outside.is_empty() {
        findings.refuse(DnsFault::LeadsOutside(name, &outside), subject);
    }
}

// The values of `Lookup::ipv6`.
const IPV4: bool = false;
const IPV6: bool = true;

/// What DNS has said so far about some names.
#[derive(Default)]
struct Replies<'a> {
    names: BTreeSet<HostName>,
    addresses: BTreeSet<IpAddr>,
    /// A name whose lookup failed, with the error; or else one that has not been looked up.
    unanswered: Option<(HostName, &'a str)>,
    to_ask: Vec<Lookup>,
}

impl<'a> Replies<'a> {
    fn gather(subject: &Subject<'a>, names: BTreeSet<HostName>, families: &[bool]) -> Self {
        let mut replies = Self::default();
        for name in &names {
            for &ipv6 in families {
                let name = name.clone();
                replies.add(subject, Lookup { name, ipv6 });
            }
        }
        replies.names = names;
        replies
    }

    fn add(&mut self, subject: &Subject<'a>, lookup: Lookup) {
        match subject.case.answers.dns.get(&lookup) {
            Some(Ok(addresses)) => self.addresses.extend(addresses),
            Some(Err(error)) => self.unanswered = Some((lookup.name, error)),
            None => {
                if self.unanswered.is_none() {
                    self.unanswered = Some((lookup.name.clone(), NO_ANSWER_YET));
                }
                self.to_ask.push(lookup);
            }
        }
    }

    /// Holds the request and asks for what is missing, unless every lookup has its answer. Says
    /// whether it has held it.
    fn hold_if_incomplete(
        &mut self,
        subject: &Subject,
        confirming: Option<IpAddr>,
        findings: &mut Findings,
    ) -> bool {
        let Some((name, error)) = &self.unanswered else {
            return false;
        };
        for lookup in self.to_ask.drain(..) {
            findings.ask(Question::Dns(lookup));
        }
        findings.refuse(DnsFault::Unanswered(name, error, confirming), subject);
        true
    }
}
