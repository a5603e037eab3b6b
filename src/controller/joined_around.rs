//! Tells of the nodes that another approver let join while the policy refused them.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::sleep;

use super::Context;
use super::reporter::{Event, event_round};
use crate::ledger::{JoinedAround, Surroundings};
use crate::model::NODE_PREFIX;

const GAP: Duration = Duration::from_secs(2);

pub(super) async fn run(context: Rc<Context>) {
    // The UID of each Node that has had its Event, with the round.
    let mut told = HashSet::new();
    loop {
        sleep(GAP).await;
        survey(&context, &mut told);
    }
}

fn survey(context: &Context, told: &mut HashSet<(String, u64)>) {
    let now = context.now();
    let kept = context.ledger.kept.borrow();
    let (inventory, cluster) = (context.inventory.borrow(), context.cluster.borrow());
    let Some(inventory) = inventory.as_ref() else {
        return;
    };
    let nodes = &cluster.nodes;
    let joins = kept.cache.joined_around(Surroundings {
        inventory,
        nodes,
        now,
    });
    context.metrics.joined_around.set(joins.len() as i64);
    let problems = joins.iter().map(|(node, join)| join.problem(node));
    context.board.borrow_mut().joined_around = problems.collect();

    let round = event_round(now);
    told.retain(|(_, told_in)| *told_in == round);
    if !context.leadership.is_leader() {
        return;
    }
    for (name, join) in joins {
        if let Some(node) = nodes.get(name)
            && !told.contains(&(node.meta.uid.clone(), round))
            && context.reporter.allows(&format!("{NODE_PREFIX}{name}"))
        {
            told.insert((node.meta.uid.clone(), round));
            context.reporter.event(Event {
                api_version: "v1",
                kind: "Node",
                about: node.meta.clone(),
                action: "Audit",
                reason: "JoinedAround",
                round,
                warning: true,
                message: format!("{}; {}", join.problem(name), JoinedAround::fix(name)),
            });
        }
    }
}
