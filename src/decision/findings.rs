//! Collects what the checks find, and makes one bounded message of it.

use std::collections::{BTreeSet, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use jiff::Timestamp;
use serde::Serialize;

use super::faults::Fault;
use super::{Question, Reason};
use crate::text::{clip, limits};

const JOINT: &str = ". Also, ";
/// What is left of a message beside its count of the violations that it leaves out.
const ROOM: usize = limits::MESSAGE_BYTES - 40;
/// More violations of one reason than a message has room for.
const WORDED: usize = 64;

/// One thing that is wrong with a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Violation {
    pub reason: Reason,
    /// What is wrong, what would have passed, and what to change.
    pub message: String,
    /// The length of the message's first part, which says only what is wrong.
    #[serde(skip)]
    brief: usize,
    /// The same for two violations that differ only in their values.
    #[serde(skip)]
    pub(crate) cause: u64,
}

impl Violation {
    pub(super) fn new<C>(fault: impl Fault<C>, context: C) -> Self {
        let reason = fault.reason();
        let (problem, advice) = fault.explain(context);
        let cause = BuildHasherDefault::<DefaultHasher>::new()
            .hash_one((reason, std::mem::discriminant(&fault)));
        // Short enough that the first always has a place in the message, and leaves room for its advice.
        let problem = clip(problem, limits::MESSAGE_BYTES / 2);
        let brief = problem.len();
        Self {
            reason,
            message: clip(problem + &advice, ROOM - JOINT.len()),
            brief,
            cause,
        }
    }

    fn brief(&self) -> &str {
        self.message.get(..self.brief).unwrap_or(&self.message)
    }
}

/// The checks that a request went through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checks(u128);

const _: () = assert!(Reason::ALL.len() <= u128::BITS as usize);

impl Checks {
    pub fn iter(self) -> impl Iterator<Item = Reason> {
        Reason::ALL
            .iter()
            .copied()
            .filter(move |reason| self.0 & (1 << *reason as u32) != 0)
    }
}

#[derive(Default)]
pub(super) struct Findings {
    pub violations: Vec<Violation>,
    /// Where only the message is wanted, the violations that were counted and not put into words.
    pub unworded: Option<usize>,
    pub checks: Checks,
    pub questions: BTreeSet<Question>,
    /// The next moment at which time alone changes the answer.
    pub recheck_at: Option<Timestamp>,
    /// The Node that a bootstrap has just been found to wait on.
    pub waits_on: Option<crate::model::NodeRef>,
    pub proof: Option<super::attestation::Progress>,
}

impl Findings {
    pub fn checking(&mut self, reasons: impl IntoIterator<Item = Reason>) {
        reasons
            .into_iter()
            .for_each(|reason| self.checks.0 |= 1 << reason as u32);
    }

    pub fn refuse<C>(&mut self, fault: impl Fault<C>, context: C) {
        let reason = fault.reason();
        self.checking([reason]);
        let mut alike = self
            .violations
            .iter()
            .filter(|violation| violation.reason == reason);
        match &mut self.unworded {
            Some(count) if alike.nth(WORDED - 1).is_some() => *count += 1,
            _ => self.violations.push(Violation::new(fault, context)),
        }
    }

    /// Whether `start + wait` has come. If not, the request is looked at again then.
    pub fn has_passed(
        &mut self,
        start: Timestamp,
        wait: std::time::Duration,
        now: Timestamp,
    ) -> bool {
        let end = start.checked_add(wait).unwrap_or(Timestamp::MAX);
        if now < end {
            self.recheck_at = Some(self.recheck_at.map_or(end, |earlier| earlier.min(end)));
        }
        now >= end
    }
}

/// Every violation in full while there is room. After that the first of each reason keeps its advice,
/// then the rest are only named, and last they are only counted.
pub(super) fn message(
    Findings {
        violations,
        unworded,
        ..
    }: &Findings,
) -> String {
    let mut reasons = HashSet::new();
    let leading: Vec<bool> = violations
        .iter()
        .map(|violation| reasons.insert(violation.reason))
        .collect();
    let mut shown: Vec<&str> = vec![""; violations.len()];
    let mut used = 0;
    for (leaders, in_full) in [(true, false), (true, true), (false, false), (false, true)] {
        for ((violation, slot), _) in violations
            .iter()
            .zip(&mut shown)
            .zip(&leading)
            .filter(|(_, l)| **l == leaders)
        {
            let text = if in_full {
                &violation.message
            } else {
                violation.brief()
            };
            let grown =
                used + text.len() - slot.len() + if slot.is_empty() { JOINT.len() } else { 0 };
            if grown <= ROOM {
                (*slot, used) = (text, grown);
            }
        }
    }
    shown.retain(|text| !text.is_empty());
    match violations.len() + unworded.unwrap_or(0) - shown.len() {
        0 => shown.join(JOINT),
        more => format!("{}. And {more} more", shown.join(JOINT)),
    }
}
