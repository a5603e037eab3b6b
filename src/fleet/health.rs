//! Whether a source or a watch is answering, and how old its last answer is.

use std::time::Duration;

use jiff::Timestamp;

/// How a source, or a watch on the cluster, is doing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Health {
    /// Its first attempt has not ended.
    #[default]
    Untried,
    Up,
    Failing {
        /// One printable line.
        error: String,
        /// When its last good answer stopped being current. `None` if it has never answered.
        stale_since: Option<Timestamp>,
    },
}

impl Health {
    pub fn is_up(&self) -> bool {
        *self == Self::Up
    }

    pub fn is_failing(&self) -> bool {
        matches!(self, Self::Failing { .. })
    }

    /// Whether there is an answer that an approval may rest on.
    pub fn is_usable(&self, now: Timestamp, max_stale: Duration) -> bool {
        match self {
            Self::Up => true,
            Self::Untried
            | Self::Failing {
                stale_since: None, ..
            } => false,
            Self::Failing {
                stale_since: Some(since),
                ..
            } => now.duration_since(*since).unsigned_abs() < max_stale,
        }
    }

    /// The state after a failure. Repeated failures do not make the last answer younger.
    pub fn failed(&self, error: String, now: Timestamp) -> Self {
        let stale_since = match self {
            Self::Untried => None,
            Self::Up => Some(now),
            Self::Failing { stale_since, .. } => *stale_since,
        };
        Self::Failing { error, stale_since }
    }
}
