//! The error of every type that parses from text.

use super::Quoted;

/// Text that is not the kind of value it should be.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}; {hint}")]
pub struct BadValue {
    pub problem: String,
    /// What to write instead.
    pub hint: String,
}

impl BadValue {
    /// `kind` reads after "is not", as in "a host name".
    pub fn new(value: &str, kind: &str, hint: impl Into<String>) -> Self {
        Self {
            problem: format!("{} is not {kind}", Quoted(value)),
            hint: hint.into(),
        }
    }
}
