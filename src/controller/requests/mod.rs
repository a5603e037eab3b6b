//! The request loop. It is one task, which repeats two things:
//!
//! 1. It acts on its [`Role`]: a leader gives queued requests their turns (`turn`), and any other
//!    replica only keeps track of them.
//! 2. It waits for the next thing that can queue a request: news of it from the `feed` (`intake`),
//!    the end of a call that its turn made (`calls`) or of one to its machine
//!    (`callbacks`), its timer, or new evidence (`sweep`).
//!
//! It has its own `queue`, since kube-runtime's `Controller` serves objects in order of arrival,
//! and there one requester's flood would delay everyone.

mod allowance;
mod approval;
mod callbacks;
mod calls;
mod feed;
mod foreign_approvals;
mod intake;
mod pace;
mod queue;
mod received;
mod report;
mod signer_backlog;
mod sweep;
mod table;
mod tracked;
mod turn;
mod wait_events;

use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use tokio::sync::watch;
use tokio::task::yield_now;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};
use tracing::Instrument;

use super::Context;
use super::context::watch_span;
use crate::evidence::{Caller, Driver};
use crate::fleet::Health;
use crate::ledger::Unsigned;
use calls::CallResult;
use feed::Feed;
use pace::Pace;
use queue::{End, Turn};
use signer_backlog::SignerBacklog;
use sweep::{Change, Sweeper};
use table::Table;
use tracked::{Stage, Tracked};

const RESOURCE: &str = "certificatesigningrequests";
/// A backlog is listed no faster than it is decided: the list waits while so many requesters await
/// their turn. One requester's flood is read through, to find the others.
const READ_AHEAD: usize = 100;
const CHORES_GAP: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// Another replica leads, or this one has no evidence yet.
    Standby,
    /// It leads, but its evidence has yet to be confirmed since the start or the last pause.
    Resyncing,
    /// It judges.
    Leading,
}

struct Reconciler {
    context: Rc<Context>,
    role: Role,
    /// The sources and watches have had their first chance to answer.
    is_warm: bool,
    /// When it last stopped standing by.
    leading_since: Instant,
    pace: Pace,

    feed: Feed,
    watch: RequestWatch,
    table: Table,
    sweeper: Sweeper,
    driver: Driver,
    caller: Caller,
    calls: FuturesUnordered<LocalBoxFuture<'static, (Turn, CallResult)>>,
    /// When the sources and the Nodes were last known to be current, as far as this loop has seen.
    evidence_confirmed_at: Option<Instant>,
    signer_backlog: SignerBacklog,
    /// Approvals whose certificates the ledger must keep room for.
    unsigned: Unsigned,
}

/// How the watch on CSRs is doing.
struct RequestWatch {
    health: Health,
    /// It has shown every change up to this time.
    confirmed_at: Option<Instant>,
    /// When this replica last began to judge. The feed listens, and confirms the watch.
    must_be_confirmed_since: watch::Sender<Instant>,
    list_began: Instant,
}

impl RequestWatch {
    /// Whether it shows every bootstrap that an earlier leader, or this one before a pause, left
    /// behind.
    fn is_current(&self) -> bool {
        self.health.is_up() && self.confirmed_at >= Some(*self.must_be_confirmed_since.borrow())
    }
}

pub(super) async fn run(context: Rc<Context>) {
    let mut inventory = context.inventory.subscribe();
    let mut cluster = context.cluster.subscribe();
    let mut ledger = context.ledger.kept.subscribe();
    let mut confirmations = context.freshness.marks.subscribe();
    let mut listings = context.listings.subscribe();
    let mut leadership = context.leadership.clone();
    let mut warmed_up = pin!(context.warmed_up());
    let mut chores = interval(CHORES_GAP);
    chores.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let span = watch_span(RESOURCE);
    let mut this = Reconciler::new(context.clone());
    loop {
        this.act_on_role();

        let backlog = this.table.queue.likely_sound_requesters();
        context.has_backlog.set(backlog > 0);
        let has_turns = this.role == Role::Leading && this.table.queue.is_ready();
        let wants_sweep = this.sweeper.is_wanted;
        tokio::select! {
            // The requests themselves.
            event = this.feed.next(backlog < READ_AHEAD).instrument(span.clone()) => match event {
                Some(event) => span.in_scope(|| this.observe(event)),
                None => return,
            },
            Some((turn, result)) = this.calls.next() => this.call_ended(turn, result),
            Some(called) = this.caller.next() => this.callback_ended(called),
            Some(names) = this.table.timers.due() => this.table.wake_all(&names),
            () = yield_now(), if has_turns => this.pace.nothing_to_read(),

            // The evidence.
            _ = inventory.changed(), if !wants_sweep => this.sweeper.is_wanted = true,
            _ = cluster.changed(), if !wants_sweep => this.sweeper.is_wanted = true,
            _ = ledger.changed() => this.ledger_changed(),
            _ = listings.changed() => this.listing_confirmed(),
            _ = confirmations.changed() => this.evidence_confirmed(),
            () = sleep_until(this.sweeper.not_before), if wants_sweep => this.evidence_changed(),

            // The role.
            () = leadership.changed() => {}
            () = &mut warmed_up, if !this.is_warm => this.is_warm = true,

            _ = chores.tick() => this.do_chores(),
        }
        this.pace.yield_if_overdue().await;
    }
}

impl Reconciler {
    fn new(context: Rc<Context>) -> Self {
        let now = Instant::now();
        let must_be_confirmed_since = watch::Sender::new(now);
        Self {
            role: Role::Standby,
            is_warm: false,
            leading_since: now,
            pace: Pace::new(),
            feed: Feed::new(context.client.clone(), must_be_confirmed_since.subscribe()),
            watch: RequestWatch {
                health: Health::Untried,
                confirmed_at: None,
                must_be_confirmed_since,
                list_began: now,
            },
            table: Table::new(),
            sweeper: Sweeper::new(),
            driver: Driver::live(context.client.clone(), context.freshness.clone()),
            caller: Caller::new(),
            calls: FuturesUnordered::new(),
            evidence_confirmed_at: None,
            signer_backlog: SignerBacklog::default(),
            unsigned: Unsigned::default(),
            context,
        }
    }

    fn present_role(&self) -> Role {
        if !self.is_warm || !self.context.leadership.is_leader() {
            Role::Standby
        } else if self.context.freshness.is_settled() {
            Role::Leading
        } else {
            Role::Resyncing
        }
    }

    fn act_on_role(&mut self) {
        let before = self.role;
        self.role = self.present_role();
        if before == Role::Standby && self.role != Role::Standby {
            self.leading_since = Instant::now();
        }
        if before != Role::Standby && self.role == Role::Standby {
            self.table.stop_counting_waits();
        }
        match self.role {
            Role::Standby | Role::Resyncing => self.table.drain_unjudged(),
            Role::Leading if before == Role::Leading => self.judge_for_a_slice(),
            Role::Leading => self.take_over(),
        }
    }

    /// No earlier verdict is known to be current, and the watch may be behind.
    fn take_over(&mut self) {
        self.watch
            .must_be_confirmed_since
            .send_replace(Instant::now());
        self.sweeper
            .sweep(&mut self.table, Change::Everything, &self.context);
    }

    fn judge_for_a_slice(&mut self) {
        if !self.pace.may_judge() {
            return;
        }
        let began = Instant::now();
        while self.table.queue.is_ready() && self.context.freshness.is_settled() {
            if let Some(turn) = self.table.next_turn() {
                self.take_turn(turn);
            }
            if began.elapsed() > pace::SLICE {
                self.pace.slice_used_up(began.elapsed());
                return;
            }
        }
    }

    fn evidence_changed(&mut self) {
        let mut queued = 0;
        if self.role == Role::Leading {
            queued = self
                .sweeper
                .sweep(&mut self.table, Change::Evidence, &self.context);
        }
        self.sweeper.pause_after(queued);
    }

    fn ledger_changed(&mut self) {
        self.sweeper.is_wanted = true;
        self.queue_those_awaiting_freshness();
    }

    fn evidence_confirmed(&mut self) {
        let confirmed_at = self.context.freshness.as_of();
        if confirmed_at != self.evidence_confirmed_at {
            self.evidence_confirmed_at = confirmed_at;
            self.queue_those_awaiting_freshness();
        }
    }

    fn listing_confirmed(&mut self) {
        let listings = self.context.listings.borrow();
        let has_waited_enough = |tracked: &Tracked| {
            let Some(awaited) = &tracked.awaited_listings else {
                return false;
            };
            tracked.stage == Stage::Idle && !awaited.is_any_due(&listings)
        };
        for name in self.table.names(has_waited_enough) {
            self.table.enqueue(&name, End::Back);
        }
    }

    fn queue_those_awaiting_freshness(&mut self) {
        let awaiting = self
            .table
            .names(|tracked| tracked.awaits_freshness && tracked.stage == Stage::Idle);
        for name in awaiting {
            self.table.enqueue(&name, End::Back);
        }
    }

    fn do_chores(&mut self) {
        let context = &self.context;
        let now = context.now();
        self.table.bootstraps.prune(now);
        self.unsigned.prune(now);

        let longest_wait = self.table.oldest_waiting().map_or(0, |tracked| {
            report::age(context, tracked.created_at, tracked.seen).as_secs()
        });
        let metrics = &context.metrics;
        metrics.oldest_pending.set(longest_wait as i64);
        metrics
            .unissued
            .set(self.signer_backlog.overdue(now) as i64);

        // What there was no room for, in the ledger or in the table, comes back with a new list.
        let ledger = context.ledger.kept.borrow();
        if ledger.missed_at.is_some() && ledger.cache.is_half_empty() {
            self.feed.list_again();
        } else if self.role == Role::Leading && self.table.has_forgotten {
            self.feed.list_again_unless_recent();
        }
    }
}
