//! Label selectors.

use std::str::FromStr;

use super::source::ALL;
use crate::model::{LabelKey, LabelValue, Labels};
use crate::text::BadValue;

/// A label selector as kubectl takes it. The API server applies it to a watch; `check` applies it
/// itself. `*` selects everything, as no selector does, but says that this is meant.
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
        self.requirements
            .iter()
            .all(|requirement| requirement.is_met_by(labels))
    }

    /// As the API server takes it.
    pub fn as_str(&self) -> &str {
        if self.requirements.is_empty() {
            ""
        } else {
            &self.text
        }
    }

    pub(super) fn is_stated(&self) -> bool {
        !self.text.is_empty()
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
        if text.trim() == ALL {
            return Ok(Self {
                text: ALL.into(),
                requirements: Vec::new(),
            });
        }
        // A comma inside the brackets of a set parts values, not terms.
        let mut in_set = false;
        let terms = text.split(|c| {
            in_set = (in_set || c == '(') && c != ')';
            c == ',' && !in_set
        });
        let hint =
            "write terms like k=v, k!=v, k, !k, k in (a,b) or k notin (a,b), with commas between";
        let requirements = terms
            .map(|term| Requirement::parse(term.trim()))
            .collect::<Option<_>>();
        Ok(Self {
            text: text.into(),
            requirements: requirements
                .ok_or_else(|| BadValue::new(text, "a label selector", hint))?,
        })
    }
}

impl Requirement {
    fn parse(term: &str) -> Option<Self> {
        if let Some((head, set)) = term.strip_suffix(')').and_then(|term| term.split_once('(')) {
            return match head.trim_end().rsplit_once(' ')? {
                (key, "in") => Self::new(key, Some(set)),
                (key, "notin") => Self::new(key, Some(set)).map(Self::negate),
                _ => None,
            };
        }
        if let Some((key, value)) = term.split_once("!=") {
            return Self::new(key, Some(value)).map(Self::negate);
        }
        if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
            return Self::new(key, Some(value));
        }
        match term.strip_prefix('!') {
            Some(key) => Self::new(key, None).map(Self::negate),
            None => Self::new(term, None),
        }
    }

    /// `values` has commas between them. `None` if the key or a value is not valid.
    fn new(key: &str, values: Option<&str>) -> Option<Self> {
        let valid = |text: &str| Some(text.trim().parse::<LabelValue>().ok()?.to_string());
        let values = match values {
            Some(values) => Some(values.split(',').map(valid).collect::<Option<_>>()?),
            None => None,
        };
        Some(Self {
            key: key.trim().parse::<LabelKey>().ok()?.to_string(),
            values,
            negated: false,
        })
    }

    fn negate(self) -> Self {
        Self {
            negated: true,
            ..self
        }
    }

    fn is_met_by(&self, labels: &Labels) -> bool {
        let holds = match (labels.get(&self.key), &self.values) {
            (None, _) => false,
            (Some(_), None) => true,
            (Some(value), Some(wanted)) => wanted.iter().any(|each| each == value),
        };
        holds != self.negated
    }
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
