//! Faults in finding the one machine behind a node name.

use std::net::IpAddr;

use super::phrases::template_for;
use crate::decision::{Ask, Case, Subject};
use crate::fleet::Entry;
use crate::policy::SourceSpec;
use crate::text::{Quoted, list, quoted};

faults! {
    IdentityFault in (case, name): (&Case<'_>, &str);
    Ambiguous(first: &'a Entry, second: &'a Entry) => AmbiguousMachine,
        format!("node name {} fits both {} and {}", Quoted(name), case.named(first), case.other(second)),
        "; remove the name from one, change their rules' nodeNames or, if two sources list one machine, give both \
         records its providerID";
    Doubled(entry: &'a Entry) => AmbiguousMachine,
        format!("node name {} is that of {}, whose providerID {} stands twice in a source", Quoted(name),
                case.named(entry), case.private(entry.machine.provider_id.as_deref().unwrap_or_default(), "also")),
        "; give each record there its own providerID, or remove the copy";
    Ruleless(entry: &'a Entry) => NoMatchingRule,
        format!("node name {} is that of {}, which fits no rule", Quoted(name), case.named(entry)),
        format!("; give it the name or labels that rule {} matches, or add a rule that matches it",
                list(case.inventory.policy.rules.iter().map(|rule| &rule.name), "or"));
    /// This machine has a name like it, or else this address of the request's.
    NearMiss(entry: &'a Entry, address: Option<IpAddr>) => UnknownMachine, unknown(name),
        nearest(case, name, entry, address);
    Unknown => UnknownMachine, unknown(name),
        format!(" in source {}; {}, or give the kubelet a name that its rule's nodeNames allow{}",
                list(sources(case).map(|source| &source.name), "or"), how_to_add(case), case.unmatched(name));
}

fn how_to_add(case: &Case) -> &'static str {
    if sources(case).any(|source| source.capabilities.editable) {
        "add the machine there"
    } else if sources(case).all(SourceSpec::is_self_reported) {
        "have the source select its Node"
    } else {
        "check that the machine exists and that the source selects it"
    }
}

fn nearest(case: &Case, name: &str, entry: &Entry, address: Option<IpAddr>) -> String {
    let other = case.other(entry);
    if entry.machine.out_of_service {
        return format!(
            ". The nearest is {other}, which is out of service; make its status active, or list that \
             status in filters.status"
        );
    }
    if entry.is_skipped() {
        return format!(". The nearest is {other}; mend that record");
    }
    let owns = match address {
        Some(address) => format!(" has the address {address} and"),
        None => String::new(),
    };
    let Some(near) = Subject::new(case, name, entry) else {
        return format!(". The nearest is {other}, which{owns} fits no rule; add one to rules");
    };
    let unmatched = case.unmatched(name);
    if unmatched.is_empty() {
        format!(". Machine {near}{owns} {}", near_miss(&near))
    } else {
        format!("{unmatched}. The nearest is machine {near}")
    }
}

/// The sources that can name a machine.
fn sources<'a>(case: &Case<'a>) -> impl Iterator<Item = &'a SourceSpec> + use<'a> {
    case.inventory
        .policy
        .sources
        .iter()
        .filter(|source| !source.enriches)
}

fn unknown(name: &str) -> String {
    format!("node name {} matches no machine", Quoted(name))
}

fn near_miss(near: &Subject) -> String {
    let entry = near.entry;
    if let Some(overflow) = entry.overflow {
        return format!(
            "has no node name, because {overflow}; use fewer placeholders in that rule"
        );
    }
    let called = match entry.node_names.as_slice() {
        [] => "has no node name".into(),
        names => format!("may be called {}", quoted(names, "or")),
    };
    let linked = entry
        .linked_names
        .iter()
        .any(|name| name.as_str() == near.node_name);
    let caveat = if linked {
        ", since {nodeRef} counts for serving only"
    } else {
        ""
    };
    let is_linked = entry.machine.node_ref.as_deref() == Some(near.node_name);
    let fix = match template_for(near.node_name, &entry.machine) {
        Some(_) if template_for(near.node_name, &entry.for_node_names).is_none() => {
            "which its VPN peer picked, spell out \"{hostname}\" in that rule's nodeNames, or list the \
             name in the machine's hostnames".into()
        }
        Some(template) => format!("add {} to that rule's nodeNames", Quoted(template)),
        None if is_linked && near.case.ask == Ask::Serving => {
            "add \"{nodeRef}\" to that rule's nodeNames".into()
        }
        None => format!(
            "{}, with \"{{hostname}}\" in that rule's nodeNames",
            near.how_to_list("hostnames")
        ),
    };
    format!("{called}{caveat}; to allow this name, {fix}")
}
