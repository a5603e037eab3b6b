//! Where a source leaves its answers.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::Notify;
use tokio::time::Instant;
use tracing::{info, warn};

use super::Context;
use crate::fleet::Health;
use crate::model::Snapshot;
use crate::sources::News;

/// Skipped values logged for one answer.
const WARNINGS_LOGGED: usize = 20;

/// A source's last good answer, and how it has done since.
#[derive(Clone, Default)]
pub(super) struct Answer {
    pub snapshot: Arc<Snapshot>,
    pub health: Health,
    /// As in [`News::Current`].
    pub as_of: Option<Instant>,
    pub due: Option<Instant>,
    /// As in [`News::Affordable`].
    pub affordable_at: Option<Instant>,
}

pub(super) struct Sink {
    source: String,
    context: Rc<Context>,
    answer: RefCell<Answer>,
    changed: Rc<Notify>,
}

impl Sink {
    pub(super) fn new(source: String, context: Rc<Context>, changed: Rc<Notify>) -> Self {
        Self {
            source,
            context,
            answer: RefCell::default(),
            changed,
        }
    }

    pub(super) fn answer(&self) -> Answer {
        self.answer.borrow().clone()
    }

    pub(super) fn publish(&self, news: News) {
        let mut answer = self.answer.borrow_mut();
        match news {
            News::Answer(result) => {
                let failures = &self.context.metrics.source_failures;
                failures
                    .with_label_values(&[&self.source])
                    .inc_by(result.is_err().into());
                match result {
                    Ok(snapshot) => self.take_snapshot(snapshot, &mut answer),
                    Err(error) => self.take_failure(error, &mut answer),
                }
            }
            News::Affordable(at) => answer.affordable_at = Some(at),
            News::Current { as_of, due } => {
                answer.due = answer.as_of.max(Some(due));
                answer.as_of = answer.as_of.max(Some(as_of));
            }
        }
        self.changed.notify_one();
    }

    /// An equal snapshot is not stored, so that the fleet is not built again for it.
    fn take_snapshot(&self, snapshot: Snapshot, answer: &mut Answer) {
        let source = self.source.as_str();
        if !answer.health.is_up() {
            info!(source, machines = snapshot.machines.len(), "source up");
        }
        answer.health = Health::Up;
        if snapshot == *answer.snapshot {
            return;
        }
        let logged: HashSet<_> = answer.snapshot.warnings.iter().collect();
        let new = snapshot
            .warnings
            .iter()
            .filter(|warning| !logged.contains(warning));
        for warning in new.take(WARNINGS_LOGGED) {
            warn!(source, detail = %warning, "bad value");
        }
        answer.snapshot = Arc::new(snapshot);
    }

    fn take_failure(&self, error: String, answer: &mut Answer) {
        let health = self
            .context
            .failed(&answer.health, error.clone(), answer.due);
        if health != answer.health {
            warn!(source = self.source, %error, "source failing");
        }
        answer.health = health;
    }
}
