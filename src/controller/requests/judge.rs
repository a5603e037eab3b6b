//! What happens to one CSR when its turn comes.

use std::time::Duration;

use super::approval::Writing;
use super::queue::Turn;
use super::received::is_writable;
use super::sweep::Precheck;
use super::tracked::{Held, Stage, Waiting};
use super::{Reconciler, foreign_approvals, report};
use crate::decision::{Answers, Facts, Judgement, Live, Question, Reason, Verdict, judge};
use crate::model::Outcome;
use crate::text::limits;

/// DNS sends no notice of a change, so it is asked again.
pub(super) const DNS_RETRY: Duration = Duration::from_secs(5);
/// After the API server has failed to answer a question, or while the ledger is being confirmed.
const API_RETRY: Duration = Duration::from_secs(1);

impl Reconciler {
    pub(super) fn take_turn(&mut self, mut turn: Turn) {
        let _span = turn.span().entered();
        let Some(known) = self.table.of(&turn) else {
            return self.table.queue.end(turn);
        };
        let held = known.held.as_mut();
        let held = held.map(|held| Held {
            csr: held.csr.clone(),
            answers: std::mem::take(&mut held.answers),
        });
        match turn.in_hand.take().or(held) {
            Some(held) if held.csr.outcome == Outcome::Pending && !is_writable(&turn.name) => {
                self.leave_long_name(turn)
            }
            Some(held) => self.judge(turn, held),
            None => self.fetch(turn),
        }
    }

    fn judge(&mut self, mut turn: Turn, Held { csr, mut answers }: Held) {
        let (context, knows_bootstraps) = (self.context.clone(), self.is_current());
        let (inventory, cluster) = (context.inventory.borrow(), context.cluster.borrow());
        let (Some(known), Some(inventory)) =
            (self.table.tracked.get_mut(&turn.name), inventory.as_ref())
        else {
            return self.table.settle(turn, Stage::Idle, None);
        };
        let (seen, bytes, clock) = (known.seen, known.bytes, *context.clock.borrow());
        let (now, is_pending) = match csr.outcome {
            Outcome::Approved { at, .. } => (at.unwrap_or(clock.now()), false),
            _ => (clock.now(), true),
        };
        if let (Some((applicant, created_at)), true) = (
            known.applicant.as_ref().zip(known.created_at),
            known.said.is_empty(),
        ) {
            let missed = || {
                context
                    .departures
                    .borrow()
                    .since(created_at, applicant, &inventory.fleet)
            };
            known.waited_on = known.waited_on.take().or_else(|| missed().map(Box::new));
        }
        let live = is_pending.then(|| Live {
            as_of: context
                .freshness
                .as_of()
                .filter(|at| *at >= seen)
                .map(|at| clock.at(at)),
            bootstraps: knows_bootstraps.then_some(&self.table.bootstraps),
            waited_on: known.waited_on.as_deref(),
        });
        let kept = context.ledger.kept.borrow();
        let decided_at = (!is_pending).then_some(now);
        let ledger = kept.evidence(&context, seen, knows_bootstraps, &self.unsigned, decided_at);
        let facts = Facts {
            inventory,
            cluster: &cluster,
            now,
            live,
            ledger: Some(ledger),
        };
        let Judgement {
            decision,
            questions,
            waits_on,
        } = judge(&csr.request, facts, &answers);
        let (verdict, reason, asks_ledger) = (
            decision.verdict,
            decision.reason,
            questions.contains(&Question::Ledger),
        );
        let is_outage =
            |reason| matches!(reason, Reason::SourceUnavailable | Reason::DNSUnavailable);
        known.waited_on = waits_on.map(Box::new).or(known.waited_on.take());
        known.precheck = Some(Precheck::of(known, inventory, &cluster));
        known.is_likely_sound = reason == Reason::AttestationChallenge
            || decision
                .violations
                .iter()
                .all(|violation| is_outage(violation.reason));
        known.awaits_freshness = questions.iter().any(Question::is_of_freshness);

        let asks = !questions.iter().all(Question::is_of_freshness);
        let writes = is_pending && !asks && !context.dry_run;
        let decides = writes && matches!(verdict, Verdict::Approve | Verdict::Deny);
        let unrecorded = known
            .waited_on
            .clone()
            .filter(|node| writes && csr.waited_on().as_ref() != Some(node));
        let is_slow = !known.is_likely_sound
            || questions
                .iter()
                .any(|question| matches!(question, Question::Dns(_)));
        if (asks || decides || unrecorded.is_some())
            && is_slow
            && !self.table.queue.slow_down(&mut turn)
        {
            self.table.hold(&turn.name, csr, Answers::default());
            return self.table.put_off(turn);
        }
        if asks {
            return self.ask(turn, Held { csr, answers }, &inventory.policy, questions);
        }
        if decides {
            if verdict == Verdict::Approve {
                // Nothing would show that it has waited on a Node before.
                if csr.request.applicant.is_some() && bytes > limits::BOOTSTRAP_BYTES {
                    let limit = limits::size(limits::BOOTSTRAP_BYTES);
                    return self.leave(
                        turn,
                        &format!("a bootstrap over {limit} may have no room for an annotation"),
                    );
                }
                self.table.bootstraps.approved(&csr, now);
                if kept.is_recording() {
                    self.unsigned.approved(&csr.request, now);
                }
            }
            return self.write(turn, csr, Writing::Decision(decision), seen);
        }

        let is_unconfirmed = answers.forget_cluster() || asks_ledger;
        let (stage, pause) = if is_pending {
            let pending = || {
                Waiting::new(
                    context
                        .metrics
                        .pending
                        .with_label_values(&[reason.as_str()]),
                )
            };
            known.waiting = (verdict == Verdict::Wait).then(pending);
            if known.awaits_freshness {
                // That takes a moment, and is not worth a report.
                drop(self.driver.answer(&inventory.policy, questions));
            } else {
                if known
                    .said
                    .extract_if(.., |said| *said == (verdict, reason))
                    .count()
                    == 0
                {
                    report::decided(&context, &csr, &decision, seen);
                }
                known.said.push((verdict, reason));
            }
            let by_time = decision
                .recheck_at
                .map(|at| at.duration_since(now).unsigned_abs());
            let by_dns = (verdict == Verdict::Wait && !answers.dns.is_empty()).then_some(DNS_RETRY);
            (
                Stage::Idle,
                [by_time, by_dns, is_unconfirmed.then_some(API_RETRY)]
                    .into_iter()
                    .flatten()
                    .min(),
            )
        } else if asks_ledger {
            drop(self.driver.answer(&inventory.policy, questions));
            (Stage::Idle, Some(API_RETRY))
        } else {
            let ago = clock.now().duration_since(now).unsigned_abs();
            foreign_approvals::compare(
                &context,
                (&csr, seen),
                &decision,
                &cluster,
                self.leading_since,
                ago,
            )
        };
        self.table.hold(&turn.name, csr.clone(), answers);
        match unrecorded {
            Some(node) => self.write(turn, csr, Writing::WaitsOn(*node), seen),
            None => self.table.settle(turn, stage, pause),
        }
    }
}
