//! YAML of any shape, with the place of every key and value.

use std::collections::BTreeMap;

use super::traced::{self, Text, Traced};
use crate::kubelet::finding::Findings;
use crate::kubelet::placeholder::{is_unknown, quoted};
use crate::kubelet::{Code, Severity, TextPlace};
use crate::text::{list, nearest};

#[derive(Clone, Debug, Default)]
pub(crate) struct Node {
    pub value: Value,
    pub place: TextPlace,
    /// A scalar's text, for reading it as a file or a script of its own.
    pub traced: Traced,
}

#[derive(Clone, Debug, Default)]
pub(crate) enum Value {
    #[default]
    Null,
    Text(String),
    Boolean(String, bool),
    Number(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

static ABSENT: Node = Node::new(Value::Null, TextPlace { line: 0, column: 0 });

impl Node {
    pub(crate) const fn new(value: Value, place: TextPlace) -> Self {
        Self {
            value,
            place,
            traced: Vec::new(),
        }
    }

    /// The last value under `key`, or a null.
    pub(crate) fn get(&self, key: &str) -> &Node {
        self.entries()
            .iter()
            .rfind(|(name, _)| name.text() == key)
            .map_or(&ABSENT, |(_, value)| value)
    }

    /// The value at a dotted path, or a null.
    pub(crate) fn at(&self, path: &str) -> &Node {
        path.split('.').fold(self, Self::get)
    }

    /// Whether it is null or a placeholder, either of which fits any shape.
    pub(crate) fn is_open(&self) -> bool {
        self.is_null() || is_unknown(self.text())
    }

    pub(crate) fn may_be_mapping(&self) -> bool {
        matches!(self.value, Value::Map(_)) || self.is_open()
    }

    /// Its entries, but for placeholders and the directives of a patch, such as `$patch`.
    pub(crate) fn fields(&self) -> impl Iterator<Item = &(Node, Node)> {
        self.entries()
            .iter()
            .filter(|(key, _)| !key.text().starts_with('$') && !is_unknown(key.text()))
    }

    /// Itself, and every value below it.
    pub(crate) fn all(&self) -> Vec<&Node> {
        let mut all = Vec::new();
        let mut left = vec![self];
        while let Some(node) = left.pop() {
            all.push(node);
            left.extend(
                node.items()
                    .iter()
                    .chain(node.entries().iter().map(|(_, value)| value))
                    .rev(),
            );
        }
        all
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    /// A scalar's text; empty for anything else.
    pub(crate) fn text(&self) -> &str {
        match &self.value {
            Value::Text(text) | Value::Boolean(text, _) | Value::Number(text) => text,
            _ => "",
        }
    }

    pub(crate) fn entries(&self) -> &[(Node, Node)] {
        if let Value::Map(entries) = &self.value {
            entries
        } else {
            &[]
        }
    }

    pub(crate) fn items(&self) -> &[Node] {
        if let Value::List(items) = &self.value {
            items
        } else {
            &[]
        }
    }

    /// Its items, with a finding if it is anything but a list or a null.
    pub(crate) fn list(&self, what: &str, example: &str, findings: &mut Findings) -> &[Node] {
        if !matches!(self.value, Value::List(_)) && !self.is_open() {
            let fix = format!("write each entry as - {example}");
            findings.error(
                Code::WrongShape,
                self.place,
                format!("{what} must be a list"),
                fix,
            );
        }
        self.items()
    }

    /// Its text, with a finding if Go would not read it into a string.
    pub(crate) fn string(&self, what: &str, findings: &mut Findings) -> &str {
        if !matches!(self.value, Value::Text(_) | Value::Null) {
            findings.error(
                Code::WrongShape,
                self.place,
                format!("{what} must be a string"),
                if self.entries().is_empty() {
                    "put it in quotes"
                } else {
                    "put it in quotes, or write | above its lines"
                },
            );
        }
        self.text()
    }

    /// Reports the keys that the reader of `what` would skip.
    pub(crate) fn only_keys(&self, what: &str, known: &[&str], findings: &mut Findings) {
        self.only_keys_among(|_| true, what, known, findings);
    }

    /// The same, where keys that are not `judged` may be another reader's.
    pub(crate) fn only_keys_among(
        &self,
        judged: impl Fn(&str) -> bool,
        what: &str,
        known: &[&str],
        findings: &mut Findings,
    ) {
        if !self.may_be_mapping() {
            let fix = format!("its keys are {}", list(known, "and"));
            findings.error(
                Code::WrongShape,
                self.place,
                format!("{what} must be a mapping"),
                fix,
            );
        }
        self.no_repeats(findings);
        for (key, _) in self
            .fields()
            .filter(|(key, _)| !known.contains(&key.text()) && judged(key.text()))
        {
            if findings.has_one_at(key.place) {
                continue;
            }
            let fix = match nearest(key.text(), known.iter().copied()) {
                Some(near) => format!("did you mean {near}?"),
                None => format!(
                    "check its indentation; the keys here are {}",
                    known.join(", ")
                ),
            };
            let message = format!(
                "{} is not a key of {what}, so it does nothing",
                quoted(key.text())
            );
            findings.error(Code::UnknownField, key.place, message, fix);
        }
    }

    pub(crate) fn no_repeats(&self, findings: &mut Findings) {
        self.no_repeats_among(|_| true, findings);
    }

    pub(crate) fn no_repeats_among(&self, judged: impl Fn(&str) -> bool, findings: &mut Findings) {
        let mut seen = BTreeMap::new();
        for (key, value) in self.fields().filter(|(key, _)| judged(key.text())) {
            let Some((earlier, old)) = seen.insert(key.text(), (key, value)) else {
                continue;
            };
            let same = !value.text().is_empty() && old.text() == value.text();
            let message = format!(
                "{} is set again, which drops line {}'s value",
                quoted(key.text()),
                earlier.place.line
            );
            let fix = if key.text() == "kind" {
                "put --- between the documents"
            } else {
                "keep one of them"
            };
            let severity = if same {
                Severity::Warning
            } else {
                Severity::Error
            };
            findings.add(severity, Code::Reassigned, key.place, message, fix);
        }
    }

    /// Changes the text of every string in it, keys aside.
    pub(crate) fn rewrite(&mut self, change: &impl Fn(&Text) -> Traced) {
        match &mut self.value {
            Value::Text(text) => {
                self.traced = change(&self.traced);
                *text = traced::string(&self.traced);
            }
            Value::List(items) => {
                for item in items {
                    item.rewrite(change);
                }
            }
            Value::Map(entries) => {
                for (_, value) in entries {
                    value.rewrite(change);
                }
            }
            _ => {}
        }
    }
}
