//! One request's turn: gather the facts and judge it, choose the next step, and carry that out.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::approval::Writing;
use super::queue::Turn;
use super::received::is_writable;
use super::sweep::Precheck;
use super::tracked::{Held, Next};
use super::{Reconciler, foreign_approvals, report};
use crate::decision::{
    Answers, Decision, Facts, Judgement, Live, Question, Reason, Verdict, judge, public_denial,
};
use crate::model::{Csr, NodeRef, Outcome};
use crate::policy::Policy;
use crate::text::limits;

/// DNS sends no notice of a change, so it is asked again.
pub(super) const DNS_RETRY: Duration = Duration::from_secs(5);
/// After the API server has failed to answer a question, or while the ledger is being confirmed.
const API_RETRY: Duration = Duration::from_secs(1);

/// A request that has just been judged.
struct Judged {
    csr: Arc<Csr>,
    answers: Answers,
    decision: Decision,
    /// For a denial, what is written on the request in place of its message.
    public_message: Option<String>,
    questions: BTreeSet<Question>,
    policy: Arc<Policy>,
    /// The time that it was judged as of: now, or when another approved it.
    at: Timestamp,
    seen: Instant,
    bytes: usize,
    /// The Node that was in a bootstrap's way, now or earlier.
    waited_on: Option<NodeRef>,
}

enum Step {
    /// Ask DNS or the API server, and judge again with the answers.
    Ask,
    /// Write the approval or the denial.
    Decide,
    /// Give up on a bootstrap too large to annotate: nothing would show that it has waited on a Node.
    GiveUpOnOversized,
    /// It waits, is ignored, or is in a dry run.
    StayPending,
    /// The same, and note on it which Node it waits on.
    Annotate(NodeRef),
    /// Another approved it, and the ledger has to be confirmed before that is compared.
    ConfirmLedger,
    /// Another approved it: report that if the policy refuses it.
    Compare,
}

fn next_step(judged: &Judged, dry_run: bool) -> Step {
    let Judged { csr, questions, .. } = judged;
    // A question of freshness needs no call: the verdict is a wait until newer facts come.
    // A call to the machine is made between turns.
    let needs_call = |question: &Question| !question.is_of_freshness() && question.call().is_none();
    if questions.iter().any(needs_call) {
        return Step::Ask;
    }
    if matches!(csr.outcome, Outcome::Approved { .. }) {
        if questions.contains(&Question::Ledger) {
            return Step::ConfirmLedger;
        }
        return Step::Compare;
    }
    if dry_run {
        return Step::StayPending;
    }
    let is_oversized = csr.request.applicant.is_some() && judged.bytes > limits::BOOTSTRAP_BYTES;
    match judged.decision.verdict {
        Verdict::Approve if is_oversized => Step::GiveUpOnOversized,
        Verdict::Approve | Verdict::Deny => Step::Decide,
        Verdict::Wait | Verdict::Ignore => match &judged.waited_on {
            Some(node) if csr.waited_on().as_ref() != Some(node) => Step::Annotate(node.clone()),
            _ => Step::StayPending,
        },
    }
}

/// A call for a refusal, or to DNS, must not use up the turns of what may be approved now.
fn needs_slow_turn(step: &Step, judged: &Judged) -> bool {
    let is_local = matches!(
        step,
        Step::StayPending | Step::ConfirmLedger | Step::Compare
    );
    let is_dns = |question: &Question| matches!(question, Question::Dns(_));
    !is_local && (!is_likely_sound(&judged.decision) || judged.questions.iter().any(is_dns))
}

/// Nothing is against it but an outage, or a challenge that it has yet to answer.
fn is_likely_sound(decision: &Decision) -> bool {
    let is_outage = |reason| matches!(reason, Reason::SourceUnavailable | Reason::DNSUnavailable);
    let mut reasons = decision.violations.iter().map(|violation| violation.reason);
    decision.reason == Reason::AttestationChallenge || reasons.all(is_outage)
}

impl Reconciler {
    pub(super) fn take_turn(&mut self, mut turn: Turn) {
        let _span = turn.span().entered();
        let Some(tracked) = self.table.still_in(&turn) else {
            return self.table.queue.end(turn);
        };
        // A turn that goes on after a call brings the request along. A new one takes it from the
        // table or, if there was no room for it there, from the API server.
        let in_table = tracked.held.as_deref_mut().map(Held::take);
        let Some(held) = turn.resumed_with.take().or(in_table) else {
            return self.fetch(turn);
        };
        if held.csr.outcome == Outcome::Pending && !is_writable(&turn.name) {
            return self.give_up_on_long_name(turn);
        }
        let Some(judged) = self.gather_and_judge(&turn.name, held) else {
            return self.table.end_turn(turn, Next::IDLE);
        };
        let step = next_step(&judged, self.context.dry_run);
        if needs_slow_turn(&step, &judged) && !self.table.queue.try_to_make_slow(&mut turn) {
            self.table.hold(&turn.name, judged.csr, Answers::default());
            return self.table.requeue_as_slow(turn);
        }
        self.carry_out(step, turn, judged);
    }

    /// Gathers the facts, and notes in the table what the decision shows. `None` before there is an
    /// inventory.
    fn gather_and_judge(&mut self, name: &str, Held { csr, mut answers }: Held) -> Option<Judged> {
        let context = &self.context;
        let inventory = context.inventory.borrow();
        let inventory = inventory.as_ref()?;
        let cluster = context.cluster.borrow();
        let kept = context.ledger.kept.borrow();
        let clock = *context.clock.borrow();
        let knows_csrs = self.watch.is_current();
        let tracked = self.table.tracked.get_mut(name)?;
        let seen = tracked.seen;
        if let Some(callbacks) = &tracked.callbacks {
            answers.calls.clone_from(&callbacks.replies);
        }
        tracked.note_missed_wait(&context.departures.borrow(), &inventory.fleet);

        // Another's approval is judged as of its own time, and as if it were the only request.
        let approved_at = match csr.outcome {
            Outcome::Approved { at, .. } => Some(at.unwrap_or(clock.now())),
            _ => None,
        };
        let confirmed_at = context.freshness.as_of().filter(|at| *at >= seen);
        let listings = context.listings.borrow();
        let listed_since = tracked.needs_listings_since();
        let due = listings
            .iter()
            .filter(|listing| listing.is_due(listed_since));
        let unconfirmed_sources: Vec<_> = due.map(|listing| listing.source).collect();
        let live = Live {
            unconfirmed_sources: &unconfirmed_sources,
            confirmed_at: confirmed_at.map(|at| clock.at(at)),
            bootstraps: knows_csrs.then_some(&self.table.bootstraps),
            waited_on: tracked.waited_on.as_deref(),
        };
        let at = approved_at.unwrap_or(clock.now());
        let facts = Facts {
            inventory,
            cluster: &cluster,
            now: at,
            live: approved_at.is_none().then_some(live),
            ledger: Some(kept.evidence(context, seen, knows_csrs, &self.unsigned, approved_at)),
        };
        let Judgement {
            decision,
            questions,
            waits_on,
        } = judge(&csr.request, facts, &answers);

        let public_message = match decision.verdict {
            Verdict::Deny => Some(public_denial(&csr.request, facts, &answers, &decision)),
            _ => None,
        };

        tracked.await_listings(&questions, listed_since);
        if let Some(awaited) = &tracked.awaited_listings {
            awaited.demand(&listings);
        }
        if let Some(node) = waits_on {
            tracked.waited_on = Some(Box::new(node));
        }
        tracked.precheck = Some(Precheck::of(tracked, inventory, &cluster));
        tracked.is_likely_sound = is_likely_sound(&decision);
        tracked.awaits_freshness = questions.iter().any(Question::is_of_freshness);
        Some(Judged {
            csr,
            answers,
            decision,
            public_message,
            questions,
            policy: inventory.policy.clone(),
            at,
            seen,
            bytes: tracked.bytes,
            waited_on: tracked.waited_on.as_deref().cloned(),
        })
    }

    fn carry_out(&mut self, step: Step, turn: Turn, judged: Judged) {
        match step {
            Step::Ask => {
                let held = Held {
                    csr: judged.csr,
                    answers: judged.answers,
                };
                self.ask(turn, held, &judged.policy, judged.questions);
            }
            Step::Decide => self.decide(turn, judged),
            Step::GiveUpOnOversized => {
                let limit = limits::size(limits::BOOTSTRAP_BYTES);
                let why = format!("a bootstrap over {limit} may have no room for an annotation");
                self.give_up(turn, &why);
            }
            Step::StayPending => {
                // The first call takes a moment, and is not worth a report.
                if self.start_callback(&turn, &judged.questions) {
                    return self.keep_and_end_turn(turn, judged, Next::IDLE);
                }
                let next_report = self.note_pending(&turn, &judged, &judged.decision);
                if let Some(reason) = self.reason_for_enroll(&turn, &judged) {
                    return self.annotate(turn, judged, Writing::WaitsFor(reason));
                }
                let pause = time_to_next_turn(&judged)
                    .into_iter()
                    .chain(next_report)
                    .min();
                let next = Next::idle(pause);
                self.keep_and_end_turn(turn, judged, next);
            }
            Step::Annotate(node) => {
                self.note_pending(&turn, &judged, &judged.decision);
                self.annotate(turn, judged, Writing::WaitsOn(node));
            }
            Step::ConfirmLedger => {
                self.driver.demand_freshness(&judged.questions);
                self.keep_and_end_turn(turn, judged, Next::idle(Some(API_RETRY)));
            }
            Step::Compare => {
                let approval = foreign_approvals::Approval {
                    csr: &judged.csr,
                    seen: judged.seen,
                    at: judged.at,
                };
                let next = approval.compare(&self.context, &judged.decision, self.leading_since);
                self.keep_and_end_turn(turn, judged, next);
            }
        }
    }

    /// A new reason to write on a request that has a proof, and so may be `enroll`'s.
    fn reason_for_enroll(&mut self, turn: &Turn, judged: &Judged) -> Option<Reason> {
        let has_room = judged.bytes <= limits::BOOTSTRAP_BYTES;
        if self.context.dry_run || judged.csr.request.proof.is_none() || !has_room {
            return None;
        }
        self.table.still_in(turn)?.wait_events.take_unwritten()
    }

    fn annotate(&mut self, turn: Turn, judged: Judged, writing: Writing) {
        let csr = judged.csr.clone();
        let seen = judged.seen;
        self.keep_for_next_turn(&turn, judged);
        self.write(turn, csr, writing, seen);
    }

    /// An approval counts from before its write, so that no rival passes while that is on its way.
    fn decide(&mut self, turn: Turn, judged: Judged) {
        self.note_write_fault(&turn, &judged);
        if judged.decision.verdict == Verdict::Approve {
            self.table.bootstraps.approved(&judged.csr, judged.at);
            if self.context.ledger.kept.borrow().is_recording() {
                self.unsigned.approved(&judged.csr.request, judged.at);
            }
        }
        let writing = Writing::Decision {
            decision: judged.decision,
            public_message: judged.public_message,
        };
        self.write(turn, judged.csr, writing, judged.seen);
    }

    /// A request whose verdict cannot be written waits like any other, and for that cause.
    fn note_write_fault(&mut self, turn: &Turn, judged: &Judged) {
        let Some(fault) = self
            .table
            .still_in(turn)
            .and_then(|tracked| tracked.write_fault.clone())
        else {
            return;
        };
        let wait = Decision {
            verdict: Verdict::Wait,
            reason: Reason::SourceUnavailable,
            message: fault.into(),
            ..judged.decision.clone()
        };
        self.note_pending(turn, judged, &wait);
    }

    /// Counts a request that stays pending, and reports what is new. Gives the time until there may
    /// be more to report.
    fn note_pending(
        &mut self,
        turn: &Turn,
        judged: &Judged,
        decision: &Decision,
    ) -> Option<Duration> {
        let csr = &judged.csr;
        let context = &self.context;
        let tracked = self.table.still_in(turn)?;
        let keeps_its_cause = tracked.awaits_freshness && tracked.write_fault.is_some();
        if !keeps_its_cause {
            tracked.count_if_waiting(decision, context);
        }
        if tracked.awaits_freshness {
            // That takes a moment, and is not worth a report.
            self.driver.demand_freshness(&judged.questions);
            return None;
        }
        let is_new_reason = tracked.mark_reported(decision);
        let is_logged = is_new_reason && report::decided(context, csr, decision, judged.seen);
        if decision.verdict != Verdict::Wait {
            return None;
        }

        let age = report::age(context, tracked.created_at, judged.seen);
        let events = &mut tracked.wait_events;
        if events.note(decision, age)
            && (is_logged || (!is_new_reason && context.reporter.allows(&csr.request.username)))
        {
            events.owe();
        }
        if let Some(round) = events.take_due(decision.reason, age) {
            report::make_events(context, csr, decision, round);
        }
        Some(events.next_look(age))
    }

    fn keep_and_end_turn(&mut self, turn: Turn, judged: Judged, next: Next) {
        self.keep_for_next_turn(&turn, judged);
        self.table.end_turn(turn, next);
    }

    /// What DNS said is kept with the request, unless a denial waits for newer evidence. What the
    /// API server said is good for one verdict.
    fn keep_for_next_turn(&mut self, turn: &Turn, mut judged: Judged) {
        judged.answers.drop_api_answers();
        if judged.questions.contains(&Question::Current) {
            judged.answers.dns.clear();
        }
        self.table.hold(&turn.name, judged.csr, judged.answers);
    }
}

/// How soon a pending request is judged again if nothing changes.
fn time_to_next_turn(judged: &Judged) -> Option<Duration> {
    let mut pauses = Vec::new();
    if let Some(at) = judged.decision.recheck_at {
        pauses.push(at.duration_since(judged.at).unsigned_abs());
    }
    if judged.decision.verdict == Verdict::Wait && !judged.answers.dns.is_empty() {
        pauses.push(DNS_RETRY);
    }
    if judged.answers.has_api_error() || judged.questions.contains(&Question::Ledger) {
        pauses.push(API_RETRY);
    }
    pauses.into_iter().min()
}
