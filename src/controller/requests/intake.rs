//! Takes in what the feed shows. Every replica does, so that a standby is ready to lead.

use tokio::time::Instant;

use super::feed::FeedEvent;
use super::received::Received;
use super::{RESOURCE, Reconciler, report};
use crate::controller::ledger;
use crate::controller::nodes::{Notice, ServingCsr};
use crate::decision::{Reason, Verdict};
use crate::model::{Csr, Outcome};
use crate::policy::Signer;

impl Reconciler {
    /// Each CSR is taken as it comes. Only a bootstrap waits for the list to end.
    pub(super) fn observe(&mut self, event: FeedEvent) {
        match event {
            FeedEvent::Present(received) => self.take(received),
            FeedEvent::Gone(Received { csr, .. }) => {
                self.table.remove(&csr.meta.name);
                self.signer_backlog.gone(&csr);
                self.unsigned.ended(&csr.request);
            }
            FeedEvent::ListBegan => {
                self.watch.list_began = Instant::now();
                self.table.list_began();
                self.signer_backlog.list_began();
                ledger::list_began(&self.context);
            }
            FeedEvent::ListEnded { is_whole } => self.list_ended(is_whole),
            FeedEvent::Failed(error) => {
                ledger::list_ended(&self.context);
                self.set_watch_health(Err(error));
            }
            FeedEvent::Current(as_of) => {
                self.watch.confirmed_at = self.watch.confirmed_at.max(Some(as_of));
                self.queue_those_awaiting_freshness();
            }
        }
    }

    fn list_ended(&mut self, is_whole: bool) {
        self.table.list_ended();
        self.signer_backlog.list_ended();
        ledger::list_ended(&self.context);
        let began = self.watch.list_began;
        self.context.ledger.quietly(|kept| {
            if kept.missed_at.is_some_and(|missed_at| missed_at < began) {
                kept.missed_at = None;
            }
        });
        if is_whole {
            self.set_watch_health(Ok(()));
            self.queue_those_awaiting_freshness();
        }
    }

    fn set_watch_health(&mut self, result: Result<(), String>) {
        let is_up = result.is_ok();
        self.context.watch_health(
            RESOURCE,
            &mut self.watch.health,
            self.watch.confirmed_at,
            result,
        );
        self.context.notify(Notice::RequestsCurrent(is_up));
    }

    fn take(&mut self, received: Received) {
        self.take_as_evidence(&received);
        let csr = &received.csr;
        if needs_judging(csr) {
            self.table.put(received);
            return;
        }
        if let Outcome::Denied { reason } = &csr.outcome
            && self.context.dry_run
            && self.would_have_approved(csr)
        {
            report::overruled(&self.context, csr, reason);
        }
        self.table.remove(&csr.meta.name);
    }

    /// Any CSR can matter to other requests, to the ledger and to a joining Node.
    fn take_as_evidence(&mut self, received: &Received) {
        let context = &self.context;
        let csr = &received.csr;
        self.signer_backlog.note(csr, context.now());
        if csr.issued || matches!(csr.outcome, Outcome::Denied { .. }) {
            self.unsigned.ended(&csr.request);
        }
        self.table.bootstraps.note_proof(&csr.request);
        if let Some(status) = &received.signed {
            ledger::receive(context, csr, status);
        }
        if let Some(request) = ServingCsr::of(csr) {
            context.notify(Notice::ServingCsr(request));
        }
        if let Outcome::Approved { reason, at } = &csr.outcome
            && let Some(applicant) = &csr.request.applicant
        {
            let at = at.unwrap_or_else(|| context.now());
            self.table.bootstraps.approved(csr, at);
            if is_ours(reason) {
                context.notify(Notice::Bootstrapped(applicant.node.to_string(), at));
            }
        }
    }

    fn would_have_approved(&self, csr: &Csr) -> bool {
        let tracked = self.table.tracked.get(csr.meta.name.as_str());
        tracked.is_some_and(|tracked| tracked.last_reported() == Some(Verdict::Approve))
    }
}

/// A kubelet's request is judged while it is pending, and to compare another's approval of it with
/// the policy.
fn needs_judging(csr: &Csr) -> bool {
    if Signer::named(&csr.request.signer_name).is_none() {
        return false;
    }
    match &csr.outcome {
        Outcome::Pending => true,
        Outcome::Approved { reason, .. } => !is_ours(reason),
        _ => false,
    }
}

fn is_ours(approval_reason: &str) -> bool {
    approval_reason == Reason::MachineVerified.as_str()
}
