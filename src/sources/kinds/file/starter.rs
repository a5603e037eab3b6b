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

pub(super) fn offer(mut fault: Diagnostic, line: Option<String>) -> Diagnostic {
    let to = if fault.hint.ends_with('?') {
        " To"
    } else {
        "; to"
    };
    fault.hint.extend(line.map(|line| {
        format!("{to} read the file as it is, start from this beside its path: {line}")
    }));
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
    let is_address = |sample: &&Sample| {
        let first = sample
            .value
            .split([' ', ',', ';'])
            .next()
            .unwrap_or_default();
        first.parse::<Address>().is_ok()
            && !NOT_OWN
                .split(' ')
                .any(|part| squeezed(&sample.title).contains(part))
    };
    let name = NAMES.split(' ').find_map(titled);
    let own = NAMED_FIELDS
        .into_iter()
        .filter_map(|(title, field)| match field {
            Field::Name => Some((title.into(), name?)),
            Field::Addresses => Some((
                title.into(),
                titled(title).or_else(|| samples.iter().find(is_address))?,
            )),
            // A misspelt restriction is kept, and not dropped with the unknown titles.
            _ => {
                let near = || {
                    samples.iter().find(|sample| {
                        Field::restriction_near(&sample.title).as_ref() == Some(&field)
                    })
                };
                Some((title.into(), titled(title).or_else(near)?))
            }
        });
    let labels = samples.iter().filter_map(|sample| {
        let (_, key) = sample
            .title
            .split_once(':')
            .filter(|(word, _)| squeezed(word) == "label")?;
        Some((
            Value::from(format!("label:{}", key.trim())).to_string(),
            sample,
        ))
    });
    let all = own.chain(labels);
    let all = Vec::from_iter(all.map(|(field, sample): (String, _)| {
        format!("{field}: {}", Value::from(sample.place.as_str()))
    }));
    (name.is_some() || has_keys && !all.is_empty())
        .then(|| format!("fields: {{{}}}", all.join(", ")))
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
    let (mut level, mut best) = (vec![(String::new(), document)], None::<(usize, String)>);
    for _ in 0..=DEPTH {
        for (path, holder) in &level {
            let records: Vec<_> = match holder {
                Value::Array(items) => items.iter().collect(),
                Value::Object(map) if map.values().all(Value::is_object) => map.values().collect(),
                _ => continue,
            };
            let (size, mut seen) = (records.len(), HashSet::new());
            let all = records
                .into_iter()
                .flat_map(samples)
                .filter(|sample| seen.insert(sample.title.clone()));
            let line = fields(&Vec::from_iter(all), holder.is_object());
            // Of two as long, the inner one holds the records, and the outer one only that list.
            if let Some(line) = line.filter(|_| best.as_ref().is_none_or(|(most, _)| size >= *most))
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
