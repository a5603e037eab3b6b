//! Compares what another approver approved with what the policy says.

use std::time::Duration;

use tokio::time::Instant;

use super::judge::DNS_RETRY;
use super::report;
use super::tracked::Stage;
use crate::controller::Context;
use crate::decision::{Class, ClusterFacts, Decision, Reason, Verdict};
use crate::model::{Csr, Outcome};
use crate::policy::Signer;

/// Another approver is often quicker than a source. This is time enough for a watch or an early refresh.
const CATCH_UP: Duration = Duration::from_secs(5);
/// An approval from further back than this, when a replica begins to lead, was its predecessor's to count.
const HANDOVER: Duration = Duration::from_secs(60);

/// `decision` is as of the approval, which was `ago`. Gives the CSR's next stage, and its timer.
pub(super) fn compare(
    context: &Context,
    (csr, seen): (&Csr, Instant),
    decision: &Decision,
    cluster: &ClusterFacts,
    leading_since: Instant,
    ago: Duration,
) -> (Stage, Option<Duration>) {
    let may_mend = decision.verdict == Verdict::Wait && decision.reason.class() == Class::Late;
    match (decision.reason, CATCH_UP.checked_sub(seen.elapsed())) {
        (Reason::SourceUnavailable, _) => return (Stage::Idle, None),
        (Reason::DNSUnavailable, _) => return (Stage::Idle, Some(DNS_RETRY)),
        (_, Some(pause)) if may_mend => {
            context.refresh_wanted.send_replace(());
            return (Stage::Idle, Some(pause));
        }
        _ => {}
    }
    if is_bypass(csr, decision, cluster) {
        let Some(by_administrator) = is_administrators(context, csr) else {
            return (Stage::Idle, Some(Duration::from_secs(1)));
        };
        report::bypassed(
            context,
            csr,
            decision,
            by_administrator,
            ago < leading_since.elapsed() + HANDOVER,
        );
    }
    (Stage::Done, None)
}

/// Any approver can write kubectl's reason, unless enforcement is in force. `None` until that is known.
fn is_administrators(context: &Context, csr: &Csr) -> Option<bool> {
    match (&csr.outcome, Signer::named(&csr.request.signer_name)) {
        (Outcome::Approved { reason, .. }, Some(signer)) if reason == "KubectlApprove" => {
            context.enforced.covers(signer)
        }
        _ => Some(false),
    }
}

/// A Node that joined with the very certificate in question does not show that the policy was against it.
fn is_bypass(csr: &Csr, decision: &Decision, cluster: &ClusterFacts) -> bool {
    let joined_since = || {
        let node = cluster
            .nodes
            .get(csr.request.body.content().ok()?.node_name()?)?;
        Some(node.meta.creation_timestamp? >= csr.request.created_at?)
    };
    match decision.verdict {
        Verdict::Approve | Verdict::Ignore => false,
        _ if decision.reason == Reason::NodeExists
            && decision.violations.len() == 1
            && csr.request.requesting_node().is_none() =>
        {
            joined_since() != Some(true)
        }
        Verdict::Deny | Verdict::Wait => true,
    }
}
