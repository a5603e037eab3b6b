//! Writes a value into YAML text.

use std::fmt::Display;

/// A JSON string is a YAML string.
pub(super) fn quoted(value: impl Display) -> String {
    serde_json::Value::from(value.to_string()).to_string()
}
