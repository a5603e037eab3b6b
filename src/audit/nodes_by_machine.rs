//! Which Nodes each machine has, and what follows from too many, too few, and their rules.

use std::collections::{HashMap, HashSet};

use super::{Input, Item, Topic};
use crate::fleet::{Entry, Health, MachineId, Purpose, Resolution};
use crate::model::Node;
use crate::text::{Quoted, count, quoted};

pub(super) struct NodesByMachine<'a> {
    input: Input<'a>,
    /// Every machine, with the Nodes that are its alone, by name.
    machines: Vec<(&'a Entry, Vec<&'a Node>)>,
}

impl<'a> NodesByMachine<'a> {
    pub(super) fn take(input: Input<'a>) -> Self {
        let fleet = &input.inventory.fleet;
        let mut by_machine: HashMap<MachineId, Vec<&Node>> = HashMap::new();
        for (name, node) in &input.cluster.nodes {
            if let Resolution::One(entry) = fleet.resolve(name, Purpose::Serving) {
                by_machine.entry(entry.id).or_default().push(node);
            }
        }
        let with_nodes = |entry: &'a Entry| {
            let mut nodes = by_machine.remove(&entry.id).unwrap_or_default();
            nodes.sort_by_key(|node| &node.meta.name);
            (entry, nodes)
        };
        Self {
            input,
            machines: fleet.entries().iter().map(with_nodes).collect(),
        }
    }

    fn describe(&self, entry: &Entry) -> String {
        format!(
            "machine {} (source {})",
            Quoted(&entry.machine.name),
            self.input.inventory.source_of(entry)
        )
    }

    pub(super) fn twins(&self) -> impl Iterator<Item = Item> {
        self.machines
            .iter()
            .filter(|(_, nodes)| nodes.len() > 1)
            .map(|(entry, nodes)| {
                let names = quoted(nodes.iter().map(|node| &node.meta.name), "and");
                let message = format!(
                    "{} has {}: {names}",
                    self.describe(entry),
                    count(nodes.len(), "Node")
                );
                Item::new(Topic::DuplicateNode, &entry.machine.name, message).fix(
                    "delete the Node that no kubelet uses or, if they are different hosts, \
                     list each as a machine",
                )
            })
    }

    /// A machine whose Node is refused for another cause, such as a second claimant, is not absent.
    pub(super) fn absent_machines(&self) -> impl Iterator<Item = Item> {
        let is_present = |entry: &Entry| {
            let own = entry.machine.own_names().filter(|_| entry.rule.is_none());
            let mut names = entry.node_names.iter().cloned().chain(own);
            names.any(|name| self.input.cluster.nodes.contains_key(name.as_str()))
        };
        let absent = self
            .machines
            .iter()
            .filter(move |(entry, nodes)| nodes.is_empty() && !is_present(entry));
        absent.map(|(entry, _)| {
            let state = if entry.machine.deleting {
                "is being deleted, and "
            } else {
                ""
            };
            let message = format!("{} {state}has no Node", self.describe(entry));
            Item::new(Topic::MachineWithoutNode, &entry.machine.name, message)
        })
    }

    /// While a source fails, nobody knows which rules its machines would fit.
    pub(super) fn unused_rules(&self) -> impl Iterator<Item = Item> {
        let inventory = self.input.inventory;
        let used: HashSet<_> = self
            .machines
            .iter()
            .filter_map(|(e, _)| Some(&e.rule.as_ref()?.name))
            .collect();
        let complete = inventory.health.iter().all(Health::is_up);
        inventory
            .policy
            .rules
            .iter()
            .filter(move |rule| complete && !used.contains(&rule.name))
            .map(|rule| {
                Item::new(
                    Topic::UnusedRule,
                    &rule.name,
                    format!("rule {} is no machine's rule", rule.name),
                )
            })
    }
}
