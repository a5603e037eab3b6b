//! From the name that was typed to every node name of its machine.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::cli::progress::during;
use crate::cli::{Failure, inputs};
use crate::cluster::{Objects, Query};
use crate::fleet::{Entry, Inventory, Purpose, Resolution};
use crate::ledger::{Identity, NodeIdentity, RevocationSet};
use crate::model::{Node, is_node_name};
use crate::sources::{Loaded, gather};
use crate::text::{Quoted, nearest};

/// Everything that has a name.
pub(super) struct Known {
    /// One that cannot be read is here as an empty one.
    pub identities: BTreeMap<String, Identity>,
    pub unreadable: BTreeSet<String>,
    pub sets: Vec<RevocationSet>,
    nodes: HashMap<String, Node>,
    inventory: Option<Inventory>,
}

pub(super) struct Machine {
    /// `None` for a node that no machine is known for.
    pub name: Option<String>,
    /// The one that was typed is first.
    pub node_names: Vec<String>,
    pub nodes: Vec<Node>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "no Node, machine or record in the ledger has the name {}\n  hint: {hint}",
    Quoted(name)
)]
pub(super) struct UnknownName {
    name: String,
    hint: String,
}

fn is_of_another(identity: &Identity, provider_id: Option<&str>) -> bool {
    match (identity.provider_id(), provider_id) {
        (Some(recorded), Some(wanted)) => recorded != wanted,
        _ => false,
    }
}

impl Known {
    pub(super) async fn gather(
        objects: &Objects,
        identities: Vec<NodeIdentity>,
        sets: Vec<RevocationSet>,
        policy: Option<Loaded>,
    ) -> Result<Self, Failure> {
        let by_name = |node: Node| Some((node.meta.name.clone(), node));
        let nodes = during("reading the Nodes", objects.read(&Query::nodes(), by_name)).await?;
        let mut inventory = None;
        if let Some(policy) = policy {
            let (gathered, _skipped) = during("asking the sources", gather(policy, objects)).await;
            inputs::warn_of_failing_sources(&gathered);
            inventory = Some(gathered);
        }
        let unreadable = identities
            .iter()
            .filter(|object| object.identity.is_err())
            .map(|object| object.meta.name.clone())
            .collect();
        let identities = identities
            .into_iter()
            .map(|object| (object.meta.name, object.identity.unwrap_or_default()));
        Ok(Self {
            identities: identities.collect(),
            unreadable,
            sets,
            nodes: nodes.into_iter().collect(),
            inventory,
        })
    }

    pub(super) fn machine(
        &self,
        typed: &str,
        takes_any_name: bool,
    ) -> Result<Machine, UnknownName> {
        let lower_case = typed.to_ascii_lowercase();
        let is_node = self.has_node_name(&lower_case);
        let name = if is_node {
            self.machine_behind(&lower_case)
        } else {
            Some(typed)
        };

        // A retired node's machine may have a successor of the same name.
        let provider_id = self
            .identities
            .get(&lower_case)
            .and_then(Identity::provider_id);

        let mut node_names = Vec::new();
        if is_node {
            node_names.push(lower_case.clone());
        }
        if let Some(name) = name {
            node_names.extend(
                self.node_names_of(name, provider_id)
                    .into_iter()
                    .filter(|other| *other != lower_case),
            );
        }
        if node_names.is_empty() {
            if !takes_any_name || !is_node_name(&lower_case) {
                return Err(self.unknown(typed));
            }
            return Ok(Machine {
                name: None,
                node_names: vec![lower_case],
                nodes: Vec::new(),
            });
        }
        let nodes = node_names
            .iter()
            .filter_map(|name| self.nodes.get(name))
            .cloned()
            .collect();
        Ok(Machine {
            name: name.map(String::from),
            node_names,
            nodes,
        })
    }

    /// A node of a later machine that has the typed name, if that name was taken for an earlier
    /// machine's node.
    pub(super) fn successor(&self, typed: &str, found: &Machine) -> Option<String> {
        let last_issued =
            |node: &String| Some(self.identities.get(node)?.certificates.last()?.issued_at);
        let last_of_found = found.node_names.iter().filter_map(last_issued).max();
        let is_later = |node: &String| match last_issued(node) {
            Some(at) => Some(at) >= last_of_found,
            None => self.nodes.contains_key(node),
        };
        self.node_names_of(typed, None)
            .into_iter()
            .find(|node| !found.node_names.contains(node) && is_later(node))
    }

    fn has_node_name(&self, name: &str) -> bool {
        self.nodes.contains_key(name)
            || self.identities.contains_key(name)
            || self
                .sets
                .iter()
                .any(|set| set.contains(name) && is_node_name(name))
            || self.listed_with_node_name(name).is_some()
            || self.noting(name).is_some()
    }

    /// The ledger's word goes first, since it says who got the certificates.
    fn machine_behind(&self, node: &str) -> Option<&str> {
        let recorded = self
            .identities
            .get(node)
            .and_then(|identity| identity.machine.as_deref());
        let listed = || {
            self.listed_with_node_name(node)
                .map(|entry| entry.machine.name.as_str())
        };
        let noted = || self.noting(node)?.machine.as_deref();
        recorded.or_else(listed).or_else(noted)
    }

    fn listed_with_node_name(&self, node: &str) -> Option<&Entry> {
        match self
            .inventory
            .as_ref()?
            .fleet
            .resolve(node, Purpose::Identity)
        {
            Resolution::One(entry) => Some(entry),
            Resolution::Ambiguous(..) | Resolution::Unknown => None,
        }
    }

    /// The record that has this among its machine's other names.
    fn noting(&self, node: &str) -> Option<&Identity> {
        self.identities
            .values()
            .find(|identity| identity.other_names.iter().any(|other| **other == *node))
    }

    fn node_names_of(&self, machine: &str, provider_id: Option<&str>) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for (node, identity) in &self.identities {
            if identity.machine.is_some()
                && identity.may_be_of(machine)
                && !is_of_another(identity, provider_id)
            {
                names.insert(node.clone());
                names.extend(identity.other_names.iter().map(ToString::to_string));
            }
        }
        if let Some(Inventory { fleet, .. }) = &self.inventory {
            for entry in fleet
                .entries()
                .iter()
                .filter(|entry| entry.machine.name.eq_ignore_ascii_case(machine))
                .filter(|entry| fleet.has_id(entry, provider_id) != Some(false))
            {
                let own = entry
                    .possible_node_names()
                    .filter(|name| fleet.is_node_name_of(entry, name.as_str()));
                names.extend(own.map(ToString::to_string));
            }
        }
        names.retain(|name| {
            is_node_name(name) && !self.is_anothers_node(name, machine, provider_id)
        });
        names
    }

    /// A name may have passed to another machine, whose Node must stay up.
    fn is_anothers_node(&self, name: &str, machine: &str, provider_id: Option<&str>) -> bool {
        let is_recorded_as_anothers = self.identities.get(name).is_some_and(|identity| {
            !identity.may_be_of(machine) || is_of_another(identity, provider_id)
        });
        self.nodes.contains_key(name) && is_recorded_as_anothers
    }

    fn unknown(&self, typed: &str) -> UnknownName {
        let machines = self
            .identities
            .values()
            .filter_map(|identity| identity.machine.as_deref());
        let names = self
            .identities
            .keys()
            .chain(self.nodes.keys())
            .map(String::as_str)
            .chain(machines);
        let hint = match nearest(typed, names) {
            Some(near) => format!("did you mean {}?", Quoted(near)),
            None if self.inventory.is_none() => {
                "--policy looks in the inventory too, and --force bars any name".into()
            }
            None => "--force bars any name".into(),
        };
        UnknownName {
            name: typed.into(),
            hint,
        }
    }
}
