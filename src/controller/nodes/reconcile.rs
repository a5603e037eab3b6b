//! One Node's turn: plan, report, write.

use std::time::Duration;

use futures::FutureExt;
use jiff::Timestamp;
use tokio::time::Instant;

use super::certificates::Progress;
use super::{Reconciler, patch_node, report};
use crate::cluster::CallError;
use crate::join::{self, Change, Circumstances, Hold, Plan};
use crate::objects::Meta;

/// A source often learns of a machine a moment after its Node appears, which is not worth an Event.
const SETTLING: Duration = Duration::from_secs(2);

pub(super) struct Written {
    node: Meta,
    plan: Plan,
    /// It lifts the join taint although no certificate was seen.
    on_silence: bool,
    result: Result<(), CallError>,
}

impl Reconciler {
    /// A standby plans too, so that it knows which Nodes have joined when it takes over.
    pub(super) fn reconcile(&mut self, name: String, leads: bool) {
        let (context, now) = (&self.context, Instant::now());
        let (cluster, inventory) = (context.cluster.borrow(), context.inventory.borrow());
        let (Some(node), Some(known), Some(inventory)) =
            (cluster.nodes.get(&name), self.tracked.get_mut(&name), inventory.as_ref())
        else {
            return;
        };
        let is_behind = known.replaced.as_ref() == Some(&node.meta.resource_version);
        if known.writing || is_behind || known.uid != node.meta.uid {
            return;
        }
        let mut wake_at = |at: Instant| _ = self.timers.insert((at, name.clone()));

        known.expire_arrival(node, now);
        let progress = self.certificates.progress(node);
        let silence_ends = known.silence_ends(progress, now);
        let circumstances = Circumstances {
            now: Timestamp::now(),
            arrived_with: known.arrived_with.as_deref(),
            certified: progress == Progress::Issued || silence_ends.is_some_and(|end| end <= now),
        };
        let plan = join::plan(node, inventory, &circumstances);
        match &plan.hold {
            None if plan.edit.is_empty() => known.arrived_with = None,
            Some(Hold::AwaitingCertificate) => silence_ends.into_iter().for_each(&mut wake_at),
            _ => {}
        }
        if !leads {
            return;
        }

        let hold = plan.hold.as_ref().filter(|hold| hold.is_fault() || join::has_join_taint(node));
        if let Some(hold) = hold.filter(|hold| !known.said.contains(&hold.reason())) {
            if *hold == Hold::UnknownMachine {
                context.wanting.send_replace(());
            }
            if now < known.seen + SETTLING {
                wake_at(known.seen + SETTLING);
            } else if !matches!(hold, Hold::SourceBehind { .. }) {
                known.said.push(hold.reason());
                report::held(context, &node.meta, hold);
            }
        }

        if plan.edit.is_empty() {
            known.logged.clear();
        } else if context.dry_run {
            let changes = plan.describe();
            if known.logged != changes {
                report::would_write(context, &node.meta, &changes);
                known.logged = changes;
            }
        } else if now < known.not_before {
            wake_at(known.not_before);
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
                let result = context.leadership.write(patch_node(&context.client, &node.name, &patch)).await;
                Written { node, plan, on_silence, result }
            };
            self.writes.push(write.boxed());
        }
    }

    pub(super) fn written(&mut self, Written { node, plan, on_silence, result }: Written) {
        report::written(&self.context, &node, &plan, &result);
        if on_silence && result.is_ok() {
            report::lifted_on_silence(&self.context, &node);
        }
        if let Some(known) = self.tracked.get_mut(&node.name).filter(|known| known.uid == node.uid) {
            known.write_ended(&result, Instant::now());
            known.replaced = result.is_ok().then_some(node.resource_version);
            self.changed.insert(node.name);
        }
    }
}
