//! Gathers an API's records into a listing, so that a bad one spoils no other.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::model::{Machine, Snapshot};
use crate::text::limits::{API_RECORD_BYTES, API_RECORDS, size};
use crate::text::{BadValue, Quoted, clip, printable};

pub const MOST_WARNINGS: usize = 1000;

#[derive(Default)]
pub struct Collector {
    snapshot: Snapshot,
    /// With the machine that each gave.
    ids: HashMap<String, Option<Arc<Machine>>>,
    unreadable: usize,
    /// Repeats included.
    offered: usize,
}

/// One record on its way to becoming a machine.
pub struct RecordReader<'a> {
    pub id: String,
    snapshot: &'a mut Snapshot,
}

impl Collector {
    /// `read` gives a record's ID and fields. `convert` gives its machine, if it counts as one. Says
    /// whether it could be read.
    pub fn add<T>(
        &mut self,
        text: &str,
        read: impl FnOnce(&str) -> Result<(String, T), String>,
        convert: impl FnOnce(T, &mut RecordReader) -> Option<Machine>,
    ) -> Result<bool, String> {
        let unreadable = self.unreadable;
        self.offered += 1;
        if self.offered > API_RECORDS {
            return Err(too_many());
        }
        let oversized = || {
            Err(format!(
                "it is over the limit of {}",
                size(API_RECORD_BYTES)
            ))
        };
        match if text.len() > API_RECORD_BYTES {
            oversized()
        } else {
            read(text)
        } {
            // A list that grows while it is paged repeats records. One that differs is a doubt.
            Ok((id, fields)) if let Some(first) = self.ids.get(&id) => {
                let differs = |again: &Machine| {
                    first.as_ref().is_none_or(|first| {
                        (&first.name, &first.addresses) != (&again.name, &again.addresses)
                    })
                };
                let again = convert(
                    fields,
                    &mut RecordReader {
                        id,
                        snapshot: &mut Snapshot::default(),
                    },
                );
                self.snapshot
                    .skipped
                    .extend(again.filter(differs).map(Arc::new));
            }
            Ok((id, fields)) => {
                let machine = convert(
                    fields,
                    &mut RecordReader {
                        id: id.clone(),
                        snapshot: &mut self.snapshot,
                    },
                );
                self.ids
                    .insert(id, machine.map(|machine| self.snapshot.push(machine)));
            }
            Err(problem) => {
                self.unreadable += 1;
                let problem = clip(printable(&problem), 300);
                self.snapshot
                    .warnings
                    .push(format!("skipped record {}: {problem}", self.offered));
            }
        }
        self.snapshot.warnings.truncate(MOST_WARNINGS);
        Ok(self.unreadable == unreadable)
    }

    /// For a JSON record that has no ID: what else it holds is still nobody else's.
    pub fn salvage(
        &mut self,
        text: &str,
        convert: impl FnOnce(Value, &mut RecordReader) -> Option<Machine>,
    ) {
        let mut reader = RecordReader {
            id: String::new(),
            snapshot: &mut Snapshot::default(),
        };
        let value = Some(text)
            .filter(|text| text.len() <= API_RECORD_BYTES)
            .and_then(|text| serde_json::from_str(text).ok());
        let machine = value
            .and_then(|value| convert(value, &mut reader))
            .filter(|machine| !machine.addresses.is_empty());
        self.snapshot.skipped.extend(machine.map(|machine| {
            Machine {
                provider_id: None,
                ..machine
            }
            .into()
        }));
    }

    /// Distinct records so far, usable or not.
    pub fn count(&self) -> usize {
        self.ids.len() + self.unreadable
    }

    /// Nothing but unreadable records is some other API's answer, not an empty inventory.
    pub fn finish(mut self) -> Result<Snapshot, String> {
        if let (true, Some(first)) = (self.ids.is_empty(), self.snapshot.warnings.first()) {
            return Err(format!(
                "no record in the reply can be read ({first}); check url"
            ));
        }
        // The same machines in another order are no change.
        self.snapshot.machines.sort();
        self.snapshot.skipped.sort();
        Ok(self.snapshot)
    }
}

impl RecordReader<'_> {
    /// A good value, or a warning.
    pub fn keep<T>(&mut self, value: Result<T, BadValue>) -> Option<T> {
        self.snapshot.tolerate(&self.id, value)
    }

    pub fn named(&mut self, name: &str) -> Machine {
        self.snapshot.named(&self.id, name)
    }

    /// The record is no machine, but its values are nobody else's.
    pub fn skip(&mut self, machine: Machine, why: &str) {
        self.snapshot.skipped.push(machine.into());
        self.snapshot
            .warnings
            .push(format!("skipped {}: {why}", Quoted(&self.id)));
    }

    /// A JSON string. Null and the empty string are no value.
    pub fn text<'v>(&mut self, value: Option<&'v Value>) -> Option<&'v str> {
        let value = value.filter(|value| !value.is_null())?;
        let text = value
            .as_str()
            .ok_or_else(|| BadValue::new(&value.to_string(), "text", ""));
        self.keep(text).filter(|text| !text.is_empty())
    }

    pub fn time(&mut self, text: &str) -> Option<Timestamp> {
        self.keep(text.parse().map_err(|_| BadValue::new(text, "a time", "")))
    }
}

/// The text under one of `keys` in a JSON error reply.
pub fn words(body: &str, keys: &[&str]) -> Option<String> {
    let reply: Value = serde_json::from_str(body.get(..API_RECORD_BYTES).unwrap_or(body)).ok()?;
    keys.iter()
        .find_map(|key| Some(reply.get(key)?.as_str()?.into()))
}

/// The elements of a JSON array, or none.
pub fn items(value: Option<&Value>) -> impl Iterator<Item = &Value> {
    value.and_then(Value::as_array).into_iter().flatten()
}

pub fn too_many() -> String {
    format!("the list is over the limit of {API_RECORDS} records")
}

/// A JSON array whose elements are left unparsed.
pub struct RawList<'a>(pub Vec<&'a RawValue>);

impl<'de: 'a, 'a> Deserialize<'de> for RawList<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(Vec::new()))
    }
}

impl<'de: 'a, 'a> Visitor<'de> for RawList<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut elements: A) -> Result<Self, A::Error> {
        while let Some(element) = elements.next_element()? {
            if self.0.len() == API_RECORDS {
                return Err(A::Error::custom(too_many()));
            }
            self.0.push(element);
        }
        Ok(self)
    }
}
