//! A source's `fields`: where each of a machine's values stands in a record of any shape.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};

use crate::model::KeyKind;
use crate::policy::JsonPath;
use crate::text::{BadValue, Quoted, TextVisitor, list, nearest};

/// A part of a machine that a record can give.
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
    BootstrapToken,
    InfraName,
    NodeRef,
    Keys(KeyKind),
    Label(String),
}

/// Every field but `label:KEY`, with its name in a policy.
pub(crate) const NAMED_FIELDS: [(&str, Field); 13] = [
    ("name", Field::Name),
    ("hostnames", Field::Hostnames),
    ("addresses", Field::Addresses),
    ("networks", Field::Networks),
    ("labels", Field::Labels),
    ("providerID", Field::ProviderId),
    ("createdAt", Field::CreatedAt),
    ("bootstrapUser", Field::BootstrapUser),
    ("bootstrapToken", Field::BootstrapToken),
    ("infraName", Field::InfraName),
    ("nodeRef", Field::NodeRef),
    ("sshHostKeys", Field::Keys(KeyKind::Ssh)),
    ("tpmEKs", Field::Keys(KeyKind::Tpm)),
];

crate::text::parsed!(Field, |text| {
    if let Some(key) = text.strip_prefix("label:")
        && !key.is_empty()
    {
        return Ok(Self::Label(key.into()));
    }
    if let Some(field) = Self::named(text) {
        return Ok(field);
    }
    let names = NAMED_FIELDS.map(|(name, _)| name);
    let hint = match nearest(text, names) {
        Some(near) => format!("did you mean {}?", Quoted(near)),
        None => format!("use {}", list(names.into_iter().chain(["label:KEY"]), "or")),
    };
    Err(BadValue {
        problem: format!("unknown key {}", Quoted(text)),
        hint,
    })
});

impl Field {
    /// The field with exactly this name, other than a `label:KEY`.
    pub(crate) fn named(name: &str) -> Option<Self> {
        let (_, field) = NAMED_FIELDS.into_iter().find(|(known, _)| *known == name)?;
        Some(field)
    }

    /// The restricting field that `title` is, perhaps misspelt. To pass over such a title would
    /// lift the restriction unnoticed.
    pub(crate) fn restriction_near(title: &str) -> Option<Self> {
        Self::named(nearest(
            &title.replace(' ', ""),
            ["bootstrapUser", "bootstrapToken", "providerID"],
        )?)
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::Label(key) = self {
            return write!(f, "label:{key}");
        }
        match NAMED_FIELDS.iter().find(|(_, field)| field == self) {
            Some((name, _)) => f.write_str(name),
            None => Ok(()),
        }
    }
}

/// Each field with a place that it is taken from. A field may have several places: a list then
/// takes the values of all, and any other field the first value.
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

    /// Whether a record can say who may bootstrap its machine.
    pub fn binds_requester(&self) -> bool {
        self.has(&Field::BootstrapUser) || self.has(&Field::BootstrapToken)
    }

    pub fn has_keys(&self) -> bool {
        self.0
            .iter()
            .any(|(field, _)| matches!(field, Field::Keys(_)))
    }
}

impl Fields {
    /// For records that have the fields under their own names.
    pub fn own() -> Self {
        let with_path = |(name, field): (&str, Field)| Some((field, name.parse().ok()?));
        Self(NAMED_FIELDS.into_iter().filter_map(with_path).collect())
    }
}

impl<'de, P: Deserialize<'de> + FromStr<Err = BadValue>> Deserialize<'de> for Fields<P> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut fields = Vec::new();
        for (field, Places(places)) in BTreeMap::<Field, Places<P>>::deserialize(from)? {
            for place in places {
                fields.push((field.clone(), place));
            }
        }
        Ok(Self(fields))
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
            "properties": BTreeMap::from(NAMED_FIELDS.map(|(name, _)| (name, &places))),
            "patternProperties": {"^label:.": places},
            "additionalProperties": false,
        })
    }
}

/// A field's places as they are written: none, one, or a list.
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
