//! Asks every source once, for the commands that do not keep running.

use std::path::Path;
use std::sync::Arc;

use super::kinds::{Reader, file};
use super::load::Loaded;
use super::shared::refuse_if_paused;
use crate::audit::init::{MACHINES_FILE, POLICY_FILE};
use crate::cluster::{Objects, Query, Target};
use crate::fleet::{Fleet, Health, Inventory};
use crate::model::Snapshot;
use crate::policy::{ClusterName, Policy, SourceSpec, parse_policy};
use crate::text::Diagnostic;

/// What a source gave, or one printable line that says why it gave nothing.
pub(crate) type Answer = Result<Arc<Snapshot>, String>;

/// A source that fails is marked so, and gives no machines. Also gives what the sources skipped.
pub async fn gather(loaded: Loaded, objects: &Objects) -> (Inventory, Vec<String>) {
    let policy = loaded.policy.clone();
    assemble(policy, ask_all(loaded, objects, |_| None).await)
}

/// An answer for each source, in their order. One for which `given` has an answer is not asked.
pub(crate) async fn ask_all(
    Loaded {
        policy,
        files,
        management,
    }: Loaded,
    objects: &Objects,
    given: impl Fn(&SourceSpec) -> Option<Answer>,
) -> Vec<Answer> {
    let asked = policy
        .sources
        .iter()
        .zip(files)
        .map(async |(source, file)| match (given(source), file) {
            (Some(answer), _) => answer,
            (None, Some(snapshot)) => Ok(snapshot),
            (None, None) => match &policy.cluster {
                Some(cluster) if source.kind.is_in_management_cluster() => {
                    ask_management(source, cluster, management.as_ref(), objects).await
                }
                _ => ask(source, objects).await,
            },
        });
    futures::future::join_all(asked).await
}

/// The inventory that these answers give, and a line for each value that a source skipped.
pub(crate) fn assemble(policy: Arc<Policy>, answers: Vec<Answer>) -> (Inventory, Vec<String>) {
    let mut snapshots = Vec::new();
    let mut health = Vec::new();
    let mut skipped = Vec::new();
    for (source, answer) in policy.sources.iter().zip(answers) {
        match answer {
            Ok(snapshot) => {
                for warning in &snapshot.warnings {
                    skipped.push(format!("source {}: {warning}", source.name));
                }
                snapshots.push(snapshot);
                health.push(Health::Up);
            }
            Err(error) => {
                snapshots.push(Arc::default());
                health.push(Health::Failing {
                    error,
                    stale_since: None,
                });
            }
        }
    }
    let fleet = Arc::new(Fleet::new(&policy, &snapshots));
    (
        Inventory {
            policy,
            fleet,
            health,
        },
        skipped,
    )
}

/// The objects that a source reads, if it is of such a kind.
pub(crate) fn query_of(source: &SourceSpec) -> Option<Query> {
    let Reader::Objects(reader) = source.kind.reader() else {
        return None;
    };
    Some(reader.query)
}

/// The same, and the KubeadmConfigs that hold its machines' tokens.
pub(crate) fn queries_of(source: &SourceSpec) -> Vec<Query> {
    let Reader::Objects(reader) = source.kind.reader() else {
        return Vec::new();
    };
    [reader.query]
        .into_iter()
        .chain(reader.kubeadm_configs)
        .collect()
}

/// What the policy and the one machine file that `init` writes give.
pub fn read_back(policy: &str, machines: &str) -> Result<Inventory, String> {
    let fault = |file: &str, text: &str, fault: Diagnostic| {
        fault.in_file(Path::new(file), text).to_string()
    };
    let parsed =
        parse_policy(policy, Path::new("")).map_err(|why| fault(POLICY_FILE, policy, why))?;
    let machines = file::read_tree(machines).map_err(|why| fault(MACHINES_FILE, machines, why))?;
    let fleet = Fleet::new(&parsed, &[Arc::new(machines)]);
    Ok(Inventory {
        policy: Arc::new(parsed),
        fleet: Arc::new(fleet),
        health: vec![Health::Up],
    })
}

async fn ask(source: &SourceSpec, objects: &Objects) -> Answer {
    let snapshot = match source.kind.reader() {
        Reader::Objects(reader) => reader.read(objects).await.map_err(|e| e.to_string())?,
        Reader::Api(mut reader) => reader.read().await?,
        Reader::File(_) => return Err("its file was not read".into()),
    };
    Ok(Arc::new(snapshot))
}

/// For one of a hub's clusters. Dumped objects stand for the management cluster too.
async fn ask_management(
    source: &SourceSpec,
    cluster: &ClusterName,
    management: Option<&Target>,
    guarded: &Objects,
) -> Answer {
    let Reader::Objects(mut reader) = source.kind.reader() else {
        return ask(source, guarded).await;
    };
    let live = match (guarded, management) {
        (Objects::Live(_), Some(target)) => Some(Objects::Live(target.connect().await?)),
        (Objects::Live(_), None) => return Err("the management cluster is not known".into()),
        (Objects::Dumped(_), _) => None,
    };
    if cluster.managed_in().is_some() {
        reader.cluster = Some(cluster.name.clone());
        if let Some(management) = &live {
            refuse_if_paused(management, cluster)
                .await
                .map_err(|e| e.to_string())?;
        }
    }
    let snapshot = reader.read(live.as_ref().unwrap_or(guarded)).await;
    Ok(Arc::new(snapshot.map_err(|e| e.to_string())?))
}
