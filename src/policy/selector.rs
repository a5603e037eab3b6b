use std::str::FromStr;

use crate::model::{LabelKey, LabelValue, Labels};
use crate::text::BadValue;

/// A label selector as kubectl takes it. The API server applies it to a watch; `check` applies it itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selector {
    text: String,
    requirements: Vec<Requirement>,
}

/// The label is there, with one of `values` if they are given; or, if `negated`, that is not so.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Requirement {
    key: String,
    values: Option<Vec<String>>,
    negated: bool,
}

crate::text::from_text!(Selector);

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.requirements.iter().all(
            |Requirement {
                 key,
                 values,
                 negated,
             }| {
                let fits = |value: &str| {
                    values
                        .as_ref()
                        .is_none_or(|values| values.iter().any(|v| v == value))
                };
                labels.get(key).is_some_and(fits) != *negated
            },
        )
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.requirements
            .iter()
            .map(|requirement| requirement.key.as_str())
    }
}

impl FromStr for Selector {
    type Err = BadValue;

    fn from_str(text: &str) -> Result<Self, BadValue> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let terms = text.split(|c| {
            in_set = (in_set || c == '(') && c != ')';
            c == ',' && !in_set
        });
        let hint =
            "write terms like k=v, k!=v, k, !k, k in (a,b) or k notin (a,b), with commas between";
        let requirements = terms
            .map(|term| requirement(term.trim()))
            .collect::<Option<_>>();
        Ok(Self {
            text: text.into(),
            requirements: requirements
                .ok_or_else(|| BadValue::new(text, "a label selector", hint))?,
        })
    }
}

fn requirement(term: &str) -> Option<Requirement> {
    let (key, values, negated) =
        if let Some((head, set)) = term.strip_suffix(')').and_then(|term| term.split_once('(')) {
            let (key, word) = head
                .trim_end()
                .rsplit_once(' ')
                .filter(|(_, word)| matches!(*word, "in" | "notin"))?;
            (key, Some(set), word == "notin")
        } else if let Some((key, value)) = ["!=", "==", "="]
            .iter()
            .find_map(|sign| term.split_once(sign))
        {
            (key, Some(value), term.contains("!="))
        } else {
            (
                term.strip_prefix('!').unwrap_or(term),
                None,
                term.starts_with('!'),
            )
        };
    let value = |text: &str| {
        text.trim()
            .parse::<LabelValue>()
            .map(|value| value.to_string())
    };
    let values = values
        .map(|set| set.split(',').map(value).collect())
        .transpose()
        .ok()?;
    Some(Requirement {
        key: key.trim().parse::<LabelKey>().ok()?.to_string(),
        values,
        negated,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operator_selects_as_kubectl_does() {
        let labels = Labels::from_iter([("pool", "vpn")]);
        let fits = |text: &str| text.parse::<Selector>().unwrap().matches(&labels);
        for text in [
            "",
            "pool",
            "pool == vpn",
            "zone!=a, !zone",
            "pool in (a, vpn),zone notin (a,b)",
        ] {
            assert!(fits(text), "{text}");
        }
        for text in [
            "zone",
            "!pool",
            "pool=a",
            "pool!=vpn",
            "pool notin (vpn)",
            "pool,zone in (a)",
        ] {
            assert!(!fits(text), "{text}");
        }
        for text in ["a,", "a in a", "a in (a", "a: b", "=b"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
