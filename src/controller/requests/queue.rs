//! Gives each requester an equal share of the work, so that one's flood does not delay another's
//! request. Each priority has a lane for each requester, and the lane that has had the least time
//! goes next.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use tracing::{Span, trace_span};

use super::report;
use super::tracked::Held;

/// Each has turns of its own, and the first that has work goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Priority {
    /// What may be approved now.
    LikelySound,
    /// Refusals, and what waits for DNS.
    Slow,
    /// Large CSRs, for which any call takes megabytes.
    Heavy,
}

/// How many turns may run at once.
#[derive(Clone, Copy)]
struct Concurrency {
    per_requester: usize,
    total: usize,
}

impl Priority {
    fn concurrency(self) -> Concurrency {
        match self {
            Self::LikelySound => Concurrency {
                per_requester: 16,
                total: 24,
            },
            Self::Slow => Concurrency {
                per_requester: 4,
                total: 8,
            },
            Self::Heavy => Concurrency {
                per_requester: 1,
                total: 1,
            },
        }
    }
}

/// Of a requester's lane.
#[derive(Clone, Copy)]
pub(super) enum End {
    /// For a new request, since a token's flood may be all that came before it.
    Front,
    Back,
}

/// One CSR's turn, from when it leaves the queue until its last call has ended.
pub(super) struct Turn {
    pub id: i64,
    pub name: Arc<str>,
    pub priority: Priority,
    /// What it was judged on, with the answers since, when the turn goes on after a call.
    pub resumed_with: Option<Held>,
    requester: Arc<str>,
    began: Instant,
}

impl Turn {
    pub(super) fn span(&self) -> Span {
        trace_span!("request", csr = report::name(&self.name))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct QueuePosition {
    pub priority: Priority,
    ticket: i64,
}

pub(super) struct Queue {
    likely_sound: Lanes,
    slow: Lanes,
    heavy: Lanes,
    tickets: i64,
}

/// All that has one priority.
struct Lanes {
    priority: Priority,
    running: usize,
    lanes: HashMap<Arc<str>, Lane>,
    /// The requesters that have a CSR queued and a turn to spare.
    ready: BTreeMap<ReadyKey, Arc<str>>,
    resuming: VecDeque<Turn>,
    /// The time that a requester with an equal share has had. A newcomer starts from here.
    fair_time: Duration,
    ready_keys: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ReadyKey {
    time_had: Duration,
    /// Breaks ties.
    serial: i64,
}

/// One requester's.
#[derive(Default)]
struct Lane {
    /// By ticket.
    names: BTreeMap<i64, Arc<str>>,
    turns: usize,
    time_had: Duration,
    ready_key: Option<ReadyKey>,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            likely_sound: Lanes::new(Priority::LikelySound),
            slow: Lanes::new(Priority::Slow),
            heavy: Lanes::new(Priority::Heavy),
            tickets: 0,
        }
    }
}

impl Queue {
    fn of(&mut self, priority: Priority) -> &mut Lanes {
        match priority {
            Priority::LikelySound => &mut self.likely_sound,
            Priority::Slow => &mut self.slow,
            Priority::Heavy => &mut self.heavy,
        }
    }

    pub(super) fn push(
        &mut self,
        priority: Priority,
        requester: &Arc<str>,
        name: Arc<str>,
        end: End,
    ) -> QueuePosition {
        self.tickets += 1;
        let ticket = match end {
            End::Front => -self.tickets,
            End::Back => self.tickets,
        };
        self.of(priority)
            .change(requester, |lane| lane.names.insert(ticket, name));
        QueuePosition { priority, ticket }
    }

    pub(super) fn remove(&mut self, position: QueuePosition, requester: &Arc<str>) {
        self.of(position.priority)
            .change(requester, |lane| lane.names.remove(&position.ticket));
    }

    pub(super) fn is_ready(&self) -> bool {
        self.likely_sound.is_ready() || self.slow.is_ready() || self.heavy.is_ready()
    }

    /// How many requesters await a turn for a CSR that may be approved now.
    pub(super) fn likely_sound_requesters(&self) -> usize {
        self.likely_sound.ready.len()
    }

    pub(super) fn pop(&mut self) -> Option<Turn> {
        [&mut self.likely_sound, &mut self.slow, &mut self.heavy]
            .into_iter()
            .find(|lanes| lanes.is_ready())?
            .pop()
    }

    /// Makes a likely sound turn a slow one, if one of those is free and nobody waits for it. False
    /// if the turn has to end instead.
    pub(super) fn try_to_make_slow(&mut self, turn: &mut Turn) -> bool {
        if turn.priority != Priority::LikelySound {
            return true;
        }
        if !self.slow.has_spare_turn(&turn.requester) {
            return false;
        }
        self.slow.running += 1;
        self.slow.change(&turn.requester, |lane| lane.turns += 1);
        self.likely_sound.end(turn);
        turn.priority = Priority::Slow;
        turn.began = Instant::now();
        true
    }

    /// Until it resumes, the turn counts against its requester alone.
    pub(super) fn suspend(&mut self, turn: &Turn) {
        self.of(turn.priority).running -= 1;
    }

    /// It goes ahead of all others, so that its answers are used while they are fresh.
    pub(super) fn resume(&mut self, mut turn: Turn, held: Held) {
        turn.resumed_with = Some(held);
        self.of(turn.priority).resuming.push_back(turn);
    }

    pub(super) fn end(&mut self, turn: Turn) {
        self.of(turn.priority).end(&turn);
    }
}

impl Lanes {
    fn new(priority: Priority) -> Self {
        Self {
            priority,
            running: 0,
            lanes: HashMap::new(),
            ready: BTreeMap::new(),
            resuming: VecDeque::new(),
            fair_time: Duration::ZERO,
            ready_keys: 0,
        }
    }

    fn is_ready(&self) -> bool {
        let has_work = !self.ready.is_empty() || !self.resuming.is_empty();
        has_work && self.running < self.priority.concurrency().total
    }

    fn has_spare_turn(&self, requester: &str) -> bool {
        let most = self.priority.concurrency();
        let own = self.lanes.get(requester).map_or(0, |lane| lane.turns);
        own < most.per_requester && self.running < most.total && !self.is_ready()
    }

    /// Call it only when it `is_ready`.
    fn pop(&mut self) -> Option<Turn> {
        self.running += 1;
        if let Some(turn) = self.resuming.pop_front() {
            return Some(turn);
        }
        let (key, requester) = self.ready.pop_first()?;
        self.fair_time = self.fair_time.max(key.time_had);
        let (id, name) = self.change(&requester, |lane| {
            lane.turns += 1;
            lane.ready_key = None;
            lane.names.pop_first()
        })?;
        Some(Turn {
            id,
            name,
            priority: self.priority,
            resumed_with: None,
            requester,
            began: Instant::now(),
        })
    }

    /// Charges the requester for the time that its turn took, be it ours or the API server's.
    fn end(&mut self, turn: &Turn) {
        let took = turn.began.elapsed();
        self.running -= 1;
        let share = took / self.lanes.len().max(1) as u32;
        self.change(&turn.requester, |lane| {
            lane.turns -= 1;
            lane.time_had += took;
        });
        self.fair_time += share;
    }

    /// Changes a lane, and keeps `ready` true to it.
    fn change<T>(&mut self, requester: &Arc<str>, change: impl FnOnce(&mut Lane) -> T) -> T {
        let lane = self.lanes.entry(requester.clone()).or_insert_with(|| Lane {
            time_had: self.fair_time,
            ..Lane::default()
        });
        let result = change(lane);
        let is_ready =
            !lane.names.is_empty() && lane.turns < self.priority.concurrency().per_requester;
        if let Some(key) = lane.ready_key
            && (!is_ready || key.time_had != lane.time_had)
        {
            self.ready.remove(&key);
            lane.ready_key = None;
        }
        if is_ready && lane.ready_key.is_none() {
            // Nobody saves up time, which a newcomer would have to wait out.
            lane.time_had = lane.time_had.max(self.fair_time);
            self.ready_keys += 1;
            let key = ReadyKey {
                time_had: lane.time_had,
                serial: self.ready_keys,
            };
            lane.ready_key = Some(key);
            self.ready.insert(key, requester.clone());
        }
        if lane.names.is_empty() && lane.turns == 0 {
            self.lanes.remove(requester);
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::Priority::*;
    use super::*;

    fn fill(queue: &mut Queue, priority: Priority, requester: &str, count: usize) {
        for n in 0..count {
            let name = format!("{requester}-{n}").into();
            queue.push(priority, &requester.into(), name, End::Back);
        }
    }

    fn started(queue: &mut Queue) -> Vec<Turn> {
        std::iter::from_fn(|| queue.pop()).collect()
    }

    #[test]
    fn a_late_requester_goes_next_to_a_flood() {
        let mut queue = Queue::default();
        fill(&mut queue, LikelySound, "flood", 10_000);
        fill(&mut queue, LikelySound, "honest", 1);
        let order: Vec<_> = std::iter::from_fn(|| {
            queue
                .pop()
                .map(|turn| (turn.name.to_string(), queue.end(turn)).0)
        })
        .collect();
        assert_eq!(order[..3], ["flood-0", "honest-0", "flood-1"]);
        assert_eq!(
            (order.len(), queue.of(LikelySound).lanes.len()),
            (10_001, 0)
        );
    }

    #[test]
    fn a_requester_whose_calls_hang_holds_up_nobody_else() {
        for (priority, each) in [(LikelySound, 16), (Slow, 4)] {
            let mut queue = Queue::default();
            fill(&mut queue, priority, "flood", 100);
            let mut hanging = started(&mut queue);
            assert_eq!(hanging.len(), each);
            fill(&mut queue, priority, "honest", 1);
            assert_eq!(
                Vec::from_iter(started(&mut queue).iter().map(|turn| &*turn.name)),
                ["honest-0"]
            );
            queue.end(hanging.remove(0));
            assert_eq!(*queue.pop().unwrap().name, format!("flood-{each}"));
        }
    }

    #[test]
    fn a_requester_whose_turns_cost_ten_times_as_much_gets_few_of_them() {
        let mut queue = Queue::default();
        ["dear", "cheap"]
            .into_iter()
            .for_each(|requester| fill(&mut queue, Heavy, requester, 1000));
        let is_dear = |_: &usize| {
            let mut turn = queue.pop().unwrap();
            let is_dear = *turn.requester == *"dear";
            turn.began -= Duration::from_secs(if is_dear { 10 } else { 1 });
            queue.end(turn);
            is_dear
        };
        let dear = (0..110).filter(is_dear).count();
        assert!((10..=20).contains(&dear), "{dear} of 110");
    }

    #[test]
    fn a_new_request_passes_its_own_requesters_refusals_and_older_requests() {
        let (mut queue, token) = (Queue::default(), "token".into());
        fill(&mut queue, Slow, "token", 100);
        fill(&mut queue, LikelySound, "token", 100);
        queue.push(LikelySound, &token, "join".into(), End::Front);
        let mut turns = started(&mut queue);
        assert_eq!((&*turns[0].name, turns.len()), ("join", 20));
        assert!(!queue.try_to_make_slow(&mut turns[1]));
    }
}
