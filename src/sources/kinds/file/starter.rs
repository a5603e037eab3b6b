//! Guesses the `fields` for a file that is refused for its shape, as a line to start from.

use std::collections::HashSet;

use serde_json::Value;

use crate::model::Address;
use crate::policy::source::{Field, NAMED_FIELDS};
use crate::text::{Diagnostic, parse_yaml, within_values};

/// Titles under which a machine's name stands, the likeliest first.
const NAMES: &str =
    "name hostname host nodename servername devicename fqdn node server device machine";
/// Parts of the titles of addresses that are not a node's.
const NOT_OWN: &str = "bmc oob ipmi ilo drac mgmt management gateway mask dns vip subnet cidr";
/// How far below the top the records are looked for.
const DEPTH: usize = 4;

/// The first value under a title, with the way to it.
pub(super) struct Sample<'a> {
    pub title: String,
    pub place: String,
    pub value: &'a str,
}

/// Adds the line to start from, if there is one, to the hint.
pub(super) fn offer(mut fault: Diagnostic, line: Option<String>) -> Diagnostic {
    if let Some(line) = line {
        let to = if fault.hint.ends_with('?') {
            " To"
        } else {
            "; to"
        };
        fault.hint +=
            &format!("{to} read the file as it is, start from this beside its path: {line}");
    }
    fault
}

/// Titles compare without case, spaces, underscores and hyphens.
pub(super) fn squeezed(title: &str) -> String {
    title
        .chars()
        .filter(|c| !c.is_whitespace() && !"_-".contains(*c))
        .flat_map(char::to_lowercase)
        .collect()
}

/// `None` without a name, unless the records have keys to go by.
pub(super) fn fields(samples: &[Sample], has_keys: bool) -> Option<String> {
    let titled = |name: &str| {
        samples
            .iter()
            .find(|sample| squeezed(&sample.title) == squeezed(name))
    };
    let name = NAMES.split(' ').find_map(titled);
    let mut entries = Vec::new();
    for (title, field) in NAMED_FIELDS {
        let sample = match field {
            Field::Name => name,
            Field::Addresses => titled(title).or_else(|| samples.iter().find(|s| s.is_address())),
            // A misspelt restriction is kept, and not dropped with the unknown titles.
            _ => titled(title).or_else(|| samples.iter().find(|s| s.is_nearly(&field))),
        };
        if let Some(sample) = sample {
            entries.push(format!("{title}: {}", sample.quoted_place()));
        }
    }
    for sample in samples {
        if let Some((word, key)) = sample.title.split_once(':')
            && squeezed(word) == "label"
        {
            let field = Value::from(format!("label:{}", key.trim()));
            entries.push(format!("{field}: {}", sample.quoted_place()));
        }
    }
    if entries.is_empty() || (name.is_none() && !has_keys) {
        return None;
    }
    Some(format!("fields: {{{}}}", entries.join(", ")))
}

impl Sample<'_> {
    /// Whether its value is an address, under a title that does not say it is something else's.
    fn is_address(&self) -> bool {
        let first = self.value.split([' ', ',', ';']).next().unwrap_or_default();
        let title = squeezed(&self.title);
        first.parse::<Address>().is_ok() && !NOT_OWN.split(' ').any(|part| title.contains(part))
    }

    fn is_nearly(&self, restriction: &Field) -> bool {
        Field::restriction_near(&self.title).as_ref() == Some(restriction)
    }

    fn quoted_place(&self) -> Value {
        self.place.as_str().into()
    }
}

/// `None` for a machine file of the usual shape, whose fault is a value's.
pub(super) fn for_tree(text: &str) -> Option<String> {
    within_values(text).ok()?;
    let document: Value = parse_yaml(text, "").ok()?;
    let is_own = |key: &String| NAMED_FIELDS.iter().any(|(name, _)| name == key);
    let is_usual = |record: &Value| {
        record
            .as_object()
            .is_none_or(|record| record.keys().all(is_own))
    };
    let machines = document
        .as_object()
        .filter(|top| top.len() == 1)
        .and_then(|top| top.get("machines")?.as_array());
    if machines.is_some_and(|all| all.iter().all(is_usual)) {
        None
    } else {
        for_document(&document)
    }
}

/// Goes by the longest list or map whose members look like machines.
pub(super) fn for_document(document: &Value) -> Option<String> {
    let mut level = vec![(String::new(), document)];
    let mut best: Option<(usize, String)> = None;
    for _ in 0..=DEPTH {
        for (path, holder) in &level {
            let records: Vec<_> = match holder {
                Value::Array(items) => items.iter().collect(),
                Value::Object(map) if map.values().all(Value::is_object) => map.values().collect(),
                _ => continue,
            };
            let size = records.len();
            let mut seen = HashSet::new();
            let mut first_samples = Vec::new();
            for sample in records.into_iter().flat_map(samples) {
                if seen.insert(sample.title.clone()) {
                    first_samples.push(sample);
                }
            }
            // Of two as long, the inner one holds the records, and the outer one only that list.
            if let Some(line) = fields(&first_samples, holder.is_object())
                && best.as_ref().is_none_or(|(most, _)| size >= *most)
            {
                let path = Value::from(if path.is_empty() { "$" } else { path });
                best = Some((size, format!("records: {path}, {line}")));
            }
        }
        level = level
            .iter()
            .flat_map(|(path, value)| members(path, value))
            .collect();
    }
    best.map(|(_, line)| line)
}

fn members<'v>(path: &str, value: &'v Value) -> Vec<(String, &'v Value)> {
    let is_plain = |key: &&String| {
        key.chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    };
    let members = value
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| is_plain(key));
    members
        .map(|(key, value)| (format!("{path}.{key}"), value))
        .collect()
}

/// A record's values, and those one level down, as NetBox has its addresses.
fn samples(record: &Value) -> Vec<Sample<'_>> {
    let own = members("", record);
    let nested = Vec::from_iter(own.iter().flat_map(|(path, value)| members(path, value)));
    let sample = |(place, value): (String, _)| Sample {
        title: place.replacen('.', "", 1),
        place,
        value: text(value),
    };
    own.into_iter().chain(nested).map(sample).collect()
}

fn text(value: &Value) -> &str {
    value.get(0).unwrap_or(value).as_str().unwrap_or_default()
}
