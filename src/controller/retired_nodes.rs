//! Tells of the Nodes that have outlived their machines.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tracing::warn;

use super::Context;
use super::reporter::Event;
use crate::ledger::Surroundings;
use crate::model::{NODE_PREFIX, Node};

/// Kubernetes keeps an Event for an hour.
const REPEAT_SECONDS: u64 = 50 * 60;
const LONGEST_GAP: Duration = Duration::from_secs(15);

/// The Nodes that have had a machine, by a digest of their UID, with the round of their last Event.
type Listed = HashMap<u64, Option<u64>>;

pub(super) async fn run(context: Rc<Context>) {
    let (mut inventory, mut cluster) = (context.inventory.subscribe(), context.cluster.subscribe());
    let mut listed = Listed::new();
    context.warmed_up().await;
    loop {
        let began = Instant::now();
        look(&context, &mut listed);
        sleep((began.elapsed() * 100).max(Duration::from_millis(100))).await;
        tokio::select! {
            _ = inventory.changed() => {}
            _ = cluster.changed() => {}
            () = sleep(LONGEST_GAP) => {}
        }
    }
}

fn look(context: &Context, listed: &mut Listed) {
    let (inventory, cluster, kept) = (
        context.inventory.borrow(),
        context.cluster.borrow(),
        context.ledger.kept.borrow(),
    );
    let Some(inventory) = inventory.as_ref() else {
        return;
    };
    let around = Surroundings {
        inventory,
        nodes: &cluster.nodes,
        now: context.now(),
    };
    if !around.is_whole() || !context.freshness.is_settled() {
        return;
    }
    let round = around.now.as_second().unsigned_abs() / REPEAT_SECONDS;
    let empty = Listed::with_hasher(listed.hasher().clone());
    let (before, mut retired) = (std::mem::replace(listed, empty), 0);
    for (name, node) in &cluster.nodes {
        let key = listed.hasher().hash_one(&node.meta.uid);
        let (known, identity) = (before.get(&key).copied(), kept.cache.get(name));
        if let Some(problem) = around.departure(
            node,
            identity.as_deref(),
            known.is_some() || node.has_record(),
        ) {
            let is_told = known.flatten() == Some(round)
                || (context.leadership.is_leader()
                    && tell(context, node, problem, around.remedy(node), round));
            listed.insert(key, is_told.then_some(round));
            retired += 1;
        } else if around
            .machine_of(name)
            .is_some_and(|entry| !inventory.fleet.is_predecessors(entry, node))
        {
            listed.insert(key, None);
        } else {
            listed.extend(known.map(|round| (key, round)));
        }
    }
    context.metrics.retired_nodes.set(retired);
}

/// False if the report was dropped.
fn tell(context: &Context, node: &Node, problem: String, fix: String, round: u64) -> bool {
    if !context
        .reporter
        .allows(&format!("{NODE_PREFIX}{}", node.meta.name))
    {
        return false;
    }
    warn!(
        node = node.meta.name,
        detail = problem,
        fix,
        "a Node has outlived its machine"
    );
    context.reporter.event(Event {
        api_version: "v1",
        kind: "Node",
        about: node.meta.clone(),
        action: "Retire",
        reason: "MachineRetired",
        round,
        warning: true,
        message: format!("{problem}; {fix}"),
    })
}
