//! Keeps the cluster's Nodes and the API server's addresses current.

use std::collections::HashMap;
use std::net::IpAddr;
use std::rc::Rc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use tokio::time::Instant;

use super::Context;
use super::nodes::Notice;
use crate::cluster::{self, Query, Seen, Update};
use crate::decision::{ApiIdentity, ClusterFacts};
use crate::fleet::Health;
use crate::model::{AnyObject, Node};

/// An API server takes its address out of the endpoints while it is down, but will be back on it.
const REMEMBERED: Duration = Duration::from_secs(60 * 60);

/// A Node as it compares with the one that is known, so that a fresh list holds no second copy of each.
enum NodeUpdate {
    Same { version: String },
    Different(Box<Node>),
}

impl NodeUpdate {
    fn of(mut node: Node, facts: &ClusterFacts) -> Self {
        let Some(known) = facts.nodes.get(&node.meta.name) else {
            return Self::Different(Box::new(node));
        };
        let version = std::mem::replace(
            &mut node.meta.resource_version,
            known.meta.resource_version.clone(),
        );
        if node == *known {
            return Self::Same { version };
        }
        node.meta.resource_version = version;
        Self::Different(Box::new(node))
    }

    fn record(self, name: String, facts: &mut ClusterFacts) {
        match (self, facts.nodes.get_mut(&name)) {
            (Self::Same { version }, Some(known)) => known.meta.resource_version = version,
            (Self::Same { .. }, None) => {}
            (Self::Different(node), _) => _ = facts.nodes.insert(name, *node),
        }
    }
}

pub(super) async fn follow_nodes(context: Rc<Context>) {
    let known = context.cluster.subscribe();
    let compare = move |node| Some(NodeUpdate::of(node, &known.borrow()));
    let events = cluster::watch(
        context.client.clone(),
        Query::nodes(),
        context.freshness.demands(),
    );
    let mut updates = cluster::reduced(events, compare);
    while let Some(seen) = updates.next().await {
        match seen {
            Seen::Change(update) => {
                _ = context
                    .cluster
                    .send_if_modified(|facts| apply(&context, facts, update))
            }
            Seen::Current(as_of) => context
                .freshness
                .mark(|marks| marks.nodes = marks.nodes.max(Some(as_of))),
        }
    }
}

/// Says whether a verdict may have changed, since a heartbeat or a new label must have nothing judged again.
fn apply(context: &Context, facts: &mut ClusterFacts, update: Update<NodeUpdate>) -> bool {
    let as_of = context.freshness.marks.borrow().nodes;
    match update {
        Update::Listed(sightings) => {
            facts.nodes.retain(|name, _| sightings.contains_key(name));
            facts.nodes.reserve(sightings.len() - facts.nodes.len());
            sightings
                .into_iter()
                .for_each(|(name, sighting)| sighting.record(name, facts));
            context.notify(Notice::Listed);
            context.watch_health("nodes", &mut facts.nodes_health, as_of, Ok(()));
        }
        Update::Changed(name, Some(sighting)) => {
            let NodeUpdate::Different(node) = &sighting else {
                sighting.record(name, facts);
                return false;
            };
            context.notify(Notice::Changed(node.clone()));
            let is_news = facts.nodes.get(&name).map(Node::evidence) != Some(node.evidence());
            sighting.record(name, facts);
            return is_news;
        }
        Update::Changed(name, None) => {
            // After a pause, nothing says how long ago it went.
            if let Some(Node { meta, .. }) = facts
                .nodes
                .remove(&name)
                .filter(|_| context.freshness.is_settled())
            {
                context
                    .departures
                    .send_modify(|all| all.record(meta.name, meta.uid, context.now()));
            }
            context.notify(Notice::Deleted(name));
        }
        Update::Failed(error) => {
            context.watch_health("nodes", &mut facts.nodes_health, as_of, Err(error))
        }
    }
    true
}

/// The objects that a watch has shown, and its health.
pub(super) struct Known<V> {
    resource: &'static str,
    pub objects: HashMap<String, V>,
    health: Health,
    as_of: Option<Instant>,
}

impl<V> Known<V> {
    pub fn new(resource: &'static str) -> Self {
        Self {
            resource,
            objects: HashMap::new(),
            health: Health::Untried,
            as_of: None,
        }
    }

    pub fn apply(&mut self, context: &Context, seen: Seen<Update<V>>) {
        let update = match seen {
            Seen::Change(update) => update,
            Seen::Current(as_of) => return self.as_of = self.as_of.max(Some(as_of)),
        };
        match update {
            Update::Listed(objects) => {
                self.objects = objects;
                context.watch_health(self.resource, &mut self.health, self.as_of, Ok(()));
            }
            Update::Changed(name, Some(value)) => _ = self.objects.insert(name, value),
            Update::Changed(name, None) => _ = self.objects.remove(&name),
            Update::Failed(error) => {
                context.watch_health(self.resource, &mut self.health, self.as_of, Err(error))
            }
        }
    }
}

/// Watches a few objects for ever, and confirms them after a pause.
pub(super) fn follow<V: Send + 'static>(
    context: &Context,
    query: Query,
    reduce: impl Fn(AnyObject) -> Option<V> + Send + 'static,
) -> BoxStream<'static, Seen<Update<V>>> {
    cluster::reduced(
        cluster::watch(
            context.client.clone(),
            query,
            context.freshness.resumptions(),
        ),
        reduce,
    )
}

pub(super) async fn follow_api(context: Rc<Context>) {
    let mut known =
        cluster::api_queries().map(|query| Known::new(query.kind.plural().unwrap_or_default()));
    let watches = cluster::api_queries()
        .into_iter()
        .enumerate()
        .map(|(index, query)| {
            follow(&context, query, Some::<AnyObject>).map(move |update| (index, update))
        });
    let mut updates = futures::stream::select_all(watches);
    let mut identities = Identities::default();
    loop {
        if let Ok(next) = tokio::time::timeout(REMEMBERED / 10, updates.next()).await {
            let Some((index, update)) = next else { return };
            let Some(known) = known.get_mut(index) else {
                return;
            };
            known.apply(&context, update);
        }
        let current = cluster::api_identity(known.iter().flat_map(|known| known.objects.values()));
        let worst = known
            .iter()
            .map(|known| &known.health)
            .min_by_key(|health| match health {
                Health::Untried => (0, None),
                Health::Failing { stale_since, .. } => (1, *stale_since),
                Health::Up => (2, None),
            });
        context.cluster.send_modify(|facts| {
            facts.api = identities.with_recent(current, Instant::now());
            facts.api_health = worst.cloned().unwrap_or_default();
        });
        context
            .freshness
            .mark(|marks| marks.api = known.iter().filter_map(|known| known.as_of).min());
    }
}

/// Each address that an API server has had, and since when it has been gone.
#[derive(Default)]
struct Identities(HashMap<IpAddr, Option<Instant>>);

impl Identities {
    fn with_recent(&mut self, current: ApiIdentity, now: Instant) -> ApiIdentity {
        self.0
            .retain(|_, gone| now - *gone.get_or_insert(now) < REMEMBERED);
        self.0.extend(
            current
                .server_addresses
                .iter()
                .map(|address| (*address, None)),
        );
        ApiIdentity {
            server_addresses: self.0.keys().copied().collect(),
            ..current
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_api_servers_address_stays_guarded_for_an_hour_after_it_is_withdrawn() {
        let (mut identities, start) = (Identities::default(), Instant::now());
        let up = ApiIdentity {
            server_addresses: vec![[192, 0, 2, 1].into()],
            ..ApiIdentity::default()
        };
        let mut after = |minutes: u64, current: &ApiIdentity| {
            identities.with_recent(current.clone(), start + Duration::from_secs(60 * minutes))
        };
        let down = ApiIdentity::default();
        assert_eq!(
            [after(0, &up), after(500, &down), after(559, &down)],
            [up.clone(), up.clone(), up]
        );
        assert_eq!(after(560, &down), down);
    }
}
