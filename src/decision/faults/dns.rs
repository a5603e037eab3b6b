//! Faults in what DNS says of a request's names.

use std::collections::BTreeSet;
use std::net::IpAddr;

use crate::decision::Subject;
use crate::model::HostName;
use crate::text::{Quoted, list, quoted};

faults! {
    DnsFault in subject: &Subject<'_>;
    Unanswered(name: &'a HostName, error: &'a str, confirming: Option<IpAddr>) => DNSUnavailable,
        format!("the lookup of {}{} failed: {error}",
                Quoted(name), confirming.map(|ip| format!(", which must confirm address {ip},")).unwrap_or_default()),
        format!(". Machine {subject} has serving.{} on; check the resolver, or set dns.servers",
                if subject.rule.serving.resolve_all { "resolveAll" } else { "verifyDNS" });
    Unresolved(name: &'a HostName) => DNSMismatch, format!("DNS name {} does not resolve", Quoted(name)),
        format!(". Machine {subject} has serving.resolveAll on; publish the record,{} or turn that off",
                if name.as_str().contains('.') { "" } else { " add its domain to serving.searchDomains," });
    LeadsOutside(name: &'a HostName, outside: &'a [IpAddr]) => DNSMismatch,
        format!("DNS name {} resolves to {}, outside withinNetworks", Quoted(name), list(outside, "and")),
        format!(". Machine {subject} is limited to {}, with serving.resolveAll on; correct the record, or add its \
                 network to that rule's serving.withinNetworks", list(&subject.rule.serving.within_networks, "or"));
    Unconfirmed(address: IpAddr, asked: &'a BTreeSet<HostName>, given: &'a BTreeSet<IpAddr>) => DNSMismatch,
        format!("address {address} is not confirmed: {}", why_unconfirmed(subject, asked, given)),
        how_to_confirm(subject);
}

fn why_unconfirmed(
    subject: &Subject,
    asked: &BTreeSet<HostName>,
    given: &BTreeSet<IpAddr>,
) -> String {
    if subject.case.names.is_empty() {
        "the request has no DNS name".into()
    } else if asked.is_empty() {
        "the request has no DNS name that is this machine's alone".into()
    } else if given.is_empty() {
        format!("there is no such record for {}", quoted(asked, "and"))
    } else {
        format!(
            "DNS gives {} for {}",
            list(given, "and"),
            quoted(asked, "and")
        )
    }
}

fn how_to_confirm(subject: &Subject) -> String {
    if subject.rule.serving.resolve_all {
        return format!(
            ". Machine {subject} has serving.resolveAll on; publish the record, or turn that off"
        );
    }
    format!(
        ". Machine {subject} has it only through extraNetworks, with serving.verifyDNS on; \
         publish the record, or {}",
        subject.how_to_list("addresses")
    )
}
