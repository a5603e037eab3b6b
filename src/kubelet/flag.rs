//! One of a kubelet's flags.

use super::TextPlace;

/// A flag that arrived whole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Flag {
    pub name: String,
    pub value: Option<String>,
    pub place: TextPlace,
}

impl Flag {
    /// A flag given bare is a boolean that is on.
    pub(super) fn value(&self) -> &str {
        self.value.as_deref().unwrap_or("true")
    }
}
