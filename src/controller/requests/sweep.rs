//! Which CSRs to judge again when the evidence changes. One that is held always is, since that
//! takes microseconds. One that would have to be fetched is judged at once only if its way has just
//! opened.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::time::Instant;

use super::queue::End;
use super::table::Table;
use super::tracked::{Stage, Tracked};
use crate::controller::Context;
use crate::decision::{ClusterFacts, Verdict};
use crate::fleet::{Health, Inventory, Purpose, Resolution};
use crate::policy::Policy;

/// How long a change may take to reach a CSR that would have to be fetched.
const LAG: Duration = Duration::from_secs(30);
/// Changes of evidence within this time share one sweep.
const GAP: Duration = Duration::from_millis(100);
/// The time grows by one such gap for so many CSRs that the last sweep queued.
const QUEUED_PER_GAP: usize = 2000;
const MOST_GAPS: usize = 5;

/// What can be told of a CSR from the node name alone. It orders the work, and decides nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Precheck {
    NoSuchMachine,
    /// A Node or an outage is in its way.
    Barred,
    Open,
}

impl Precheck {
    pub(super) fn of(tracked: &Tracked, inventory: &Inventory, cluster: &ClusterFacts) -> Self {
        let all_are_up = inventory.health.iter().all(Health::is_up)
            && cluster.nodes_health.is_up()
            && cluster.api_health.is_up();
        if !all_are_up {
            return Self::Barred;
        }
        let Some(applicant) = &tracked.applicant else {
            return Self::Open;
        };
        let name = applicant.as_str();
        match inventory.fleet.resolve(name, Purpose::Identity) {
            Resolution::Unknown => Self::NoSuchMachine,
            _ if cluster.nodes.contains_key(name) => Self::Barred,
            _ => Self::Open,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Change {
    Evidence,
    Policy,
    /// This replica has begun to judge, and knows no verdict to be current.
    Everything,
}

/// When a change has a CSR judged again.
enum Rejudge {
    Now,
    WithinLag,
    No,
}

pub(super) struct Sweeper {
    /// The evidence has changed since the last sweep.
    pub is_wanted: bool,
    pub not_before: Instant,
    last_policy: Weak<Policy>,
}

impl Sweeper {
    pub(super) fn new() -> Self {
        Self {
            is_wanted: false,
            not_before: Instant::now(),
            last_policy: Weak::new(),
        }
    }

    pub(super) fn pause_after(&mut self, queued: usize) {
        let gaps = (1 + queued / QUEUED_PER_GAP).min(MOST_GAPS);
        self.is_wanted = false;
        self.not_before = Instant::now() + GAP * gaps as u32;
    }

    /// Gives the number of CSRs that it has queued.
    pub(super) fn sweep(
        &mut self,
        table: &mut Table,
        mut change: Change,
        context: &Context,
    ) -> usize {
        let inventory = context.inventory.borrow();
        let Some(inventory) = inventory.as_ref() else {
            return 0;
        };
        let policy = Arc::downgrade(&inventory.policy);
        if change == Change::Evidence && !policy.ptr_eq(&self.last_policy) {
            change = Change::Policy;
        }
        self.last_policy = policy;

        let cluster = context.cluster.borrow();
        let mut due = Vec::new();
        for tracked in table.tracked.values_mut() {
            if !matches!(tracked.stage, Stage::Idle | Stage::Queued(_)) {
                continue;
            }
            let precheck = Precheck::of(tracked, inventory, &cluster);
            match recheck(tracked, precheck, change) {
                Rejudge::Now => due.push((tracked.arrival, tracked.name.clone())),
                Rejudge::WithinLag => table.timers.wake_within(tracked.name.clone(), LAG),
                Rejudge::No => {}
            }
        }
        // The latest arrival goes first.
        due.sort_unstable();
        for (_, name) in due.iter().rev() {
            table.enqueue(name, End::Back);
        }
        due.len()
    }
}

/// Notes a CSR's new precheck.
fn recheck(tracked: &mut Tracked, precheck: Precheck, change: Change) -> Rejudge {
    let before = tracked.precheck.replace(precheck);
    let is_same = before == Some(precheck);
    let has_opened = precheck == Precheck::Open && !is_same;
    tracked.is_likely_sound = has_opened || (tracked.is_likely_sound && before.is_some());

    let is_held = tracked.held.is_some();
    let is_ignored = tracked.last_reported() == Some(Verdict::Ignore);
    let is_still_unknown = precheck == Precheck::NoSuchMachine && is_same && !is_held;
    if change == Change::Evidence && (is_ignored || is_still_unknown) {
        Rejudge::No
    } else if has_opened {
        Rejudge::Now
    } else if matches!(tracked.stage, Stage::Queued(_)) {
        Rejudge::No
    } else if is_held || change == Change::Everything {
        Rejudge::Now
    } else {
        Rejudge::WithinLag
    }
}
