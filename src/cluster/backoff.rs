//! How long to pause before trying again.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::time::Instant;

/// Pauses that double from the first to the longest. Its user counts, so a Node or a CSR costs no
/// state here.
pub(crate) struct Backoff(ExponentialBuilder);

impl Backoff {
    pub(crate) const fn millis(first: u64, longest: u64) -> Self {
        let first = Duration::from_millis(first);
        let longest = Duration::from_millis(longest);
        Self(
            ExponentialBuilder::new()
                .with_min_delay(first)
                .with_max_delay(longest)
                .with_max_times(32),
        )
    }

    /// The pause after so many failures running, from 1.
    pub(crate) fn after(&self, failures: u32) -> Duration {
        self.0
            .build()
            .take(failures as usize)
            .last()
            .unwrap_or_default()
    }
}

/// The pause between attempts to watch. It doubles while they fail soon, up to five seconds.
pub struct WatchBackoff {
    failures: u32,
    started: Instant,
}

impl Default for WatchBackoff {
    fn default() -> Self {
        Self {
            failures: 0,
            started: Instant::now(),
        }
    }
}

impl WatchBackoff {
    pub async fn wait(self) -> Self {
        let failures = if self.started.elapsed() > Duration::from_secs(30) {
            1
        } else {
            self.failures + 1
        };
        tokio::time::sleep(Backoff::millis(100, 5000).after(failures)).await;
        Self {
            failures,
            started: Instant::now(),
        }
    }
}
