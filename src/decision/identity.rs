//! Finds the machine behind a node name, or the one that was probably meant, and whether the node is still it.

use super::faults::{ClientFault, IdentityFault, NameFault};
use super::{Ask, Case, Findings, Reason, Subject};
use crate::fleet::{Purpose, Resolution, Standing};
use crate::model::is_node_name;

pub(super) fn find<'a>(case: &'a Case<'a>, found: &mut Findings) -> Option<Subject<'a>> {
    let name = case.content.node_name().filter(|name| is_node_name(name))?;
    let purpose = if case.ask == Ask::Serving {
        Purpose::Serving
    } else {
        Purpose::Identity
    };
    let fault = match case.inventory.fleet.resolve(name, purpose) {
        Resolution::One(entry) => {
            found.checking([Reason::UnknownMachine, Reason::AmbiguousMachine]);
            return Subject::new(case, name, entry);
        }
        Resolution::Ambiguous(entry, _) if entry.is_doubled() => IdentityFault::Doubled(entry),
        // The name is the machine's alone as a node name, so a request that has it as a SAN is told of that.
        Resolution::Ambiguous(entry, rival)
            if !rival.possible_node_names().any(|its| its.as_str() == name)
                && case.names.contains(name) =>
        {
            found.refuse(
                NameFault::Contested(case.names.get(name)?, rival),
                &Subject::new(case, name, entry)?,
            );
            return None;
        }
        Resolution::Ambiguous(first, second) => IdentityFault::Ambiguous(first, second),
        Resolution::Unknown => unknown(case, name),
    };
    found.refuse(fault, (case, name));
    None
}

fn unknown<'a>(case: &Case<'a>, name: &str) -> IdentityFault<'a> {
    let fleet = &case.inventory.fleet;
    if let Some(entry) = fleet.ruleless_owner(name) {
        return if entry.is_doubled() {
            IdentityFault::Doubled(entry)
        } else {
            IdentityFault::Ruleless(entry)
        };
    }
    let by_name = [
        fleet.name_owner(name),
        fleet.linked_to(name),
        fleet.namesake(name),
    ]
    .into_iter()
    .flatten()
    .map(|entry| (entry, None));
    let by_address = case
        .content
        .addresses
        .iter()
        .filter_map(|ip| Some((fleet.address_owner(*ip)?, Some(*ip))));
    let nearest = by_name
        .chain(by_address)
        .find(|(entry, _)| !entry.self_reported);
    nearest.map_or(IdentityFault::Unknown, |(entry, address)| {
        IdentityFault::NearMiss(entry, address)
    })
}

/// Whether the node that asks, the one that it would become, or the one whose report it needs is the machine's predecessor.
pub(super) fn refuse_predecessor(subject: &Subject, found: &mut Findings) -> bool {
    let Subject { case, entry, .. } = subject;
    let names = case
        .request
        .requesting_node()
        .filter(|name| entry.node_names.iter().any(|own| own.as_str() == *name));
    let is_reported = |standing| standing == Some(Standing::Reported);
    let rests_on_report = || {
        case.names
            .iter()
            .any(|name| is_reported(entry.name_standing(name.as_str())))
            || case
                .addresses
                .iter()
                .any(|ip| is_reported(entry.address_standing(*ip)))
    };
    let reporter = entry
        .reported
        .as_ref()
        .filter(|_| rests_on_report())
        .map(|node| node.name.as_str());
    let names = names.into_iter().chain([subject.node_name]).chain(reporter);
    let mut nodes = names.filter_map(|name| case.cluster.nodes.get(name));
    let predecessor = nodes.find(|node| case.inventory.fleet.is_predecessors(entry, node));
    predecessor
        .map(|node| found.refuse(ClientFault::Predecessor(node), subject))
        .is_some()
}

pub(super) fn refuse_second_name(subject: &Subject, found: &mut Findings) {
    let Subject {
        case,
        entry,
        node_name,
        ..
    } = subject;
    let nodes = &case.cluster.nodes;
    if let Some(node) =
        case.inventory
            .fleet
            .other_node(entry, node_name, nodes.get(*node_name), nodes)
    {
        let is_its = case.inventory.fleet.is_node_name_of(entry, &node.meta.name);
        found.refuse(
            if is_its {
                ClientFault::SecondName(node)
            } else {
                ClientFault::UnderSharedName(node)
            },
            subject,
        );
    }
}

/// A Node made since the deletion began is a successor that the sources have yet to show.
pub(super) fn refuse_new_node(subject: &Subject, found: &mut Findings) {
    let created_at = subject
        .case
        .cluster
        .nodes
        .get(subject.node_name)
        .and_then(|n| n.meta.creation_timestamp);
    if subject
        .entry
        .deleted_at()
        .is_some_and(|deleted_at| created_at > Some(deleted_at))
    {
        found.refuse(ClientFault::NewerThanDeletion, subject);
    }
}
