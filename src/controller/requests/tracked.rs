//! What is kept of one CSR.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use prometheus::IntGauge;
use tokio::time::Instant;

use super::callbacks::Callbacks;
use super::queue::{Priority, QueuePosition};
use super::received::USUAL_NAME_BYTES;
use super::report;
use super::sweep::Precheck;
use super::wait_events::WaitEvents;
use crate::controller::Context;
use crate::controller::departures::Departures;
use crate::controller::listings::Awaited;
use crate::controller::status::Listed;
use crate::decision::{Answers, Decision, Question, Reason, Verdict};
use crate::fleet::Fleet;
use crate::model::{Csr, HostName, NodeRef};

/// A bootstrap that has waited for something else takes no list that is older than this.
const OLDEST_LISTING: Duration = Duration::from_secs(10);
/// A kubelet's CSR is 2 KiB of JSON, and one with a few hundred SANs this much.
const HEAVY_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// Judged; new evidence or its timer queues it again.
    Idle,
    Queued(QueuePosition),
    /// In the turn of this number.
    Busy(i64),
    /// Only its timer or a new version queues it again.
    BackingOff,
    /// Approved by another and compared with the policy, or impossible to write to.
    Done,
}

/// Where a CSR goes when its turn ends.
#[derive(Clone, Copy)]
pub(super) struct Next {
    pub stage: Stage,
    pub timer: Option<Duration>,
}

impl Next {
    pub(super) const IDLE: Self = Self::idle(None);
    pub(super) const DONE: Self = Self {
        stage: Stage::Done,
        timer: None,
    };

    pub(super) const fn idle(timer: Option<Duration>) -> Self {
        Self {
            stage: Stage::Idle,
            timer,
        }
    }

    pub(super) fn back_off(pause: Duration) -> Self {
        Self {
            stage: Stage::BackingOff,
            timer: Some(pause),
        }
    }
}

/// Of a requester's CSRs that are held, the lowest is let go first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    is_unjudged: bool,
    /// A list brings CSRs by name, and not by age.
    created_at: Option<Timestamp>,
    arrival: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Digests {
    /// Of its UID, and of whether it is pending.
    pub identity: u64,
    pub version: u64,
}

/// A whole CSR, with the answers to its questions so far.
pub(super) struct Held {
    pub csr: Arc<Csr>,
    pub answers: Answers,
}

impl Held {
    /// Leaves the CSR, and takes the answers.
    pub(super) fn take(&mut self) -> Self {
        Self {
            csr: self.csr.clone(),
            answers: std::mem::take(&mut self.answers),
        }
    }
}

pub(super) struct Tracked {
    pub name: Arc<str>,
    pub requester: Arc<str>,
    pub arrival: u64,
    /// As of when it was last held.
    pub rank: Rank,
    /// The number of the last list during which it was seen.
    pub seen_in_list: u32,
    pub digests: Digests,
    pub bytes: usize,
    /// Something in it that its requester chose may be why a write fails.
    pub is_odd: bool,
    pub created_at: Option<Timestamp>,
    pub seen: Instant,
    /// The node that a bootstrap is for.
    pub applicant: Option<HostName>,
    pub held: Option<Box<Held>>,
    pub stage: Stage,
    /// As of its last verdict, or of the last sweep since.
    pub precheck: Option<Precheck>,
    /// Nothing is known against it but an outage.
    pub is_likely_sound: bool,
    /// It is to be judged again when the evidence is known to be current as of a later time.
    pub awaits_freshness: bool,
    /// Kept from when it would first pass until something else is against it again.
    pub awaited_listings: Option<Box<Awaited>>,
    pub callbacks: Option<Box<Callbacks>>,
    /// The latest is last.
    reported: Vec<(Verdict, Reason)>,
    pub waiting: Option<Waiting>,
    pub wait_events: WaitEvents,
    pub failures: u32,
    /// Why its verdict could not be written, once that has lasted.
    pub write_fault: Option<Box<str>>,
    pub waited_on: Option<Box<NodeRef>>,
}

impl Tracked {
    pub(super) fn new(name: Arc<str>, csr: &Csr, arrival: u64, list: u32) -> Self {
        let applicant = csr.request.applicant.as_deref();
        Self {
            name,
            requester: csr.request.username.as_str().into(),
            arrival,
            rank: Rank::default(),
            seen_in_list: list,
            digests: Digests::default(),
            bytes: 0,
            is_odd: false,
            created_at: csr.request.created_at,
            seen: Instant::now(),
            applicant: applicant.map(|applicant| applicant.node.clone()),
            held: None,
            stage: Stage::Idle,
            precheck: None,
            is_likely_sound: true,
            awaits_freshness: false,
            awaited_listings: None,
            callbacks: None,
            reported: Vec::new(),
            waiting: None,
            wait_events: WaitEvents::default(),
            failures: 0,
            write_fault: None,
            waited_on: None,
        }
    }

    /// Takes what may differ between two versions of a CSR.
    pub(super) fn update(&mut self, csr: &Csr, digests: Digests, bytes: usize) {
        self.digests = digests;
        self.bytes = bytes;
        self.is_odd = !csr.bare || bytes > HEAVY_BYTES || self.name.len() > USUAL_NAME_BYTES;
        if self.waited_on.is_none() {
            self.waited_on = csr.waited_on().map(Box::new);
        }
    }

    pub(super) fn present_rank(&self) -> Rank {
        Rank {
            is_unjudged: self.precheck.is_none(),
            created_at: self.created_at,
            arrival: self.arrival,
        }
    }

    pub(super) fn priority(&self) -> Priority {
        if self.bytes > HEAVY_BYTES {
            Priority::Heavy
        } else if self.is_likely_sound || self.held.is_some() {
            // To judge what is held costs no call, so it can always be tried.
            Priority::LikelySound
        } else {
            Priority::Slow
        }
    }

    /// A Node that was in a bootstrap's way counts even if it went before the first verdict.
    pub(super) fn note_missed_wait(&mut self, departures: &Departures, fleet: &Fleet) {
        if self.waited_on.is_none()
            && self.reported.is_empty()
            && let Some(applicant) = &self.applicant
            && let Some(created_at) = self.created_at
        {
            self.waited_on = departures.since(created_at, applicant, fleet).map(Box::new);
        }
    }

    /// From when a source's list must be, for this bootstrap to be approved on it.
    pub(super) fn needs_listings_since(&self) -> Instant {
        match &self.awaited_listings {
            Some(awaited) => awaited.since,
            None => self.seen + self.seen.elapsed().saturating_sub(OLDEST_LISTING),
        }
    }

    /// Notes which sources the last verdict waits for, if any.
    pub(super) fn await_listings(&mut self, questions: &BTreeSet<Question>, since: Instant) {
        let sources: Vec<_> = questions.iter().filter_map(Question::source).collect();
        if !sources.is_empty() {
            self.awaited_listings = Some(Box::new(Awaited { sources, since }));
        } else if questions.is_empty() {
            self.awaited_listings = None;
        }
    }

    pub(super) fn forget_answers(&mut self) {
        if let Some(held) = &mut self.held {
            held.answers = Answers::default();
        }
    }

    /// Says whether this is the first time for the verdict and reason.
    pub(super) fn mark_reported(&mut self, decision: &Decision) -> bool {
        let latest = (decision.verdict, decision.reason);
        let is_new = !self.reported.contains(&latest);
        self.reported.retain(|earlier| *earlier != latest);
        self.reported.push(latest);
        is_new
    }

    pub(super) fn last_reported(&self) -> Option<Verdict> {
        self.reported.last().map(|(verdict, _)| *verdict)
    }

    pub(super) fn count_if_waiting(&mut self, decision: &Decision, context: &Context) {
        self.waiting = None;
        if decision.verdict != Verdict::Wait {
            return;
        }
        let gauge = context
            .metrics
            .pending
            .with_label_values(&[decision.reason.as_str()]);
        gauge.inc();
        let age = (self.created_at, self.name.clone());
        let board = context.board.borrow();
        self.waiting = Some(Waiting {
            gauge,
            _listed: board.list_wait(age, || report::name(&self.name), decision),
        });
    }
}

/// Counts a CSR in a gauge, and in the status, for as long as it lives.
pub(super) struct Waiting {
    gauge: IntGauge,
    _listed: Listed,
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.gauge.dec();
    }
}
