//! Finds a Node's machine and rule, and whether the evidence for them is good enough to act on.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use super::{Hold, independent_labels};
use crate::fleet::{Entry, Grant, Inventory, Purpose, Resolution};
use crate::model::{IdMatch, Node, is_localhost, kubelet_may_set};
use crate::policy::{Rule, SourceSpec};

/// Time enough, from a Node's creation, for a watch or an early refresh to bring its machine.
const CATCH_UP: Duration = Duration::from_secs(15);

/// The machine that a Node stands for, with that machine's rule.
#[derive(Clone, Copy)]
pub(super) struct NodeMachine<'a> {
    pub entry: &'a Entry,
    pub rule: &'a Rule,
}

impl NodeMachine<'_> {
    /// Whether a `nodes` source has the Node for want of an inventory's machine.
    pub(super) fn is_fallback(&self, inventory: &Inventory) -> bool {
        let mut sources = inventory.policy.sources.iter();
        self.entry.self_reported
            && sources.any(|source| !source.enriches && !source.is_self_reported())
    }

    pub(super) fn contradiction(&self, node: &Node, inventory: &Inventory) -> Option<Hold> {
        inventory
            .fleet
            .id_match(self.entry, node)
            .filter(|id_match| *id_match != IdMatch::Same)?;
        Some(Hold::ProviderIdMismatch {
            machine: self.entry.machine.name.clone(),
            expected: self.entry.provider_id()?.into(),
            actual: node.provider_id.clone()?,
        })
    }

    /// A providerID can never be changed, and a failing source's last answer may still have the
    /// predecessor.
    pub(super) fn await_its_sources(&self, inventory: &Inventory) -> Result<(), Hold> {
        if self.entry.machine.provider_id.is_none() {
            return Ok(());
        }
        for (source, health) in inventory.source_health() {
            if self.entry.has_record_in(source.id) && !health.is_up() {
                return Err(unavailable(source));
            }
        }
        Ok(())
    }

    /// What keeps the Node from being the machine's, by the laws that its certificates are under.
    pub(super) fn displacement(
        &self,
        node: &Node,
        inventory: &Inventory,
        nodes: &HashMap<String, Node>,
        is_new: bool,
    ) -> Option<Hold> {
        let machine = || self.entry.machine.name.clone();
        if self.entry.machine.deleting && is_new {
            return Some(Hold::MachineDeleting { machine: machine() });
        }
        let other = inventory
            .fleet
            .other_node(self.entry, &node.meta.name, Some(node), nodes)?;
        Some(Hold::NodeExists {
            machine: machine(),
            node: other.meta.name.clone(),
        })
    }
}

/// `nodes` are the cluster's, for a Node that has yet to be given anything.
pub(super) fn find<'a>(
    node: &Node,
    inventory: &'a Inventory,
    nodes: Option<&HashMap<String, Node>>,
    now: Timestamp,
) -> Result<NodeMachine<'a>, Hold> {
    let name = node.meta.name.as_str();
    let silence = inventory.silence(now);
    let machine = match inventory.fleet.resolve(name, Purpose::Identity) {
        _ if is_localhost(name) => return Err(Hold::UnknownMachine),
        Resolution::One(entry) => entry
            .rule
            .as_deref()
            .map(|rule| NodeMachine { entry, rule })
            .ok_or_else(|| ruleless(entry)),
        Resolution::Ambiguous(first, second) => Err(Hold::AmbiguousMachine {
            machines: [first, second].map(|e| e.machine.name.clone()),
        }),
        Resolution::Unknown => Err(inventory
            .fleet
            .ruleless_owner(name)
            .map_or(Hold::UnknownMachine, ruleless)),
    };
    let machine = machine.map_err(|hold| silence.first_source().map_or(hold, unavailable))?;
    if let Some(source) = silence.awaited_source(machine.entry, || Grant {
        node_names: vec![name],
        nodes,
        ..Grant::default()
    }) {
        return Err(unavailable(source));
    }
    if machine.entry.self_reported {
        check_self_reported(node, machine.entry, inventory)?;
    }
    Ok(machine)
}

fn unavailable(source: &SourceSpec) -> Hold {
    Hold::SourceUnavailable {
        source: source.name.clone(),
    }
}

fn ruleless(entry: &Entry) -> Hold {
    Hold::NoMatchingRule {
        machine: entry.machine.name.clone(),
    }
}

/// A Node of this age joins under a `nodes` source only once every other source has had its say. An
/// answer within `maxStale` will not do, since it is older than the Node.
pub(super) fn await_inventory(inventory: &Inventory, age: Duration) -> Result<(), Hold> {
    let mut others = inventory
        .source_health()
        .filter(|(source, _)| !source.is_self_reported());
    match others.find(|(_, health)| !health.is_up()) {
        Some((source, _)) => Err(unavailable(source)),
        None if age < CATCH_UP => Err(Hold::AwaitingInventory {
            left: CATCH_UP - age,
        }),
        None => Ok(()),
    }
}

/// The machine's labels are ones that a kubelet cannot set. That leaves the source's selector, and
/// labels that the source remembers from an earlier Node of the same name.
fn check_self_reported(node: &Node, entry: &Entry, inventory: &Inventory) -> Result<(), Hold> {
    let source = || inventory.source_of(entry).to_owned();
    if let Some(selector) = inventory
        .policy
        .source(entry.source_id())
        .and_then(|s| s.capabilities.nodes.as_ref())
        && let Some(label) = selector.keys().find(|key| kubelet_may_set(key))
    {
        return Err(Hold::UntrustedSelector {
            source: source(),
            label: label.to_string(),
        });
    }
    if entry.machine.labels != independent_labels(node) {
        return Err(Hold::SourceBehind { source: source() });
    }
    Ok(())
}
