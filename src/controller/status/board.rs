//! Where the tasks leave what the status shows.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use tokio::time::Instant;

use crate::decision::{Decision, Reason};

/// More than the status lists, so that it still has the oldest when some of those end.
const WAITS_KEPT: usize = 64;

#[derive(Default)]
pub(in crate::controller) struct Board {
    /// Why the policy or a machine file on disk is not in use.
    pub policy_fault: Option<String>,
    pub enforcement_faults: Vec<String>,
    /// Why verdicts could not be written, and when that last happened.
    pub write_fault: Option<(String, Instant)>,
    /// These three are findings.
    pub competing_approvers: Vec<String>,
    pub joined_around: Vec<String>,
    pub retired_nodes: Vec<String>,
    pub waits: Rc<RefCell<Waits>>,
}

#[derive(Clone, PartialEq, Serialize)]
pub(in crate::controller) struct Wait {
    name: String,
    since: Option<Timestamp>,
    reason: Reason,
    message: String,
}

/// The requests that wait.
#[derive(Default)]
pub(in crate::controller) struct Waits {
    pub(super) count: usize,
    pub(super) oldest: BTreeMap<Age, Wait>,
}

type Age = (Option<Timestamp>, Arc<str>);

/// Keeps a request among the waits for as long as it lives.
pub(in crate::controller) struct Listed {
    waits: Rc<RefCell<Waits>>,
    age: Age,
}

impl Board {
    /// `shown_name` is the request's name, cut to a length that the status can hold.
    pub(in crate::controller) fn list_wait(
        &self,
        age: Age,
        shown_name: impl FnOnce() -> String,
        decision: &Decision,
    ) -> Listed {
        let mut waits = self.waits.borrow_mut();
        waits.count += 1;
        let youngest = waits.oldest.last_key_value();
        if waits.oldest.len() < WAITS_KEPT || youngest.is_some_and(|(youngest, _)| age < *youngest)
        {
            let wait = Wait {
                name: shown_name(),
                since: age.0,
                reason: decision.reason,
                message: decision.message.clone(),
            };
            waits.oldest.insert(age.clone(), wait);
        }
        if waits.oldest.len() > WAITS_KEPT {
            waits.oldest.pop_last();
        }
        Listed {
            waits: self.waits.clone(),
            age,
        }
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        let mut waits = self.waits.borrow_mut();
        waits.count -= 1;
        waits.oldest.remove(&self.age);
    }
}
