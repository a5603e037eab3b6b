//! Values of `node.labels` that come from the inventory, such as `{label:site}`.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

use crate::model::{LabelKey, LabelValue, Machine, first_label};
use crate::text::{BadValue, Quoted, limits};

/// Only those of which a machine has one value, and that no kubelet can steer.
const PLACEHOLDERS: &str = "in a label use {label:KEY}, {name}, {short}, {id} or {infraName}";

struct Written(LabelValue);

crate::text::diagnostic::parsed!(Written, |text| {
    if !text.contains('{') {
        return text.parse().map(Self);
    }
    let is_known = |word: &str| {
        ["name", "short", "id", "infraName"].contains(&word)
            || word
                .strip_prefix("label:")
                .is_some_and(|key| !key.is_empty())
    };
    let sample = substitute(text, |word| {
        if is_known(word) {
            Ok("x")
        } else {
            Err(String::new())
        }
    });
    match sample.is_ok_and(|sample| sample.parse::<LabelValue>().is_ok())
        && text.len() <= limits::TEMPLATE_BYTES
    {
        true => Ok(Self(LabelValue::template(text))),
        false => Err(BadValue::new(
            text,
            "a template for a label's value",
            format!("{PLACEHOLDERS}, and around them only letters, digits, '-', '_' or '.'"),
        )),
    }
});

pub(super) fn read<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<BTreeMap<LabelKey, LabelValue>, D::Error> {
    Ok(BTreeMap::<LabelKey, Written>::deserialize(from)?
        .into_iter()
        .map(|(key, value)| (key, value.0))
        .collect())
}

/// The value for `machine`, or why it has none. `trusts_name` is false for a machine that has a say in its name.
pub(crate) fn fill_label(
    value: &LabelValue,
    machine: &Machine,
    trusts_name: bool,
) -> Result<LabelValue, String> {
    let filled = substitute(value.as_str(), |word| {
        let found = match word {
            "name" | "short" if !trusts_name => return Err("the machine picks its own name".into()),
            "name" => Some(machine.name.trim_end_matches('.')),
            "short" => first_label(&machine.name),
            "id" => machine.id(),
            "infraName" => machine.infra_name.as_deref(),
            _ => word
                .strip_prefix("label:")
                .and_then(|key| machine.labels.get(key)),
        };
        found.filter(|text| !text.is_empty()).ok_or_else(|| {
            format!(
                "no inventory gives the machine a {}",
                Quoted(format!("{{{word}}}"))
            )
        })
    })?;
    filled
        .parse()
        .map_err(|bad: BadValue| format!("{}; {}", bad.problem, bad.hint))
}

fn substitute<'v>(
    mut text: &str,
    value: impl Fn(&str) -> Result<&'v str, String>,
) -> Result<String, String> {
    let mut filled = String::new();
    while let Some((literal, (word, rest))) = text
        .split_once('{')
        .and_then(|(l, rest)| Some((l, rest.split_once('}')?)))
    {
        filled.extend([literal, value(word)?]);
        text = rest;
    }
    Ok(filled + text)
}
