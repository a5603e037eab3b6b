//! Gathers an API's records into a listing, so that a bad one spoils no other.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::error::ListError;
use crate::model::{HostName, Machine, Snapshot, first_label};
use crate::text::limits::{API_RECORD_BYTES, API_RECORDS, size};
use crate::text::{BadValue, Quoted, clip, printable};

pub(crate) const MOST_WARNINGS: usize = 1000;
/// The longest account of why a record could not be read.
const PROBLEM_BYTES: usize = 300;

/// Why one record could not be read.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RecordError {
    #[error("it is over the limit of {}", size(API_RECORD_BYTES))]
    TooLarge,
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Xml(#[from] quick_xml::DeError),
    /// With the name of the field that holds the ID.
    #[error("it has no {0}")]
    NoId(&'static str),
}

#[derive(Default)]
pub(crate) struct Collector {
    snapshot: Snapshot,
    /// The IDs so far, with the machine that each gave.
    ids: HashMap<String, Option<Arc<Machine>>>,
    unreadable: usize,
    /// The records so far, repeats included.
    offered: usize,
}

/// One record on its way to becoming a machine.
pub(crate) struct RecordReader<'a> {
    pub id: String,
    snapshot: &'a mut Snapshot,
}

impl Collector {
    /// Takes in one record, and says whether it could be read. `read` gives its ID and fields.
    /// `convert` gives its machine, if it counts as one.
    pub(crate) fn add<T>(
        &mut self,
        text: &str,
        read: impl FnOnce(&str) -> Result<(String, T), RecordError>,
        convert: impl FnOnce(T, &mut RecordReader) -> Option<Machine>,
    ) -> Result<bool, ListError> {
        self.offered += 1;
        if self.offered > API_RECORDS {
            return Err(ListError::TooManyRecords);
        }
        let record = if text.len() > API_RECORD_BYTES {
            Err(RecordError::TooLarge)
        } else {
            read(text)
        };
        let is_readable = record.is_ok();
        match record {
            Ok((id, fields)) if self.ids.contains_key(&id) => {
                // The first of the two has given its warnings already.
                let snapshot = &mut Snapshot::default();
                let mut reader = RecordReader { id, snapshot };
                if let Some(again) = convert(fields, &mut reader) {
                    self.add_repeat(&reader.id, again);
                }
            }
            Ok((id, fields)) => {
                let snapshot = &mut self.snapshot;
                let mut reader = RecordReader { id, snapshot };
                let machine = convert(fields, &mut reader).map(|m| reader.snapshot.push(m));
                self.ids.insert(reader.id, machine);
            }
            Err(error) => {
                self.unreadable += 1;
                let problem = clip(printable(&error.to_string()), PROBLEM_BYTES);
                let warning = format!("skipped record {}: {problem}", self.offered);
                self.snapshot.warnings.push(warning);
            }
        }
        self.snapshot.warnings.truncate(MOST_WARNINGS);
        Ok(is_readable)
    }

    /// A list that grows while it is paged repeats records. A repeat that differs from the first
    /// gives no machine, but keeps its values from others.
    fn add_repeat(&mut self, id: &str, again: Machine) {
        if let Some(Some(first)) = self.ids.get(id)
            && first.name == again.name
            && first.addresses == again.addresses
        {
            return;
        }
        self.snapshot.skipped.push(Arc::new(again));
    }

    /// Takes in one JSON record. One that has no ID gives no machine, but if it has an address, its
    /// values are still kept from other machines.
    pub(crate) fn add_json(
        &mut self,
        record: &RawValue,
        read: impl FnOnce(&str) -> Result<(String, Value), RecordError>,
        mut convert: impl FnMut(Value, &mut RecordReader) -> Option<Machine>,
    ) -> Result<(), ListError> {
        let text = record.get();
        if self.add(text, read, &mut convert)? || text.len() > API_RECORD_BYTES {
            return Ok(());
        }
        let mut reader = RecordReader {
            id: String::new(),
            snapshot: &mut Snapshot::default(),
        };
        if let Ok(fields) = serde_json::from_str(text)
            && let Some(mut machine) = convert(fields, &mut reader)
            && !machine.addresses.is_empty()
        {
            machine.provider_id = None;
            self.snapshot.skipped.push(Arc::new(machine));
        }
        Ok(())
    }

    /// Distinct records so far, usable or not.
    pub(crate) fn count(&self) -> usize {
        self.ids.len() + self.unreadable
    }

    /// Nothing but unreadable records is some other API's answer, not an empty inventory.
    pub(crate) fn finish(mut self) -> Result<Snapshot, ListError> {
        if self.ids.is_empty()
            && let Some(first) = self.snapshot.warnings.first()
        {
            return Err(ListError::NothingReadable {
                first_problem: first.clone(),
                settings: "url",
            });
        }
        // The same machines in another order are no change.
        self.snapshot.machines.sort();
        self.snapshot.skipped.sort();
        Ok(self.snapshot)
    }
}

impl RecordReader<'_> {
    /// A good value, or a warning.
    pub(crate) fn keep<T>(&mut self, value: Result<T, BadValue>) -> Option<T> {
        self.snapshot.tolerate(&self.id, value)
    }

    pub(crate) fn named(&mut self, name: &str) -> Machine {
        self.snapshot.named(&self.id, name)
    }

    /// A machine named by the first label of its DNS name, with the whole name as a hostname.
    pub(crate) fn named_by_first_label(&mut self, dns_name: &str) -> Machine {
        let Some(hostname) = HostName::parse(dns_name) else {
            return self.named(dns_name);
        };
        let mut machine = self.named(first_label(dns_name).unwrap_or(dns_name));
        machine.hostnames.push(hostname);
        machine
    }

    /// Gives the machine the address in a JSON string, if there is one.
    pub(crate) fn add_address(&mut self, machine: &mut Machine, value: Option<&Value>) {
        if let Some(text) = self.text(value) {
            self.keep(machine.add_address(text));
        }
    }

    /// The record is no machine, but its values are nobody else's.
    pub(crate) fn skip(&mut self, machine: Machine, why: &str) {
        self.snapshot.skipped.push(machine.into());
        self.snapshot
            .warnings
            .push(format!("skipped {}: {why}", Quoted(&self.id)));
    }

    /// A JSON string. Null and the empty string are no value.
    pub(crate) fn text<'v>(&mut self, value: Option<&'v Value>) -> Option<&'v str> {
        let value = value.filter(|value| !value.is_null())?;
        let text = value
            .as_str()
            .ok_or_else(|| BadValue::new(&value.to_string(), "text", ""));
        self.keep(text).filter(|text| !text.is_empty())
    }

    pub(crate) fn time(&mut self, text: &str) -> Option<Timestamp> {
        self.keep(text.parse().map_err(|_| BadValue::new(text, "a time", "")))
    }
}

/// The text under one of `keys` in a JSON reply.
pub(crate) fn text_under(body: &str, keys: &[&str]) -> Option<String> {
    let reply: Value = serde_json::from_str(body.get(..API_RECORD_BYTES).unwrap_or(body)).ok()?;
    keys.iter()
        .find_map(|key| Some(reply.get(key)?.as_str()?.into()))
}

/// The elements of a JSON array, or none.
pub(crate) fn items(value: Option<&Value>) -> impl Iterator<Item = &Value> {
    value.and_then(Value::as_array).into_iter().flatten()
}

/// Whether a JSON flag is there, and neither null nor false.
pub(crate) fn is_set(value: Option<&Value>) -> bool {
    !matches!(value, None | Some(Value::Null | Value::Bool(false)))
}

/// A JSON array whose elements are left unparsed.
pub(crate) struct RawList<'a>(pub Vec<&'a RawValue>);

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
                return Err(A::Error::custom(ListError::TooManyRecords));
            }
            self.0.push(element);
        }
        Ok(self)
    }
}
