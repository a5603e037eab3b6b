//! The CSRs that still need attention, and when each is next looked at.
//!
//! Memory is bounded in two steps. Past one allowance a CSR is no longer held but only noted, and
//! is fetched when its turn comes. Past another it is forgotten until the next list.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use super::allowance::{Allowance, Pool};
use super::queue::{End, Priority, Queue, Turn};
use super::received::Received;
use super::tracked::{Digests, Held, Next, Rank, Stage, Tracked};
use crate::controller::timers::Timers;
use crate::decision::{Answers, Bootstraps};
use crate::model::{Csr, Outcome};
use crate::text::limits;

/// About what a CSR takes in all the maps here when it is noted, names aside.
const NOTED_BYTES: usize = 600;
/// What more it takes when it is held, and how many more copies of its name.
const HELD_BYTES: usize = 1500;
const HELD_NAMES: usize = 4;
/// For each requester, whatever the limits. A kubelet has two requests at a time.
const ALWAYS_HELD: usize = 2;
const ALWAYS_NOTED: usize = 8;
/// The room that an empty table keeps after a flood.
const IDLE_CAPACITY: usize = 256;

static HELD: Pool = Pool::new(limits::HELD_REQUEST_BYTES);
static NOTED: Pool = Pool::new(limits::TRACKED_REQUEST_BYTES);

pub(super) struct Table {
    pub tracked: HashMap<Arc<str>, Box<Tracked>>,
    pub queue: Queue,
    pub timers: Timers,
    pub bootstraps: Bootstraps,
    /// Some CSR that needs attention has been forgotten since the last list began.
    pub has_forgotten: bool,
    held: Allowance<Rank>,
    /// By arrival, so that what a list brings back has its turn before it is forgotten again.
    noted: Allowance<u64>,
    arrivals: u64,
    lists: u32,
}

impl Table {
    pub(super) fn new() -> Self {
        Self {
            tracked: HashMap::new(),
            queue: Queue::default(),
            timers: Timers::default(),
            bootstraps: Bootstraps::default(),
            has_forgotten: false,
            held: Allowance::new(&HELD, ALWAYS_HELD),
            noted: Allowance::new(&NOTED, ALWAYS_NOTED),
            arrivals: 0,
            lists: 0,
        }
    }

    pub(super) fn digests(&self, csr: &Csr) -> Digests {
        let hasher = self.tracked.hasher();
        Digests {
            identity: hasher.hash_one((&csr.meta.uid, csr.outcome == Outcome::Pending)),
            version: hasher.hash_one(&csr.meta.resource_version),
        }
    }

    /// Takes a new CSR, or a new version of one, and queues it.
    pub(super) fn put(&mut self, Received { csr, bytes, .. }: Received) {
        let name = Arc::<str>::from(csr.meta.name.as_str());
        let digests = self.digests(&csr);
        match self.tracked.get_mut(&name) {
            Some(tracked) if tracked.digests.identity == digests.identity => {
                tracked.seen_in_list = self.lists;
                if tracked.stage == Stage::Done || tracked.digests == digests {
                    return;
                }
                tracked.update(&csr, digests, bytes);
            }
            _ => {
                self.remove(&name);
                self.arrivals += 1;
                let mut tracked = Tracked::new(name.clone(), &csr, self.arrivals, self.lists);
                tracked.update(&csr, digests, bytes);
                self.note(tracked);
            }
        }
        self.hold(&name, Arc::new(csr), Answers::default());
        self.enqueue(&name, End::Front);
        self.forget_excess();
    }

    fn note(&mut self, tracked: Tracked) {
        let name = tracked.name.clone();
        let applicant = tracked.applicant.as_ref().map_or("", |node| node.as_str());
        let bytes = NOTED_BYTES + name.len() + applicant.len();
        self.noted
            .add(&tracked.requester, tracked.arrival, name.clone(), bytes);
        self.tracked.insert(name, Box::new(tracked));
    }

    fn forget_excess(&mut self) {
        while let Some(name) = self.noted.excess() {
            let tracked = self.tracked.get(&name);
            if tracked.is_some_and(|tracked| tracked.stage != Stage::Done) {
                self.has_forgotten = true;
            }
            self.remove(&name);
        }
    }

    /// Keeps the CSR whole for as long as there is room.
    pub(super) fn hold(&mut self, name: &str, csr: Arc<Csr>, answers: Answers) {
        let Some(tracked) = self.tracked.get_mut(name) else {
            return;
        };
        let bytes = HELD_BYTES + HELD_NAMES * name.len() + csr.request.weight();
        self.held.remove(&tracked.requester, tracked.rank);
        tracked.rank = tracked.present_rank();
        self.held.add(
            &tracked.requester,
            tracked.rank,
            tracked.name.clone(),
            bytes,
        );
        if csr.outcome == Outcome::Pending {
            self.bootstraps.pending(&csr);
        }
        tracked.held = Some(Box::new(Held { csr, answers }));
        while let Some(name) = self.held.excess() {
            self.let_go(&name);
        }
    }

    fn let_go(&mut self, name: &str) {
        let Some(tracked) = self.tracked.get_mut(name) else {
            return;
        };
        tracked.held = None;
        self.held.remove(&tracked.requester, tracked.rank);
        self.bootstraps.gone(name);
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.let_go(name);
        let Some(tracked) = self.tracked.remove(name) else {
            return;
        };
        self.timers.cancel(name);
        self.noted.remove(&tracked.requester, tracked.arrival);
        if let Stage::Queued(position) = tracked.stage {
            self.queue.remove(position, &tracked.requester);
        }
        if self.tracked.is_empty() {
            self.tracked.shrink_to(IDLE_CAPACITY);
        }
    }

    pub(super) fn list_began(&mut self) {
        self.lists = self.lists.wrapping_add(1);
        self.has_forgotten = false;
    }

    /// What has not been seen since the list began is gone.
    pub(super) fn list_ended(&mut self) {
        for name in self.names(|tracked| tracked.seen_in_list != self.lists) {
            self.remove(&name);
        }
    }

    pub(super) fn names(&self, is_wanted: impl Fn(&Tracked) -> bool) -> Vec<Arc<str>> {
        self.tracked
            .values()
            .filter(|tracked| is_wanted(tracked))
            .map(|tracked| tracked.name.clone())
            .collect()
    }

    /// One that is queued already keeps its place, unless its priority has changed.
    pub(super) fn enqueue(&mut self, name: &str, end: End) {
        let Some(tracked) = self.tracked.get_mut(name) else {
            return;
        };
        let priority = tracked.priority();
        if let Stage::Queued(position) = tracked.stage {
            if position.priority == priority {
                return;
            }
            self.queue.remove(position, &tracked.requester);
        }
        let name = tracked.name.clone();
        tracked.stage = Stage::Queued(self.queue.push(priority, &tracked.requester, name, end));
    }

    /// For timers that are due. Answers are dropped, so that nothing is denied on an old one.
    pub(super) fn wake_all(&mut self, names: &[Arc<str>]) {
        for name in names {
            let Some(tracked) = self.tracked.get_mut(name) else {
                continue;
            };
            tracked.forget_answers();
            if matches!(tracked.stage, Stage::Idle | Stage::BackingOff) {
                self.enqueue(name, End::Back);
            }
        }
    }

    pub(super) fn next_turn(&mut self) -> Option<Turn> {
        let turn = self.queue.pop()?;
        let is_resumed = turn.resumed_with.is_some();
        if !is_resumed && let Some(tracked) = self.tracked.get_mut(&turn.name) {
            tracked.stage = Stage::Busy(turn.id);
        }
        Some(turn)
    }

    /// The turn's CSR, unless it has changed meanwhile.
    pub(super) fn still_in(&mut self, turn: &Turn) -> Option<&mut Tracked> {
        let tracked = self.tracked.get_mut(&turn.name)?;
        (tracked.stage == Stage::Busy(turn.id)).then_some(tracked)
    }

    pub(super) fn end_turn(&mut self, turn: Turn, Next { stage, timer }: Next) {
        if let Some(tracked) = self.still_in(&turn) {
            tracked.stage = stage;
            // A sweep must not put off an earlier timer, which may be the one for DNS.
            let keeps_earlier_timer = stage == Stage::Idle && timer.is_some();
            if !keeps_earlier_timer {
                self.timers.cancel(&turn.name);
            }
            if let Some(pause) = timer {
                self.timers.wake_within(turn.name.clone(), pause);
            }
            if stage == Stage::Done {
                self.let_go(&turn.name);
            }
        }
        self.queue.end(turn);
    }

    /// Ends a turn that could not become a slow one, and queues its CSR for one.
    pub(super) fn requeue_as_slow(&mut self, turn: Turn) {
        if let Some(tracked) = self.tracked.get_mut(&turn.name) {
            let name = turn.name.clone();
            let position = self
                .queue
                .push(Priority::Slow, &tracked.requester, name, End::Back);
            tracked.stage = Stage::Queued(position);
        }
        self.queue.end(turn);
    }

    /// Empties the queue unjudged, on a replica that may not judge.
    pub(super) fn drain_unjudged(&mut self) {
        while let Some(turn) = self.next_turn() {
            if let Some(tracked) = self.still_in(&turn) {
                tracked.forget_answers();
            }
            self.end_turn(turn, Next::IDLE);
        }
    }

    /// Only the leader counts what is waiting.
    pub(super) fn stop_counting_waits(&mut self) {
        for tracked in self.tracked.values_mut() {
            tracked.waiting = None;
        }
    }

    pub(super) fn oldest_waiting(&self) -> Option<&Tracked> {
        self.tracked
            .values()
            .map(Box::as_ref)
            .filter(|tracked| tracked.waiting.is_some())
            .min_by_key(|tracked| tracked.created_at)
    }
}
