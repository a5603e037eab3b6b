//! One machine's bootstraps are approved one at a time, and the newest goes first.

use std::time::Duration;

use jiff::Timestamp;

use super::bootstraps::HOLD;
use super::faults::{ClientFault, Outage};
use super::findings::end_of;
use super::{Answers, Bootstraps, Facts, Findings, Question, Subject, Verdict, judge, revocation};
use crate::fleet::{Purpose, Resolution};
use crate::model::{HostName, Request};

/// How often a request looks whether the newer one is still there. Nothing else would tell it.
const BEHIND_NEWER: Duration = Duration::from_secs(2);

pub(super) fn check(subject: &Subject, findings: &mut Findings) {
    // Skip the hold under attestation: any earlier approval was this machine's own. But a revoked
    // machine may rejoin only once, and the ledger learns of that only when the certificate is
    // signed.
    let rejoin_allowed_at = revocation::rejoin_allowed_at(subject);
    if subject.rule.client.needs_proof() && rejoin_allowed_at.is_none() {
        return;
    }
    let Some(bootstraps) = subject.case.bootstraps() else {
        findings.ask(Question::Current);
        findings.refuse(Outage::Bootstraps, Some(subject));
        return;
    };

    if let Some((approved_at, name)) = last_approval(subject, bootstraps, rejoin_allowed_at) {
        let hold_ends = end_of(approved_at, HOLD);
        if subject.case.now < hold_ends {
            findings.recheck_at(hold_ends);
            findings.refuse(ClientFault::JustApproved(name), subject);
            return;
        }
    }
    // A kubelet that restarted has lost the keys of its earlier requests.
    if let Some(newer) = newer_sound_request(subject, bootstraps) {
        findings.recheck_after(BEHIND_NEWER);
        findings.refuse(ClientFault::BehindNewer(&newer.name), subject);
    }
}

/// When, and as which node, another bootstrap that may be this machine's was last approved. One
/// from before the machine was allowed to rejoin does not count.
fn last_approval<'a>(
    subject: &Subject<'a>,
    bootstraps: &'a Bootstraps,
    rejoin_allowed_at: Option<Timestamp>,
) -> Option<(Timestamp, &'a HostName)> {
    let case = subject.case;
    let mut names: Vec<_> = subject.entry.possible_node_names().collect();
    // While a source is silent, a name that fits no machine may be one of this machine's.
    let silence = case.inventory.silence_for_bootstrap(case.now);
    if silence.may_hide_names(subject.entry) {
        for name in bootstraps.approved_names() {
            let owner = subject.fleet().resolve(name.as_str(), Purpose::Identity);
            if matches!(owner, Resolution::Unknown) {
                names.push(name);
            }
        }
    }

    let mut last = None;
    for name in names {
        if let Some(at) = bootstraps.last_approved(name, case.request, rejoin_allowed_at) {
            last = last.max(Some((at, name)));
        }
    }
    last
}

/// A pending bootstrap of this machine that is newer, and would be approved if it were alone.
fn newer_sound_request<'a>(subject: &Subject, bootstraps: &'a Bootstraps) -> Option<&'a Request> {
    let case = subject.case;
    let alone = Facts::new(case.inventory, case.cluster, case.now);
    for name in &subject.entry.node_names {
        for newer in bootstraps.newer(name, case.request) {
            let decision = judge(newer, alone, &Answers::default()).decision;
            let is_this_machine = decision.machine.as_ref() == Some(&subject.entry.machine.name);
            if decision.verdict == Verdict::Approve && is_this_machine {
                return Some(newer);
            }
        }
    }
    None
}
