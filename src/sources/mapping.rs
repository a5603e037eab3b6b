//! Turns the records of a file or of an `http` source into machines, and notices when they are something else.

use std::collections::BTreeSet;

use serde_json::Value;

use super::fields::{Field, Fields};
use crate::model::Machine;
use crate::text::{BadValue, Quoted, count};

pub struct Mapping {
    fields: Fields,
    /// The policy names no fields, so each is under its own name.
    is_default: bool,
    /// Those that no record has had so far.
    unseen: BTreeSet<Field>,
    /// Whether some record has given anything but a map's key.
    has_values: bool,
    records: usize,
    blanks: usize,
}

impl Mapping {
    pub fn new(given: Option<Fields>) -> Self {
        let unseen = given
            .iter()
            .flat_map(|fields| &fields.0)
            .map(|(field, _)| field.clone())
            .collect();
        let (is_default, fields) = (given.is_none(), given.unwrap_or_else(Fields::own));
        Self {
            fields,
            is_default,
            unseen,
            has_values: false,
            records: 0,
            blanks: 0,
        }
    }

    /// The machine, whose name may be empty or invalid, and the values that it goes without.
    pub fn read(
        &mut self,
        key: Option<&str>,
        record: &Value,
    ) -> Result<(Machine, Vec<BadValue>), String> {
        self.records += 1;
        let mut keys = record
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, _)| key)
            .filter(|_| self.is_default);
        if let Some(key) = keys
            .find(|key| Field::binding_near(key).is_some_and(|field| field.to_string() != **key))
        {
            return Err(format!(
                "record {} has the unknown key {}",
                self.records,
                Quoted(key)
            ));
        }
        let (mut machine, mut bad) = self.fields.fill(Machine::default(), record);
        let own = self
            .fields
            .name(record)
            .filter(|name| !self.is_default || !name.is_empty());
        let has_values = own.is_some() || machine != Machine::default();
        self.has_values |= has_values;
        // In `{"error": "try later"}`, no machine is called error.
        machine.name = own
            .or(key
                .filter(|_| has_values || record.is_object())
                .map(Into::into))
            .unwrap_or_default();

        self.unseen
            .retain(|field| self.fields.find(field, record).next().is_none());
        for (field, value) in self
            .fields
            .0
            .iter()
            .flat_map(|(field, path)| path.find(record).into_iter().map(move |it| (field, it)))
        {
            self.blanks += usize::from(
                matches!(field, Field::BootstrapUser | Field::ProviderId) && value == "",
            );
            let fraction = value
                .as_object()
                .into_iter()
                .flat_map(|map| map.values())
                .chain([value])
                .find(|it| it.is_f64());
            bad.extend(fraction.map(|number| {
                BadValue::new(
                    &number.to_string(),
                    "text, but a number that may have lost digits",
                    "put it in quotes",
                )
            }));
        }
        Ok((machine, bad))
    }

    /// Gives the warnings.
    pub fn finish(self) -> Result<Vec<String>, String> {
        if self.records == 0 {
            return Ok(Vec::new());
        } else if !self.has_values {
            return Err("no record has any of the fields".into());
        }
        let unseen = self.unseen.iter().map(|field| {
            format!(
                "no record has the path for {} in fields",
                Quoted(field.to_string())
            )
        });
        let blanks = format!(
            "a blank bootstrapUser or providerID binds nothing, and the records have {}",
            count(self.blanks, "blank")
        );
        Ok(unseen.chain((self.blanks > 0).then_some(blanks)).collect())
    }
}
