//! The Node reconciler. It looks at a Node when the Node, its certificate or the inventory changes,
//! and heartbeats never reach it.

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
use tokio::task::yield_now;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};

pub(super) use certificates::ServingCsr;
pub(crate) use write::patch_node;

use super::Context;
use super::timers::Timers;
use crate::join;
use crate::model::Node;
use access::Lockout;
use certificates::Certificates;
use tracked::Tracked;
use write::Written;

/// Writes under way at once.
const WRITES: usize = 16;
/// Nodes planned before the other tasks get a turn.
const BATCH: usize = 64;
/// Changes of the inventory within this time share one sweep over all Nodes.
const SWEEP_GAP: Duration = Duration::from_millis(500);
const MEASURE_GAP: Duration = Duration::from_secs(1);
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
    /// This replica leads, and its evidence has been confirmed since the last pause.
    is_leading: bool,
    /// Whether the policy has node settings. Under one without, a Node that appears has simply
    /// joined.
    sets_nodes: bool,
    tracked: HashMap<String, Tracked>,
    /// The Nodes behind the join taint, with their creation times.
    joining: HashMap<String, Option<Timestamp>>,
    /// The Nodes that wait on another Node of their machine, or on newer evidence.
    waiting: BTreeSet<String>,
    /// Nodes to plan. Those in `swept` only may be affected, and go after the others.
    changed: BTreeSet<String>,
    swept: Vec<String>,
    wants_sweep: bool,
    next_sweep: Instant,
    /// The sources' and the Nodes' `as_of`, when it was last looked at.
    evidence_as_of: Option<Instant>,
    timers: Timers,
    writes: FuturesUnordered<LocalBoxFuture<'static, Written>>,
    certificates: Certificates,
    lockout: Option<Lockout>,
}

pub(super) async fn run(
    context: Rc<Context>,
    mut notices: mpsc::UnboundedReceiver<Notice>,
    sets_nodes: bool,
) {
    let mut inventory = context.inventory.subscribe();
    let mut confirmations = context.freshness.marks.subscribe();
    let mut leadership = context.leadership.clone();
    let mut measuring = interval(MEASURE_GAP);
    measuring.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut pruning = interval(PRUNE_GAP);
    let mut this = Reconciler::new(context, sets_nodes);
    loop {
        this.note_leadership();
        // A Node is planned only with all that the watches have said of it.
        while let Ok(notice) = notices.try_recv() {
            this.observe(notice);
        }
        this.reconcile_some();

        let may_sweep = this.wants_sweep && this.swept.is_empty();
        tokio::select! {
            Some(notice) = notices.recv() => this.observe(notice),
            Some(written) = this.writes.next() => this.write_ended(written),
            () = yield_now(), if this.has_work() => {}
            Some(names) = this.timers.due() => {
                this.changed.extend(names.iter().map(ToString::to_string));
            }
            _ = inventory.changed() => this.inventory_changed(),
            () = sleep_until(this.next_sweep), if may_sweep => this.sweep(),
            _ = confirmations.changed() => this.evidence_confirmed(),
            () = leadership.changed() => {}
            _ = measuring.tick() => this.measure(),
            _ = pruning.tick() => this.prune(),
        }
    }
}

impl Reconciler {
    fn new(context: Rc<Context>, sets_nodes: bool) -> Self {
        Self {
            context,
            is_leading: false,
            sets_nodes,
            tracked: HashMap::new(),
            joining: HashMap::new(),
            waiting: BTreeSet::new(),
            changed: BTreeSet::new(),
            swept: Vec::new(),
            wants_sweep: false,
            next_sweep: Instant::now(),
            evidence_as_of: None,
            timers: Timers::default(),
            writes: FuturesUnordered::new(),
            certificates: Certificates::default(),
            lockout: None,
        }
    }

    fn note_leadership(&mut self) {
        let is_leading = self.context.leadership.is_leader() && self.context.freshness.is_settled();
        if is_leading && !self.is_leading {
            self.wants_sweep = true;
        }
        self.is_leading = is_leading;
    }

    fn has_work(&self) -> bool {
        let has_nodes = !self.changed.is_empty() || !self.swept.is_empty();
        has_nodes && self.writes.len() < WRITES
    }

    fn reconcile_some(&mut self) {
        for _ in 0..BATCH {
            if !self.has_work() {
                return;
            }
            if let Some(name) = self.changed.pop_first().or_else(|| self.swept.pop()) {
                self.reconcile(&name);
            }
        }
    }

    fn inventory_changed(&mut self) {
        self.wants_sweep = true;
        if let Some(inventory) = &*self.context.inventory.borrow() {
            self.sets_nodes = join::sets_nodes(&inventory.policy);
        }
        self.queue_joining();
    }

    fn evidence_confirmed(&mut self) {
        let as_of = self.context.freshness.as_of();
        if as_of != self.evidence_as_of {
            self.evidence_as_of = as_of;
            self.queue_waiting();
        }
    }

    fn sweep(&mut self) {
        self.queue_all();
        self.wants_sweep = false;
        self.next_sweep = Instant::now() + SWEEP_GAP;
    }

    fn queue_all(&mut self) {
        self.swept = self.tracked.keys().cloned().collect();
    }

    fn queue_joining(&mut self) {
        self.changed.extend(self.joining.keys().cloned());
    }

    fn queue_waiting(&mut self) {
        self.changed.append(&mut self.waiting);
    }

    fn observe(&mut self, notice: Notice) {
        let context = self.context.clone();
        let nodes = &context.cluster.borrow().nodes;
        match notice {
            Notice::Listed => {
                self.tracked.retain(|name, _| nodes.contains_key(name));
                self.joining.clear();
                for node in nodes.values() {
                    self.track(node, false);
                }
            }
            Notice::Changed(node) => {
                self.queue_waiting();
                self.track(&node, self.sets_nodes);
            }
            Notice::Deleted(name) => {
                self.queue_waiting();
                self.tracked.remove(&name);
                self.joining.remove(&name);
            }
            Notice::ServingCsr(request) => {
                let name = request.node.clone();
                self.certificates.note(request, nodes.get(&name));
                if self.joining.contains_key(&name) {
                    self.changed.insert(name);
                }
            }
            Notice::Bootstrapped(name, at) => {
                if let Some(node) = nodes.get(&name) {
                    self.note_bootstrap(node, at);
                }
            }
            Notice::RequestsCurrent(is_current) => {
                self.certificates.current = is_current;
                self.queue_joining();
            }
        }
    }

    /// Only a Node that is still down rejoins. Once it is up, its agents lift the startup taints,
    /// which must then not come back.
    fn note_bootstrap(&mut self, node: &Node, at: Timestamp) {
        let is_down = node.down_since().is_some_and(|since| since <= at);
        if is_down
            && let Some(tracked) = self.tracked.get_mut(&node.meta.name)
            && tracked.rejoined_at < Some(at)
        {
            tracked.rejoining = true;
            tracked.rejoined_at = Some(at);
            self.changed.insert(node.meta.name.clone());
        }
    }

    fn track(&mut self, node: &Node, may_be_arriving: bool) {
        let name = &node.meta.name;
        let tracked = self.tracked.get(name);
        if tracked.is_none_or(|tracked| tracked.uid != node.meta.uid) {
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

    /// Only the leader counts joining Nodes.
    fn measure(&self) {
        let metrics = &self.context.metrics;
        if !self.context.leadership.is_leader() {
            metrics.joining_nodes.set(0);
            metrics.oldest_joining.set(0);
            return;
        }
        let now = self.context.now();
        let oldest = self.joining.values().flatten().min();
        let seconds = oldest.map_or(0, |created| now.duration_since(*created).as_secs());
        metrics.joining_nodes.set(self.joining.len() as i64);
        metrics.oldest_joining.set(seconds.max(0));
    }

    fn prune(&mut self) {
        let is_joining = |name: &str| self.joining.contains_key(name);
        self.certificates.prune(self.context.now(), is_joining);
    }
}
