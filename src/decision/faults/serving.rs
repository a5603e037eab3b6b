//! Faults in the SANs of a serving request.

use std::fmt::Display;
use std::net::IpAddr;

use super::phrases::template_for;
use crate::decision::Subject;
use crate::fleet::Entry;
use crate::model::HostName;
use crate::policy::Rule;
use crate::text::{Quoted, count, list, printable, quoted};

const SHARED_NAME: &str = "correct the node's host name or the inventory's hostnames. A name that machines share goes \
                           in serving.dnsNames with no placeholder, and in no inventory";
const SHARED_ADDRESS: &str = "correct the node's address or the inventory or, if the address moves between these \
                              machines, add it to serving.sharedAddresses in the rule of each";

faults! {
    NameFault in subject: &Subject<'_>;
    /// The machine has it, and so has this one.
    Contested(name: &'a HostName, rival: &'a Entry) => DNSNameNotAllowed,
        format!("DNS name {} also belongs to {}", Quoted(name), subject.case.other(rival)),
        format!(", so machine {subject} cannot have it; {SHARED_NAME}");
    /// Another Node says that it has it.
    Reported(name: &'a HostName, rival: &'a Entry) => DNSNameNotAllowed,
        format!("DNS name {} also belongs to {}", Quoted(name), subject.case.other(rival)), both_report(subject, rival);
    AnotherRules(name: &'a HostName, rule: &'a Rule) => DNSNameNotAllowed,
        format!("DNS name {} belongs to the machines of rule {}", Quoted(name), rule.name), only_reported(subject);
    OfAnothersAddress(name: &'a HostName) => DNSNameNotAllowed,
        format!("DNS name {} is made of an address that is not the machine's", Quoted(name)), only_reported(subject);
    Anothers(name: &'a HostName, rival: &'a Entry) => DNSNameNotAllowed,
        format!("DNS name {} belongs to {}", Quoted(name), subject.case.other(rival)),
        format!("{}; correct the node's host name or the inventory", allowed_names(subject));
    NotGiven(name: &'a HostName, is_outside: bool, lacks_prefix: bool) => DNSNameNotAllowed,
        format!("DNS name {} is not the machine's", Quoted(name)), {
        let fix = match template_for(name.as_str(), &subject.entry.machine) {
            Some(template) => &format!("add {} to that rule's serving.dnsNames", Quoted(template)),
            None if subject.entry.self_reported => "match it, and no more, in that rule's serving.withinNames",
            None => &subject.how_to_list("hostnames"),
        };
        let within = if is_outside { "; it must also match serving.withinNames" } else { "" };
        let prefix = if lacks_prefix { "; serving.requireNodeNamePrefix must also be off" } else { "" };
        format!("{}; to allow this name, {fix}{within}{prefix}{}",
                allowed_names(subject), subject.case.unmatched(name.as_str()))
    };
    Outside(name: &'a HostName) => DNSNameNotAllowed, format!("DNS name {} is outside withinNames", Quoted(name)),
        format!(". Machine {subject} is limited to {}; to allow this name, add a pattern for it alone to that rule's \
                 serving.withinNames", quoted(subject.rule.serving.within_names.iter().map(|p| p.as_str()), "or"));
    LacksPrefix(name: &'a HostName) => DNSNameNotAllowed,
        format!("DNS name {} does not start with the node's name", Quoted(name)),
        format!(". Machine {subject} is limited to {}, alone or followed by a dot or a hyphen; to allow this name, \
                 turn off that rule's serving.requireNodeNamePrefix", Quoted(subject.node_name));
    ApiServers(name: &'a HostName) => DNSNameNotAllowed,
        format!("DNS name {} is the API server's", Quoted(name)), api_servers(subject, "hostnames");
    TooMany(names: &'a [String], most: usize) => DNSNameNotAllowed,
        format!("the request has {}: {}", count(names.len(), "DNS name"), quoted(names, "and")),
        format!(". Machine {subject} is limited to {most}; to allow more, raise that rule's serving.maxDNSNames");
}

faults! {
    AddressFault in (subject, address): (&Subject<'_>, IpAddr);
    Contested(rival: &'a Entry) => AddressNotAllowed,
        format!("address {address} also belongs to {}", subject.case.other(rival)),
        format!(", so machine {subject} cannot have it; {SHARED_ADDRESS}");
    Reported(rival: &'a Entry) => AddressNotAllowed,
        format!("address {address} also belongs to {}", subject.case.other(rival)), both_report(subject, rival);
    AnotherRules(rule: &'a Rule) => AddressNotAllowed,
        format!("address {address} belongs to the machines of rule {}", rule.name), only_reported(subject);
    Anothers(rival: &'a Entry) => AddressNotAllowed,
        format!("address {address} belongs to {}", subject.case.other(rival)),
        format!("{}; correct the node's address or the inventory", allowed_addresses(subject));
    NotGiven(is_outside: bool) => AddressNotAllowed, format!("address {address} is not the machine's"),
        format!("{}; to allow this address, {} (serving.extraNetworks gives it to all of the rule's machines, so is \
                 only for addresses that cannot be listed){}{}", allowed_addresses(subject), subject.how_to_list("addresses"),
                if is_outside { "; it must also be inside serving.withinNetworks" } else { "" },
                subject.case.unmatched(&address.to_string()));
    Outside => AddressNotAllowed, format!("address {address} is outside withinNetworks"),
        format!(". Machine {subject} is limited to {}; to allow this address, add it to that rule's \
                 serving.withinNetworks", list(&subject.rule.serving.within_networks, "or"));
    ApiServers => AddressNotAllowed, format!("address {address} is the API server's"), api_servers(subject, "addresses");
}

fn both_report(subject: &Subject, rival: &Entry) -> String {
    let node = rival
        .reported
        .as_ref()
        .and_then(|node| subject.case.cluster.nodes.get(&node.name));
    if !subject.case.is_for_requester()
        && let Some(node) = node
        && let Some(since) = node.down_since()
    {
        return format!(
            ", whose Node has been down since {since:.0}; if that Node is gone for good, run \
             `kubectl delete node {}`",
            printable(&node.meta.name)
        );
    }
    format!(
        ", by its kubelet's report, so machine {subject} cannot have it; correct the Node that is \
         wrong"
    )
}

fn only_reported(subject: &Subject) -> String {
    format!(". Machine {subject} only reports it; take it out of the Node's status.addresses")
}

fn api_servers(subject: &Subject, field: &str) -> String {
    format!(
        ". Machine {subject} may have it only if an inventory lists it among the machine's {field}, or its Node is \
         labelled node-role.kubernetes.io/control-plane"
    )
}

fn allowed_names(subject: &Subject) -> String {
    format!(
        ". Machine {subject} may have {}",
        quoted(subject.entry.dns_names().map(|(name, _)| name), "or")
    )
}

fn allowed_addresses(subject: &Subject) -> String {
    let machine = &subject.entry.machine;
    let serving = &subject.rule.serving;
    let mut allowed: Vec<&dyn Display> = Vec::new();
    for address in &machine.addresses {
        allowed.push(address);
    }
    if let Some(node) = &subject.entry.reported {
        for address in &node.addresses {
            allowed.push(address);
        }
    }
    let of_rule = serving
        .shared_addresses
        .iter()
        .chain(&serving.extra_networks);
    for network in machine.networks.iter().chain(of_rule) {
        allowed.push(network);
    }
    if allowed.is_empty() {
        format!(". Machine {subject} has no address yet")
    } else {
        format!(". Machine {subject} may have {}", list(allowed, "or"))
    }
}
