//! Where a source leaves its answers.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::{Notify, watch};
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
}

#[derive(Clone)]
pub(super) struct Sink {
    pub name: String,
    pub context: Rc<Context>,
    pub answer: watch::Sender<Answer>,
    pub changed: Arc<Notify>,
}

impl Sink {
    pub fn publish(&self, news: News) {
        self.answer.send_modify(|answer| match news {
            News::Answer(result) => self.take(result, answer),
            News::Current { as_of, due } => {
                (answer.as_of, answer.due) =
                    (answer.as_of.max(Some(as_of)), answer.as_of.max(Some(due)))
            }
        });
        self.changed.notify_one();
    }

    fn take(&self, result: Result<Snapshot, String>, answer: &mut Answer) {
        let source = self.name.as_str();
        self.context
            .metrics
            .source_failures
            .with_label_values(&[source])
            .inc_by(result.is_err().into());
        let health = match &result {
            Ok(_) => Health::Up,
            Err(error) => self
                .context
                .failed(&answer.health, error.clone(), answer.due),
        };
        match &result {
            _ if health == answer.health => {}
            Ok(snapshot) => info!(source, machines = snapshot.machines.len(), "source up"),
            Err(error) => warn!(source, %error, "source failing"),
        }
        answer.health = health;
        if let Some(snapshot) = result.ok().filter(|snapshot| *snapshot != *answer.snapshot) {
            let known: HashSet<_> = answer.snapshot.warnings.iter().collect();
            let new = snapshot
                .warnings
                .iter()
                .filter(|warning| !known.contains(warning));
            new.take(WARNINGS_LOGGED)
                .for_each(|warning| warn!(source, detail = %warning, "bad value"));
            answer.snapshot = Arc::new(snapshot);
        }
    }
}
