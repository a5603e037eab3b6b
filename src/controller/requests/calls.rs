//! The calls that a request's turn makes, and how the turn goes on when they end.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use http::StatusCode;
use tokio::time::Instant;
use tracing::{Instrument, debug, warn};

use super::approval::{self, Writing};
use super::queue::Turn;
use super::received::{Received, is_writable};
use super::tracked::{Held, Next, Tracked};
use super::{Reconciler, report};
use crate::cluster::{Backoff, CallError, bounded};
use crate::decision::{Answers, Question};
use crate::model::Csr;
use crate::policy::Policy;
use crate::text::limits;

/// From this size on, etcd may have no room for a verdict, which the API server reports as its own
/// failure.
const NEARLY_FULL: usize = 1 << 20;
/// The watch shows an annotation long before this, unless an admission webhook has taken it out.
const ANNOTATION_LOST: Duration = Duration::from_secs(10);
/// So many failures in a row take a second or two, and are not worth a report.
const PASSING_FAILURES: u32 = 4;
const RETRIES: Backoff = Backoff::millis(100, 8000);

pub(super) type CallResult = Result<Completed, CallError>;

pub(super) enum Completed {
    Fetched(Box<Received>),
    Answered(Box<Held>),
    Decided,
    Annotated,
}

impl Reconciler {
    fn call(&mut self, turn: Turn, call: impl Future<Output = CallResult> + 'static) {
        let call = call.instrument(turn.span());
        self.calls
            .push(call.map(|result| (turn, result)).boxed_local());
    }

    /// Reads a request that there was no room to hold.
    pub(super) fn fetch(&mut self, turn: Turn) {
        if !is_writable(&turn.name) {
            return self.give_up_on_long_name(turn);
        }
        let client = self.context.client.clone();
        let name = turn.name.clone();
        self.call(turn, async move {
            let received = bounded(approval::get(&client, &name)).await?;
            Ok(Completed::Fetched(received))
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
        let answers = self.driver.answer(policy, questions);
        self.call(turn, async move {
            held.answers.extend(answers.await);
            Ok(Completed::Answered(Box::new(held)))
        });
    }

    pub(super) fn write(&mut self, turn: Turn, csr: Arc<Csr>, writing: Writing, seen: Instant) {
        let context = self.context.clone();
        self.call(turn, async move {
            if !context.freshness.is_settled() {
                return Err(CallError::without_reply(
                    "the process was paused after it had decided",
                ));
            }
            let put = approval::put(&context.client, &csr, &writing);
            context.leadership.write(put).await?;
            match writing {
                Writing::Decision { decision, .. } => {
                    report::decided(&context, &csr, &decision, seen);
                    Ok(Completed::Decided)
                }
                Writing::WaitsOn(_) | Writing::WaitsFor(_) => Ok(Completed::Annotated),
            }
        });
    }

    pub(super) fn call_ended(&mut self, turn: Turn, result: CallResult) {
        let _span = turn.span().entered();
        match result {
            Ok(Completed::Fetched(received)) => self.fetched(turn, received.csr),
            Ok(Completed::Answered(held)) => self.table.queue.resume(turn, *held),
            Ok(Completed::Decided) => {
                self.context.board.borrow_mut().write_fault = None;
                if self.table.still_in(&turn).is_some() {
                    self.table.remove(&turn.name);
                }
                self.table.queue.end(turn);
            }
            Ok(Completed::Annotated) => self.table.end_turn(turn, Next::back_off(ANNOTATION_LOST)),
            Err(error) => self.failed(turn, &error),
        }
    }

    fn fetched(&mut self, turn: Turn, csr: Csr) {
        let digests = self.table.digests(&csr);
        let tracked = self.table.still_in(&turn);
        if tracked.is_none_or(|tracked| tracked.digests != digests) {
            // The watch is about to show the change.
            return self.back_off(turn, Duration::ZERO);
        }
        let held = Held {
            csr: Arc::new(csr),
            answers: Answers::default(),
        };
        // Queues the same turn again, now with its request.
        self.table.queue.suspend(&turn);
        self.table.queue.resume(turn, held);
    }

    fn failed(&mut self, turn: Turn, error: &CallError) {
        let csr = report::name(&turn.name);
        if error.is_not_found() || error.is_conflict() {
            debug!(csr, %error, "the request changed before it was decided");
            return self.back_off(turn, error.retry_after);
        }
        self.context.metrics.count_api_error("approval");
        let tracked = self.table.still_in(&turn);
        if tracked.is_some_and(|tracked| is_requesters_doing(error, tracked)) {
            return self.give_up(turn, &error.message);
        }
        if let Some(tracked) = self.table.still_in(&turn)
            && tracked.failures >= PASSING_FAILURES
        {
            let fault = format!("the verdict cannot be written: {error}");
            tracked.write_fault = Some(fault.as_str().into());
            self.context.board.borrow_mut().write_fault = Some((fault, Instant::now()));
        }
        if self.context.reporter.allows("failed writes") {
            warn!(csr, %error, "cannot write the decision; will try again");
        }
        self.back_off(turn, error.retry_after);
    }

    /// Afterwards the request is judged afresh, since the evidence may have moved on.
    fn back_off(&mut self, turn: Turn, at_least: Duration) {
        let Some(tracked) = self.table.still_in(&turn) else {
            return self.table.queue.end(turn);
        };
        tracked.failures += 1;
        let pause = RETRIES.after(tracked.failures).max(at_least);
        self.table.end_turn(turn, Next::back_off(pause));
    }

    pub(super) fn give_up_on_long_name(&mut self, turn: Turn) {
        let limit = limits::size(limits::WRITABLE_NAME_BYTES);
        let why = format!("its name is longer than the limit of {limit}");
        self.give_up(turn, &why);
    }

    /// Gives up on a request that cannot be written to.
    pub(super) fn give_up(&mut self, turn: Turn, why: &str) {
        if let Some(tracked) = self.table.still_in(&turn) {
            tracked.waiting = None;
            report::unwritable(&self.context, &tracked.name, &tracked.requester, why);
        }
        self.table.end_turn(turn, Next::DONE);
    }
}

/// Whether the call failed for something in the request itself, so that no retry can help.
fn is_requesters_doing(error: &CallError, tracked: &Tracked) -> bool {
    match error.code.and_then(|code| StatusCode::from_u16(code).ok()) {
        Some(
            StatusCode::BAD_REQUEST
            | StatusCode::PAYLOAD_TOO_LARGE
            | StatusCode::URI_TOO_LONG
            | StatusCode::UNPROCESSABLE_ENTITY
            | StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE,
        ) => tracked.is_odd,
        Some(StatusCode::INTERNAL_SERVER_ERROR) => tracked.bytes > NEARLY_FULL,
        _ => false,
    }
}
