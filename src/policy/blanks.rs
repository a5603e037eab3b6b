//! Values that a templating tool left blank. Most keys stand for a restriction, which a blank would
//! lift without anyone's having meant it.

use serde_json::Value;
use serde_saphyr::Spanned;

use super::Rule;
use crate::text::{Diagnostic, printable};

/// A blank at or under one of these lets nobody in who was out before.
const HARMLESS_KEYS: [&str; 5] = ["grace", "dns", "interval", "tokenPrefix", "rejoinAfter"];
/// These restrict by what they hold, so an empty list or map is a blank too.
const NEVER_EMPTY: [&str; 5] = [
    "rules",
    "rules[].match.labels",
    "rules[].serving.withinNetworks",
    "rules[].serving.withinNames",
    "rules[].client.attestation",
];
/// Maps whose keys are the writer's own words, and so say nothing of what a blank does.
const NAMED_BY_WRITER: [&str; 4] = ["sources", "enrich", "labels", "filters"];

/// Where a value stands in the policy.
#[derive(Clone, Default)]
struct Place {
    /// Such as `rules[2].client`.
    path: String,
    /// The same without positions, such as `rules[].client`.
    shape: String,
    key: String,
    /// The position of the rule that it is in.
    rule: Option<usize>,
    is_harmless: bool,
    is_label_value: bool,
}

impl Place {
    fn of_key(&self, key: &str) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        let is_setting = !NAMED_BY_WRITER.contains(&self.key.as_str());
        Self {
            path: format!("{}{dot}{key}", self.path),
            shape: format!("{}{dot}{key}", self.shape),
            key: if is_setting {
                key.into()
            } else {
                String::new()
            },
            rule: self.rule,
            is_harmless: self.is_harmless || (is_setting && HARMLESS_KEYS.contains(&key)),
            is_label_value: self.key == "labels" && self.shape.starts_with("rules"),
        }
    }

    fn of_item(&self, index: usize) -> Self {
        Self {
            path: format!("{}[{index}]", self.path),
            shape: format!("{}[]", self.shape),
            rule: if self.path == "rules" {
                Some(index)
            } else {
                self.rule
            },
            ..self.clone()
        }
    }
}

/// Refuses the first blank that lifts a restriction, and gives a warning for each other.
pub(super) fn check(policy: &Value, rules: &[Spanned<Rule>]) -> Result<Vec<String>, Diagnostic> {
    let mut blanks = Vec::new();
    find(Place::default(), policy, &mut blanks);
    let mut warnings = Vec::new();
    for blank in blanks {
        let path = printable(&blank.path);
        if !blank.is_harmless {
            let message = format!("{path} is blank, and so would restrict nothing");
            let hint = "give it a value, or remove the key to take its default";
            let fault = Diagnostic::new(message, hint);
            return Err(match blank.rule.and_then(|index| rules.get(index)) {
                Some(rule) => fault.at(rule.referenced),
                None => fault,
            });
        }
        warnings.push(format!("{path} is blank; give it a value, or remove it"));
    }
    Ok(warnings)
}

fn find(place: Place, value: &Value, blanks: &mut Vec<Place>) {
    let must_hold_something = NEVER_EMPTY.contains(&place.shape.as_str());
    let is_blank = match value {
        Value::Null => true,
        // An empty label is a label, and an empty prefix leaves a token bare.
        Value::String(text) if text.is_empty() => {
            !place.is_label_value && place.key != "tokenPrefix"
        }
        Value::String(text) => text.trim().is_empty(),
        Value::Object(map) => {
            for (key, value) in map {
                find(place.of_key(key), value, blanks);
            }
            must_hold_something && map.is_empty()
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                find(place.of_item(index), item, blanks);
            }
            must_hold_something && items.is_empty()
        }
        Value::Bool(_) | Value::Number(_) => false,
    };
    if is_blank {
        blanks.push(place);
    }
}
