//! Follows files on disk, and reads them again once they have changed and settled.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::time::Instant;

use super::text_file::read_text;
use crate::text::FileError;

/// A file must look the same on two polls running, so that one being written is not read.
const POLL: Duration = Duration::from_millis(400);
/// After this many polls, files that never stop changing are read as they are.
const PATIENCE: u32 = 7;
/// A fault may have been the disk's, which changes no stamp.
pub(crate) const RETRY: Duration = Duration::from_secs(30);

/// What tells one version of a file from the next. It follows symlinks, so a ConfigMap's swap shows.
type Stamp = Option<[i64; 5]>;

/// Each file that was read, as it was just before.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Watcher(BTreeMap<PathBuf, Stamp>);

impl Watcher {
    /// Call it before reading the file, so that no change is missed.
    pub fn watch<'p>(&mut self, path: &'p Path) -> &'p Path {
        let stamp = std::fs::metadata(path).map(|file| {
            [
                file.ino() as i64,
                file.len() as i64,
                file.mtime(),
                file.ctime(),
                file.ctime_nsec(),
            ]
        });
        self.0.entry(path.into()).or_insert(stamp.ok());
        path
    }

    pub fn read_text(&mut self, path: &Path, limit: usize) -> Result<String, FileError> {
        read_text(self.watch(path), limit)
    }

    /// Runs `read` off the runtime's thread, and watches the files that it names.
    pub async fn read<T: Send + 'static>(
        read: impl FnOnce(&mut Self) -> T + Send + 'static,
    ) -> (T, Self) {
        let mut watcher = Self::default();
        match tokio::task::spawn_blocking(move || (read(&mut watcher), watcher)).await {
            Ok(done) => done,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            // The runtime is shutting down.
            Err(_) => std::future::pending().await,
        }
    }

    /// Does the same when a file has changed and settled, or when `retry` is over.
    pub async fn reread<T: Send + 'static>(
        &mut self,
        retry: Option<Duration>,
        read: impl FnOnce(&mut Self) -> T + Clone + Send + 'static,
    ) -> T {
        self.reread_telling(retry, read, |_| {}).await.0
    }

    /// The same, with the time at which the read began. `unchanged` is told each time at which nothing had changed.
    pub async fn reread_telling<T: Send + 'static>(
        &mut self,
        retry: Option<Duration>,
        read: impl FnOnce(&mut Self) -> T + Clone + Send + 'static,
        mut unchanged: impl FnMut(Instant),
    ) -> (T, Instant) {
        let (started, mut last_poll, mut restless_polls) = (Instant::now(), self.clone(), 0);
        loop {
            tokio::time::sleep(POLL).await;
            let (began, poll) = (Instant::now(), self.poll().await);
            restless_polls = if poll == *self { 0 } else { restless_polls + 1 };
            let is_overdue = restless_polls >= PATIENCE;
            if is_overdue
                || poll == last_poll
                    && (poll != *self || retry.is_some_and(|retry| started.elapsed() > retry))
            {
                let (value, watcher) = Self::read(read.clone()).await;
                // A swap in mid-read may have paired one file with another version of the next.
                if is_overdue || watcher.poll().await == watcher {
                    *self = watcher;
                    return (value, began);
                }
            } else if poll == *self {
                unchanged(began);
            }
            last_poll = poll;
        }
    }

    async fn poll(&self) -> Self {
        let known = self.clone();
        Self::read(move |now| known.0.keys().for_each(|path| _ = now.watch(path)))
            .await
            .1
    }
}
