//! One Node's turn: plan, report, write.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::FutureExt;
use tokio::time::Instant;

use super::access::Lockout;
use super::certificates::Progress;
use super::tracked::Tracked;
use super::write::{Write, Written};
use super::{Reconciler, report};
use crate::controller::Context;
use crate::controller::timers::Timers;
use crate::decision::ClusterFacts;
use crate::fleet::{Inventory, Purpose, Resolution};
use crate::join::{self, Change, Circumstances, Hold, Plan, Surroundings};
use crate::model::Node;

/// While another Node of the same machine is being written to.
const SIBLING_RETRY: Duration = Duration::from_millis(100);

struct Turn<'a> {
    context: &'a Context,
    inventory: &'a Inventory,
    node: &'a Node,
    progress: Progress,
    now: Instant,
    tracked: &'a mut Tracked,
    timers: &'a mut Timers,
    waiting: &'a mut BTreeSet<String>,
}

impl Reconciler {
    /// A standby plans too, so that it knows which Nodes have joined when it takes over.
    pub(super) fn reconcile(&mut self, name: &str) {
        let cluster = self.context.cluster.borrow();
        let inventory = self.context.inventory.borrow();
        let Some(inventory) = inventory.as_ref() else {
            return;
        };
        if self.is_writing_to_a_sibling(name, inventory, &cluster) {
            return self.timers.wake_within(name, SIBLING_RETRY);
        }
        let Some(node) = cluster.nodes.get(name) else {
            return;
        };
        let Some(tracked) = self.tracked.get_mut(name) else {
            return;
        };
        if tracked.is_being_written(node) || tracked.uid != node.meta.uid {
            return;
        }
        let mut turn = Turn {
            context: &self.context,
            inventory,
            node,
            progress: self.certificates.progress(node),
            now: Instant::now(),
            tracked,
            timers: &mut self.timers,
            waiting: &mut self.waiting,
        };
        let plan = turn.plan(&cluster);
        if !self.is_leading {
            return;
        }
        match &plan.hold {
            Some(hold) => turn.report_hold(hold),
            None => turn.report_labels_left_out(),
        }
        if plan.edit.is_empty() {
            turn.tracked.logged.clear();
        } else if self.context.dry_run {
            turn.report_dry_run(&plan);
        } else if turn.may_write(&plan, &mut self.lockout) {
            let write = turn.begin_write(plan);
            self.writes
                .push(write.send(self.context.clone()).boxed_local());
        }
    }

    /// Of two Nodes of one machine that appear together, the one that is being given its labels
    /// keeps them.
    fn is_writing_to_a_sibling(
        &self,
        name: &str,
        inventory: &Inventory,
        cluster: &ClusterFacts,
    ) -> bool {
        let Resolution::One(entry) = inventory.fleet.resolve(name, Purpose::Identity) else {
            return false;
        };
        for sibling in &entry.node_names {
            if sibling.as_str() != name
                && let Some(tracked) = self.tracked.get(sibling.as_str())
                && let Some(node) = cluster.nodes.get(sibling.as_str())
                && tracked.is_being_written(node)
            {
                return true;
            }
        }
        false
    }

    pub(super) fn write_ended(&mut self, written: Written) {
        let Written {
            write,
            result,
            is_locked_out,
        } = written;
        let Write { node, plan, .. } = write;
        report::written(&self.context, &node, &plan, &result, is_locked_out);
        let now = Instant::now();
        match &result {
            Ok(()) => {
                // Access is back, so every Node that was held up by it gets a turn.
                if self.lockout.take().is_some() {
                    self.queue_all();
                }
                if write.lifts_on_silence {
                    report::lifted_on_silence(&self.context, &node);
                }
            }
            Err(error) if is_locked_out => {
                let lockout = self.lockout.get_or_insert_with(|| Lockout::new(now));
                if lockout.take_reminder(now) {
                    report::no_access(error);
                }
            }
            Err(_) => {}
        }
        if let Some(tracked) = self.tracked.get_mut(&node.name)
            && tracked.uid == node.uid
        {
            tracked.write_ended(&result, now);
            let is_startup_taint = |change: &Change| matches!(change, Change::AddStartupTaint(_));
            if result.is_ok() && plan.changes.iter().any(is_startup_taint) {
                tracked.rejoining = false;
            }
            tracked.replaced = result.is_ok().then_some(node.resource_version);
            self.changed.insert(node.name);
        }
    }
}

impl Turn<'_> {
    fn wake_at(&mut self, at: Instant) {
        self.timers
            .wake_within(self.node.meta.name.as_str(), at - self.now);
    }

    /// Until another Node changes, or the evidence is confirmed.
    fn wait_for_news(&mut self) {
        self.waiting.insert(self.node.meta.name.clone());
    }

    /// Makes the plan, and arranges the next turn of a Node that it holds back.
    fn plan(&mut self, cluster: &ClusterFacts) -> Plan {
        let now = self.now;
        self.tracked.expire_arrival(self.node, now);
        let silence_ends = self.tracked.silence_ends(self.progress, now);
        let has_been_silent = silence_ends.is_some_and(|end| end <= now);
        let circumstances = Circumstances {
            now: self.context.now(),
            arrived_with: self.tracked.arrived_with.as_deref(),
            watched: now - self.tracked.seen,
            certified: self.progress == Progress::Issued || has_been_silent,
        };
        let around = Surroundings {
            nodes: &cluster.nodes,
            rejoining: self.tracked.rejoining,
        };
        let plan = join::plan_for(self.node, self.inventory, &circumstances, around);
        let arrival_ends = self.tracked.arrival_ends();
        match &plan.hold {
            None if plan.edit.is_empty() => self.tracked.has_joined(),
            Some(Hold::NodeExists { .. }) => self.wait_for_news(),
            Some(Hold::AwaitingCertificate) => {
                if let Some(end) = silence_ends {
                    self.wake_at(end);
                }
            }
            Some(Hold::AwaitingInventory { left }) => self.wake_at(now + *left),
            // Once it no longer counts as joining, a source's last answer may do.
            Some(Hold::SourceUnavailable { .. }) if now < arrival_ends => {
                self.wake_at(arrival_ends)
            }
            _ => {}
        }
        plan
    }

    fn report_hold(&mut self, hold: &Hold) {
        let reason = hold.reason();
        let is_stuck = join::has_join_taint(self.node);
        let is_worth_reports = (is_stuck || hold.is_fault()) && !hold.is_brief();
        let is_due = is_worth_reports && self.now >= self.tracked.report_due(reason);

        // The sources are asked again as the hold begins, and with each report of a stuck Node.
        let is_joining = is_stuck || self.tracked.arrived_with.is_some();
        if is_joining && hold.wants_refresh() {
            let is_new = self.tracked.first_meets(reason);
            if is_new || (is_stuck && is_due) {
                self.context.refresh_wanted.send_replace(());
            }
        }
        if is_due {
            let is_sent = report::held(self.context, &self.node.meta, hold);
            self.tracked.reported(reason, is_sent, self.now);
        }
        if is_worth_reports {
            self.wake_at(self.tracked.report_due(reason));
        }
    }

    fn report_labels_left_out(&mut self) {
        let Some(message) = join::labels_left_out(self.node, self.inventory, self.context.now())
        else {
            return;
        };
        if self.now >= self.tracked.report_due(report::LEFT_OUT) {
            let is_sent = report::left_out(self.context, &self.node.meta, message);
            self.tracked.reported(report::LEFT_OUT, is_sent, self.now);
        }
        self.wake_at(self.tracked.report_due(report::LEFT_OUT));
    }

    fn report_dry_run(&mut self, plan: &Plan) {
        let changes = plan.describe();
        if self.tracked.logged != changes {
            report::would_write(self.context, &self.node.meta, &changes);
            self.tracked.logged = changes;
        }
    }

    /// Whether the plan may be written now. If not, this arranges a later turn.
    fn may_write(&mut self, plan: &Plan, lockout: &mut Option<Lockout>) -> bool {
        // A providerID can never be changed, and a list from before the Node may still have its
        // predecessor.
        let freshness = &self.context.freshness;
        if plan.edit.provider_id.is_some() && freshness.as_of() < Some(self.tracked.seen) {
            freshness.demand();
            self.wait_for_news();
            return false;
        }
        if self.now < self.tracked.not_before {
            self.wake_at(self.tracked.not_before);
            return false;
        }
        if let Some(lockout) = lockout
            && let Err(next_turn) = lockout.take_turn(self.now)
        {
            self.wake_at(next_turn);
            return false;
        }
        true
    }

    fn begin_write(&mut self, plan: Plan) -> Write {
        self.tracked.writing = true;
        let patch = if self.tracked.keeps_losing_races() {
            plan.edit.guarded_patch(self.node)
        } else {
            plan.edit.versioned_patch(self.node)
        };
        let lifts_on_silence = self.inventory.policy.join.wait_for_serving_certificate
            && self.progress != Progress::Issued
            && plan.changes.contains(&Change::LiftJoinTaint);
        Write {
            node: self.node.meta.clone(),
            plan,
            patch,
            lifts_on_silence,
        }
    }
}
