//! What a source answers.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::{HostName, Machine};
use crate::text::{BadValue, Quoted};

/// A source's whole answer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    pub machines: Vec<Arc<Machine>>,
    /// The records and values that were skipped, each as a printable line.
    pub warnings: Vec<String>,
    /// Records that give no machine, but whose sound values are still nobody else's. A name may be invalid.
    pub skipped: Vec<Arc<Machine>>,
    /// A machine's providerID, and another spelling of it.
    pub aliases: Vec<[String; 2]>,
    /// When each deleting machine began to be, by its name.
    pub deletions: BTreeMap<String, Timestamp>,
}

impl Snapshot {
    pub fn of(machines: Vec<Arc<Machine>>) -> Self {
        Self {
            machines,
            ..Self::default()
        }
    }

    /// Keeps a good value, and turns a bad one from `record` into a warning.
    pub fn tolerate<T>(&mut self, record: &str, value: Result<T, BadValue>) -> Option<T> {
        match value {
            Ok(value) => Some(value),
            Err(bad) => {
                self.warnings
                    .push(format!("skipped in {}: {}", Quoted(record), bad.problem));
                None
            }
        }
    }

    /// A machine of this name even if the name is bad, so that the rest of its record is still read.
    pub fn named(&mut self, record: &str, name: &str) -> Machine {
        let skipped = || Machine {
            name: name.into(),
            ..Machine::default()
        };
        self.tolerate(record, Machine::named(name))
            .unwrap_or_else(skipped)
    }

    /// One with a bad name is skipped.
    pub fn push(&mut self, machine: Machine) -> Arc<Machine> {
        let (is_sound, machine) = (HostName::parse(&machine.name).is_some(), Arc::new(machine));
        if is_sound {
            &mut self.machines
        } else {
            &mut self.skipped
        }
        .push(machine.clone());
        machine
    }

    pub fn extend(&mut self, part: &Self) {
        self.machines.extend_from_slice(&part.machines);
        self.warnings.extend_from_slice(&part.warnings);
        self.skipped.extend_from_slice(&part.skipped);
        self.aliases.extend_from_slice(&part.aliases);
        self.deletions.extend(part.deletions.clone());
    }
}
