//! Tells of the Nodes that have outlived their machines.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tracing::warn;

use super::Context;
use super::reporter::{Event, event_round};
use crate::ledger::Surroundings;
use crate::model::{NODE_PREFIX, Node};

const SHORTEST_GAP: Duration = Duration::from_millis(100);
const LONGEST_GAP: Duration = Duration::from_secs(15);
/// However many Nodes there are, surveys take one part of a core in so many.
const SURVEY_SHARE: u32 = 100;

/// The Nodes that have had a machine, by a digest of their UID.
type Histories = HashMap<u64, History>;

#[derive(Clone, Copy)]
struct History {
    /// The round of its last Event.
    told_in: Option<u64>,
}

pub(super) async fn run(context: Rc<Context>) {
    let mut inventory = context.inventory.subscribe();
    let mut cluster = context.cluster.subscribe();
    let mut histories = Histories::new();
    context.warmed_up().await;
    loop {
        let began = Instant::now();
        survey(&context, &mut histories);
        sleep((began.elapsed() * SURVEY_SHARE).max(SHORTEST_GAP)).await;
        tokio::select! {
            _ = inventory.changed() => {}
            _ = cluster.changed() => {}
            () = sleep(LONGEST_GAP) => {}
        }
    }
}

fn survey(context: &Context, histories: &mut Histories) {
    let inventory = context.inventory.borrow();
    let Some(inventory) = inventory.as_ref() else {
        return;
    };
    let cluster = context.cluster.borrow();
    let around = Surroundings {
        inventory,
        nodes: &cluster.nodes,
        now: context.now(),
    };
    if !around.is_whole() || !context.freshness.is_settled() {
        return;
    }
    let kept = context.ledger.kept.borrow();
    let round = event_round(around.now);
    let mut present = Histories::with_hasher(histories.hasher().clone());
    let mut retired = Vec::new();
    for (name, node) in &cluster.nodes {
        let key = histories.hasher().hash_one(&node.meta.uid);
        let history = histories.get(&key).copied();
        let identity = kept.cache.get(name);
        let had_machine = history.is_some() || node.has_record();
        if let Some(problem) = around.departure(node, identity.as_deref(), had_machine) {
            retired.push(problem.clone());
            let mut is_told = history.is_some_and(|history| history.told_in == Some(round));
            if !is_told && context.leadership.is_leader() {
                is_told = tell(context, node, problem, around.remedy(node), round);
            }
            present.insert(
                key,
                History {
                    told_in: is_told.then_some(round),
                },
            );
        } else if let Some(entry) = around.machine_of(name)
            && !inventory.fleet.is_predecessors(entry, node)
        {
            present.insert(key, History { told_in: None });
        } else if let Some(history) = history {
            present.insert(key, history);
        }
    }
    *histories = present;
    context.metrics.retired_nodes.set(retired.len() as i64);
    retired.sort();
    context.board.borrow_mut().retired_nodes = retired;
}

/// False if the report was dropped.
fn tell(context: &Context, node: &Node, problem: String, fix: String, round: u64) -> bool {
    let name = &node.meta.name;
    if !context.reporter.allows(&format!("{NODE_PREFIX}{name}")) {
        return false;
    }
    warn!(
        node = name,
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
