//! The Node reconciler. It looks at a Node when the Node, its certificate or the inventory changes, and
//! heartbeats never reach it.

mod access;
mod certificates;
mod reconcile;
mod report;
mod tracked;
mod write;

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio::time::{Instant, MissedTickBehavior, sleep_until};

pub(super) use certificates::ServingCsr;
pub use write::patch_node;

use super::Context;
use super::timers::Timers;
use crate::join;
use crate::model::Node;
use access::Lockout;
use certificates::Certificates;
use reconcile::Written;
use tracked::Tracked;

/// Writes under way at once.
const WRITES: usize = 16;
/// Nodes planned before the other tasks get a turn.
const BATCH: usize = 64;
/// Changes of the inventory within this time share one pass over all Nodes.
const SWEEP_GAP: Duration = Duration::from_millis(500);
const PRUNE_GAP: Duration = Duration::from_secs(60);

/// What the watches tell the reconciler. The Nodes themselves are in `Context::cluster`.
pub(super) enum Notice {
    Listed,
    /// As the watch showed it, so that a new Node is seen as it was created.
    Changed(Box<Node>),
    Deleted(String),
    ServingCsr(ServingCsr),
    /// We approved a bootstrap under this node name at this time.
    Bootstrapped(String, Timestamp),
    /// Whether the CSR watch is whole.
    RequestsCurrent(bool),
}

struct Reconciler {
    context: Rc<Context>,
    tracked: HashMap<String, Tracked>,
    /// The Nodes behind the join taint, with their creation times.
    joining: HashMap<String, Option<Timestamp>>,
    /// The Nodes that wait on another Node of their machine, or on newer evidence.
    waiting: BTreeSet<String>,
    /// Nodes to plan. Those in `swept` only may be affected, and go after the others.
    changed: BTreeSet<String>,
    swept: Vec<String>,
    timers: Timers,
    writes: FuturesUnordered<LocalBoxFuture<'static, Written>>,
    certificates: Certificates,
    lockout: Option<Lockout>,
    /// Whether the policy has node settings. Under one without, a Node that appears has simply joined.
    sets_nodes: bool,
}

pub(super) async fn run(
    context: Rc<Context>,
    mut notices: mpsc::UnboundedReceiver<Notice>,
    sets_nodes: bool,
) {
    let (mut inventory, mut leadership) =
        (context.inventory.subscribe(), context.leadership.clone());
    let mut gauges = tokio::time::interval(Duration::from_secs(1));
    gauges.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut marks, mut as_of) = (context.freshness.marks.subscribe(), None);
    let mut pruning = tokio::time::interval(PRUNE_GAP);
    let (mut stale, mut next_sweep, mut led) = (false, Instant::now(), false);
    let mut this = Reconciler {
        context: context.clone(),
        tracked: HashMap::new(),
        joining: HashMap::new(),
        waiting: BTreeSet::new(),
        changed: BTreeSet::new(),
        swept: Vec::new(),
        timers: Timers::default(),
        writes: FuturesUnordered::new(),
        certificates: Certificates::default(),
        lockout: None,
        sets_nodes,
    };
    loop {
        let leads = leadership.is_leader() && context.freshness.is_settled();
        stale |= leads && !led;
        led = leads;
        // A Node is planned only with all that the watches have said of it.
        while let Ok(notice) = notices.try_recv() {
            this.observe(notice);
        }
        this.reconcile_some(leads);
        tokio::select! {
            Some(notice) = notices.recv() => this.observe(notice),
            Some(written) = this.writes.next() => this.written(written),
            () = tokio::task::yield_now(), if this.has_work() => {}
            Some(names) = this.timers.due() => this.changed.extend(names.iter().map(ToString::to_string)),
            _ = inventory.changed() => {
                stale = true;
                this.sets_nodes = inventory.borrow().as_ref().is_some_and(|now| join::sets_nodes(&now.policy));
                this.changed.extend(this.joining.keys().cloned());
            }
            () = sleep_until(next_sweep), if stale && this.swept.is_empty() => {
                this.swept = this.tracked.keys().cloned().collect();
                (stale, next_sweep) = (false, Instant::now() + SWEEP_GAP);
            }
            _ = marks.changed() => if std::mem::replace(&mut as_of, context.freshness.as_of()) != as_of {
                this.changed.append(&mut this.waiting);
            },
            () = leadership.changed() => {}
            _ = gauges.tick() => this.measure(),
            _ = pruning.tick() => this.certificates.prune(context.now(), |name| this.joining.contains_key(name)),
        }
    }
}

impl Reconciler {
    fn has_work(&self) -> bool {
        self.writes.len() < WRITES && !(self.changed.is_empty() && self.swept.is_empty())
    }

    fn reconcile_some(&mut self, leads: bool) {
        for _ in 0..BATCH {
            let next = self
                .has_work()
                .then(|| self.changed.pop_first().or_else(|| self.swept.pop()));
            let Some(name) = next.flatten() else { return };
            self.reconcile(name, leads);
        }
    }

    fn observe(&mut self, notice: Notice) {
        let context = self.context.clone();
        let nodes = &context.cluster.borrow().nodes;
        if matches!(notice, Notice::Changed(_) | Notice::Deleted(_)) {
            self.changed.append(&mut self.waiting);
        }
        match notice {
            Notice::Listed => {
                self.tracked.retain(|name, _| nodes.contains_key(name));
                self.joining.clear();
                nodes.values().for_each(|node| self.track(node, false));
            }
            Notice::Changed(node) => self.track(&node, self.sets_nodes),
            Notice::Deleted(name) => {
                self.tracked.remove(&name);
                self.joining.remove(&name);
            }
            Notice::ServingCsr(request) => {
                let name = request.node.clone();
                self.certificates.note(request, nodes.get(&name));
                self.changed
                    .extend(self.joining.contains_key(&name).then_some(name));
            }
            Notice::Bootstrapped(name, at) => {
                // Once it is up again its agents lift the startup taints, which must then not come back.
                let is_down = nodes
                    .get(&name)
                    .and_then(Node::down_since)
                    .is_some_and(|since| since <= at);
                if let Some(known) = self
                    .tracked
                    .get_mut(&name)
                    .filter(|known| is_down && known.rejoined_at < Some(at))
                {
                    (known.rejoining, known.rejoined_at) = (true, Some(at));
                    self.changed.insert(name);
                }
            }
            Notice::RequestsCurrent(current) => {
                self.certificates.current = current;
                self.changed.extend(self.joining.keys().cloned());
            }
        }
    }

    fn track(&mut self, node: &Node, may_be_arriving: bool) {
        let name = &node.meta.name;
        if self
            .tracked
            .get(name)
            .is_none_or(|known| known.uid != node.meta.uid)
        {
            self.tracked
                .insert(name.clone(), Tracked::new(node, may_be_arriving));
        }
        if join::has_join_taint(node) {
            self.joining
                .insert(name.clone(), node.meta.creation_timestamp);
        } else {
            self.joining.remove(name);
        }
        self.changed.insert(name.clone());
    }

    fn measure(&self) {
        let (metrics, leads) = (&self.context.metrics, self.context.leadership.is_leader());
        let oldest = self.joining.values().flatten().min().filter(|_| leads);
        metrics
            .joining_nodes
            .set(if leads { self.joining.len() as i64 } else { 0 });
        metrics.oldest_joining.set(oldest.map_or(0, |at| {
            self.context.now().duration_since(*at).as_secs().max(0)
        }));
    }
}
