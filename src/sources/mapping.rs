//! Turns the records of a file or of an `http` source into machines, and notices when they are
//! records of something else.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::model::Machine;
use crate::policy::source::{Field, Fields};
use crate::text::{BadValue, Quoted, count};

#[derive(Debug, thiserror::Error)]
pub(super) enum MappingError {
    #[error("record {record} has the unknown key {}", Quoted(.key))]
    UnknownKey { record: usize, key: String },
    #[error("no record has any of the fields")]
    NoFields,
}

pub(super) struct Mapping {
    fields: Fields,
    /// The policy names no fields, so each is under its own name.
    is_default: bool,
    /// The policy's fields that no record has had so far.
    unseen: BTreeSet<Field>,
    /// Whether some record has given anything but a map's key.
    has_values: bool,
    records: usize,
    /// How many times a providerID was the empty string.
    blanks: usize,
}

impl Mapping {
    pub(super) fn new(given: Option<Fields>) -> Self {
        let named = given.iter().flat_map(|fields| &fields.0);
        Self {
            unseen: named.map(|(field, _)| field.clone()).collect(),
            is_default: given.is_none(),
            fields: given.unwrap_or_else(Fields::own),
            has_values: false,
            records: 0,
            blanks: 0,
        }
    }

    /// The machine, whose name may be empty or invalid, and the values that it goes without. `key`
    /// is the record's key if it stands in a map.
    pub(super) fn read(
        &mut self,
        key: Option<&str>,
        record: &Value,
    ) -> Result<(Machine, Vec<BadValue>), MappingError> {
        self.records += 1;
        if self.is_default
            && let Some(key) = misspelt_restriction(record)
        {
            return Err(MappingError::UnknownKey {
                record: self.records,
                key: key.clone(),
            });
        }
        let (mut machine, mut bad) = self.fields.fill(Machine::default(), record);
        let own_name = self
            .fields
            .name(record)
            .filter(|name| !self.is_default || !name.is_empty());
        let has_values = own_name.is_some() || machine != Machine::default();
        self.has_values |= has_values;
        if !self.is_default && self.fields.has(&Field::BootstrapToken) {
            machine.require_token();
        }
        machine.name = match (own_name, key) {
            (Some(name), _) => name,
            // In `{"error": "try later"}`, no machine is called error.
            (None, Some(key)) if has_values || record.is_object() => key.into(),
            (None, _) => String::new(),
        };

        for (field, path) in &self.fields.0 {
            for value in path.find(record) {
                self.unseen.remove(field);
                if *field == Field::ProviderId && value == "" {
                    self.blanks += 1;
                }
                // A token of digits reads as a number, and must not be shown.
                if *field != Field::BootstrapToken {
                    bad.extend(inexact_number(value));
                }
            }
        }
        Ok((machine, bad))
    }

    /// Returns the warnings.
    pub(super) fn finish(self) -> Result<Vec<String>, MappingError> {
        let mut warnings = Vec::new();
        if self.records == 0 {
            return Ok(warnings);
        }
        if !self.has_values {
            return Err(MappingError::NoFields);
        }
        for field in &self.unseen {
            let field = Quoted(field.to_string());
            warnings.push(format!("no record has the path for {field} in fields"));
        }
        if self.blanks > 0 {
            warnings.push(format!(
                "a blank providerID binds nothing, and the records have {}",
                count(self.blanks, "blank")
            ));
        }
        Ok(warnings)
    }
}

/// A key that is nearly `bootstrapUser`, `bootstrapToken` or `providerID`.
fn misspelt_restriction(record: &Value) -> Option<&String> {
    record
        .as_object()?
        .keys()
        .find(|key| Field::restriction_near(key).is_some_and(|field| field.to_string() != **key))
}

/// An unquoted `1.10` is read as the number 1.1, so no fraction can be trusted as text.
fn inexact_number(value: &Value) -> Option<BadValue> {
    let number = match value {
        Value::Object(map) => map.values().find(|member| member.is_f64())?,
        _ if value.is_f64() => value,
        _ => return None,
    };
    let kind = "text, but a number that may have lost digits";
    Some(BadValue::new(&number.to_string(), kind, "put it in quotes"))
}
