//! What is remembered of one Node between its turns.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::time::Instant;

use super::certificates::{Progress, SILENCE};
use crate::cluster::{Backoff, CallError};
use crate::join::has_join_taint;
use crate::model::{Node, NodeTaint};

/// Without the join taint a Node is in service, and after this long it no longer counts as joining.
const ARRIVING: Duration = Duration::from_secs(300);
/// Lost races for the version, after which a write checks only the fields that it rests on.
const RACES: u32 = 5;
/// Writes further apart than this are no sign of a tug of war.
const CALM: Duration = Duration::from_secs(10);
/// Each write of a tug of war adds this much to the pause before the next, up to a limit.
const STREAK_STEP: Duration = Duration::from_millis(50);
const LONGEST_STREAK: u32 = 40;
const AFTER_RACES: Backoff = Backoff::millis(20, 1000);
const AFTER_FAILURES: Backoff = Backoff::millis(200, 6400);
/// A refusal is not taken back in a moment.
const AFTER_REFUSALS: Backoff = Backoff::millis(200, 51_200);

/// A source often learns of a machine a moment after its Node appears, which is not worth an Event.
const SETTLING: Duration = Duration::from_secs(2);
/// Kubernetes keeps an Event for an hour.
pub(super) const REPEAT: Duration = Duration::from_secs(30 * 60);
/// After the rate limit has dropped a report.
const REPORT_RETRY: Duration = Duration::from_secs(60);

pub(super) struct Tracked {
    pub uid: String,
    pub seen: Instant,
    /// The taints that it was created with, until it has joined.
    pub arrived_with: Option<Vec<NodeTaint>>,
    /// Its machine has bootstrapped again, at that time, and it has yet to get its startup taints.
    pub rejoining: bool,
    pub rejoined_at: Option<jiff::Timestamp>,
    pub writing: bool,
    /// The version that the last write replaced. The watch has yet to show the result.
    pub replaced: Option<String>,
    pub not_before: Instant,
    /// The last plan that a dry run logged.
    pub logged: String,
    /// When each reason is next to be reported.
    due: BTreeMap<&'static str, Instant>,
    /// The reasons that it has been held for.
    met: BTreeSet<&'static str>,
    silent_since: Option<Instant>,
    races: u32,
    failures: u32,
    /// Writes that followed each other with no calm between.
    streak: u32,
}

impl Tracked {
    pub(super) fn new(node: &Node, arriving: bool) -> Self {
        Self {
            uid: node.meta.uid.clone(),
            seen: Instant::now(),
            // If its creation was missed, the first sight of it behind the join taint is the next
            // best.
            arrived_with: (arriving || has_join_taint(node)).then(|| node.taints.clone()),
            rejoining: false,
            rejoined_at: None,
            writing: false,
            replaced: None,
            not_before: Instant::now(),
            due: BTreeMap::new(),
            logged: String::new(),
            met: BTreeSet::new(),
            silent_since: None,
            races: 0,
            failures: 0,
            streak: 0,
        }
    }

    /// A write to it is under way, or the watch has yet to show its result.
    pub(super) fn is_being_written(&self, node: &Node) -> bool {
        self.writing || self.replaced.as_ref() == Some(&node.meta.resource_version)
    }

    pub(super) fn report_due(&self, reason: &str) -> Instant {
        self.due
            .get(reason)
            .copied()
            .unwrap_or(self.seen + SETTLING)
    }

    pub(super) fn reported(&mut self, reason: &'static str, sent: bool, now: Instant) {
        self.due
            .insert(reason, now + if sent { REPEAT } else { REPORT_RETRY });
    }

    /// True once for each reason.
    pub(super) fn first_meets(&mut self, reason: &'static str) -> bool {
        self.met.insert(reason)
    }

    pub(super) fn has_joined(&mut self) {
        self.arrived_with = None;
        self.rejoining = false;
    }

    pub(super) fn arrival_ends(&self) -> Instant {
        self.seen + ARRIVING
    }

    pub(super) fn expire_arrival(&mut self, node: &Node, now: Instant) {
        if !has_join_taint(node) && now >= self.arrival_ends() {
            self.arrived_with = None;
        }
    }

    /// When its kubelet will have been silent for long enough, if it stays so.
    pub(super) fn silence_ends(&mut self, progress: Progress, now: Instant) -> Option<Instant> {
        if progress != Progress::Silent {
            self.silent_since = None;
            return None;
        }
        Some(*self.silent_since.get_or_insert(now) + SILENCE)
    }

    pub(super) fn keeps_losing_races(&self) -> bool {
        self.races >= RACES
    }

    /// Sets the pause before the next write.
    pub(super) fn write_ended(&mut self, result: &Result<(), CallError>, now: Instant) {
        let pause = match result {
            Ok(()) => self.pause_after_success(now),
            Err(error) if error.is_conflict() => {
                self.races = self.races.saturating_add(1);
                AFTER_RACES.after(self.races)
            }
            Err(error) => {
                self.failures = self.failures.saturating_add(1);
                let backoff = if error.is_forbidden() {
                    AFTER_REFUSALS
                } else {
                    AFTER_FAILURES
                };
                backoff.after(self.failures).max(error.retry_after)
            }
        };
        self.writing = false;
        self.not_before = now + pause;
    }

    /// It grows for a Node whose labels someone keeps undoing.
    fn pause_after_success(&mut self, now: Instant) -> Duration {
        self.races = 0;
        self.failures = 0;
        if now > self.not_before + CALM {
            self.streak = 0;
        } else {
            self.streak = self.streak.saturating_add(1);
        }
        STREAK_STEP * self.streak.min(LONGEST_STREAK)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dropped_report_is_tried_again_soon_and_a_sent_one_before_its_event_expires() {
        let (mut known, now) = (Tracked::new(&Node::default(), true), Instant::now());
        known.reported("dropped", false, now);
        known.reported("sent", true, now);
        assert_eq!(
            ["dropped", "sent"].map(|reason| (known.report_due(reason) - now).as_secs()),
            [60, 1800]
        );
        assert_eq!(known.report_due("new"), known.seen + SETTLING);
    }
}
