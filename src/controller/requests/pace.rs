//! Shares the cluster's one thread. Judging a backlog must starve neither the reading of new
//! requests, nor the other tasks, one of which renews the Lease.

use std::time::Duration;

use tokio::task::yield_now;
use tokio::time::Instant;

/// How long the loop judges at a stretch.
pub(super) const SLICE: Duration = Duration::from_millis(1);
/// How long it keeps the thread from the other tasks.
const LONGEST_WITHOUT_YIELD: Duration = Duration::from_millis(2);

pub(super) struct Pace {
    /// Until then the loop reads, and does not judge.
    reads_until: Instant,
    /// When the other tasks last had a chance to run.
    last_yield: Instant,
}

impl Pace {
    pub(super) fn new() -> Self {
        Self {
            reads_until: Instant::now(),
            last_yield: Instant::now(),
        }
    }

    pub(super) fn may_judge(&self) -> bool {
        Instant::now() >= self.reads_until
    }

    /// Reading now gets as much time as judging has just had.
    pub(super) fn slice_used_up(&mut self, judged_for: Duration) {
        self.reads_until = Instant::now() + judged_for;
    }

    /// The loop has yielded and no news came, so judging need not wait any longer.
    pub(super) fn nothing_to_read(&mut self) {
        *self = Self::new();
    }

    pub(super) async fn yield_if_overdue(&mut self) {
        if self.last_yield.elapsed() > LONGEST_WITHOUT_YIELD {
            yield_now().await;
            self.last_yield = Instant::now();
        }
    }
}
