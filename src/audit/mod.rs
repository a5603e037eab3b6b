//! What a policy would do to a cluster as it is now.

mod census;
mod exposure;
mod forecast;
mod report;

use jiff::Timestamp;

pub use forecast::{Forecast, Sans, serving_request};
pub use report::{Failure, Item, Kind, Report, Summary};

use crate::bypass::Bypass;
use crate::decision::{ClusterFacts, Decision, Verdict};
use crate::fleet::{Health, Inventory};
use crate::join::{self, Circumstances, Hold};
use crate::policy::Signer;
use crate::text::Quoted;
use census::Census;

/// Everything that an audit reads.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub inventory: &'a Inventory,
    pub cluster: &'a ClusterFacts,
    pub bypasses: &'a [Bypass],
    pub now: Timestamp,
}

/// `judged` holds each of [`Forecast::all`] with its decision.
pub fn report<'a>(scene: Scene, judged: impl IntoIterator<Item = (&'a Forecast<'a>, Decision)>) -> Report {
    let census = Census::take(scene);
    let (mut failures, mut notes, mut requests) = (Vec::new(), Vec::new(), 0);
    for (forecast, decision) in judged {
        requests += 1;
        notes.extend(early(forecast));
        let passes = if forecast.is_stand_in() {
            decision.machine.is_some()
        } else {
            decision.verdict == Verdict::Approve
        };
        if !passes {
            failures.push(Failure::new(forecast, decision));
        }
    }

    let findings = (failing_sources(scene).chain(bypasses(scene)).chain(conflicts(scene)))
        .chain(census.twins())
        .chain(node_changes(scene));
    let findings = findings.collect();
    notes.extend(census.absent_machines().chain(census.unused_rules()).chain(exposure::claims(scene)));
    let summary = Summary {
        nodes: scene.cluster.nodes.len(),
        machines: scene.inventory.fleet.entries().len(),
        requests,
    };
    Report::new(summary, failures, findings, notes)
}

fn early(forecast: &Forecast) -> Option<Item> {
    let name = &forecast.node.meta.name;
    let judged = if forecast.is_stand_in() { "its node name" } else { "its names" };
    let message =
        format!("Node {} reports no IP address yet, so only {judged} could be judged", Quoted(name));
    (forecast.signer == Signer::Serving && forecast.sans.addresses.is_empty())
        .then(|| Item::new(Kind::NoAddress, name, message).fix("audit again when it has one"))
}

fn failing_sources(scene: Scene<'_>) -> impl Iterator<Item = Item> {
    scene.inventory.sources().filter_map(|(source, health)| {
        let Health::Failing { error, .. } = health else { return None };
        Some(Item::new(
            Kind::FailingSource,
            &source.name,
            format!("source {} is failing: {error}", source.name),
        ))
    })
}

fn bypasses(scene: Scene<'_>) -> impl Iterator<Item = Item> {
    let item =
        |bypass: &Bypass| Item::new(Kind::Bypass, &bypass.binding, bypass.problem()).fix(bypass.removal());
    scene.bypasses.iter().map(item)
}

fn conflicts(scene: Scene<'_>) -> impl Iterator<Item = Item> {
    scene.inventory.fleet.conflicts().into_iter().map(move |conflict| {
        let shared = if conflict.value.starts_with("address") {
            "add it to serving.sharedAddresses in the rule of each"
        } else {
            "move it from the inventory to serving.dnsNames"
        };
        Item::new(Kind::Conflict, &conflict.value, conflict.describe(scene.inventory))
            .fix(format!("take it from one of them or, if they really share it, {shared}"))
    })
}

/// What the controller would write to each Node, and what it would refuse to.
fn node_changes(scene: Scene<'_>) -> impl Iterator<Item = Item> {
    scene.cluster.nodes.iter().flat_map(move |(name, node)| {
        let plan = join::plan(node, scene.inventory, &Circumstances::at(scene.now));
        let change = (!plan.changes.is_empty())
            .then(|| Item::new(Kind::NodeChange, name, format!("the controller would {}", plan.describe())));
        let is_stuck = |hold: &Hold| {
            join::has_join_taint(node) && *hold != Hold::AwaitingCertificate && !hold.is_brief()
        };
        let hold = plan.hold.filter(|hold| hold.is_fault() || is_stuck(hold));
        change.into_iter().chain(hold.map(|hold| Item::new(Kind::NodeHeld, name, hold.to_string())))
    })
}
