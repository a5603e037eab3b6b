//! Keeps the cluster's Nodes and the API server's addresses current.

use std::collections::HashMap;
use std::sync::Arc;

use futures::StreamExt;

use super::Context;
use super::nodes::Notice;
use crate::cluster::{self, Query, Update};
use crate::decision::ClusterFacts;
use crate::fleet::Health;
use crate::objects::{AnyObject, Node};

pub(super) async fn follow_nodes(context: Arc<Context>) {
    let mut updates = cluster::follow(context.client.clone(), Query::nodes(), |node: Node| Some(node));
    while let Some(update) = updates.next().await {
        context.cluster.send_if_modified(|facts| apply(&context, facts, update));
    }
}

/// Says whether anything but a Node's version changed, since heartbeats must wake nobody.
fn apply(context: &Context, facts: &mut ClusterFacts, update: Update<Node>) -> bool {
    match update {
        Update::Listed(nodes) => {
            facts.nodes = nodes;
            context.notify(Notice::Listed);
            context.watch_health("nodes", &mut facts.nodes_health, Ok(()));
        }
        Update::Changed(name, Some(node)) => {
            if let Some(known) = facts.nodes.get_mut(&name) {
                known.meta.resource_version.clone_from(&node.meta.resource_version);
                if *known == node {
                    return false;
                }
            }
            context.notify(Notice::Changed(Box::new(node.clone())));
            facts.nodes.insert(name, node);
        }
        Update::Changed(name, None) => {
            facts.nodes.remove(&name);
            context.notify(Notice::Deleted(name));
        }
        Update::Failed(error) => context.watch_health("nodes", &mut facts.nodes_health, Err(error)),
    }
    true
}

pub(super) async fn follow_api(context: Arc<Context>) {
    let watches = cluster::api_queries().map(|query| {
        let resource = query.kind.plural().unwrap_or_default();
        cluster::follow(context.client.clone(), query, |object: AnyObject| Some(object))
            .map(move |u| (resource, u))
    });
    let resources = cluster::api_queries().map(|query| query.kind.plural().unwrap_or_default());
    let mut known: HashMap<_, (Option<AnyObject>, Health)> =
        resources.map(|r| (r, Default::default())).into();
    let mut updates = futures::stream::select_all(watches);
    while let Some((resource, update)) = updates.next().await {
        let (object, health) = known.entry(resource).or_default();
        match update {
            Update::Listed(objects) => {
                *object = objects.into_values().next();
                context.watch_health(resource, health, Ok(()));
            }
            Update::Changed(_, changed) => *object = changed,
            Update::Failed(error) => context.watch_health(resource, health, Err(error)),
        }
        let worst = known.values().map(|(_, health)| health).min_by_key(|health| match health {
            Health::Untried => (0, None),
            Health::Failing { stale_since, .. } => (1, *stale_since),
            Health::Up => (2, None),
        });
        context.cluster.send_modify(|facts| {
            facts.api = cluster::api_identity(known.values().filter_map(|(object, _)| object.as_ref()));
            facts.api_health = worst.cloned().unwrap_or_default();
        });
    }
}
