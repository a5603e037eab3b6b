//! One watch on the management cluster, whose objects are kept by the Cluster that they belong to.

use std::collections::HashMap;
use std::sync::Arc;

use futures::{StreamExt, stream};
use kube::Client;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use crate::cluster::{self, Query, Seen, Update, WantedAsOf};
use crate::model::AnyObject;
use crate::sources::objects::Updates;

/// What is kept of an object, after the name of its Cluster. One with no Cluster is every cluster's.
type Owned<V> = (Option<String>, V);

pub(in crate::sources) struct Feed<V> {
    state: watch::Receiver<State<V>>,
    wanted_as_of: watch::Sender<Instant>,
    _task: AbortOnDropHandle<()>,
}

struct State<V> {
    objects: HashMap<String, Owned<V>>,
    /// `None` until the watch has answered or failed.
    health: Option<Result<(), String>>,
    as_of: Option<Instant>,
    /// These count changes, so that a cluster can tell whether one was of concern to it.
    changes_for_all: u64,
    changes_by_cluster: HashMap<String, u64>,
}

impl<V: Clone + PartialEq + Send + Sync + 'static> Feed<V> {
    pub(super) fn start(
        client: Client,
        query: Query,
        reduce: impl Fn(AnyObject) -> Option<Owned<V>> + Send + 'static,
        runtime: &Handle,
    ) -> Self {
        let wanted_as_of = watch::Sender::new(Instant::now());
        let wanted = wanted_as_of.subscribe();
        let (sender, state) = watch::channel(State {
            objects: HashMap::new(),
            health: None,
            as_of: None,
            changes_for_all: 0,
            changes_by_cluster: HashMap::new(),
        });
        let task = runtime.spawn(async move {
            let mut updates = cluster::reduced(cluster::watch(client, query, wanted), reduce);
            while let Some(seen) = updates.next().await {
                sender.send_if_modified(|state| state.take(seen));
            }
        });
        Self {
            state,
            wanted_as_of,
            _task: AbortOnDropHandle::new(task),
        }
    }

    /// As from a watch of its own on this cluster's objects, or on all. It ends after a failure.
    pub(in crate::sources) fn updates(
        self: &Arc<Self>,
        cluster: Option<&str>,
        wanted: &WantedAsOf,
    ) -> Updates<V> {
        let mut reader = Reader {
            feed: self.clone(),
            cluster: cluster.map(String::from),
            state: self.state.clone(),
            wanted: wanted.clone(),
            told_changes: None,
            told_as_of: None,
            has_failed: false,
        };
        reader.state.mark_changed();
        reader.wanted.mark_changed();
        let batches = stream::unfold(reader, |mut reader| async {
            Some((reader.next().await?, reader))
        });
        batches.flat_map(stream::iter).boxed()
    }
}

impl<V: PartialEq> State<V> {
    /// Says whether that changed anything.
    fn take(&mut self, seen: Seen<Update<Owned<V>>>) -> bool {
        match seen {
            Seen::Current(as_of) => self.as_of = self.as_of.max(Some(as_of)),
            Seen::Change(Update::Failed(error)) => self.health = Some(Err(error)),
            Seen::Change(Update::Listed(objects)) => {
                self.objects = objects;
                self.health = Some(Ok(()));
                self.changes_for_all += 1;
            }
            Seen::Change(Update::Changed(key, new)) => {
                if self.objects.get(&key) == new.as_ref() {
                    return false;
                }
                let old = self.objects.remove(&key);
                for (cluster, _) in old.iter().chain(&new) {
                    match cluster {
                        Some(cluster) => {
                            *self.changes_by_cluster.entry(cluster.clone()).or_default() += 1
                        }
                        None => self.changes_for_all += 1,
                    }
                }
                self.objects.extend(new.map(|new| (key, new)));
            }
        }
        true
    }

    fn changes(&self, cluster: Option<&str>) -> u64 {
        let by_cluster = &self.changes_by_cluster;
        let own = match cluster {
            Some(cluster) => by_cluster.get(cluster).copied().unwrap_or_default(),
            None => by_cluster.values().sum(),
        };
        self.changes_for_all + own
    }
}

/// One cluster's place in a feed.
struct Reader<V> {
    feed: Arc<Feed<V>>,
    cluster: Option<String>,
    state: watch::Receiver<State<V>>,
    wanted: WantedAsOf,
    told_changes: Option<u64>,
    told_as_of: Option<Instant>,
    has_failed: bool,
}

impl<V: Clone + PartialEq> Reader<V> {
    async fn next(&mut self) -> Option<Vec<Seen<Update<V>>>> {
        while !self.has_failed {
            tokio::select! {
                changed = self.state.changed() => return changed.ok().map(|()| self.news()),
                Ok(()) = self.wanted.changed() => {
                    let wanted = *self.wanted.borrow();
                    self.feed.wanted_as_of.send_modify(|at| *at = wanted.max(*at));
                }
            }
        }
        None
    }

    fn news(&mut self) -> Vec<Seen<Update<V>>> {
        let state = self.state.borrow_and_update();
        let own = self.cluster.as_deref();
        let changes = Some(state.changes(own));
        let mut news = Vec::new();
        match &state.health {
            None => return news,
            Some(Err(error)) => {
                self.has_failed = true;
                news.push(Seen::Change(Update::Failed(error.clone())));
            }
            Some(Ok(())) if changes != self.told_changes => {
                self.told_changes = changes;
                let mut objects = HashMap::new();
                for (key, (cluster, object)) in &state.objects {
                    if own.is_none() || cluster.is_none() || cluster.as_deref() == own {
                        objects.insert(key.clone(), object.clone());
                    }
                }
                news.push(Seen::Change(Update::Listed(objects)));
            }
            Some(Ok(())) => {}
        }
        if state.as_of != self.told_as_of {
            self.told_as_of = state.as_of;
            news.extend(state.as_of.map(Seen::Current));
        }
        news
    }
}
