//! Keeps the cluster's Nodes current. They are too many for a `Mirror`, which would hold each
//! twice during a list, and most of their changes must have nothing judged again.

use std::collections::HashMap;
use std::rc::Rc;

use futures::StreamExt;

use super::Context;
use super::nodes::Notice;
use crate::cluster::{self, Query, Seen, Update};
use crate::decision::ClusterFacts;
use crate::model::Node;

pub(super) const RESOURCE: &str = "nodes";

/// A Node as it compares with the one that is known.
enum NodeUpdate {
    Same { version: String },
    Different(Box<Node>),
}

impl NodeUpdate {
    fn of(mut node: Node, facts: &ClusterFacts) -> Self {
        let Some(known) = facts.nodes.get(&node.meta.name) else {
            return Self::Different(Box::new(node));
        };
        let known_version = known.meta.resource_version.clone();
        let version = std::mem::replace(&mut node.meta.resource_version, known_version);
        if node == *known {
            return Self::Same { version };
        }
        node.meta.resource_version = version;
        Self::Different(Box::new(node))
    }

    fn record(self, name: String, facts: &mut ClusterFacts) {
        match self {
            Self::Same { version } => {
                if let Some(known) = facts.nodes.get_mut(&name) {
                    known.meta.resource_version = version;
                }
            }
            Self::Different(node) => _ = facts.nodes.insert(name, *node),
        }
    }
}

pub(super) async fn run(context: Rc<Context>) {
    let known = context.cluster.subscribe();
    let compare = move |node| Some(NodeUpdate::of(node, &known.borrow()));
    let demands = context.freshness.demands();
    let events = cluster::watch(context.client.clone(), Query::nodes(), demands);
    let mut updates = cluster::reduced(events, compare);
    while let Some(seen) = updates.next().await {
        match seen {
            Seen::Change(update) => {
                context
                    .cluster
                    .send_if_modified(|facts| apply(&context, facts, update));
            }
            Seen::Current(as_of) => {
                context
                    .freshness
                    .mark(|marks| marks.nodes = marks.nodes.max(Some(as_of)));
            }
        }
    }
}

/// Says whether a verdict may have changed.
fn apply(context: &Context, facts: &mut ClusterFacts, update: Update<NodeUpdate>) -> bool {
    let touches_control_plane = touches_control_plane(facts, &update);
    let mut is_news = true;
    match update {
        Update::Listed(listed) => take_list(context, facts, listed),
        Update::Changed(name, Some(update)) => is_news = take_change(context, facts, name, update),
        Update::Changed(name, None) => take_deletion(context, facts, name),
        Update::Failed(error) => set_health(context, facts, Err(error)),
    }
    if is_news && touches_control_plane {
        facts.index_control_plane();
    }
    is_news
}

fn touches_control_plane(facts: &ClusterFacts, update: &Update<NodeUpdate>) -> bool {
    match update {
        Update::Listed(_) => true,
        Update::Changed(_, Some(NodeUpdate::Different(node))) if node.is_control_plane() => true,
        Update::Changed(name, _) => facts.nodes.get(name).is_some_and(Node::is_control_plane),
        Update::Failed(_) => false,
    }
}

fn take_list(context: &Context, facts: &mut ClusterFacts, listed: HashMap<String, NodeUpdate>) {
    facts.nodes.retain(|name, _| listed.contains_key(name));
    facts.nodes.reserve(listed.len() - facts.nodes.len());
    for (name, update) in listed {
        update.record(name, facts);
    }
    context.notify(Notice::Listed);
    set_health(context, facts, Ok(()));
}

/// False for what no verdict reads, such as a heartbeat or a new label.
fn take_change(
    context: &Context,
    facts: &mut ClusterFacts,
    name: String,
    update: NodeUpdate,
) -> bool {
    let mut is_news = false;
    if let NodeUpdate::Different(node) = &update {
        context.notify(Notice::Changed(node.clone()));
        is_news = facts.nodes.get(&name).map(Node::evidence) != Some(node.evidence());
    }
    update.record(name, facts);
    is_news
}

fn take_deletion(context: &Context, facts: &mut ClusterFacts, name: String) {
    let deleted = facts.nodes.remove(&name);
    // After a pause, nothing says how long ago it went.
    if context.freshness.is_settled()
        && let Some(Node { meta, .. }) = deleted
    {
        let now = context.now();
        context
            .departures
            .send_modify(|departures| departures.record(meta.name, meta.uid, now));
    }
    context.notify(Notice::Deleted(name));
}

fn set_health(context: &Context, facts: &mut ClusterFacts, result: Result<(), String>) {
    let as_of = context.freshness.marks.borrow().nodes;
    context.watch_health(RESOURCE, &mut facts.nodes_health, as_of, result);
}
