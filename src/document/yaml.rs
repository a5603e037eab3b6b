use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::{self, DeserializeOwned, Visitor};
use serde_saphyr::{Error, Options, UserMessageFormatter};

use super::Diagnostic;
use crate::limits;
use crate::names::BadValue;
use crate::text::{Quoted, clip};

/// Carries a hint through serde, whose errors are only text.
const HINT_MARK: &str = " [hint] ";

/// Reads one YAML or JSON document. `shape` tells the reader what a right file looks like.
pub fn parse_yaml<T: DeserializeOwned>(text: &str, shape: &str) -> Result<T, Diagnostic> {
    serde_saphyr::from_str_with_options::<Option<T>>(text, options())
        .map_err(|error| explain(&error, shape))?
        .ok_or_else(|| Diagnostic::new("the file is empty", shape))
}

/// Reads documents parted by `---`.
pub fn parse_yaml_stream<T: DeserializeOwned>(text: &str, shape: &str) -> Result<Vec<T>, Diagnostic> {
    serde_saphyr::from_multiple_with_options(text, options()).map_err(|error| explain(&error, shape))
}

/// The size of a file bounds its plain content, so only nesting and aliases need a budget.
fn options() -> Options {
    let mut budget = serde_saphyr::Budget::default();
    budget.max_depth = limits::YAML_DEPTH;
    budget.max_events = usize::MAX;
    budget.max_nodes = usize::MAX;
    budget.max_documents = usize::MAX;
    budget.max_merge_keys = usize::MAX;
    budget.max_aliases = limits::YAML_ALIAS_EVENTS;
    budget.enforce_alias_anchor_ratio = false;
    let mut options = Options::default();
    options.budget = Some(budget);
    options.alias_limits.max_total_replayed_events = limits::YAML_ALIAS_EVENTS;
    options.with_snippet = false;
    options.emit_comments = false;
    options.strict_booleans = true;
    options
}

fn explain(error: &Error, shape: &str) -> Diagnostic {
    use serde_saphyr::MessageFormatter;

    let said = UserMessageFormatter.format_message(error);
    let found = match (error, said.split_once(HINT_MARK)) {
        (_, Some((problem, hint))) => Diagnostic::new(problem, hint),
        (Error::SerdeUnknownField { field, expected, .. }, _) => unknown("key", field, expected),
        (Error::SerdeUnknownVariant { variant, expected, .. }, _) => unknown("choice", variant, expected),
        (Error::SerdeMissingField { field, .. }, _) => {
            Diagnostic::new(format!("the key {} is missing", Quoted(field)), shape)
        }
        _ if is_past_limit(error, &said) => Diagnostic::new(
            format!(
                "the YAML is past a limit: {} levels of nesting, or aliases that expand to {} values or 64 MiB",
                limits::YAML_DEPTH,
                limits::YAML_ALIAS_EVENTS
            ),
            "write it flatter, and with fewer aliases",
        ),
        _ => Diagnostic::new(clip(said.into_owned(), 400), shape),
    };
    match error.location() {
        Some(place) => found.at(place),
        None => found,
    }
}

/// A limit met inside an alias comes back as text within another error.
fn is_past_limit(error: &Error, said: &str) -> bool {
    matches!(error, Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. })
        || ["recursion limit", "budget breached", "replay limit", "too large or too complex"]
            .iter()
            .any(|phrase| said.contains(phrase))
}

fn unknown(what: &str, given: &str, expected: &[&str]) -> Diagnostic {
    let squeezed = |word: &str| word.replace(['_', '-'], "").trim_end_matches('s').to_lowercase();
    let hint = match expected.iter().find(|known| squeezed(known) == squeezed(given)) {
        Some(near) => format!("did you mean {}?", Quoted(near)),
        None => format!("use one of: {}", expected.join(", ")),
    };
    Diagnostic::new(format!("unknown {what} {}", Quoted(given)), hint)
}

/// Parses inside the visitor, where the deserializer still knows the value's place.
pub struct TextVisitor<T>(pub PhantomData<T>);

impl<T: FromStr<Err = BadValue>> Visitor<'_> for TextVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(|bad: BadValue| E::custom(format!("{}{HINT_MARK}{}", bad.problem, bad.hint)))
    }
}
