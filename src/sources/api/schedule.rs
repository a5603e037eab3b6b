//! When to ask an API next.
//!
//! Hetzner allows a project 3,600 requests an hour, shared with its cloud controller. By default a
//! replica spends at most 120 of them on its interval, and at most 240 however often it is nudged,
//! so a leader and a standby together stay within a tenth. The other APIs are less strict and get
//! the same treatment.

use std::time::Duration;

use tokio::time::Instant;

use super::http::Usage;
use crate::cluster::Backoff;

/// The default interval is this much for each page of the list, and at least [`SHORTEST_DEFAULT`].
const INTERVAL_PER_PAGE: Duration = Duration::from_secs(30);
const SHORTEST_DEFAULT: Duration = Duration::from_secs(60);
/// How long it takes to earn one request.
const REQUEST_PRICE: Duration = Duration::from_secs(20);
/// How far spending may run ahead of earning: 30 requests.
const CREDIT: Duration = Duration::from_secs(600);
/// How much further for bootstraps that would pass, so that no flood of refusals can keep a removed
/// machine on the list: 20 requests.
const RESERVE_FOR_JOINS: Duration = Duration::from_secs(400);
/// The least time between a fetch and an early one.
const PAUSE: Duration = Duration::from_secs(2);
const RETRIES: Backoff = Backoff::millis(2000, 60_000);

pub(super) struct Schedule {
    interval: Option<Duration>,
    /// Requests that the whole list takes, as far as is known.
    pages: u32,
    /// When the requests made so far will have been earned.
    paid_at: Instant,
    failures: u32,
}

pub(super) struct Next {
    /// When each kind of nudge may bring the fetch forward to. Never after `due`.
    pub for_refusal: Instant,
    pub for_join: Instant,
    pub due: Instant,
}

impl Schedule {
    pub(super) fn new(interval: Option<Duration>, now: Instant) -> Self {
        Self {
            interval,
            pages: 1,
            paid_at: now,
            failures: 0,
        }
    }

    /// Accounts for a fetch that has just ended.
    pub(super) fn after(&mut self, succeeded: bool, usage: Usage, now: Instant) -> Next {
        self.pages = usage.requests.max(if succeeded { 1 } else { self.pages });
        let interval = self
            .interval
            .unwrap_or((INTERVAL_PER_PAGE * self.pages).max(SHORTEST_DEFAULT));
        // Whoever sets a short interval has chosen a larger budget, and a third of it is left for
        // nudges.
        let price = REQUEST_PRICE.min(interval * 2 / 3 / self.pages);
        self.paid_at = self.paid_at.max(now) + price * usage.requests;

        let list_price = price * self.pages;
        let debt = self.paid_at - now + list_price;
        let affordable_with = |credit| debt.saturating_sub(credit).max(PAUSE).min(interval);
        let credit = CREDIT.max(list_price * 2);
        let for_refusal = affordable_with(credit);
        let for_join = affordable_with(credit + RESERVE_FOR_JOINS.max(list_price));
        self.failures = if succeeded { 0 } else { self.failures + 1 };
        let due = if succeeded {
            interval
        } else {
            RETRIES.after(self.failures).clamp(for_refusal, interval)
        };
        Next {
            for_refusal: now + for_refusal.max(usage.quiet),
            for_join: now + for_join.max(usage.quiet),
            due: now + due.max(usage.quiet),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    fn requests(requests: u32) -> Usage {
        Usage {
            requests,
            quiet: Duration::ZERO,
        }
    }

    /// The most requests in any hour of a day.
    fn busiest_hour(pages: u32, succeeds: bool, when: fn(Next) -> Instant) -> u32 {
        let start = Instant::now();
        let mut schedule = Schedule::new(None, start);
        let next = |now: &Instant| Some(when(schedule.after(succeeds, requests(pages), *now)));
        let fetches: Vec<_> = std::iter::successors(Some(start), next)
            .take_while(|now| *now < start + HOUR * 24)
            .collect();
        let within = |from: &Instant| {
            fetches
                .iter()
                .filter(|at| (*from..*from + HOUR).contains(at))
                .count()
        };
        fetches.iter().map(within).max().unwrap() as u32 * pages
    }

    #[test]
    fn a_flooded_leader_and_its_standby_use_at_most_a_tenth_of_hetzners_quota() {
        for pages in [1, 2, 7, 20] {
            let standby = busiest_hour(pages, true, |next| next.due);
            let leader = busiest_hour(pages, true, |next| next.for_join);
            assert!(
                standby < leader && standby + leader <= 360,
                "{pages} pages: {standby} and {leader}"
            );
        }
    }

    #[test]
    fn a_flood_of_refusals_leaves_a_join_its_list() {
        for pages in [1, 6, 20, 200] {
            let mut now = Instant::now();
            let mut schedule = Schedule::new(None, now);
            for _ in 0..100 {
                let next = schedule.after(true, requests(pages), now);
                assert_eq!(next.for_join, now + PAUSE, "{pages} pages");
                now = next.for_refusal;
            }
        }
    }

    #[test]
    fn a_list_that_always_fails_on_its_last_page_keeps_to_the_budget() {
        assert!(busiest_hour(20, false, |next| next.due) <= 220);
    }

    #[test]
    fn the_first_nudge_is_answered_promptly_at_any_size() {
        for pages in [1, 20, 200] {
            let now = Instant::now();
            assert_eq!(
                Schedule::new(None, now)
                    .after(true, requests(pages), now)
                    .for_refusal,
                now + PAUSE
            );
        }
    }

    #[test]
    fn retries_back_off_and_start_over_after_a_success() {
        let now = Instant::now();
        let mut schedule = Schedule::new(Some(HOUR), now);
        let mut wait =
            |succeeded| (schedule.after(succeeded, requests(1), now).due - now).as_secs();
        assert_eq!([false; 7].map(&mut wait), [2, 4, 8, 16, 32, 60, 60]);
        assert_eq!([true, false].map(&mut wait), [3600, 2]);
    }

    #[test]
    fn a_throttled_source_outwaits_its_interval_and_any_nudge() {
        let (now, quiet) = (Instant::now(), Duration::from_secs(90));
        let next = Schedule::new(Some(PAUSE), now).after(false, Usage { requests: 1, quiet }, now);
        assert_eq!(
            [next.for_refusal, next.for_join, next.due],
            [now + quiet; 3]
        );
    }
}
