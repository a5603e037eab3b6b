//! `verifyDNS` and `resolveAll`: do the request's names lead to its addresses?

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;

use super::faults::DnsFault;
use super::{Findings, Lookup, Question, Reason, Subject};
use crate::fleet::ClaimSource;
use crate::model::{HostName, first_label};
use crate::policy::{Rule, ServingRule};

/// `addresses` are the request's, each with the word on which the machine has it.
pub(super) fn check(subject: &Subject, addresses: &[(IpAddr, ClaimSource)], found: &mut Findings) {
    let Subject {
        case,
        entry,
        rule: Rule { serving, .. },
        ..
    } = subject;
    let names = || {
        case.names
            .iter()
            .filter(|name| first_label(name.as_str()).is_some())
    };
    if serving.resolve_all {
        names().for_each(|name| resolve(subject, name, found));
    }
    let is_exclusive = |name: &HostName| case.inventory.fleet.is_exclusive(entry, name.as_str());
    let mut by_kind = HashMap::new();
    for &(address, word) in addresses {
        let rests_on_dns = rests_on_dns(serving, address, word);
        if !(serving.resolve_all || rests_on_dns) {
            continue;
        }
        found.checking([Reason::DNSMismatch]);
        let (asked, replies) = by_kind
            .entry((address.is_ipv6(), rests_on_dns))
            .or_insert_with(|| {
                let counts = |name: &HostName| !rests_on_dns || is_exclusive(name);
                let asked = names()
                    .filter(|name| counts(name))
                    .flat_map(|name| qualified(subject, name))
                    .filter(counts)
                    .collect();
                let replies = Replies::to(subject, &asked, &[address.is_ipv6()]);
                (asked, replies)
            });
        // A mismatch needs every answer: any name that did not answer might have been the one.
        if !replies.addresses.contains(&address) && replies.are_whole(subject, Some(address), found)
        {
            found.refuse(
                DnsFault::Unconfirmed(address, asked, &replies.addresses),
                subject,
            );
        }
    }
}

/// Whether DNS is what gives the machine the address. Then a name that others have too would give it theirs.
pub(super) fn rests_on_dns(serving: &ServingRule, address: IpAddr, word: ClaimSource) -> bool {
    !word.is_listed()
        && word != ClaimSource::Shared
        && (serving.resolve_all || serving.verify_dns && serving.extends_to(address))
}

/// The names to ask DNS for in this one's place.
pub(super) fn qualified(subject: &Subject, name: &HostName) -> BTreeSet<HostName> {
    let domains = &subject.rule.serving.search_domains;
    if domains.is_empty() || name.as_str().contains('.') {
        return [name.clone()].into();
    }
    domains
        .iter()
        .filter_map(|domain| HostName::parse(&format!("{name}.{domain}")))
        .collect()
}

/// Needs both families: the one that did not answer might lead outside `withinNetworks`.
fn resolve(subject: &Subject, name: &HostName, found: &mut Findings) {
    found.checking([Reason::DNSMismatch]);
    let mut replies = Replies::to(subject, &qualified(subject, name), &[false, true]);
    if !replies.are_whole(subject, None, found) {
        return;
    }
    let within = &subject.rule.serving.within_networks;
    let is_outside = |ip: &IpAddr| {
        !within
            .iter()
            .any(|network| network.contains(ip.to_canonical()))
    };
    let outside: Vec<_> = replies
        .addresses
        .iter()
        .copied()
        .filter(is_outside)
        .collect();
    if replies.addresses.is_empty() {
        found.refuse(DnsFault::Unresolved(name), subject);
    } else if !within.is_empty() && !outside.is_empty() {
        found.refuse(DnsFault::LeadsOutside(name, &outside), subject);
    }
}

/// What DNS has said to some questions.
#[derive(Default)]
struct Replies<'a> {
    addresses: BTreeSet<IpAddr>,
    /// One that failed, or else one that is not yet asked.
    unanswered: Option<(HostName, &'a str)>,
    missing: Vec<Lookup>,
}

impl<'a> Replies<'a> {
    fn to(subject: &Subject<'a>, names: &BTreeSet<HostName>, families: &[bool]) -> Self {
        let mut replies = Self::default();
        for name in names {
            for lookup in families.iter().map(|ipv6| Lookup {
                name: name.clone(),
                ipv6: *ipv6,
            }) {
                match subject.case.answers.dns.get(&lookup) {
                    Some(Ok(addresses)) => replies.addresses.extend(addresses),
                    Some(Err(error)) => replies.unanswered = Some((lookup.name, error)),
                    None => {
                        replies
                            .unanswered
                            .get_or_insert((name.clone(), "no answer yet"));
                        replies.missing.push(lookup);
                    }
                }
            }
        }
        replies
    }

    /// Refuses for now, unless every question has its answer.
    fn are_whole(
        &mut self,
        subject: &Subject,
        confirming: Option<IpAddr>,
        found: &mut Findings,
    ) -> bool {
        found
            .questions
            .extend(self.missing.drain(..).map(Question::Dns));
        let Some((name, error)) = &self.unanswered else {
            return true;
        };
        found.refuse(DnsFault::Unanswered(name, error, confirming), subject);
        false
    }
}
