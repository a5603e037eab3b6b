//! One Node's turn: plan, report, write.

use std::time::Duration;

use futures::FutureExt;
use tokio::time::Instant;

use super::access::{self, Lockout};
use super::certificates::Progress;
use super::{Reconciler, patch_node, report};
use crate::cluster::CallError;
use crate::fleet::{Purpose, Resolution};
use crate::join::{self, Change, Circumstances, Hold, Plan, Surroundings};
use crate::model::{HostName, Meta};

pub(super) struct Written {
    node: Meta,
    plan: Plan,
    /// It lifts the join taint although no certificate was seen.
    on_silence: bool,
    result: Result<(), CallError>,
    locked_out: bool,
}

impl Reconciler {
    /// A standby plans too, so that it knows which Nodes have joined when it takes over.
    pub(super) fn reconcile(&mut self, name: String, leads: bool) {
        let (context, now) = (&self.context, Instant::now());
        let (cluster, inventory) = (context.cluster.borrow(), context.inventory.borrow());
        // Of two Nodes of one machine that appear together, the one that is being given its labels keeps them.
        let is_busy = |other: &HostName| {
            let both = self
                .tracked
                .get(other.as_str())
                .zip(cluster.nodes.get(other.as_str()));
            other.as_str() != name && both.is_some_and(|(known, node)| known.is_being_written(node))
        };
        if let Some(Resolution::One(entry)) = inventory
            .as_ref()
            .map(|now| now.fleet.resolve(&name, Purpose::Identity))
            && entry.node_names.iter().any(is_busy)
        {
            return self
                .timers
                .wake_within(name.as_str(), Duration::from_millis(100));
        }
        let (Some(node), Some(known), Some(inventory)) = (
            cluster.nodes.get(&name),
            self.tracked.get_mut(&name),
            inventory.as_ref(),
        ) else {
            return;
        };
        if known.is_being_written(node) || known.uid != node.meta.uid {
            return;
        }
        let mut wake_at = |at: Instant| self.timers.wake_within(name.as_str(), at - now);

        known.expire_arrival(node, now);
        let progress = self.certificates.progress(node);
        let silence_ends = known.silence_ends(progress, now);
        let circumstances = Circumstances {
            now: context.now(),
            arrived_with: known.arrived_with.as_deref(),
            watched: now - known.seen,
            certified: progress == Progress::Issued || silence_ends.is_some_and(|end| end <= now),
        };
        let around = Surroundings {
            nodes: &cluster.nodes,
            rejoining: known.rejoining,
        };
        let plan = join::plan_for(node, inventory, &circumstances, around);
        if matches!(plan.hold, Some(Hold::NodeExists { .. })) {
            self.waiting.insert(name.clone());
        }
        match &plan.hold {
            None if plan.edit.is_empty() => (known.arrived_with, known.rejoining) = (None, false),
            Some(Hold::AwaitingCertificate) => silence_ends.into_iter().for_each(&mut wake_at),
            Some(Hold::AwaitingInventory { left }) => wake_at(now + *left),
            // Once it no longer counts as joining, a source's last answer may do.
            Some(Hold::SourceUnavailable { .. }) if now < known.arrival_ends() => {
                wake_at(known.arrival_ends())
            }
            _ => {}
        }
        if !leads {
            return;
        }

        if let Some(hold) = &plan.hold {
            let (reason, is_stuck) = (hold.reason(), join::has_join_taint(node));
            let is_joining = is_stuck || known.arrived_with.is_some();
            // As the hold begins, and again with each report.
            let is_due = is_stuck && !hold.is_brief() && now >= known.report_due(reason);
            if is_joining && hold.wants_refresh() && (known.first_meets(reason) || is_due) {
                context.refresh_wanted.send_replace(());
            }
            if (is_stuck || hold.is_fault()) && !hold.is_brief() {
                if now >= known.report_due(reason) {
                    known.reported(reason, report::held(context, &node.meta, hold), now);
                }
                wake_at(known.report_due(reason));
            }
        }

        if plan.hold.is_none()
            && let Some(message) = join::labels_left_out(node, inventory, context.now())
        {
            if now >= known.report_due(report::LEFT_OUT) {
                known.reported(
                    report::LEFT_OUT,
                    report::left_out(context, &node.meta, message),
                    now,
                );
            }
            wake_at(known.report_due(report::LEFT_OUT));
        }

        if plan.edit.is_empty() {
            known.logged.clear();
        } else if context.dry_run {
            let changes = plan.describe();
            if known.logged != changes {
                report::would_write(context, &node.meta, &changes);
                known.logged = changes;
            }
        } else if plan.edit.provider_id.is_some() && context.freshness.as_of() < Some(known.seen) {
            // A providerID can never be changed, and a list from before the Node may still have its predecessor.
            context.freshness.demand();
            self.waiting.insert(name.clone());
        } else if now < known.not_before {
            wake_at(known.not_before);
        } else if let Some(Err(next_turn)) =
            self.lockout.as_mut().map(|lockout| lockout.take_turn(now))
        {
            wake_at(next_turn);
        } else {
            let patch = match known.keeps_losing_races() {
                false => plan.edit.versioned_patch(node),
                true => plan.edit.guarded_patch(node),
            };
            let on_silence = inventory.policy.join.wait_for_serving_certificate
                && progress != Progress::Issued
                && plan.changes.contains(&Change::LiftJoinTaint);
            let (context, node) = (context.clone(), node.meta.clone());
            known.writing = true;
            let write = async move {
                let result = context
                    .leadership
                    .write(patch_node(&context.client, &node.name, &patch))
                    .await;
                let locked_out = access::is_missing(&context.client, &node.name, &result).await;
                Written {
                    node,
                    plan,
                    on_silence,
                    result,
                    locked_out,
                }
            };
            self.writes.push(write.boxed_local());
        }
    }

    pub(super) fn written(
        &mut self,
        Written {
            node,
            plan,
            on_silence,
            result,
            locked_out,
        }: Written,
    ) {
        report::written(&self.context, &node, &plan, &result, locked_out);
        let now = Instant::now();
        match &result {
            Err(error) if locked_out => {
                let lockout = self.lockout.get_or_insert_with(|| Lockout::new(now));
                if lockout.take_reminder(now) {
                    report::no_access(error);
                }
            }
            Ok(()) if self.lockout.take().is_some() => {
                self.swept = self.tracked.keys().cloned().collect()
            }
            _ => {}
        }
        if on_silence && result.is_ok() {
            report::lifted_on_silence(&self.context, &node);
        }
        if let Some(known) = self
            .tracked
            .get_mut(&node.name)
            .filter(|known| known.uid == node.uid)
        {
            known.write_ended(&result, now);
            known.rejoining &= result.is_err()
                || !plan
                    .changes
                    .iter()
                    .any(|change| matches!(change, Change::AddStartupTaint(_)));
            known.replaced = result.is_ok().then_some(node.resource_version);
            self.changed.insert(node.name);
        }
    }
}
