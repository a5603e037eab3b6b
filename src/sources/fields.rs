//! A source's `fields`: where each of a machine's values stands in a record of any shape.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use jiff::Timestamp;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};
use serde_json::Value;

use crate::model::{Machine, Method};
use crate::policy::JsonPath;
use crate::text::{BadValue, Quoted, TextVisitor, list, nearest};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    Name,
    Hostnames,
    Addresses,
    Networks,
    Labels,
    ProviderId,
    CreatedAt,
    BootstrapUser,
    InfraName,
    NodeRef,
    Keys(Method),
    Label(String),
}

pub const NAMED: [(&str, Field); 12] = [
    ("name", Field::Name),
    ("hostnames", Field::Hostnames),
    ("addresses", Field::Addresses),
    ("networks", Field::Networks),
    ("labels", Field::Labels),
    ("providerID", Field::ProviderId),
    ("createdAt", Field::CreatedAt),
    ("bootstrapUser", Field::BootstrapUser),
    ("infraName", Field::InfraName),
    ("nodeRef", Field::NodeRef),
    ("sshHostKeys", Field::Keys(Method::Ssh)),
    ("tpmEKs", Field::Keys(Method::Tpm)),
];

crate::text::diagnostic::parsed!(Field, |text| {
    let label = text
        .strip_prefix("label:")
        .filter(|key| !key.is_empty())
        .map(|key| Self::Label(key.into()));
    label
        .or_else(|| Some(NAMED.into_iter().find(|(name, _)| *name == text)?.1))
        .ok_or_else(|| {
            let names = NAMED.map(|(name, _)| name);
            let hint = match nearest(text, names) {
                Some(near) => format!("did you mean {}?", Quoted(near)),
                None => format!("use {}", list(names.into_iter().chain(["label:KEY"]), "or")),
            };
            BadValue {
                problem: format!("unknown key {}", Quoted(text)),
                hint,
            }
        })
});

impl Field {
    /// The one that `title` stands for but for its spelling, among those whose loss would lift a restriction.
    pub fn binding_near(title: &str) -> Option<Self> {
        nearest(&title.replace(' ', ""), ["bootstrapUser", "providerID"])?
            .parse()
            .ok()
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Label(key) => write!(f, "label:{key}"),
            _ => f.write_str(
                NAMED
                    .iter()
                    .find(|(_, field)| field == self)
                    .map_or("", |(name, _)| name),
            ),
        }
    }
}

/// Each field with a place that it is taken from. A list has the values of all its places, and any other field the first.
#[derive(Clone, Debug, PartialEq)]
pub struct Fields<P = JsonPath>(pub Vec<(Field, P)>);

impl<P> Default for Fields<P> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<P> Fields<P> {
    pub fn first(&self, field: &Field) -> Option<&P> {
        self.0
            .iter()
            .find(|(other, _)| other == field)
            .map(|(_, place)| place)
    }

    pub fn has(&self, field: &Field) -> bool {
        self.first(field).is_some()
    }

    pub fn has_keys(&self) -> bool {
        self.0
            .iter()
            .any(|(field, _)| matches!(field, Field::Keys(_)))
    }
}

type Add = fn(&mut Machine, &str) -> Result<(), BadValue>;

impl Fields {
    /// For records that have the fields under their own names.
    pub fn own() -> Self {
        Self(
            NAMED
                .into_iter()
                .filter_map(|(name, field)| Some((field, name.parse().ok()?)))
                .collect(),
        )
    }

    /// `None` if `name` is not among them, and empty if the record has none.
    pub fn name(&self, record: &Value) -> Option<String> {
        self.has(&Field::Name)
            .then(|| self.only(&Field::Name, record).unwrap_or_default())
    }

    /// Gives `machine` all but its name, and also gives the values that were left out. Its labels and its creation
    /// time stay unless a field replaces them.
    pub fn fill(&self, mut machine: Machine, record: &Value) -> (Machine, Vec<BadValue>) {
        let mut bad = Vec::new();
        let lists: [(_, Add); 3] = [
            (Field::Hostnames, Machine::add_hostname),
            (Field::Addresses, Machine::add_address),
            (Field::Networks, Machine::add_network),
        ];
        for (field, add) in lists {
            bad.extend(
                self.texts(&field, record)
                    .filter_map(|text| add(&mut machine, &text).err()),
            );
        }
        if self.has(&Field::Labels) {
            let odd = self
                .find(&Field::Labels, record)
                .filter(|value| !value.is_object() && !value.is_null());
            bad.extend(odd.map(|value| {
                BadValue::new(
                    &value.to_string(),
                    "a map of labels",
                    "take each with label:KEY",
                )
            }));
            let pairs = self
                .find(&Field::Labels, record)
                .filter_map(Value::as_object)
                .flatten();
            machine.labels = pairs.map(|(key, value)| (key, text(value))).collect();
        }
        let single = self.0.iter().filter_map(|(field, _)| match field {
            Field::Label(key) => Some((key.as_str(), self.texts(field, record).next()?)),
            _ => None,
        });
        machine.labels = machine
            .labels
            .iter()
            .map(|(key, value)| (key, value.into()))
            .chain(single)
            .collect();
        if self.has(&Field::CreatedAt) {
            let time = self
                .only(&Field::CreatedAt, record)
                .map(|text| text.parse::<Time>());
            machine.created_at = time
                .and_then(|time| time.map_err(|why| bad.push(why)).ok())
                .map(|time| time.0);
        }
        machine.provider_id = self.only(&Field::ProviderId, record);
        // A value that is not text stays as its JSON, which no requester is called.
        machine.bootstrap_user = self.only(&Field::BootstrapUser, record);
        machine.infra_name = self.only(&Field::InfraName, record);
        machine.node_ref = self.only(&Field::NodeRef, record);
        let mut keys = Vec::new();
        for method in [Method::Ssh, Method::Tpm] {
            for text in self.texts(&Field::Keys(method), record) {
                method
                    .read_keys(&text)
                    .map_or_else(|why| bad.push(why), |read| keys.extend(read));
            }
        }
        machine.keys = Vec::into_boxed_slice(keys);
        (machine, bad)
    }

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

    /// What the field's paths find, with a list standing for its items.
    fn texts<'v>(&self, field: &Field, record: &'v Value) -> impl Iterator<Item = Cow<'v, str>> {
        let items = |value: &'v Value| {
            value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice)
        };
        let values = self.find(field, record).flat_map(items);
        values
            .filter(|value| !value.is_null())
            .map(text)
            .filter(|text| !text.is_empty())
    }

    fn only(&self, field: &Field, record: &Value) -> Option<String> {
        self.texts(field, record).next().map(Cow::into_owned)
    }
}

fn text(value: &Value) -> Cow<'_, str> {
    value
        .as_str()
        .map_or_else(|| value.to_string().into(), Cow::from)
}

/// A time with its zone.
pub struct Time(pub Timestamp);

crate::text::diagnostic::parsed!(Time, |text| {
    let hint = "write the date, time and zone, like 2026-01-31T09:00:00Z";
    text.parse()
        .map(Self)
        .map_err(|_| BadValue::new(text, "a time", hint))
});

impl<'de, P: Deserialize<'de> + FromStr<Err = BadValue>> Deserialize<'de> for Fields<P> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let written = BTreeMap::<Field, Places<P>>::deserialize(from)?.into_iter();
        Ok(Self(
            written
                .flat_map(|(field, all)| all.0.into_iter().map(move |at| (field.clone(), at)))
                .collect(),
        ))
    }
}

impl<P> JsonSchema for Fields<P> {
    fn schema_name() -> Cow<'static, str> {
        "Fields".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let places =
            serde_json::json!({"type": ["string", "array", "null"], "items": {"type": "string"}});
        json_schema!({
            "description": "A JSONPath or a table's column for each machine field, or a list of them.",
            "type": "object",
            "properties": BTreeMap::from(NAMED.map(|(name, _)| (name, &places))),
            "patternProperties": {"^label:.": places},
            "additionalProperties": false,
        })
    }
}

/// One, or a list.
struct Places<P>(Vec<P>);

impl<'de, P: Deserialize<'de> + FromStr<Err = BadValue>> Deserialize<'de> for Places<P> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Self(Vec::new()))
    }
}

impl<'de, P: Deserialize<'de> + FromStr<Err = BadValue>> Visitor<'de> for Places<P> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a path or a column's name in quotes, or a list of them")
    }

    fn visit_unit<E: Error>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self, E> {
        Ok(Self(vec![TextVisitor(PhantomData).visit_str(text)?]))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut places: A) -> Result<Self, A::Error> {
        while let Some(place) = places.next_element()? {
            self.0.push(place);
        }
        Ok(self)
    }
}
