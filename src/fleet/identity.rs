//! One machine has one identity. Certificates and joining both ask here whether a Node has its machine's.

use std::collections::HashMap;

use jiff::Timestamp;

use super::{Entry, Fleet, Purpose, Resolution};
use crate::model::{IdMatch, Node};

impl Fleet {
    /// How a Node's providerID stands to its machine's, if both have one.
    pub(crate) fn id_match(&self, entry: &Entry, node: &Node) -> Option<IdMatch> {
        let id_match = self
            .ids
            .compare(entry.provider_id()?, node.provider_id.as_ref()?);
        // Under `enrich`, an ID of another scheme is that of another system, and says nothing.
        (entry.machine.provider_id.is_some() || id_match != IdMatch::Unrelated).then_some(id_match)
    }

    /// Whether the machine is the one with this providerID, if the two can be compared.
    pub(crate) fn has_id(&self, entry: &Entry, id: Option<&str>) -> Option<bool> {
        let id_match = self.ids.compare(entry.provider_id()?, id?);
        (id_match != IdMatch::Unrelated).then_some(id_match == IdMatch::Same)
    }

    /// The machine's providerID, in the form in which IDs compare.
    pub(crate) fn normal_id(&self, entry: &Entry) -> Option<String> {
        Some(self.ids.normal(entry.provider_id()?).into())
    }

    /// Whether the name is this machine's and no other's.
    pub(crate) fn is_node_name_of(&self, entry: &Entry, name: &str) -> bool {
        matches!(self.resolve(name, Purpose::Identity), Resolution::One(owner) if std::ptr::eq(owner, entry))
    }

    /// Whether the Node is that of an earlier machine with the name.
    pub(crate) fn is_predecessors(&self, entry: &Entry, node: &Node) -> bool {
        self.id_match(entry, node) == Some(IdMatch::Different)
    }

    /// The machine's Node under another name, which keeps it from having `name` too. Of the Nodes that are up the
    /// oldest counts, then one that has joined, then the first in `nodeNames`. A `{nodeRef}` name never counts
    /// against another, since a kubelet can steer it. `own` is the Node of that name.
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
        let unindexed = entry.unindexed_node_names(false);
        let names = || {
            entry
                .node_names
                .iter()
                .chain(&entry.disputed_names)
                .chain(&unindexed)
        };
        let rank = |node: &Node| {
            let place = names().position(|known| known.as_str() == node.meta.name)?;
            let age = node.meta.creation_timestamp.unwrap_or(Timestamp::MAX);
            node.not_ready_since
                .is_none()
                .then_some((age, !node.has_record(), place))
        };
        let may_be_its = |node: &&Node| match self.resolve(&node.meta.name, Purpose::Identity) {
            Resolution::One(owner) if !std::ptr::eq(owner, entry) => false,
            _ => !self.is_predecessors(entry, node),
        };
        let others = names().filter(|other| other.as_str() != name);
        let others = others
            .filter_map(|other| nodes.get(other.as_str()))
            .filter(may_be_its);
        let (best, node) = others
            .filter_map(|node| Some((rank(node)?, node)))
            .min_by_key(|(rank, _)| *rank)?;
        own.and_then(rank)
            .is_none_or(|own| best < own)
            .then_some(node)
    }
}
