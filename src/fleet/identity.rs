//! One machine has one identity. Certificates and joining both ask here whether a Node has its
//! machine's.

use std::collections::HashMap;

use jiff::Timestamp;

use super::{Entry, Fleet, Purpose, Resolution};
use crate::model::{HostName, IdMatch, Node};

/// Of a machine's Nodes, the one that sorts first has its identity.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Seniority {
    created: Timestamp,
    has_not_joined: bool,
    /// The position of its name among the machine's node names.
    name_position: usize,
}

impl Seniority {
    /// `None` for a Node that is down, or that has none of these names.
    fn of(node: &Node, names: &[&HostName]) -> Option<Self> {
        if node.not_ready_since.is_some() {
            return None;
        }
        Some(Self {
            created: node.meta.creation_timestamp.unwrap_or(Timestamp::MAX),
            has_not_joined: !node.has_record(),
            name_position: names.iter().position(|n| n.as_str() == node.meta.name)?,
        })
    }
}

impl Fleet {
    /// How a Node's providerID stands to its machine's, if both have one.
    pub(crate) fn id_match(&self, entry: &Entry, node: &Node) -> Option<IdMatch> {
        let node_id = node.provider_id.as_ref()?;
        let id_match = self.ids.compare(entry.provider_id()?, node_id);
        // An ID from `enrich` that has another scheme is that of another system, and says nothing.
        if entry.machine.provider_id.is_none() && id_match == IdMatch::Unrelated {
            return None;
        }
        Some(id_match)
    }

    /// Whether the machine is the one with this providerID, if the two can be compared.
    pub(crate) fn has_id(&self, entry: &Entry, id: Option<&str>) -> Option<bool> {
        match self.ids.compare(entry.provider_id()?, id?) {
            IdMatch::Unrelated => None,
            id_match => Some(id_match == IdMatch::Same),
        }
    }

    /// The machine's providerID, in the form in which IDs compare.
    pub(crate) fn normal_id(&self, entry: &Entry) -> Option<String> {
        Some(self.ids.normal(entry.provider_id()?).into())
    }

    /// Whether the name is this machine's and no other's.
    pub(crate) fn is_node_name_of(&self, entry: &Entry, name: &str) -> bool {
        match self.resolve(name, Purpose::Identity) {
            Resolution::One(owner) => owner.id == entry.id,
            Resolution::Ambiguous(..) | Resolution::Unknown => false,
        }
    }

    /// Whether the Node is that of an earlier machine with the name.
    pub(crate) fn is_predecessors(&self, entry: &Entry, node: &Node) -> bool {
        self.id_match(entry, node) == Some(IdMatch::Different)
    }

    /// The machine's Node under another name, which keeps it from having `name` too. `own` is the
    /// Node called `name`, if there is one.
    ///
    /// Of the Nodes that are up the oldest counts, then one that has joined, then the first in
    /// `nodeNames`. A `{nodeRef}` name never counts against another, since a kubelet can steer it.
    pub(crate) fn other_node<'n>(
        &self,
        entry: &Entry,
        name: &str,
        own: Option<&Node>,
        nodes: &'n HashMap<String, Node>,
    ) -> Option<&'n Node> {
        if entry.rule.as_ref().is_some_and(|rule| rule.client.rename) {
            return None;
        }
        let unindexed = entry.unindexed_node_names(Purpose::Identity);
        let indexed = entry.node_names.iter().chain(&entry.disputed_names);
        let names: Vec<&HostName> = indexed.chain(&unindexed).collect();

        let mut others = Vec::new();
        for other_name in &names {
            if other_name.as_str() != name
                && let Some(node) = nodes.get(other_name.as_str())
                && self.may_be_node_of(entry, node)
                && let Some(seniority) = Seniority::of(node, &names)
            {
                others.push((seniority, node));
            }
        }
        let (seniority, senior) = others.into_iter().min_by_key(|(seniority, _)| *seniority)?;
        match own.and_then(|node| Seniority::of(node, &names)) {
            Some(own_seniority) if own_seniority <= seniority => None,
            _ => Some(senior),
        }
    }

    fn may_be_node_of(&self, entry: &Entry, node: &Node) -> bool {
        match self.resolve(&node.meta.name, Purpose::Identity) {
            Resolution::One(owner) if owner.id != entry.id => false,
            _ => !self.is_predecessors(entry, node),
        }
    }
}
