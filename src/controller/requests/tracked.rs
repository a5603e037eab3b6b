//! What is kept of one CSR.

use std::sync::Arc;

use jiff::Timestamp;
use prometheus::IntGauge;
use tokio::time::Instant;

use super::queue::{Priority, QueuePosition};
use super::sweep::Precheck;
use crate::decision::{Answers, Reason, Verdict};
use crate::model::{Csr, HostName, NodeRef};

/// A kubelet's CSR is 2 KiB of JSON, and one with a few hundred SANs this much.
const HEAVY: usize = 32 << 10;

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

/// Whether it has yet to be judged, its age and its arrival. A list brings CSRs by name, and not by age.
pub(super) type Rank = (bool, Option<Timestamp>, u64);

pub(super) struct Held {
    pub csr: Arc<Csr>,
    pub answers: Answers,
}

pub(super) struct Tracked {
    pub name: Arc<str>,
    pub requester: Arc<str>,
    pub arrival: u64,
    /// Of a requester's CSRs that are held, the lowest is let go first.
    pub rank: Rank,
    /// The last list during which it was seen.
    pub list: u32,
    pub digests: (u64, u64),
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
    /// What has been reported of it.
    pub said: Vec<(Verdict, Reason)>,
    pub waiting: Option<Waiting>,
    pub failures: u32,
    pub waited_on: Option<Box<NodeRef>>,
}

impl Tracked {
    pub fn new(name: Arc<str>, csr: &Csr, arrival: u64, list: u32) -> Self {
        Self {
            name,
            requester: csr.request.username.as_str().into(),
            arrival,
            rank: Rank::default(),
            list,
            digests: (0, 0),
            bytes: 0,
            is_odd: false,
            created_at: csr.request.created_at,
            seen: Instant::now(),
            applicant: csr
                .request
                .applicant
                .as_deref()
                .map(|applicant| applicant.node.clone()),
            held: None,
            stage: Stage::Idle,
            precheck: None,
            is_likely_sound: true,
            awaits_freshness: false,
            said: Vec::new(),
            waiting: None,
            failures: 0,
            waited_on: None,
        }
    }

    /// Takes what may differ between two versions of a CSR.
    pub fn update(&mut self, csr: &Csr, digests: (u64, u64), bytes: usize) {
        (self.digests, self.bytes) = (digests, bytes);
        self.is_odd = !csr.bare || bytes > HEAVY || self.name.len() > 253;
        self.waited_on = self
            .waited_on
            .take()
            .or_else(|| csr.waited_on().map(Box::new));
    }

    /// To judge what is held costs no call, so it can always be tried.
    pub fn priority(&self) -> Priority {
        match (
            self.bytes > HEAVY,
            self.held.is_some() || self.is_likely_sound,
        ) {
            (true, _) => Priority::Heavy,
            (false, true) => Priority::LikelySound,
            (false, false) => Priority::Slow,
        }
    }
}

/// Counts a CSR in a gauge for as long as it lives.
pub(super) struct Waiting(IntGauge);

impl Waiting {
    pub fn new(gauge: IntGauge) -> Self {
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.dec();
    }
}
