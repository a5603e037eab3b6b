//! A fault put into words, and one bounded message made of many.

use std::collections::HashSet;

use serde::Serialize;

use super::Reason;
use super::faults::Fault;
use crate::model::digest;
use crate::text::{clip, limits};

const SEPARATOR: &str = ". Also, ";
const SEE_EVENT: &str = ". The request's Event says more";
/// Kept free at the end of a message for ". And 12 more", and for that.
const COUNT_BYTES: usize = 16 + SEE_EVENT.len();
const ROOM: usize = limits::MESSAGE_BYTES - COUNT_BYTES;
/// Short enough that the first problem always fits in the message, with room for its advice.
const PROBLEM_BYTES: usize = limits::MESSAGE_BYTES / 2;

/// One thing that is wrong with a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Violation {
    pub reason: Reason,
    /// What is wrong, what would have passed, and what to change.
    pub message: String,
    /// The length of the message's first part, which says only what is wrong.
    #[serde(skip)]
    problem_len: usize,
    /// The same for two violations that differ only in their values.
    #[serde(skip)]
    pub(crate) cause: u64,
}

impl Violation {
    pub(super) fn new<C>(fault: impl Fault<C>, context: C) -> Self {
        let reason = fault.reason();
        let (problem, advice) = fault.explain(context);
        let problem = clip(problem, PROBLEM_BYTES);
        Self {
            reason,
            problem_len: problem.len(),
            message: clip(problem + &advice, ROOM - SEPARATOR.len()),
            cause: digest((reason, std::mem::discriminant(&fault))),
        }
    }

    /// The message without its advice.
    fn problem(&self) -> &str {
        self.message
            .get(..self.problem_len)
            .unwrap_or(&self.message)
    }
}

/// Joins the violations into one message. Where room is short, the first violation of each reason
/// gets it before the rest, and a problem before its advice. What is left out is counted, together
/// with the `only_counted`.
pub(super) fn summarize(violations: &[Violation], only_counted: usize) -> String {
    let mut reasons = HashSet::new();
    let mut first_of_reason = Vec::new();
    let mut repeats = Vec::new();
    for (index, violation) in violations.iter().enumerate() {
        if reasons.insert(violation.reason) {
            first_of_reason.push((index, violation));
        } else {
            repeats.push((index, violation));
        }
    }

    let mut draft = Draft {
        slots: vec![None; violations.len()],
        bytes: 0,
    };
    for group in [first_of_reason, repeats] {
        for &(index, violation) in &group {
            draft.put_if_room(index, violation.problem());
        }
        for &(index, violation) in &group {
            draft.put_if_room(index, &violation.message);
        }
    }

    let shown: Vec<&str> = draft.slots.into_iter().flatten().collect();
    match violations.len() + only_counted - shown.len() {
        0 => shown.join(SEPARATOR),
        left_out => format!("{}. And {left_out} more", shown.join(SEPARATOR)),
    }
}

/// The same, where the operator's message has more in it.
pub(super) fn summarize_in_part(violations: &[Violation]) -> String {
    summarize(violations, 0) + SEE_EVENT
}

/// A message in the making, with a slot for the text of each violation.
struct Draft<'a> {
    slots: Vec<Option<&'a str>>,
    bytes: usize,
}

impl<'a> Draft<'a> {
    fn put_if_room(&mut self, index: usize, text: &'a str) {
        let Some(slot) = self.slots.get_mut(index) else {
            return;
        };
        let bytes = match slot {
            Some(shorter) => self.bytes + text.len() - shorter.len(),
            None => self.bytes + text.len() + SEPARATOR.len(),
        };
        if bytes <= ROOM {
            *slot = Some(text);
            self.bytes = bytes;
        }
    }
}
