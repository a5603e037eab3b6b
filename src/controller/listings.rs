//! How recent each source's list of machines is, and the asking for a newer one. A bootstrap is
//! approved only on a list from after it.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use crate::policy::SourceId;

/// An API whose budget cannot pay for another list within this time is taken at its last word.
/// Only bootstraps that would pass can spend that much of it.
const LONGEST_WAIT_FOR_BUDGET: Duration = Duration::from_secs(20);

/// How bootstraps ask a source for a newer list. All the files share one.
#[derive(Clone)]
pub(super) struct Asking {
    pub wanted_as_of: watch::Sender<Instant>,
    /// Notified whenever that time moves.
    pub asked: Arc<Notify>,
}

impl Asking {
    pub(super) fn new(as_of: Instant) -> Self {
        Self {
            wanted_as_of: watch::Sender::new(as_of),
            asked: Arc::default(),
        }
    }
}

/// One for each source.
pub(super) struct Listing {
    pub source: SourceId,
    /// When its last list began, or its watch or its file was last confirmed.
    pub confirmed_at: Option<Instant>,
    /// When it can next be asked.
    pub affordable_at: Option<Instant>,
    pub asking: Asking,
}

impl Listing {
    /// Whether a request that needs evidence from `since` has to wait for this source.
    pub(super) fn is_due(&self, since: Instant) -> bool {
        let is_current = self.confirmed_at >= Some(since);
        let is_affordable = self.affordable_at <= Some(since + LONGEST_WAIT_FOR_BUDGET);
        !is_current && is_affordable
    }

    /// Has the source asked, unless that was done `since`.
    fn demand(&self, since: Instant) {
        let Asking {
            wanted_as_of,
            asked,
        } = &self.asking;
        if *wanted_as_of.borrow() < since {
            wanted_as_of.send_replace(Instant::now());
            asked.notify_one();
        }
    }
}

/// The sources that a bootstrap waits for, when nothing else is against it.
pub(super) struct Awaited {
    pub sources: Vec<SourceId>,
    /// Their lists must be from this time or later.
    pub since: Instant,
}

impl Awaited {
    pub(super) fn is_any_due(&self, listings: &[Listing]) -> bool {
        self.among(listings)
            .any(|listing| listing.is_due(self.since))
    }

    pub(super) fn demand(&self, listings: &[Listing]) {
        for listing in self.among(listings) {
            listing.demand(self.since);
        }
    }

    fn among<'a>(&self, listings: &'a [Listing]) -> impl Iterator<Item = &'a Listing> {
        listings
            .iter()
            .filter(|listing| self.sources.contains(&listing.source))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::parse_policy;

    #[test]
    fn a_request_waits_for_a_later_list_only_if_the_budget_soon_pays_for_one() {
        let policy = parse_policy("version: 1\nsources: {a: {karpenter: {}}}", "".as_ref());
        let source = policy.unwrap().sources[0].id;
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let is_due = |confirmed, affordable| {
            let listing = Listing {
                source,
                confirmed_at: Some(at(confirmed)),
                affordable_at: Some(at(affordable)),
                asking: Asking::new(start),
            };
            listing.is_due(at(100))
        };
        assert!(is_due(99, 101) && is_due(99, 120));
        assert!(!is_due(100, 102) && !is_due(99, 121));
    }
}
