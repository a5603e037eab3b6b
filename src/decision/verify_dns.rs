//! `verifyDNS`: do the request's names lead to the addresses that no inventory vouches for?

use std::collections::BTreeSet;
use std::net::IpAddr;

use super::{Case, Findings, Lookup, Reason, Subject};
use crate::names::{HostName, first_label};
use crate::text::{Quoted, list};

pub(super) fn check(case: &Case, subject: &Subject, found: &mut Findings) {
    if !subject.rule.serving.verify_dns {
        return;
    }
    let names = case.content.dns_names.iter().filter_map(|name| HostName::parse(name));
    let names: BTreeSet<_> = names.filter(|name| first_label(name.as_str()).is_some()).collect();
    for address in found.unlisted.clone() {
        found.checking(Reason::DNSMismatch);
        confirm(case, subject, &names, address, found);
    }
    found.lookups.sort();
    found.lookups.dedup();
}

/// A mismatch needs every answer: any name that did not answer might have been the one.
fn confirm(
    case: &Case,
    subject: &Subject,
    names: &BTreeSet<HostName>,
    address: IpAddr,
    found: &mut Findings,
) {
    let (mut resolved, mut unanswered, mut missing) = (BTreeSet::new(), None, Vec::new());
    for name in names {
        let lookup = Lookup { name: name.clone(), ipv6: address.is_ipv6() };
        match case.evidence.dns.get(&lookup) {
            Some(Ok(addresses)) if addresses.contains(&address) => return,
            Some(Ok(addresses)) => resolved.extend(addresses),
            Some(Err(error)) => unanswered = Some((name, error.as_str())),
            None => {
                unanswered = unanswered.or(Some((name, "no answer yet")));
                missing.push(lookup);
            }
        }
    }
    found.lookups.extend(missing);
    if let Some((name, error)) = unanswered {
        let problem =
            format!("the lookup of {}, which must confirm address {address}, failed: {error}", Quoted(name));
        let advice =
            format!(". Machine {subject} has serving.verifyDNS on; check the resolver, or set dns.servers");
        return found.refuse(Reason::DNSUnavailable, problem, &advice);
    }
    let asked = list(names.iter().map(Quoted), "and");
    let seen = match (names.is_empty(), resolved.is_empty()) {
        (true, _) => "the request has no DNS name".into(),
        (_, true) => format!("there is no such record for {asked}"),
        _ => format!("DNS gives {} for {asked}", list(resolved.iter().map(|ip: &&IpAddr| ip), "and")),
    };
    let advice = format!(
        ". Machine {subject} has it only through extraNetworks, with serving.verifyDNS on; publish the record, or \
         add the address to the machine's addresses"
    );
    found.refuse(Reason::DNSMismatch, format!("address {address} is not confirmed: {seen}"), &advice);
}
