//! What almost fits a value that was refused, so that the refusal can say what was probably meant.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::{Hash, Hasher};

use super::records::Record;
use super::{Entry, Fleet, MachineId, Standing};
use crate::model::{HostName, Machine, first_label};
use crate::policy::SourceId;

/// Each table keeps the first that it was given for a value.
#[derive(Debug, Default)]
pub(super) struct NearMisses {
    /// Machines by the first label of a dotted name.
    first_labels: HashMap<FirstLabel, MachineId>,
    /// Machines by the Node that their source links to them.
    node_refs: HashMap<Box<str>, MachineId>,
    /// The records under `enrich` that fit no machine, by each name, address and key.
    strays: HashMap<String, Record>,
}

impl NearMisses {
    pub(super) fn add_first_labels(&mut self, entry: &Entry, id: MachineId) {
        if entry.self_reported {
            return;
        }
        for (name, standing) in entry.dns_names() {
            if standing != Standing::Common
                && let Some(label) = first_label(name.as_str())
                && entry.indexed_standing(label).is_none()
            {
                let key = FirstLabel(name.clone());
                self.first_labels.entry(key).or_insert(id);
            }
        }
    }

    pub(super) fn add_node_ref(&mut self, entry: &Entry) {
        if let Some(node) = entry.machine.node_ref.as_deref()
            && entry.indexed_standing(node).is_none()
        {
            self.node_refs.entry(node.into()).or_insert(entry.id);
        }
    }

    pub(super) fn add_stray(&mut self, record: &Record) {
        let machine = &record.machine;
        let names = machine.own_names().map(|name| name.to_string());
        let addresses = machine.addresses.iter().map(ToString::to_string);
        let keys = machine.keys.iter().map(ToString::to_string);
        for value in names.chain(addresses).chain(keys) {
            self.strays.entry(value).or_insert_with(|| record.clone());
        }
    }
}

impl Fleet {
    /// A machine with a name that has the same first label.
    pub fn namesake(&self, name: &str) -> Option<&Entry> {
        let label = first_label(name)?;
        if let Some(owner) = self.name_owner(label) {
            return Some(owner);
        }
        self.entry(*self.near_misses.first_labels.get(label)?)
    }

    /// The machine that its source links to this Node, though its rule does not give it the name.
    pub(crate) fn linked_to(&self, node: &str) -> Option<&Entry> {
        self.entry(*self.near_misses.node_refs.get(node)?)
    }

    /// A record under `enrich` that has this name, address or key and fits no machine.
    pub(crate) fn stray_with(&self, value: &str) -> Option<(SourceId, &Machine)> {
        let record = self.near_misses.strays.get(value)?;
        Some((record.source, &record.machine))
    }
}

/// A name that hashes and compares as its first label, so that the label needs no copy.
#[derive(Debug, Eq)]
struct FirstLabel(HostName);

impl FirstLabel {
    fn as_str(&self) -> &str {
        self.0.as_str().split('.').next().unwrap_or_default()
    }
}

impl Borrow<str> for FirstLabel {
    fn borrow(&self) -> &str {
        self.as_str()
    }
}

impl PartialEq for FirstLabel {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Hash for FirstLabel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}
