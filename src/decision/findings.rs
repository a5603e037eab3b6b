//! Where the checks note what is wrong, what they need to know, and when to look again.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use super::attestation::Progress;
use super::faults::Fault;
use super::{Class, Facts, Question, Reason, Violation};
use crate::model::NodeRef;

/// More violations of one reason than a message has room for.
const MAX_WORDED_PER_REASON: usize = 64;

pub(super) struct Findings {
    now: Timestamp,
    /// The controller shows only the message, so it need not word what cannot fit there.
    words_every_violation: bool,
    /// The first gives the verdict. They are kept with the gravest first.
    pub violations: Vec<Violation>,
    /// How many more violations were counted and not put into words.
    pub only_counted: usize,
    pub checks: Checks,
    pub questions: BTreeSet<Question>,
    /// The next moment at which time alone may change the verdict.
    pub next_recheck: Option<Timestamp>,
    /// The Node that a bootstrap has just been found to wait on.
    pub waits_on: Option<NodeRef>,
    pub proof: Option<Progress>,
}

impl Findings {
    pub(super) fn new(facts: Facts) -> Self {
        Self {
            now: facts.now,
            words_every_violation: facts.live.is_none(),
            violations: Vec::new(),
            only_counted: 0,
            checks: Checks::default(),
            questions: BTreeSet::new(),
            next_recheck: None,
            waits_on: None,
            proof: None,
        }
    }

    /// Notes that the checks for these reasons are run, so that `check` can list those that passed.
    pub(super) fn checking(&mut self, reasons: impl IntoIterator<Item = Reason>) {
        for reason in reasons {
            self.checks.insert(reason);
        }
    }

    /// Notes a violation. The class of its reason says whether that denies or only waits.
    pub(super) fn refuse<C>(&mut self, fault: impl Fault<C>, context: C) {
        let reason = fault.reason();
        self.checks.insert(reason);
        if self.words_every_violation || self.count(reason) < MAX_WORDED_PER_REASON {
            let place = self
                .violations
                .partition_point(|noted| noted.reason <= reason);
            self.violations
                .insert(place, Violation::new(fault, context));
        } else {
            self.only_counted += 1;
        }
    }

    /// Makes an outage the decision's reason, ahead of graver ones and in place of other outages.
    pub(super) fn overrule<C>(&mut self, outage: impl Fault<C>, context: C) {
        let reason = outage.reason();
        self.checks.insert(reason);
        self.violations.retain(|noted| noted.reason != reason);
        self.violations.insert(0, Violation::new(outage, context));
    }

    pub(super) fn ask(&mut self, question: Question) {
        self.questions.insert(question);
    }

    /// Has a request that waits judged again no later than `time`.
    pub(super) fn recheck_at(&mut self, time: Timestamp) {
        if self.next_recheck.is_none_or(|planned| time < planned) {
            self.next_recheck = Some(time);
        }
    }

    pub(super) fn recheck_after(&mut self, wait: Duration) {
        self.recheck_at(end_of(self.now, wait));
    }

    /// Whether nothing speaks against the request so far.
    pub(super) fn is_clean(&self) -> bool {
        self.violations.is_empty()
    }

    pub(super) fn reasons(&self) -> impl Iterator<Item = Reason> {
        self.violations.iter().map(|violation| violation.reason)
    }

    /// The reason of the first violation, which is the decision's.
    pub(super) fn reason(&self) -> Reason {
        self.reasons().next().unwrap_or(Reason::MachineVerified)
    }

    /// How that reason becomes a verdict.
    pub(super) fn class(&self) -> Class {
        match (self.reason(), &self.proof) {
            // The inventory may be behind on whose address it is.
            (Reason::AttestationFailed, Some(Progress::Contradicted)) => Class::Late,
            (reason, _) => reason.class(),
        }
    }

    pub(super) fn count(&self, reason: Reason) -> usize {
        self.reasons().filter(|noted| *noted == reason).count()
    }
}

/// When a wait ends. One that is too long for a timestamp never does.
pub(super) fn end_of(start: Timestamp, wait: Duration) -> Timestamp {
    start.checked_add(wait).unwrap_or(Timestamp::MAX)
}

/// The checks that a request went through, as one bit for each reason.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checks(u128);

const _: () = assert!(Reason::ALL.len() <= u128::BITS as usize);

impl Checks {
    pub fn iter(self) -> impl Iterator<Item = Reason> {
        let all = Reason::ALL.iter().copied();
        all.filter(move |reason| self.0 & Self::bit(*reason) != 0)
    }

    fn insert(&mut self, reason: Reason) {
        self.0 |= Self::bit(reason);
    }

    fn bit(reason: Reason) -> u128 {
        1 << reason as u32
    }
}
