//! As of when the sources and watches are known to be current, and the asking for a later time.
//!
//! Each of them reports the time as of which it was last confirmed, and listens for the time as of
//! which it is wanted. After a pause of the process nothing is trusted until it is confirmed again.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use tokio::sync::watch;
use tokio::time::Instant;

use crate::cluster::WantedAsOf;

/// How often the process shows that it is running.
pub(crate) const PULSE: Duration = Duration::from_millis(250);
/// A longer gap is a pause: a stopped process, a suspended machine, or a step of the clock.
pub(crate) const PAUSE: Duration = Duration::from_millis(1250);

/// When each was last confirmed. `None` for one that has not been tried, and so counts as silent.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct ConfirmedTimes {
    /// The oldest of the sources.
    pub sources: Option<Instant>,
    /// The same, except that a source which is polled counts until its next list is due.
    pub sources_due: Option<Instant>,
    pub nodes: Option<Instant>,
    /// The API server's addresses.
    pub api: Option<Instant>,
    /// The API server's clock.
    pub clock: Option<Instant>,
}

pub(crate) struct Freshness {
    /// What has been confirmed, and when.
    pub marks: watch::Sender<ConfirmedTimes>,
    /// As of when the sources and the Nodes are wanted.
    wanted_as_of: watch::Sender<Instant>,
    /// As of when the ledger is wanted. It stands apart, since few requests need it confirmed.
    pub ledger: watch::Sender<Instant>,
    /// When the last pause ended, or else the start. Everything is wanted as of then.
    resumed_at: watch::Sender<Instant>,
    last_pulse: Mutex<Pulse>,
}

/// A moment at which the process ran, by both clocks. The monotonic one stands still while the
/// machine is suspended.
#[derive(Clone, Copy)]
struct Pulse {
    monotonic: Instant,
    wall: SystemTime,
}

impl Pulse {
    fn at(monotonic: Instant) -> Self {
        Self {
            monotonic,
            wall: SystemTime::now(),
        }
    }

    fn is_a_pause_after(self, earlier: Self) -> bool {
        let wall_gap = match self.wall.duration_since(earlier.wall) {
            Ok(forward) => forward,
            Err(backward) => backward.duration(),
        };
        self.monotonic - earlier.monotonic > PAUSE || wall_gap > PAUSE
    }
}

impl Freshness {
    /// `started` is when the files were read.
    pub(crate) fn new(started: Instant) -> Self {
        Self {
            marks: watch::Sender::default(),
            wanted_as_of: watch::Sender::new(started),
            ledger: watch::Sender::new(started),
            resumed_at: watch::Sender::new(started),
            last_pulse: Mutex::new(Pulse::at(started)),
        }
    }

    /// For the sources and the watch on Nodes to listen to.
    pub(crate) fn demands(&self) -> WantedAsOf {
        self.wanted_as_of.subscribe()
    }

    /// For what must be confirmed only after a pause.
    pub(crate) fn resumptions(&self) -> WantedAsOf {
        self.resumed_at.subscribe()
    }

    /// Asks that the sources and the Nodes be confirmed as of now.
    pub(crate) fn demand(&self) {
        self.wanted_as_of.send_replace(Instant::now());
    }

    /// Asks that the ledger be confirmed as of now.
    pub(super) fn demand_ledger(&self) {
        self.ledger.send_replace(Instant::now());
    }

    /// Records a confirmation. Listeners wake only if a time has changed.
    pub(crate) fn mark(&self, change: impl FnOnce(&mut ConfirmedTimes)) {
        self.marks.send_if_modified(|confirmed| {
            let before = *confirmed;
            change(confirmed);
            *confirmed != before
        });
    }

    /// The time since which the sources and the Nodes have all answered or been confirmed.
    pub(crate) fn as_of(&self) -> Option<Instant> {
        let confirmed = self.marks.borrow();
        confirmed.sources.min(confirmed.nodes)
    }

    /// When the last pause ended. Each call is also a pulse, so whichever task runs first after a
    /// pause notices it.
    pub(crate) fn resumed(&self) -> Instant {
        let pulse = Pulse::at(Instant::now());
        if pulse.is_a_pause_after(self.swap_pulse(pulse)) {
            self.resumed_at.send_replace(pulse.monotonic);
            self.wanted_as_of.send_replace(pulse.monotonic);
            self.ledger.send_replace(pulse.monotonic);
        }
        *self.resumed_at.borrow()
    }

    fn swap_pulse(&self, pulse: Pulse) -> Pulse {
        let mut last = self
            .last_pulse
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut last, pulse)
    }

    /// Whether anything may be decided: since the last pause the clock has been read, and all that
    /// has ever been tried has been confirmed.
    pub(crate) fn is_settled(&self) -> bool {
        let resumed_at = self.resumed();
        let confirmed = *self.marks.borrow();
        let tried = [confirmed.sources_due, confirmed.nodes, confirmed.api];
        confirmed.clock.is_some_and(|at| at >= resumed_at)
            && tried.into_iter().flatten().all(|at| at >= resumed_at)
    }

    /// For something that has just failed, and was last confirmed `as_of`: when its answer stopped
    /// being current. That is now, unless a pause may have hidden the failure.
    pub(crate) fn stale_since(&self, as_of: Option<Instant>) -> Instant {
        match as_of {
            Some(as_of) if as_of < self.resumed() => as_of,
            _ => Instant::now(),
        }
    }
}
