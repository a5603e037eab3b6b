//! When a reconciler next looks at each object, by name.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use tokio::time::Instant;
use tokio_util::time::delay_queue::{DelayQueue, Key};

/// The queue panics on a time about two years past its last expiry. An early look only sets the
/// timer again.
const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);
/// The most names that are given at once.
const BATCH: usize = 256;

#[derive(Default)]
pub(super) struct Timers {
    queue: DelayQueue<Arc<str>>,
    keys: HashMap<Arc<str>, Key>,
}

impl Timers {
    /// A name has one timer, and the earlier time wins.
    pub(super) fn wake_within(&mut self, name: impl AsRef<str> + Into<Arc<str>>, pause: Duration) {
        if self.keys.is_empty() {
            // An idle queue's clock stands still, and it keeps the memory of the last flood.
            *self = Self::default();
        }
        let at = Instant::now() + pause.min(LONGEST);
        match self.keys.get(name.as_ref()) {
            Some(key) if self.queue.deadline(key) <= at => {}
            Some(key) => self.queue.reset_at(key, at),
            None => {
                let name = name.into();
                let key = self.queue.insert_at(name.clone(), at);
                self.keys.insert(name, key);
            }
        }
    }

    pub(super) fn cancel(&mut self, name: &str) {
        if let Some(key) = self.keys.remove(name) {
            self.queue.remove(&key);
        }
    }

    /// Waits for the names that are due. `None` when no timer is set.
    pub(super) async fn due(&mut self) -> Option<Vec<Arc<str>>> {
        let expired = (&mut self.queue).ready_chunks(BATCH).next().await?;
        let names: Vec<_> = expired
            .into_iter()
            .map(|timer| timer.into_inner())
            .collect();
        for name in &names {
            self.keys.remove(name);
        }
        Some(names)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_name_wakes_once_at_its_earliest_time_unless_cancelled() {
        let mut timers = Timers::default();
        for pause in [Duration::MAX, Duration::ZERO, LONGEST] {
            ["ant", "bee"]
                .into_iter()
                .for_each(|name| timers.wake_within(name, pause));
        }
        timers.cancel("bee");
        assert_eq!(
            tokio::time::timeout(Duration::from_secs(5), timers.due())
                .await
                .unwrap()
                .unwrap(),
            ["ant".into()]
        );
        assert_eq!(timers.due().await, None);
    }
}
