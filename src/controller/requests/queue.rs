//! Gives each requester an equal share of the work, so that one's flood does not delay another's request.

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

/// One CSR's turn, from when it leaves the queue until its last call has ended.
pub(super) struct Turn {
    pub id: i64,
    pub name: Arc<str>,
    pub priority: Priority,
    /// What it was judged on, with the answers since, when the turn goes on after a call.
    pub in_hand: Option<Held>,
    requester: Arc<str>,
    began: Instant,
}

impl Turn {
    pub(super) fn span(&self) -> Span {
        trace_span!("request", csr = report::name(&self.name))
    }
}

/// Where a CSR is queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct QueuePosition(pub Priority, i64);

pub(super) struct Queue {
    by_priority: [Lanes; 3],
    tickets: i64,
}

#[derive(Default)]
struct Lanes {
    /// The turns at once for one requester, and for all.
    most: (usize, usize),
    running: usize,
    lanes: HashMap<Arc<str>, Lane>,
    /// The requesters that have a CSR queued and a turn to spare, by the time that they have had.
    ready: BTreeMap<(Duration, i64), Arc<str>>,
    resuming: VecDeque<Turn>,
    /// The time that a requester with an equal share has had. A newcomer starts from here.
    fair: Duration,
    ties: i64,
}

#[derive(Default)]
struct Lane {
    names: BTreeMap<i64, Arc<str>>,
    turns: usize,
    had: Duration,
    rank: Option<(Duration, i64)>,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            by_priority: [(16, 24), (4, 8), (1, 1)].map(|most| Lanes {
                most,
                ..Lanes::default()
            }),
            tickets: 0,
        }
    }
}

impl Queue {
    fn of(&mut self, priority: Priority) -> &mut Lanes {
        let [hopeful, slow, heavy] = &mut self.by_priority;
        match priority {
            Priority::LikelySound => hopeful,
            Priority::Slow => slow,
            Priority::Heavy => heavy,
        }
    }

    /// What is `new` goes ahead of its requester's others, since a token's flood may be all that came before it.
    pub fn push(
        &mut self,
        priority: Priority,
        requester: &Arc<str>,
        name: Arc<str>,
        new: bool,
    ) -> QueuePosition {
        self.tickets += 1;
        let ticket = if new { -self.tickets } else { self.tickets };
        self.of(priority)
            .change(requester, |lane| lane.names.insert(ticket, name));
        QueuePosition(priority, ticket)
    }

    pub fn remove(&mut self, QueuePosition(priority, ticket): QueuePosition, requester: &Arc<str>) {
        self.of(priority)
            .change(requester, |lane| lane.names.remove(&ticket));
    }

    pub fn is_ready(&self) -> bool {
        self.by_priority.iter().any(Lanes::is_ready)
    }

    /// The requesters whose hopeful CSRs await a turn.
    pub fn likely_sound_requesters(&self) -> usize {
        let [hopeful, ..] = &self.by_priority;
        hopeful.ready.len()
    }

    pub fn pop(&mut self) -> Option<Turn> {
        let priorities = [Priority::LikelySound, Priority::Slow, Priority::Heavy];
        let (lanes, priority) = self
            .by_priority
            .iter_mut()
            .zip(priorities)
            .find(|(lanes, _)| lanes.is_ready())?;
        lanes.running += 1;
        lanes.resuming.pop_front().or_else(|| {
            let ((had, _), requester) = lanes.ready.pop_first()?;
            lanes.fair = lanes.fair.max(had);
            let (id, name) = lanes.change(&requester, |lane| {
                (lane.turns, lane.rank) = (lane.turns + 1, None);
                lane.names.pop_first()
            })?;
            Some(Turn {
                id,
                name,
                priority,
                in_hand: None,
                requester,
                began: Instant::now(),
            })
        })
    }

    /// Makes a hopeful turn a slow one, if one of those is free and nobody waits for it.
    pub fn slow_down(&mut self, turn: &mut Turn) -> bool {
        if turn.priority != Priority::LikelySound {
            return true;
        }
        let slow = self.of(Priority::Slow);
        let own = slow.lanes.get(&turn.requester).map_or(0, |lane| lane.turns);
        let is_free = own < slow.most.0 && slow.running < slow.most.1 && !slow.is_ready();
        if is_free {
            slow.running += 1;
            slow.change(&turn.requester, |lane| lane.turns += 1);
            self.of(Priority::LikelySound).end(turn);
            (turn.priority, turn.began) = (Priority::Slow, Instant::now());
        }
        is_free
    }

    /// Until it resumes, the turn counts against its requester alone.
    pub fn suspend(&mut self, turn: &Turn) {
        self.of(turn.priority).running -= 1;
    }

    /// It goes ahead of all others, so that its answers are used while they are fresh.
    pub fn resume(&mut self, turn: Turn, held: Held) {
        self.of(turn.priority).resuming.push_back(Turn {
            in_hand: Some(held),
            ..turn
        });
    }

    pub fn end(&mut self, turn: Turn) {
        self.of(turn.priority).end(&turn);
    }
}

impl Lanes {
    fn is_ready(&self) -> bool {
        self.running < self.most.1 && !(self.ready.is_empty() && self.resuming.is_empty())
    }

    /// Charges the requester for the time that its turn took, be it ours or the API server's.
    fn end(&mut self, turn: &Turn) {
        let took = turn.began.elapsed();
        self.running -= 1;
        let share = took / self.lanes.len().max(1) as u32;
        self.change(&turn.requester, |lane| {
            (lane.turns, lane.had) = (lane.turns - 1, lane.had + took)
        });
        self.fair += share;
    }

    fn change<T>(&mut self, requester: &Arc<str>, change: impl FnOnce(&mut Lane) -> T) -> T {
        let lane = self.lanes.entry(requester.clone()).or_insert_with(|| Lane {
            had: self.fair,
            ..Lane::default()
        });
        let result = change(lane);
        let is_ready = !lane.names.is_empty() && lane.turns < self.most.0;
        if let Some(rank) = lane.rank.take_if(|rank| !is_ready || rank.0 != lane.had) {
            self.ready.remove(&rank);
        }
        if is_ready && lane.rank.is_none() {
            // Nobody saves up time, which a newcomer would have to wait out.
            (self.ties, lane.had) = (self.ties + 1, lane.had.max(self.fair));
            self.ready
                .insert(*lane.rank.insert((lane.had, self.ties)), requester.clone());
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
        (0..count).for_each(|n| {
            _ = queue.push(
                priority,
                &requester.into(),
                format!("{requester}-{n}").into(),
                false,
            )
        });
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
        queue.push(LikelySound, &token, "join".into(), true);
        let mut turns = started(&mut queue);
        assert_eq!((&*turns[0].name, turns.len()), ("join", 20));
        assert!(!queue.slow_down(&mut turns[1]));
    }
}
