//! Finds the machine for each Node of a `nodes` source under `enrich`.

use std::collections::HashMap;
use std::sync::Arc;

use super::unexpanded::Rests;
use super::{ClaimSource, Entry, Standing};
use crate::model::Machine;

/// Each Node by its name, with the word of every machine that has that node name, best first.
pub(super) struct Reports<'a>(HashMap<&'a str, (&'a Machine, Vec<ClaimSource>)>);

impl<'a> Reports<'a> {
    pub fn new(nodes: impl Iterator<Item = &'a Arc<Machine>>, entries: &[Entry]) -> Self {
        let mut all: HashMap<_, _> = nodes
            .map(|node| (node.name.as_str(), (&**node, Vec::new())))
            .collect();
        let mut rests = Rests::default();
        for (index, entry) in entries.iter().enumerate() {
            rests.add(entry, index);
            for name in &entry.node_names {
                if let Some((_, words)) = all.get_mut(name.as_str()) {
                    words.push(entry.word(Standing::Own));
                }
            }
        }
        for (name, (_, words)) in &mut all {
            let is_new = |index| {
                entries.get(index).is_some_and(|entry: &Entry| {
                    !entry.node_names.iter().any(|own| own.as_str() == *name)
                })
            };
            words.extend(
                rests
                    .on_node_name(name, false)
                    .into_iter()
                    .filter(|claim| is_new(claim.entry))
                    .map(|claim| claim.word),
            );
            words.sort_unstable();
        }
        Self(all)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The Nodes on whose names no other machine has a better claim.
    pub fn fitting(&self, entry: &Entry) -> Vec<&'a Machine> {
        let named = entry
            .node_names
            .iter()
            .filter_map(|name| self.0.get(name.as_str()));
        let word = entry.word(Standing::Own);
        named
            .filter(|(_, words)| words.first() == Some(&word))
            .map(|(node, _)| *node)
            .collect()
    }

    /// The only Node that fits the machine, if it fits no other.
    pub fn surely_of(&self, entry: &Entry) -> Option<&'a Machine> {
        let [node] = <[_; 1]>::try_from(self.fitting(entry)).ok()?;
        let (_, words) = self.0.get(node.name.as_str())?;
        (words.first() != words.get(1)).then_some(node)
    }
}
