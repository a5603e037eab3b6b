//! Bounds how often refusals are reported, so that a flood fills neither etcd nor the log.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

/// A burst, and then one for each interval.
struct Rate {
    burst: u32,
    interval: Duration,
}

const EACH: Rate = Rate {
    burst: 50,
    interval: Duration::from_secs(10),
};
const ALL: Rate = Rate {
    burst: 1000,
    interval: Duration::from_millis(200),
};

impl Rate {
    /// A token bucket is kept as the time at which it will be full again. Gives that time with one
    /// more token taken, or `None` if the bucket is empty.
    fn take(&self, full_at: Option<Instant>, now: Instant) -> Option<Instant> {
        let next = full_at.unwrap_or(now).max(now) + self.interval;
        (next <= now + self.interval * self.burst).then_some(next)
    }
}

#[derive(Default)]
pub(super) struct Budget {
    each: HashMap<String, Instant>,
    all: Option<Instant>,
}

impl Budget {
    /// One who has spent their own share takes nothing from the others'.
    pub(super) fn allows(&mut self, who: &str, now: Instant) -> bool {
        let Some(own) = EACH.take(self.each.get(who).copied(), now) else {
            return false;
        };
        let Some(all) = ALL.take(self.all, now) else {
            return false;
        };
        // Full buckets are dropped before the map would grow.
        if self.each.len() == self.each.capacity() {
            self.each.retain(|_, full_at| *full_at > now);
        }
        self.each.insert(who.into(), own);
        self.all = Some(all);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_spends_only_its_own_share() {
        let (mut budget, now) = (Budget::default(), Instant::now());
        assert_eq!(
            (0..10_000).filter(|_| budget.allows("flood", now)).count(),
            50
        );
        assert!(budget.allows("another", now));
        let later = now + Duration::from_secs(30);
        assert_eq!(
            (0..10_000)
                .filter(|_| budget.allows("flood", later))
                .count(),
            3
        );
    }

    #[test]
    fn many_requesters_share_one_bound() {
        let (mut budget, now) = (Budget::default(), Instant::now());
        assert_eq!(
            (0..10_000)
                .filter(|n| budget.allows(&n.to_string(), now))
                .count(),
            1000
        );
    }
}
