//! What a command reads before it examines anything: the cluster or its dumps, and the sources.
//!
//! A command loads its policy first, so that a fault in that is told before any call is made. It
//! then opens its [`Inputs`] and asks them for what it needs.

use std::path::PathBuf;

use jiff::Timestamp;

use super::{Failure, dumps, output, progress};
use crate::cluster::{CallError, Objects, ReadError, Target};
use crate::decision::ClusterFacts;
use crate::fleet::{Health, Inventory};
use crate::ledger::LedgerCache;
use crate::sources::{Loaded, gather};
use crate::text::{FileError, quoted};

pub(super) struct Inputs {
    pub objects: Objects,
    shows_progress: bool,
}

/// The answers of a policy's sources. One that fails is marked so, and gives no machines.
pub(super) struct Gathered {
    pub inventory: Inventory,
    /// A line for each record that a source left out.
    pub skipped: Vec<String>,
}

/// Why a command cannot rely on the ledger.
#[derive(Debug, thiserror::Error)]
pub(super) enum LedgerError {
    #[error("cannot tell which nodes are revoked: {0}")]
    NotRead(ReadError),
    #[error(
        "the NodeIdentity of {nodes} cannot be read: {cause}\n  \
         hint: mend it with `kubectl edit nodeidentity`, or delete it: a revocation is then put back"
    )]
    Damaged { nodes: String, cause: String },
}

impl Inputs {
    pub(super) fn of(objects: Objects) -> Self {
        Self {
            objects,
            shows_progress: true,
        }
    }

    pub(super) async fn connect(target: &Target) -> Result<Self, Failure> {
        Ok(Self::of(Objects::Live(target.connect().await?)))
    }

    pub(super) fn read_dumps(paths: &[PathBuf]) -> Result<Self, FileError> {
        Ok(Self::of(Objects::Dumped(dumps::read(paths)?)))
    }

    /// Leaves out the line that tells a terminal which step is being waited for.
    pub(super) fn without_progress(self) -> Self {
        Self {
            shows_progress: false,
            ..self
        }
    }

    /// The Nodes, and the API server's own names and addresses.
    pub(super) async fn cluster_facts(&self) -> Result<ClusterFacts, ReadError> {
        self.during("reading the Nodes", self.objects.facts()).await
    }

    pub(super) async fn gather(&self, loaded: Loaded) -> Gathered {
        let (inventory, skipped) = self
            .during("asking the sources", gather(loaded, &self.objects))
            .await;
        Gathered { inventory, skipped }
    }

    /// The time by the API server's clock, or by this host's for dumps.
    pub(super) async fn now(&self) -> Result<Timestamp, CallError> {
        Ok(self.objects.clock().await?.now())
    }

    pub(super) async fn ledger(&self, now: Timestamp) -> Result<LedgerCache, LedgerError> {
        let read = self.during("reading the ledger", self.objects.cache(now));
        read.await.map_err(LedgerError::NotRead)
    }

    async fn during<T>(&self, step: &str, work: impl Future<Output = T>) -> T {
        if self.shows_progress {
            progress::during(step, work).await
        } else {
            work.await
        }
    }
}

impl Gathered {
    /// Prints what the sources skipped, and what is doubtful in the rest.
    pub(super) fn warn_of_records(&self) {
        output::warnings(&self.skipped);
        output::warnings(&self.inventory.warnings());
    }
}

/// The name and the error of each source that gave no answer.
pub(super) fn failing_sources(inventory: &Inventory) -> impl Iterator<Item = (&str, &str)> {
    inventory
        .source_health()
        .filter_map(|(source, health)| match health {
            Health::Failing { error, .. } => Some((source.name.as_str(), error.as_str())),
            _ => None,
        })
}

pub(super) fn warn_of_failing_sources(inventory: &Inventory) {
    for (name, error) in failing_sources(inventory) {
        output::warning(&format!("source {name} is failing: {error}"));
    }
}

/// Fails if the NodeIdentity of a node that `matters` cannot be read.
pub(super) fn require_readable(
    cache: &LedgerCache,
    matters: impl Fn(&str) -> bool,
) -> Result<(), LedgerError> {
    let mut unreadable: Vec<_> = cache
        .all_unreadable()
        .filter(|(node, _)| matters(node))
        .collect();
    unreadable.sort_by_key(|(node, _)| *node);
    let Some((_, cause)) = unreadable.first() else {
        return Ok(());
    };
    Err(LedgerError::Damaged {
        nodes: quoted(unreadable.iter().map(|(node, _)| node), "and"),
        cause: cause.to_string(),
    })
}
