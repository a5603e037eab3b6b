//! When a request that waits gets an Event: not for a wait of a moment, and again whenever its cause
//! changes, so that the newest Event has the present one.

use std::time::Duration;

use crate::controller::reporter::ROUND;
use crate::decision::{Decision, Reason};
use crate::model::digest;

/// A shorter wait is the usual time that a source takes to show a new machine.
const MOMENT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct WaitEvents {
    /// A digest of what was last to be said.
    cause: Option<u64>,
    /// How often that has changed.
    changes: u32,
    is_owed: bool,
    /// The reason of the last Event, and the one that was last written on the request.
    told: Option<Reason>,
    written: Option<Reason>,
}

impl WaitEvents {
    /// Says whether the cause is new, or is due to be said again. `age` is the request's.
    pub(super) fn note(&mut self, decision: &Decision, age: Duration) -> bool {
        // An error may have the time or a port in it.
        let words = decision.message.replace(|c: char| c.is_ascii_digit(), "");
        let cause = Some(digest((words, age.as_secs() / ROUND.as_secs())));
        if cause == self.cause {
            return false;
        }
        self.cause = cause;
        self.changes += 1;
        self.is_owed = false;
        true
    }

    /// The rate limit has room for an Event of the present cause.
    pub(super) fn owe(&mut self) {
        self.is_owed = true;
    }

    /// The round for an Event, if one is to be made now. A new leader gets the same, and so repeats none.
    pub(super) fn take_due(&mut self, reason: Reason, age: Duration) -> Option<u64> {
        if !self.is_owed || age < MOMENT {
            return None;
        }
        self.is_owed = false;
        self.told = Some(reason);
        Some(digest((self.cause, self.changes)))
    }

    /// The reason of the last Event, once. So the rate limit on Events bounds these writes too.
    pub(super) fn take_unwritten(&mut self) -> Option<Reason> {
        if self.written == self.told {
            return None;
        }
        self.written = self.told;
        self.written
    }

    /// When to look again, even if nothing changes.
    pub(super) fn next_look(&self, age: Duration) -> Duration {
        if self.is_owed {
            MOMENT.saturating_sub(age)
        } else {
            ROUND - Duration::from_secs(age.as_secs() % ROUND.as_secs())
        }
    }
}
