//! Fills a machine from a record of any shape, as a source's `fields` direct.

use std::borrow::Cow;

use jiff::Timestamp;
use serde_json::Value;

use crate::model::{KeyKind, Labels, Machine, MachineKey};
use crate::policy::source::{Field, Fields};
use crate::text::BadValue;

/// A time with its zone.
pub struct Time(pub Timestamp);

crate::text::parsed!(Time, |text| {
    let hint = "write the date, time and zone, like 2026-01-31T09:00:00Z";
    text.parse()
        .map(Self)
        .map_err(|_| BadValue::new(text, "a time", hint))
});

impl Fields {
    /// `None` if `name` is not among the fields, and empty if the record has none.
    pub(super) fn name(&self, record: &Value) -> Option<String> {
        if !self.has(&Field::Name) {
            return None;
        }
        Some(self.first_text(&Field::Name, record).unwrap_or_default())
    }

    /// Gives `machine` all but its name, and also returns the values that were left out. Its labels
    /// and its creation time stay unless a field replaces them.
    pub(super) fn fill(&self, mut machine: Machine, record: &Value) -> (Machine, Vec<BadValue>) {
        let mut bad = Vec::new();
        for text in self.texts(&Field::Hostnames, record) {
            bad.extend(machine.add_hostname(&text).err());
        }
        for text in self.texts(&Field::Addresses, record) {
            bad.extend(machine.add_address(&text).err());
        }
        for text in self.texts(&Field::Networks, record) {
            bad.extend(machine.add_network(&text).err());
        }
        if self.has(&Field::Labels) {
            machine.labels = self.label_maps(record, &mut bad);
        }
        machine.labels = self.with_single_labels(&machine.labels, record);
        if self.has(&Field::CreatedAt) {
            machine.created_at = self.created_at(record, &mut bad);
        }
        machine.provider_id = self.first_text(&Field::ProviderId, record);
        // A value that is not text stays as its JSON, which no requester is called.
        if let Some(user) = self.first_text(&Field::BootstrapUser, record) {
            bad.extend(machine.set_bootstrap_user(&user).err());
        } else if self
            .find(&Field::BootstrapUser, record)
            .any(|user| user == "")
        {
            bad.extend(machine.set_bootstrap_user("").err());
        }
        if let Some(token) = self.first_text(&Field::BootstrapToken, record) {
            bad.extend(machine.set_bootstrap_token(&token).err());
        } else if self.find(&Field::BootstrapToken, record).next().is_some() {
            machine.require_token();
        }
        machine.infra_name = self.first_text(&Field::InfraName, record);
        machine.node_ref = self.first_text(&Field::NodeRef, record);
        machine.keys = self.keys(record, &mut bad).into();
        (machine, bad)
    }

    /// The labels in the maps that `labels` finds.
    fn label_maps(&self, record: &Value, bad: &mut Vec<BadValue>) -> Labels {
        let mut pairs = Vec::new();
        for value in self.find(&Field::Labels, record) {
            match value {
                Value::Object(map) => pairs.extend(map.iter().map(|(k, v)| (k, as_text(v)))),
                Value::Null => {}
                _ => {
                    let hint = "take each with label:KEY";
                    bad.push(BadValue::new(&value.to_string(), "a map of labels", hint));
                }
            }
        }
        pairs.into_iter().collect()
    }

    /// `labels`, with what each `label:KEY` finds laid over them.
    fn with_single_labels(&self, labels: &Labels, record: &Value) -> Labels {
        let mut pairs: Vec<_> = labels.iter().map(|(k, v)| (k, Cow::from(v))).collect();
        for (field, _) in &self.0 {
            if let Field::Label(key) = field
                && let Some(value) = self.texts(field, record).next()
            {
                pairs.push((key, value));
            }
        }
        pairs.into_iter().collect()
    }

    fn created_at(&self, record: &Value, bad: &mut Vec<BadValue>) -> Option<Timestamp> {
        match self.first_text(&Field::CreatedAt, record)?.parse() {
            Ok(Time(time)) => Some(time),
            Err(why) => {
                bad.push(why);
                None
            }
        }
    }

    fn keys(&self, record: &Value, bad: &mut Vec<BadValue>) -> Vec<MachineKey> {
        let mut keys = Vec::new();
        for kind in [KeyKind::Ssh, KeyKind::Tpm] {
            for text in self.texts(&Field::Keys(kind), record) {
                match kind.read_keys(&text) {
                    Ok(read) => keys.extend(read),
                    Err(why) => bad.push(why),
                }
            }
        }
        keys
    }

    /// What the field's paths find.
    pub(super) fn find<'v>(
        &self,
        field: &Field,
        record: &'v Value,
    ) -> impl Iterator<Item = &'v Value> {
        self.0
            .iter()
            .filter(move |(other, _)| other == field)
            .flat_map(|(_, path)| path.find(record))
    }

    /// The same as text, with a list standing for its items. Null and the empty string are no
    /// value.
    fn texts<'v>(&self, field: &Field, record: &'v Value) -> impl Iterator<Item = Cow<'v, str>> {
        self.find(field, record)
            .flat_map(|value| match value {
                Value::Array(items) => items.as_slice(),
                single => std::slice::from_ref(single),
            })
            .filter(|value| !value.is_null())
            .map(as_text)
            .filter(|text| !text.is_empty())
    }

    fn first_text(&self, field: &Field, record: &Value) -> Option<String> {
        self.texts(field, record).next().map(Cow::into_owned)
    }
}

fn as_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}
