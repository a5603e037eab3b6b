//! An outage neither denies nor approves: it turns either into a wait.

use super::faults::Outage;
use super::{Ask, Case, Class, Findings, Question, Reason, Subject, Violation};
use crate::fleet::{Grant, Health};

/// Needs the violations sorted, and keeps the ones it overrides after its own.
pub(super) fn check(case: &Case, subject: Option<&Subject>, found: &mut Findings) {
    let (outage, approving) = match (
        found.violations.first().map(|first| first.reason.class()),
        subject,
    ) {
        (Some(Class::Late), _) => (against_denial(case), None),
        (None, Some(_)) => {
            found.checking([Reason::SourceUnavailable]);
            (subject.and_then(against_approval), subject)
        }
        // Whether a proof is needed is the rule's word, and an outage may leave the rule in doubt.
        (Some(Class::Final), Some(_)) if found.violations.iter().all(rests_on_inventory) => {
            (subject.and_then(against_approval), None)
        }
        (Some(Class::Held), Some(_)) => (subject.and_then(against_approval), subject),
        _ => return,
    };
    if let Some(outage) = outage {
        // Only a Node that is in the way is still worth confirming, so that the wait on it is recorded.
        if !found
            .violations
            .iter()
            .any(|violation| violation.reason == Reason::NodeExists)
        {
            found
                .questions
                .retain(|question| matches!(question, Question::Dns(_)));
        }
        found
            .violations
            .retain(|violation| violation.reason != Reason::SourceUnavailable);
        found.refuse(outage, approving);
        found.violations.rotate_right(1);
    }
}

fn rests_on_inventory(violation: &Violation) -> bool {
    matches!(
        violation.reason,
        Reason::AttestationRequired | Reason::AttestationFailed
    ) || violation.reason.class() != Class::Final
}

/// Anything that is not up may be what lacks the machine.
fn against_denial<'a>(case: &Case<'a>) -> Option<Outage<'a>> {
    let is_down = |index: &usize| !case.inventory.health.get(*index).is_some_and(Health::is_up);
    (0..case.inventory.policy.sources.len())
        .find(is_down)
        .and_then(|index| source(case, index))
        .or_else(|| watch(case, Health::is_up))
}

fn against_approval<'a>(
    &Subject {
        case,
        entry,
        node_name,
        ..
    }: &Subject<'a>,
) -> Option<Outage<'a>> {
    let grant = || Grant {
        node_names: case
            .request
            .requesting_node()
            .into_iter()
            .chain([node_name])
            .collect(),
        dns_names: case.names.iter().map(|name| name.as_str()).collect(),
        addresses: case.addresses.iter().copied().collect(),
        is_bootstrap: case.ask == Ask::Bootstrap,
        nodes: Some(&case.cluster.nodes),
    };
    let is_enough = |health: &Health| match case.ask {
        Ask::Bootstrap => health.is_up(),
        _ => health.is_usable(case.now, case.inventory.policy.max_stale),
    };
    watch(case, is_enough).or_else(|| {
        source(
            case,
            case.inventory.silence(case.now).withholds(entry, grant)?,
        )
    })
}

fn source<'a>(case: &Case<'a>, index: usize) -> Option<Outage<'a>> {
    let health = case.inventory.health.get(index).unwrap_or(&Health::Untried);
    Some(Outage::Source(
        &case.inventory.policy.sources.get(index)?.name,
        health,
    ))
}

/// A watch on the cluster that the request rests on, and that is not good enough.
fn watch<'a>(case: &Case<'a>, is_enough: impl Fn(&Health) -> bool) -> Option<Outage<'a>> {
    let api = (case.ask == Ask::Serving)
        .then_some(("the API server's addresses", &case.cluster.api_health));
    let mut watches = api
        .into_iter()
        .chain([("Nodes", &case.cluster.nodes_health)]);
    watches
        .find(|(_, health)| !is_enough(health))
        .map(|(objects, health)| Outage::Watch(objects, health))
}
