//! As of when the sources and watches are known to be current, and the asking for more.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use tokio::sync::watch;
use tokio::time::Instant;

use crate::cluster::WantedAsOf;

/// How often the process shows that it is running.
pub(crate) const PULSE: Duration = Duration::from_millis(250);
/// A longer gap is a pause: a stopped process, a suspended machine, or a step of the clock.
pub(crate) const PAUSE: Duration = Duration::from_millis(1250);

/// When each was last known to be as it seems. `None` for one that has not been tried, and so is silent.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct ConfirmedTimes {
    /// The oldest of the sources.
    pub sources: Option<Instant>,
    /// The same, except that a source which is asked at intervals counts until its next list is due.
    pub sources_due: Option<Instant>,
    pub nodes: Option<Instant>,
    pub api: Option<Instant>,
    pub clock: Option<Instant>,
}

pub(crate) struct Freshness {
    pub marks: watch::Sender<ConfirmedTimes>,
    /// For the sources and the Nodes.
    demand: watch::Sender<Instant>,
    /// The same for the ledger, which few requests need confirmed.
    pub ledger: watch::Sender<Instant>,
    /// When the last pause ended, or else the start. Everything is asked to be current as of then.
    resumed: watch::Sender<Instant>,
    pulse: Mutex<(Instant, SystemTime)>,
}

impl Freshness {
    /// `started` is when the files were read.
    pub fn new(started: Instant) -> Self {
        let pulse = Mutex::new((started, SystemTime::now()));
        Self {
            marks: watch::Sender::default(),
            demand: watch::Sender::new(started),
            ledger: watch::Sender::new(started),
            resumed: watch::Sender::new(started),
            pulse,
        }
    }

    pub fn demands(&self) -> WantedAsOf {
        self.demand.subscribe()
    }

    pub fn resumptions(&self) -> WantedAsOf {
        self.resumed.subscribe()
    }

    /// Has the sources and the Nodes confirmed.
    pub fn demand(&self) {
        self.demand.send_replace(Instant::now());
    }

    pub fn mark(&self, change: impl FnOnce(&mut ConfirmedTimes)) {
        self.marks.send_if_modified(|marks| {
            let before = *marks;
            change(marks);
            *marks != before
        });
    }

    /// The time since which the sources and the Nodes have all answered or been confirmed.
    pub fn as_of(&self) -> Option<Instant> {
        let marks = self.marks.borrow();
        marks.sources.min(marks.nodes)
    }

    /// Notices a pause that has just ended, whichever task is the first to run. Gives the end of the last one.
    pub fn resumed(&self) -> Instant {
        let (now, wall) = (Instant::now(), SystemTime::now());
        let (last, last_wall) = std::mem::replace(
            &mut *self.pulse.lock().unwrap_or_else(PoisonError::into_inner),
            (now, wall),
        );
        if now - last > PAUSE
            || wall
                .duration_since(last_wall)
                .unwrap_or_else(|back| back.duration())
                > PAUSE
        {
            self.resumed.send_replace(now);
            self.demand.send_replace(now);
            self.ledger.send_replace(now);
        }
        *self.resumed.borrow()
    }

    /// Whether anything may be decided: the clock has been read, and all is current again after the last pause.
    pub fn is_settled(&self) -> bool {
        let (resumed, marks) = (self.resumed(), *self.marks.borrow());
        marks.clock >= Some(resumed)
            && [marks.sources_due, marks.nodes, marks.api]
                .into_iter()
                .flatten()
                .all(|at| at >= resumed)
    }

    /// When the answer of what has just failed stopped being current: now, unless a pause hid the failure.
    pub fn stale_since(&self, as_of: Option<Instant>) -> Instant {
        as_of
            .filter(|at| *at < self.resumed())
            .unwrap_or_else(Instant::now)
    }
}
