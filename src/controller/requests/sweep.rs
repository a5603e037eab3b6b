//! Which CSRs to judge again when the evidence changes. One that is held always is, since that takes microseconds.
//! One that would have to be fetched is judged at once only if its way has just opened.

use std::sync::Arc;
use std::time::Duration;

use super::table::Table;
use super::tracked::{Stage, Tracked};
use crate::decision::{ClusterFacts, Verdict};
use crate::fleet::{Health, Inventory, Purpose, Resolution};

/// How long a change may take to reach any other.
const LAG: Duration = Duration::from_secs(30);

/// What can be told of a CSR from the node name alone. It orders the work, and decides nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Precheck {
    NoSuchMachine,
    /// A Node or an outage is in its way.
    Barred,
    Open,
}

impl Precheck {
    pub fn of(known: &Tracked, inventory: &Inventory, cluster: &ClusterFacts) -> Self {
        let name = known.applicant.as_ref().map(|name| name.as_str());
        let mut health = inventory
            .health
            .iter()
            .chain([&cluster.nodes_health, &cluster.api_health]);
        match name.map(|name| {
            (
                inventory.fleet.resolve(name, Purpose::Identity),
                cluster.nodes.get(name),
            )
        }) {
            _ if !health.all(Health::is_up) => Self::Barred,
            Some((Resolution::Unknown, _)) => Self::NoSuchMachine,
            Some((_, Some(_))) => Self::Barred,
            Some((_, None)) | None => Self::Open,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    Evidence,
    Policy,
    /// This replica has begun to judge, and knows no verdict to be current.
    Everything,
}

/// Gives the number of CSRs that it has queued.
pub(super) fn sweep(
    table: &mut Table,
    change: Change,
    inventory: &Inventory,
    cluster: &ClusterFacts,
) -> u32 {
    let mut due: Vec<(u64, Arc<str>)> = Vec::new();
    let open = |known: &&mut Box<Tracked>| matches!(known.stage, Stage::Idle | Stage::Queued(_));
    for known in table.tracked.values_mut().filter(open) {
        let now = Precheck::of(known, inventory, cluster);
        let before = known.precheck.replace(now);
        let has_opened = now == Precheck::Open && before != Some(now);
        known.is_likely_sound = has_opened || (known.is_likely_sound && before.is_some());
        let is_ignored = known
            .said
            .last()
            .is_some_and(|(verdict, _)| *verdict == Verdict::Ignore);
        let is_unmoved = change == Change::Evidence
            && (is_ignored
                || (now == Precheck::NoSuchMachine && before == Some(now) && known.held.is_none()));
        match known.stage {
            _ if is_unmoved => {}
            _ if has_opened => due.push((known.arrival, known.name.clone())),
            Stage::Queued(_) => {}
            _ if known.held.is_some() || change == Change::Everything => {
                due.push((known.arrival, known.name.clone()))
            }
            _ => table.timers.wake_within(known.name.clone(), LAG),
        }
    }
    due.sort_unstable();
    due.iter()
        .rev()
        .for_each(|(_, name)| table.enqueue(name, false));
    due.len() as u32
}
