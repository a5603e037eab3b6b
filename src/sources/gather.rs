//! Asks every source once, for the commands that do not keep running.

use std::path::Path;
use std::sync::Arc;

use super::kinds::file;
use super::{Loaded, Reader, kind_of, parse_policy};
use crate::audit::init::{MACHINES_FILE, POLICY_FILE};
use crate::cluster::{Objects, Query};
use crate::fleet::{Fleet, Health, Inventory};
use crate::model::Snapshot;
use crate::policy::{Policy, SourceSpec};
use crate::text::Diagnostic;

/// What a source gave, or why it gave nothing.
pub(crate) type Answer = Result<Arc<Snapshot>, String>;

/// A source that fails is marked so, and gives no machines. Also gives what the sources skipped.
pub async fn gather(loaded: Loaded, objects: &Objects) -> (Inventory, Vec<String>) {
    let policy = loaded.policy.clone();
    assemble(policy, ask_all(loaded, objects, |_| None).await)
}

/// An answer for each source, in their order. One for which `given` has an answer is not asked.
pub(crate) async fn ask_all(
    Loaded { policy, files }: Loaded,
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
            (None, None) => ask(source, objects).await.map(Arc::new),
        });
    futures::future::join_all(asked).await
}

pub(crate) fn assemble(policy: Arc<Policy>, answers: Vec<Answer>) -> (Inventory, Vec<String>) {
    let answers = answers.into_iter().map(|answer| match answer {
        Ok(snapshot) => (snapshot, Health::Up),
        Err(error) => (
            Arc::default(),
            Health::Failing {
                error,
                stale_since: None,
            },
        ),
    });
    let (snapshots, health): (Vec<_>, Vec<_>) = answers.unzip();
    let skipped = policy
        .sources
        .iter()
        .zip(&snapshots)
        .flat_map(|(source, snapshot)| {
            snapshot
                .warnings
                .iter()
                .map(|warning| format!("source {}: {warning}", source.name))
        });
    let skipped = skipped.collect();
    (
        Inventory {
            fleet: Arc::new(Fleet::new(&policy, &snapshots)),
            policy,
            health,
        },
        skipped,
    )
}

/// The objects that a source reads, if it is of such a kind.
pub(crate) fn query_of(source: &SourceSpec) -> Option<Query> {
    let Reader::Objects(reader) = kind_of(source).reader() else {
        return None;
    };
    Some(reader.query)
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

async fn ask(source: &SourceSpec, objects: &Objects) -> Result<Snapshot, String> {
    match kind_of(source).reader() {
        Reader::Objects(kind) => kind.read(objects).await,
        Reader::Api(mut api) => api.read().await,
        Reader::File(_) => Err("its file was not read".into()),
    }
}
