//! The CSR reconciler: one loop over a watch, with its own queue. kube-runtime's `Controller` serves
//! objects in order of arrival, so there a flood would delay everyone.

mod allowance;
mod approval;
mod calls;
mod feed;
mod foreign_approvals;
mod judge;
mod queue;
mod received;
mod report;
mod sweep;
mod table;
mod tracked;
mod unissued;

use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::StreamExt;
use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use tokio::sync::watch;
use tokio::task::yield_now;
use tokio::time::{Instant, MissedTickBehavior, sleep_until};

use super::nodes::{self, Notice};
use super::{Context, ledger};
use crate::decision::{Reason, Verdict};
use crate::evidence::Driver;
use crate::fleet::Health;
use crate::ledger::Unsigned;
use crate::model::Outcome;
use crate::policy::{Policy, Signer};
use feed::{Feed, News};
use received::Received;
use sweep::Change;
use table::Table;
use tracked::Stage;

const RESOURCE: &str = "certificatesigningrequests";
/// A backlog is listed no faster than it is decided: the list waits while so many requesters await their turn. One
/// requester's flood is read through, to find the others.
const READ_AHEAD: usize = 100;
/// How long this loop judges, or keeps the thread from the Lease and the other tasks, at a stretch.
const SLICE: Duration = Duration::from_millis(1);
/// Changes of evidence within this time share one pass over the waiting CSRs. It grows with their number.
const SWEEP_GAP: Duration = Duration::from_millis(100);

struct Reconciler {
    context: Rc<Context>,
    table: Table,
    calls: FuturesUnordered<LocalBoxFuture<'static, (queue::Turn, calls::Ended)>>,
    driver: Driver,
    leading_since: Instant,
    health: Health,
    /// As of when the watch on CSRs is current, and is wanted to be.
    as_of: Option<Instant>,
    demand: watch::Sender<Instant>,
    swept_under: Weak<Policy>,
    /// After a long stretch of judging, reading goes first until then.
    rests_until: Instant,
    unissued: unissued::Unissued,
    unsigned: Unsigned,
    list_began: Instant,
}

pub(super) async fn run(context: Rc<Context>) {
    let (demand, demands) = watch::channel(Instant::now());
    let mut feed = Feed::new(context.client.clone(), demands);
    let (mut marks, mut as_of) = (context.freshness.marks.subscribe(), None);
    let (mut inventory, mut facts) = (context.inventory.subscribe(), context.cluster.subscribe());
    let (mut leadership, mut kept) = (context.leadership.clone(), context.ledger.kept.subscribe());
    let mut warming = std::pin::pin!(context.warmed_up());
    let mut chores = tokio::time::interval(Duration::from_secs(1));
    chores.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut warm, mut leads, mut may_judge, mut stale) = (false, false, false, false);
    let (mut next_sweep, mut yielded) = (Instant::now(), Instant::now());
    let mut this = Reconciler {
        context: context.clone(),
        table: Table::new(),
        calls: FuturesUnordered::new(),
        driver: Driver::live(context.client.clone(), context.freshness.clone()),
        leading_since: Instant::now(),
        health: Health::Untried,
        as_of: None,
        demand,
        swept_under: Weak::new(),
        rests_until: Instant::now(),
        unissued: Default::default(),
        unsigned: Unsigned::default(),
        list_began: Instant::now(),
    };
    loop {
        match (
            std::mem::replace(&mut leads, warm && leadership.is_leader()),
            leads,
        ) {
            (false, true) => this.leading_since = Instant::now(),
            (true, false) => this.stand_by(),
            _ => {}
        }
        match (
            std::mem::replace(&mut may_judge, leads && context.freshness.is_settled()),
            may_judge,
        ) {
            (true, true) => this.judge_some(),
            (false, true) => this.take_over(),
            (_, false) => this.table.park(),
        }
        context
            .has_backlog
            .set(this.table.queue.likely_sound_requesters() > 0);
        tokio::select! {
            news = feed.next(this.table.queue.likely_sound_requesters() < READ_AHEAD) => match news {
                Some(news) => this.observe(news),
                None => return,
            },
            Some((turn, ended)) = this.calls.next() => this.ended(turn, ended),
            () = yield_now(), if may_judge && this.table.queue.is_ready() => {
                (this.rests_until, yielded) = (Instant::now(), Instant::now());
            }
            Some(names) = this.table.timers.due() => names.iter().for_each(|name| this.table.wake(name)),
            _ = inventory.changed(), if !stale => stale = true,
            _ = facts.changed(), if !stale => stale = true,
            _ = kept.changed() => {
                stale = true;
                this.freshness_changed();
            }
            () = sleep_until(next_sweep), if stale => {
                let swept = if may_judge { this.sweep(Change::Evidence) } else { 0 };
                (stale, next_sweep) = (false, Instant::now() + SWEEP_GAP * (1 + swept / 2000).min(5));
            }
            _ = marks.changed() => if std::mem::replace(&mut as_of, context.freshness.as_of()) != as_of {
                this.freshness_changed();
            },
            () = leadership.changed() => {}
            () = &mut warming, if !warm => warm = true,
            _ = chores.tick() => {
                this.measure_waits();
                this.table.bootstraps.prune(context.now());
                this.unsigned.prune(context.now());
                context.metrics.unissued.set(this.unissued.count(context.now()) as i64);
                let ledger_lacks = kept.borrow().missed_at.is_some() && kept.borrow().cache.is_half_empty();
                if ledger_lacks || (may_judge && this.table.has_forgotten) {
                    feed.recall(ledger_lacks);
                }
            }
        }
        if yielded.elapsed() > 2 * SLICE {
            yield_now().await;
            yielded = Instant::now();
        }
    }
}

impl Reconciler {
    fn judge_some(&mut self) {
        let began = Instant::now();
        while began >= self.rests_until
            && self.table.queue.is_ready()
            && self.context.freshness.is_settled()
        {
            self.table
                .next_turn()
                .into_iter()
                .for_each(|turn| self.take_turn(turn));
            if began.elapsed() > SLICE {
                self.rests_until = Instant::now() + began.elapsed();
            }
        }
    }

    /// Whether the watch shows every bootstrap that an earlier leader, or this one before a pause, left behind.
    fn is_current(&self) -> bool {
        self.health.is_up() && self.as_of >= Some(*self.demand.borrow())
    }

    fn freshness_changed(&mut self) {
        let awaiting = self
            .table
            .names(|known| known.awaits_freshness && known.stage == Stage::Idle);
        awaiting
            .iter()
            .for_each(|name| self.table.enqueue(name, false));
    }

    /// Each CSR is taken as it comes. Only a bootstrap waits for the list to end.
    fn observe(&mut self, news: News) {
        match news {
            News::Present(received) => self.take(received),
            News::Gone(Received { csr, .. }) => {
                self.table.remove(&csr.meta.name);
                self.unissued.gone(&csr);
                self.unsigned.ended(&csr.request);
            }
            News::ListBegan => {
                self.list_began = Instant::now();
                self.table.list_began();
                self.unissued.list_began();
            }
            News::ListEnded { is_whole } => {
                self.table.list_ended();
                self.unissued.list_ended();
                self.context
                    .ledger
                    .quietly(|kept| _ = kept.missed_at.take_if(|at| *at < self.list_began));
                if is_whole {
                    self.context
                        .watch_health(RESOURCE, &mut self.health, self.as_of, Ok(()));
                    self.context.notify(Notice::RequestsCurrent(true));
                    self.freshness_changed();
                }
            }
            News::Failed(error) => {
                self.context
                    .watch_health(RESOURCE, &mut self.health, self.as_of, Err(error));
                self.context.notify(Notice::RequestsCurrent(false));
            }
            News::Current(as_of) => {
                self.as_of = self.as_of.max(Some(as_of));
                self.freshness_changed();
            }
        }
    }

    /// Keeps the pending CSRs, and the ones that another approved, which are compared with the policy.
    fn take(&mut self, received: Received) {
        let csr = &received.csr;
        self.unissued.note(csr, self.context.now());
        if csr.issued || matches!(csr.outcome, Outcome::Denied { .. }) {
            self.unsigned.ended(&csr.request);
        }
        self.table.bootstraps.note_proof(&csr.request);
        received
            .signed
            .iter()
            .for_each(|status| ledger::receive(&self.context, csr, status));
        if let Some(request) = nodes::ServingCsr::of(csr) {
            self.context.notify(Notice::ServingCsr(request));
        }
        if let (Outcome::Approved { reason, at }, Some(applicant)) =
            (&csr.outcome, csr.request.applicant.as_deref())
        {
            let at = at.unwrap_or_else(|| self.context.now());
            self.table.bootstraps.approved(csr, at);
            if reason == Reason::MachineVerified.as_str() {
                self.context
                    .notify(Notice::Bootstrapped(applicant.node.to_string(), at));
            }
        }
        let is_kubelets = Signer::named(&csr.request.signer_name).is_some();
        match &csr.outcome {
            Outcome::Pending if is_kubelets => return self.table.put(received),
            Outcome::Approved { reason, .. }
                if is_kubelets && reason != Reason::MachineVerified.as_str() =>
            {
                return self.table.put(received);
            }
            Outcome::Denied { reason } if self.context.dry_run => {
                let last_said = self
                    .table
                    .tracked
                    .get(csr.meta.name.as_str())
                    .and_then(|known| known.said.last());
                if last_said.is_some_and(|(verdict, _)| *verdict == Verdict::Approve) {
                    report::overruled(&self.context, csr, reason);
                }
            }
            _ => {}
        }
        self.table.remove(&csr.meta.name);
    }

    fn take_over(&mut self) {
        self.demand.send_replace(Instant::now());
        self.sweep(Change::Everything);
    }

    fn sweep(&mut self, change: Change) -> u32 {
        let (inventory, cluster) = (
            self.context.inventory.borrow(),
            self.context.cluster.borrow(),
        );
        let Some(inventory) = inventory.as_ref() else {
            return 0;
        };
        let before = std::mem::replace(&mut self.swept_under, Arc::downgrade(&inventory.policy));
        let change = if before.ptr_eq(&self.swept_under) {
            change
        } else {
            change.max(Change::Policy)
        };
        sweep::sweep(&mut self.table, change, inventory, &cluster)
    }

    /// Only the leader counts what is waiting.
    fn stand_by(&mut self) {
        self.table
            .tracked
            .values_mut()
            .for_each(|known| known.waiting = None);
    }

    fn measure_waits(&self) {
        let waiting = self
            .table
            .tracked
            .values()
            .filter(|known| known.waiting.is_some());
        let oldest = waiting.min_by_key(|known| known.created_at);
        let seconds = oldest.map_or(0, |known| {
            report::age(&self.context, known.created_at, known.seen).as_secs()
        });
        self.context.metrics.oldest_pending.set(seconds as i64);
    }
}
