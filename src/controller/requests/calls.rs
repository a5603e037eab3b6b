//! The calls that a CSR's turn makes, and how the turn goes on when they end.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::time::Instant;
use tracing::{Instrument, debug, warn};

use super::approval::{self, Writing};
use super::queue::{Priority, Turn};
use super::received::{Received, is_writable};
use super::tracked::{Held, Stage};
use super::{Reconciler, report};
use crate::cluster::{Backoff, CallError, Expected, bounded};
use crate::decision::{Answers, Question};
use crate::model::Csr;
use crate::policy::Policy;
use crate::text::limits;

/// From this size on, etcd may have no room for a verdict, which the API server reports as its own failure.
const NEARLY_FULL: usize = 1 << 20;
/// The watch shows an annotation long before this, unless an admission webhook has taken it out.
const ANNOTATION_LOST: Duration = Duration::from_secs(10);

pub(super) enum Ended {
    Fetched(Box<Received>),
    Answered(Held),
    Decided,
    Annotated,
    Failed(CallError),
}

fn size(turn: &Turn) -> Expected {
    if turn.priority == Priority::Heavy {
        Expected::Much
    } else {
        Expected::Little
    }
}

impl Reconciler {
    fn call(&mut self, turn: Turn, call: impl Future<Output = Result<Ended, CallError>> + 'static) {
        let call = call.instrument(turn.span());
        self.calls.push(
            call.map(|ended| (turn, ended.unwrap_or_else(Ended::Failed)))
                .boxed_local(),
        );
    }

    pub(super) fn fetch(&mut self, turn: Turn) {
        if !is_writable(&turn.name) {
            return self.leave_long_name(turn);
        }
        let (client, name, size) = (self.context.client.clone(), turn.name.clone(), size(&turn));
        self.call(turn, async move {
            bounded(approval::get(&client, &name, size))
                .await
                .map(Ended::Fetched)
        });
    }

    pub(super) fn ask(
        &mut self,
        turn: Turn,
        mut held: Held,
        policy: &Policy,
        questions: BTreeSet<Question>,
    ) {
        self.table.queue.suspend(&turn);
        let more = self.driver.answer(policy, questions);
        self.call(turn, async move {
            held.answers.extend(more.await);
            Ok(Ended::Answered(held))
        });
    }

    pub(super) fn write(&mut self, turn: Turn, csr: Arc<Csr>, writing: Writing, seen: Instant) {
        let (context, size) = (self.context.clone(), size(&turn));
        self.call(turn, async move {
            if !context.freshness.is_settled() {
                return Err(CallError::without_reply(
                    "the process was paused after it had decided",
                ));
            }
            context
                .leadership
                .write(approval::put(&context.client, &csr, &writing, size))
                .await?;
            let Writing::Decision(decision) = writing else {
                return Ok(Ended::Annotated);
            };
            report::decided(&context, &csr, &decision, seen);
            Ok(Ended::Decided)
        });
    }

    pub(super) fn ended(&mut self, turn: Turn, ended: Ended) {
        let _span = turn.span().entered();
        match ended {
            Ended::Fetched(received) => {
                let digests = self.table.digests(&received.csr);
                if self
                    .table
                    .of(&turn)
                    .is_none_or(|known| known.digests != digests)
                {
                    // The watch is about to show the change.
                    return self.back_off(turn, None);
                }
                self.table.queue.suspend(&turn);
                self.table.queue.resume(
                    turn,
                    Held {
                        csr: Arc::new(received.csr),
                        answers: Answers::default(),
                    },
                );
            }
            Ended::Answered(held) => self.table.queue.resume(turn, held),
            Ended::Decided => {
                if self.table.of(&turn).is_some() {
                    self.table.remove(&turn.name);
                }
                self.table.queue.end(turn);
            }
            Ended::Annotated => self
                .table
                .settle(turn, Stage::BackingOff, Some(ANNOTATION_LOST)),
            Ended::Failed(error) => self.failed(turn, &error),
        }
    }

    fn failed(&mut self, turn: Turn, error: &CallError) {
        if matches!(error.code, Some(404 | 409)) {
            debug!(csr = report::name(&turn.name), %error, "the request changed before it was decided");
            return self.back_off(turn, Some(error));
        }
        self.context
            .metrics
            .api_errors
            .with_label_values(&["approval"])
            .inc();
        let is_its_own_doing = self.table.of(&turn).is_some_and(|known| match error.code {
            Some(400 | 413 | 414 | 422 | 431) => known.is_odd,
            Some(500) => known.bytes > NEARLY_FULL,
            _ => false,
        });
        if is_its_own_doing {
            return self.leave(turn, &error.message);
        }
        if self.context.reporter.allows("failed writes") {
            warn!(csr = report::name(&turn.name), %error, "cannot write the decision; will try again");
        }
        self.back_off(turn, Some(error));
    }

    /// Afterwards the CSR is judged afresh, since the evidence may have moved on.
    fn back_off(&mut self, turn: Turn, error: Option<&CallError>) {
        let pause = self.table.of(&turn).map(|known| {
            known.failures += 1;
            Backoff::millis(100, 8000)
                .after(known.failures)
                .max(error.map(|e| e.retry_after).unwrap_or_default())
        });
        self.table.settle(turn, Stage::BackingOff, pause);
    }

    pub(super) fn leave_long_name(&mut self, turn: Turn) {
        self.leave(
            turn,
            &format!(
                "its name is longer than the limit of {}",
                limits::size(limits::WRITABLE_NAME_BYTES)
            ),
        );
    }

    pub(super) fn leave(&mut self, turn: Turn, why: &str) {
        if let Some(known) = self.table.of(&turn) {
            known.waiting = None;
            report::unwritable(&self.context, &known.name, &known.requester, why);
        }
        self.table.settle(turn, Stage::Done, None);
    }
}
