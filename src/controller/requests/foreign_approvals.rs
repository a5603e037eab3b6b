//! Compares what another approver approved with what the policy says.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::report::{self, Approver};
use super::tracked::Next;
use super::turn::DNS_RETRY;
use crate::controller::{Context, ledger};
use crate::decision::{Class, ClusterFacts, Decision, Reason, Verdict};
use crate::ledger::JoinedAround;
use crate::model::{Csr, Outcome};
use crate::policy::Signer;

/// Another approver is often quicker than a source. This is time enough for a watch or an early
/// refresh.
const CATCH_UP: Duration = Duration::from_secs(5);
/// An approval from further back than this, when a replica begins to lead, was its predecessor's to
/// count.
const HANDOVER: Duration = Duration::from_secs(60);
/// While it is not known whether enforcement is in force.
const ENFORCEMENT_RETRY: Duration = Duration::from_secs(1);

pub(super) struct Approval<'a> {
    pub csr: &'a Csr,
    /// When this replica first saw it.
    pub seen: Instant,
    pub at: Timestamp,
}

impl Approval<'_> {
    /// `decision` is as of the approval.
    pub(super) fn compare(
        &self,
        context: &Context,
        decision: &Decision,
        leading_since: Instant,
    ) -> Next {
        if self.was_compared_before(context, leading_since) {
            return Next::DONE;
        }
        match decision.reason {
            Reason::SourceUnavailable => return Next::IDLE,
            Reason::DNSUnavailable => return Next::idle(Some(DNS_RETRY)),
            _ => {}
        }
        let may_mend = decision.verdict == Verdict::Wait && decision.reason.class() == Class::Late;
        if may_mend && let Some(pause) = CATCH_UP.checked_sub(self.seen.elapsed()) {
            context.refresh_wanted.send_replace(());
            return Next::idle(Some(pause));
        }
        if !self.is_bypass(decision, &context.cluster.borrow()) {
            return Next::DONE;
        }
        let Some(approver) = self.approver(context) else {
            return Next::idle(Some(ENFORCEMENT_RETRY));
        };
        if let (Approver::Other, Some(applicant)) = (approver, &self.csr.request.applicant) {
            let join = JoinedAround {
                // An approver may write any time.
                at: self
                    .at
                    .min(context.now())
                    .max(self.csr.request.created_at.unwrap_or(self.at)),
                reason: decision.reason.to_string(),
            };
            ledger::note_joined_around(context, applicant.node.as_str(), join);
        }
        let age = context.now().duration_since(self.at).unsigned_abs();
        let is_news = age < leading_since.elapsed() + HANDOVER;
        report::bypassed(context, self.csr, decision, approver, is_news);
        Next::DONE
    }

    /// An earlier leader that recorded this join has held it against the policy of its day, which
    /// may have been less strict than the present one.
    fn was_compared_before(&self, context: &Context, leading_since: Instant) -> bool {
        let request = &self.csr.request;
        let began_to_lead = context.clock.borrow().at(leading_since);
        let (Some(applicant), Some(asked_at), Ok(settled_at)) = (
            &request.applicant,
            request.created_at,
            began_to_lead.checked_sub(CATCH_UP),
        ) else {
            return false;
        };
        let ledger = context.ledger.kept.borrow();
        ledger
            .cache
            .was_first_recorded(applicant.node.as_str(), asked_at..settled_at)
    }

    /// Any approver can write kubectl's reason, unless enforcement is in force. `None` until that
    /// is known.
    fn approver(&self, context: &Context) -> Option<Approver> {
        if let Outcome::Approved { reason, .. } = &self.csr.outcome
            && reason == "KubectlApprove"
            && let Some(signer) = Signer::named(&self.csr.request.signer_name)
            && context.enforced.covers(signer)?
        {
            return Some(Approver::Administrator);
        }
        Some(Approver::Other)
    }

    fn is_bypass(&self, decision: &Decision, cluster: &ClusterFacts) -> bool {
        if matches!(decision.verdict, Verdict::Approve | Verdict::Ignore) {
            return false;
        }
        let only_a_node_is_in_its_way = decision.reason == Reason::NodeExists
            && decision.violations.len() == 1
            && self.csr.request.requesting_node().is_none();
        // A Node that joined with this very certificate does not show that the policy was against
        // it.
        !(only_a_node_is_in_its_way && self.has_joined_since(cluster) == Some(true))
    }

    fn has_joined_since(&self, cluster: &ClusterFacts) -> Option<bool> {
        let request = &self.csr.request;
        let name = request.body.content().ok()?.node_name()?;
        let node = cluster.nodes.get(name)?;
        Some(node.meta.creation_timestamp? >= request.created_at?)
    }
}
