//! The CSRs that still need attention, and when each is next looked at. Memory is bounded in two steps: past one
//! allowance a CSR is only noted, and fetched when its turn comes; past another it is forgotten until the next list.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use super::allowance::Allowance;
use super::queue::{Priority, Queue, Turn};
use super::received::Received;
use super::tracked::{Held, Rank, Stage, Tracked};
use crate::controller::timers::Timers;
use crate::decision::{Answers, Bootstraps};
use crate::model::{Csr, Outcome};
use crate::text::limits;

/// About what a CSR takes in all the maps here when it is noted, and what more when it is held, names aside.
const NOTED_BYTES: usize = 600;
const HELD_BYTES: usize = 1500;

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
    pub fn new() -> Self {
        let (tracked, queue, timers, bootstraps) = Default::default();
        let held = Allowance::new(limits::HELD_REQUEST_BYTES, 2);
        let noted = Allowance::new(limits::TRACKED_REQUEST_BYTES, 8);
        Self {
            tracked,
            queue,
            timers,
            bootstraps,
            has_forgotten: false,
            held,
            noted,
            arrivals: 0,
            lists: 0,
        }
    }

    /// A digest of which CSR this is with its outcome, and one of its version.
    pub fn digests(&self, csr: &Csr) -> (u64, u64) {
        let (hasher, is_pending) = (self.tracked.hasher(), csr.outcome == Outcome::Pending);
        (
            hasher.hash_one((&csr.meta.uid, is_pending)),
            hasher.hash_one(&csr.meta.resource_version),
        )
    }

    /// Takes a new CSR, or a new version of one.
    pub fn put(&mut self, Received { csr, bytes, .. }: Received) {
        let (name, digests) = (Arc::<str>::from(csr.meta.name.as_str()), self.digests(&csr));
        match self
            .tracked
            .get_mut(&name)
            .filter(|known| known.digests.0 == digests.0)
        {
            Some(known) => {
                known.list = self.lists;
                if known.stage == Stage::Done || known.digests == digests {
                    return;
                }
                known.update(&csr, digests, bytes);
            }
            None => {
                self.remove(&name);
                self.arrivals += 1;
                let known = Tracked::new(name.clone(), &csr, self.arrivals, self.lists);
                let weight = NOTED_BYTES
                    + name.len()
                    + known
                        .applicant
                        .as_ref()
                        .map_or(0, |node| node.as_str().len());
                self.noted.set(
                    &known.requester,
                    known.arrival,
                    Some((name.clone(), weight)),
                );
                self.tracked
                    .entry(name.clone())
                    .or_insert(Box::new(known))
                    .update(&csr, digests, bytes);
            }
        }
        self.hold(&name, Arc::new(csr), Answers::default());
        self.enqueue(&name, true);
        while let Some(name) = self.noted.excess() {
            self.has_forgotten |= self
                .tracked
                .get(&name)
                .is_some_and(|known| known.stage != Stage::Done);
            self.remove(&name);
        }
    }

    /// Keeps the CSR whole for as long as there is room.
    pub fn hold(&mut self, name: &str, csr: Arc<Csr>, answers: Answers) {
        let Some(known) = self.tracked.get_mut(name) else {
            return;
        };
        let weight = HELD_BYTES + 4 * name.len() + csr.request.weight();
        self.held.set(&known.requester, known.rank, None);
        known.rank = (known.precheck.is_none(), known.created_at, known.arrival);
        self.held.set(
            &known.requester,
            known.rank,
            Some((known.name.clone(), weight)),
        );
        if csr.outcome == Outcome::Pending {
            self.bootstraps.pending(&csr);
        }
        known.held = Some(Box::new(Held { csr, answers }));
        while let Some(name) = self.held.excess() {
            self.let_go(&name);
        }
    }

    fn let_go(&mut self, name: &str) {
        let Some(known) = self.tracked.get_mut(name) else {
            return;
        };
        known.held = None;
        self.held.set(&known.requester, known.rank, None);
        self.bootstraps.gone(name);
    }

    pub fn remove(&mut self, name: &str) {
        self.let_go(name);
        let Some(known) = self.tracked.remove(name) else {
            return;
        };
        self.timers.cancel(name);
        self.noted.set(&known.requester, known.arrival, None);
        if let Stage::Queued(place) = known.stage {
            self.queue.remove(place, &known.requester);
        }
        if self.tracked.is_empty() {
            self.tracked.shrink_to(256);
        }
    }

    pub fn list_began(&mut self) {
        (self.lists, self.has_forgotten) = (self.lists.wrapping_add(1), false);
    }

    pub fn list_ended(&mut self) {
        self.names(|known| known.list != self.lists)
            .iter()
            .for_each(|name| self.remove(name));
    }

    pub fn names(&self, wanted: impl Fn(&Tracked) -> bool) -> Vec<Arc<str>> {
        self.tracked
            .values()
            .filter(|known| wanted(known))
            .map(|known| known.name.clone())
            .collect()
    }

    /// One that is queued already keeps its place, unless it has come to deserve a better.
    pub fn enqueue(&mut self, name: &str, new: bool) {
        let Some(known) = self.tracked.get_mut(name) else {
            return;
        };
        let priority = known.priority();
        match known.stage {
            Stage::Queued(place) if place.0 == priority => return,
            Stage::Queued(place) => self.queue.remove(place, &known.requester),
            _ => {}
        }
        known.stage =
            Stage::Queued(
                self.queue
                    .push(priority, &known.requester, known.name.clone(), new),
            );
    }

    /// Its answers are dropped, so that nothing is denied on an old one.
    pub fn wake(&mut self, name: &str) {
        let Some(known) = self.tracked.get_mut(name) else {
            return;
        };
        known
            .held
            .iter_mut()
            .for_each(|held| held.answers = Answers::default());
        if matches!(known.stage, Stage::Idle | Stage::BackingOff) {
            self.enqueue(name, false);
        }
    }

    pub fn next_turn(&mut self) -> Option<Turn> {
        let turn = self.queue.pop()?;
        if let Some(known) = self
            .tracked
            .get_mut(&turn.name)
            .filter(|_| turn.in_hand.is_none())
        {
            known.stage = Stage::Busy(turn.id);
        }
        Some(turn)
    }

    /// The turn's CSR, unless it has changed meanwhile.
    pub fn of(&mut self, turn: &Turn) -> Option<&mut Tracked> {
        self.tracked
            .get_mut(&turn.name)
            .map(Box::as_mut)
            .filter(|known| known.stage == Stage::Busy(turn.id))
    }

    /// Ends a CSR's turn. A sweep does not put off an earlier timer, which may be the one for DNS.
    pub fn settle(&mut self, turn: Turn, stage: Stage, pause: Option<Duration>) {
        if let Some(known) = self.of(&turn) {
            known.stage = stage;
            if stage != Stage::Idle || pause.is_none() {
                self.timers.cancel(&turn.name);
            }
            pause
                .into_iter()
                .for_each(|pause| self.timers.wake_within(turn.name.clone(), pause));
            if stage == Stage::Done {
                self.let_go(&turn.name);
            }
        }
        self.queue.end(turn);
    }

    /// Ends a turn that could not become a slow one, and queues its CSR for one.
    pub fn put_off(&mut self, turn: Turn) {
        if let Some(known) = self.tracked.get_mut(&turn.name) {
            let place = self
                .queue
                .push(Priority::Slow, &known.requester, turn.name.clone(), false);
            known.stage = Stage::Queued(place);
        }
        self.queue.end(turn);
    }

    /// Empties the queue unjudged, on a replica that may not judge.
    pub fn park(&mut self) {
        while let Some(turn) = self.next_turn() {
            let held = self.of(&turn).and_then(|known| known.held.as_mut());
            held.into_iter()
                .for_each(|held| held.answers = Answers::default());
            self.settle(turn, Stage::Idle, None);
        }
    }
}
