//! Notices when the policy or a machine file changes on disk, and reads them again.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::Instant;
use tracing::{error, info};

use super::telemetry::Metrics;
use crate::cluster::WantedAsOf;
use crate::model::Snapshot;
use crate::policy::{Policy, SourceSpec};
use crate::sources::watcher::Watcher;
use crate::sources::{Loaded, file_of, read_machines, read_policy};
use crate::text::FileError;

/// A policy, and the outcome for each of its sources that is a file.
pub(super) struct Reload {
    pub policy: Arc<Policy>,
    pub files: Vec<Option<Result<Arc<Snapshot>, String>>>,
}

impl From<Loaded> for Reload {
    fn from(Loaded { policy, files }: Loaded) -> Self {
        Self {
            policy,
            files: files.into_iter().map(|file| file.map(Ok)).collect(),
        }
    }
}

#[derive(Clone, PartialEq)]
pub struct Reloader {
    path: PathBuf,
    watcher: Watcher,
    pub(super) opened: Instant,
}

impl Reloader {
    pub fn open(path: &Path) -> Result<(Self, Loaded), FileError> {
        let (mut watcher, opened) = (Watcher::default(), Instant::now());
        let policy = read_policy(watcher.watch(path))?;
        policy
            .sources
            .iter()
            .filter_map(file_of)
            .for_each(|file| _ = watcher.watch(&file.path));
        Ok((
            Self {
                path: path.into(),
                watcher,
                opened,
            },
            Loaded::with_files(Arc::new(policy))?,
        ))
    }

    /// Sends what has changed, if anything, with the time at which the files were so. While there is a fault,
    /// the files are also read after each `retry`.
    pub(super) async fn run(
        mut self,
        mut in_use: Arc<Policy>,
        retry: Duration,
        metrics: Metrics,
        demand: WantedAsOf,
        reloads: mpsc::Sender<(Option<Reload>, Instant)>,
    ) {
        let (mut last_fault, mut as_of) = (None, self.opened);
        loop {
            let (before, path) = (self.watcher.clone(), self.path.clone());
            let read = move |watcher: &mut Watcher| reread(watcher, &path, in_use);
            let confirm = |at| {
                if *demand.borrow() > as_of && reloads.try_send((None, at)).is_ok() {
                    as_of = at;
                }
            };
            let ((reload, fault), began) = self
                .watcher
                .reread_telling(last_fault.is_some().then_some(retry), read, confirm)
                .await;
            as_of = began;
            in_use = reload.policy.clone();
            // Even under the same fault, a machine file may have become readable again.
            if reloads.send((Some(reload), began)).await.is_err() {
                return;
            }
            if std::mem::replace(&mut last_fault, fault.clone()) == fault && self.watcher == before
            {
                continue;
            }
            match &fault {
                None => info!("policy reloaded"),
                Some(fault) => error!(
                    error = %fault.line(),
                    snippet = fault.snippet(),
                    "reload failed; the last good version stays in use"
                ),
            }
            metrics
                .reloads
                .with_label_values(&[if fault.is_none() {
                    "success"
                } else {
                    "failure"
                }])
                .inc();
            metrics.policy_valid.set(fault.is_none().into());
        }
    }
}

/// When the new policy cannot be used whole, the old one stays, and its files are still followed.
fn reread(watcher: &mut Watcher, path: &Path, in_use: Arc<Policy>) -> (Reload, Option<FileError>) {
    let policy = read_policy(watcher.watch(path));
    let mut parsed = Vec::new();
    let mut read = |source: &SourceSpec| {
        let file = file_of(source)?;
        if parsed.iter().all(|(other, _)| *other != file) {
            watcher.watch(&file.path);
            parsed.push((file.clone(), read_machines(source, &file)));
        }
        parsed
            .iter()
            .find(|(other, _)| *other == file)
            .map(|(_, snapshot)| snapshot.clone())
    };
    let loaded = policy.and_then(|policy| {
        let each = |source| read(source).transpose();
        let files = policy.sources.iter().map(each).collect::<Result<_, _>>()?;
        Ok(Loaded {
            policy: Arc::new(policy),
            files,
        })
    });
    match loaded {
        Ok(loaded) => (loaded.into(), None),
        Err(fault) => {
            let files = in_use
                .sources
                .iter()
                .map(|source| Some(read(source)?.map_err(|e| e.line())))
                .collect();
            (
                Reload {
                    policy: in_use,
                    files,
                },
                Some(fault),
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const POLICY: &str =
        "version: 1\nrules: [{name: all}]\nsources:\n  rack: {file: {path: rack.yaml}}\n";
    const MACHINES: &str = "machines: [{name: ant}]";

    #[tokio::test]
    async fn under_a_bad_policy_machine_files_are_parsed_once_and_published_at_each_retry() {
        let folder = tempfile::tempdir().unwrap();
        let [path, rack] = ["policy.yaml", "rack.yaml"].map(|name| folder.path().join(name));
        std::fs::write(&path, POLICY)
            .and(std::fs::write(&rack, MACHINES))
            .unwrap();
        let (reloader, Loaded { policy, .. }) = Reloader::open(&path).unwrap();
        std::fs::write(
            &path,
            format!("{POLICY}  shed: {{file: {{path: missing.yaml}}}}"),
        )
        .unwrap();

        let (metrics, (reloads, mut reloaded)) =
            (Metrics::new(&Default::default()).unwrap(), mpsc::channel(1));
        let demand = tokio::sync::watch::channel(reloader.opened).1;
        let task = tokio::spawn(reloader.run(
            policy.clone(),
            Duration::ZERO,
            metrics.clone(),
            demand,
            reloads,
        ));
        for _ in 0..3 {
            let reload = tokio::time::timeout(Duration::from_secs(20), reloaded.recv())
                .await
                .unwrap();
            assert!(matches!(
                reload.unwrap().0.unwrap().files[..],
                [Some(Ok(_))]
            ));
        }
        assert_eq!(metrics.reloads.with_label_values(&["failure"]).get(), 1);
        task.abort();

        // A pipe gives its text once, and a second read would wait.
        std::fs::remove_file(&rack).unwrap();
        assert!(
            std::process::Command::new("mkfifo")
                .arg(&rack)
                .status()
                .unwrap()
                .success()
        );
        let (done, outcome) = std::sync::mpsc::channel();
        std::thread::spawn(move || _ = done.send(reread(&mut Watcher::default(), &path, policy)));
        std::fs::write(rack, MACHINES).unwrap();
        let (reload, fault) = outcome.recv_timeout(Duration::from_secs(20)).unwrap();
        assert!(
            matches!(reload.files[..], [Some(Ok(_))])
                && fault.unwrap().line().contains("source shed")
        );
    }
}
