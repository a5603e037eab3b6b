//! The one reader for the kinds of source that are Kubernetes objects.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use kube::Client;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::Instant;

use super::kinds::nodes;
use super::watcher::Watcher;
use super::{News, Reader};
use crate::cluster::{
    Kind, Objects, Query, Seen, Target, Update, WantedAsOf, WatchBackoff, reduced, watch_once,
};
use crate::model::{AnyObject, Machine, Meta, Node, Snapshot, is_node_name, text_at};
use crate::policy::{Capabilities, Selector, Settings, Unsound};
use crate::text::{BadValue, limits, quoted};

/// Makes at most one machine of an object. What it skips goes into the snapshot's warnings.
type Convert = Arc<dyn Fn(&AnyObject, &mut Snapshot) -> Option<Machine> + Send + Sync>;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ObjectSettings {
    /// Default: all namespaces.
    pub namespace: Option<String>,
    /// A label selector as kubectl takes it.
    pub selector: Selector,
    /// A kubeconfig file for a separate management cluster.
    pub kubeconfig: Option<PathBuf>,
}

impl Settings for ObjectSettings {
    fn prepare(&mut self, folder: &Path, _: bool) -> Result<Capabilities, Unsound> {
        prepare(&self.namespace, &mut self.kubeconfig, folder)
    }
}

/// For the two settings that every such kind has.
pub(crate) fn prepare(
    namespace: &Option<String>,
    kubeconfig: &mut Option<PathBuf>,
    folder: &Path,
) -> Result<Capabilities, Unsound> {
    *kubeconfig = kubeconfig.as_ref().map(|path| folder.join(path));
    Unsound(
        "has no valid namespace",
        "name one namespace, or leave the key out for all",
    )
    .when(
        namespace
            .as_deref()
            .is_some_and(|namespace| !is_node_name(namespace)),
    )?;
    Ok(Capabilities {
        no_bootstrap_users: true,
        ..Capabilities::default()
    })
}

impl ObjectSettings {
    pub(crate) fn source(
        &self,
        kind: Kind,
        convert: impl Fn(&AnyObject, &mut Snapshot) -> Option<Machine> + Send + Sync + 'static,
    ) -> ObjectSource {
        let Self {
            namespace,
            selector,
            kubeconfig,
        } = self.clone();
        ObjectSource {
            query: Query {
                namespace,
                selector,
                ..Query::all(kind)
            },
            elsewhere: kubeconfig.map(|path| Target {
                kubeconfig: Some(path),
                context: None,
            }),
            shape: Shape::Any(Arc::new(convert)),
            one_namespace: false,
        }
    }

    pub(crate) fn reader(
        &self,
        kind: Kind,
        convert: impl Fn(&AnyObject, &mut Snapshot) -> Option<Machine> + Send + Sync + 'static,
    ) -> Reader {
        Reader::Objects(Box::new(self.source(kind, convert)))
    }
}

pub struct ObjectSource {
    pub(super) query: Query,
    /// A separate management cluster.
    pub(crate) elsewhere: Option<Target>,
    shape: Shape,
    /// It picks its objects by a name that is unique only within a namespace.
    pub(in crate::sources) one_namespace: bool,
}

#[derive(Clone)]
enum Shape {
    Any(Convert),
    /// They are too large to read whole. Those that the selector leaves out are read too, as they contest reports.
    Nodes(Selector),
}

/// Each object's share of a snapshot, by its key.
type Parts = BTreeMap<String, Snapshot>;

impl ObjectSource {
    pub(crate) fn nodes(selector: Selector) -> Self {
        Self {
            query: Query::nodes(),
            elsewhere: None,
            shape: Shape::Nodes(selector),
            one_namespace: false,
        }
    }

    /// Reads once. Dumped objects stand for a management cluster too.
    pub(crate) async fn read(&self, objects: &Objects) -> Result<Snapshot, String> {
        let elsewhere = match (&self.elsewhere, objects) {
            (Some(target), Objects::Live(_)) => Some(Objects::Live(target.connect().await?)),
            _ => None,
        };
        let (objects, query) = (elsewhere.as_ref().unwrap_or(objects), &self.query);
        let parts = match &self.shape {
            Shape::Any(convert) => {
                objects
                    .list(query, |o: AnyObject| {
                        Some((o.meta.key(), part(convert, &o)?))
                    })
                    .await?
            }
            Shape::Nodes(selector) => {
                objects
                    .list(query, |n: Node| {
                        Some((n.meta.key(), nodes::part(selector, &n)))
                    })
                    .await?
            }
        };
        self.whole(&parts.into_iter().collect())
    }

    /// Publishes every change for ever, as a whole snapshot or a failure.
    pub(crate) async fn follow(self, local: Client, demand: WantedAsOf, publish: impl Fn(News)) {
        let (mut backoff, mut parts) = (WatchBackoff::default(), Parts::new());
        loop {
            let kubeconfig = self
                .elsewhere
                .as_ref()
                .and_then(|target| target.kubeconfig.as_deref());
            let attempt = async {
                let began = Instant::now();
                let client = match &self.elsewhere {
                    Some(target) => target.connect().await,
                    None => Ok(local.clone()),
                };
                let updates = match (
                    client,
                    self.shape.clone(),
                    self.query.clone(),
                    demand.clone(),
                ) {
                    (Err(error), ..) => {
                        stream::iter([Seen::Change(Update::Failed(error)), Seen::Current(began)])
                            .boxed()
                    }
                    (Ok(client), Shape::Any(convert), query, demand) => {
                        reduced(watch_once(client, query, demand), move |o| {
                            part(&convert, &o)
                        })
                    }
                    (Ok(client), Shape::Nodes(selector), query, demand) => {
                        reduced(watch_once(client, query, demand), move |node| {
                            Some(nodes::part(&selector, &node))
                        })
                    }
                };
                self.relay(updates, &mut parts, &publish).await
            };
            tokio::select! {
                biased;
                () = rotation(kubeconfig) => {}
                () = attempt => backoff = backoff.wait().await,
            }
        }
    }

    /// Most updates, such as a status heartbeat, change nothing that a machine holds and publish nothing.
    /// `parts` outlives the watch and is ordered, so that an unchanged list costs no second copy and no new index.
    async fn relay(
        &self,
        updates: BoxStream<'static, Seen<Update<Snapshot>>>,
        parts: &mut Parts,
        publish: &impl Fn(News),
    ) {
        let mut batches = updates.ready_chunks(1024);
        while let Some(batch) = batches.next().await {
            let (mut changed, mut failure, mut current) = (false, None, None);
            for seen in batch {
                match seen {
                    Seen::Change(Update::Listed(mut all)) => {
                        parts.retain(|key, part| {
                            all.get(key) == Some(part) && all.remove(key).is_some()
                        });
                        parts.extend(all);
                        changed = true;
                    }
                    Seen::Change(Update::Changed(key, part))
                        if parts.get(&key) == part.as_ref() => {}
                    Seen::Change(Update::Changed(key, Some(part))) => {
                        (_, changed) = (parts.insert(key, part), true)
                    }
                    Seen::Change(Update::Changed(key, None)) => {
                        (_, changed) = (parts.remove(&key), true)
                    }
                    Seen::Change(Update::Failed(error)) => failure = Some(Err(error)),
                    Seen::Current(as_of) => current = current.max(Some(as_of)),
                }
            }
            let answers = changed
                .then(|| self.whole(parts))
                .into_iter()
                .chain(failure)
                .map(News::Answer);
            answers
                .chain(current.map(|as_of| News::Current { as_of, due: as_of }))
                .for_each(publish);
        }
    }

    fn whole(&self, parts: &Parts) -> Result<Snapshot, String> {
        let keys = parts.keys().filter(|_| self.one_namespace);
        let namespaces: BTreeSet<_> = keys
            .filter_map(|key| Some(key.split_once('/')?.0))
            .collect();
        if namespaces.len() > 1 {
            return Err(format!(
                "the cluster's name is in the namespaces {}; set namespace to this cluster's",
                quoted(namespaces, "and")
            ));
        }
        let mut snapshot = Snapshot::default();
        parts.values().for_each(|part| snapshot.extend(part));
        Ok(snapshot)
    }
}

/// What every object gives: its name, labels and times.
pub fn from_meta(name: &str, meta: &Meta, snapshot: &mut Snapshot) -> Machine {
    snapshot
        .deletions
        .extend(meta.deletion_timestamp.map(|at| (name.into(), at)));
    Machine {
        labels: meta.labels.clone(),
        created_at: meta.creation_timestamp,
        deleting: meta.deletion_timestamp.is_some(),
        ..snapshot.named(&meta.name, name)
    }
}

/// The fields that Cluster API's Machine shares with OpenShift's and with HetznerBareMetalMachine.
pub fn cluster_api_shaped(object: &AnyObject, snapshot: &mut Snapshot) -> Option<Machine> {
    let mut machine = from_meta(&object.meta.name, &object.meta, snapshot);
    machine.provider_id = object.text("/spec/providerID").map(Into::into);
    machine.node_ref = object.text("/status/nodeRef/name").map(Into::into);
    for entry in object.items("/status/addresses") {
        let field = |pointer| text_at(entry, pointer).unwrap_or_default();
        snapshot.tolerate(
            &object.meta.name,
            machine.add_status_address(field("/type"), field("/address")),
        );
    }
    Some(machine)
}

/// One object's share of a snapshot, if it has any.
fn part(convert: &Convert, object: &AnyObject) -> Option<Snapshot> {
    let (mut part, name) = (Snapshot::default(), &object.meta.name);
    let machine = match object.json.is_null() {
        true => part.tolerate(
            name,
            Err(BadValue::new(
                name,
                "readable, as it is nested too deeply",
                "",
            )),
        ),
        false => convert(object, &mut part),
    };
    machine
        .into_iter()
        .for_each(|machine| _ = part.push(machine));
    part.machines.shrink_to_fit();
    (part != Snapshot::default()).then_some(part)
}

/// Ends when the kubeconfig's content changes. An open watch outlives its credentials, but not for long.
async fn rotation(kubeconfig: Option<&Path>) {
    let Some(path) = kubeconfig else {
        return std::future::pending().await;
    };
    let path = path.to_owned();
    let read = move |watcher: &mut Watcher| watcher.read_text(&path, limits::POLICY_BYTES).ok();
    let (first, mut watcher) = Watcher::read(read.clone()).await;
    while watcher.reread(None, read.clone()).await == first {}
}
