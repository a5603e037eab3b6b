//! Small validated values: host names, addresses, labels and taints.

mod address;
mod host;
mod label;
mod labels;
mod taint;

pub use address::{Address, Network, is_link_local};
pub use host::{HostName, first_label, is_node_name};
pub use label::{LabelKey, LabelValue, kubelet_may_set};
pub use labels::Labels;
pub use taint::{Effect, JOIN_TAINT_KEY, Taint};

use crate::text::Quoted;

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
        Self { problem: format!("{} is not {kind}", Quoted(value)), hint: hint.into() }
    }
}
