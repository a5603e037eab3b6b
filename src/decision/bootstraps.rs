//! The bootstraps that are pending or just approved, so that one machine is not given two
//! identities before either has a Node.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::attest::read_proof;
use crate::model::{Applicant, Csr, Fingerprint, HostName, Request};

/// Time for a kubelet to get its certificate and register.
pub(super) const HOLD: Duration = Duration::from_secs(60);
/// Of a flood of requests for one name, only this many of the newest can go ahead of another.
const MAX_AHEAD: usize = 8;
/// How many postdated proofs are remembered. A sound client makes none.
const MAX_POSTDATED: usize = 4096;
const MAX_POSTDATED_PER_REQUESTER: usize = 256;

#[derive(Default)]
pub struct Bootstraps {
    /// By node name, oldest first.
    pending: HashMap<HostName, BTreeMap<Arrival, Arc<Request>>>,
    /// Where each of those is, by the CSR's name.
    arrivals: HashMap<String, (HostName, Arrival)>,
    /// By node name, and then by the CSR's UID.
    approved: HashMap<HostName, HashMap<String, Approval>>,
    /// By the hash of the PKCS#10 that the proof is for.
    postdated: HashMap<Fingerprint, Postdated>,
}

/// Sorts requests by their age.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Arrival {
    created_at: Option<Timestamp>,
    /// The first resourceVersion that was seen. It orders the requests of one second.
    version: u64,
    csr_name: String,
}

struct Approval {
    applicant: Applicant,
    asked_at: Option<Timestamp>,
    approved_at: Timestamp,
}

/// A proof that bore a later time than its request. A copy of it would look fresh.
struct Postdated {
    requester: String,
    shown_at: Timestamp,
    stale_at: Timestamp,
}

impl Bootstraps {
    /// Notes a CSR that is pending, if it is a bootstrap.
    pub fn pending(&mut self, csr: &Csr) {
        let Some(applicant) = csr.request.applicant.as_deref() else {
            return;
        };
        let name = &csr.meta.name;
        let arrival = match self.arrivals.get(name) {
            // A write to a request does not make it newer.
            Some((_, known)) if known.created_at == csr.request.created_at => known.clone(),
            _ => Arrival {
                created_at: csr.request.created_at,
                version: csr.meta.resource_version.parse().unwrap_or(0),
                csr_name: name.clone(),
            },
        };
        self.gone(name);
        let queue = self.pending.entry(applicant.node.clone()).or_default();
        queue.insert(arrival.clone(), csr.request.clone());
        self.arrivals
            .insert(name.clone(), (applicant.node.clone(), arrival));
    }

    /// Notes that the CSR of this name is no longer pending.
    pub fn gone(&mut self, name: &str) {
        let Some((node, arrival)) = self.arrivals.remove(name) else {
            return;
        };
        let Some(queue) = self.pending.get_mut(&node) else {
            return;
        };
        queue.remove(&arrival);
        if queue.is_empty() {
            self.pending.remove(&node);
        }
    }

    /// Call it before the approval is written, since a write whose reply is lost may have landed.
    pub fn approved(&mut self, csr: &Csr, at: Timestamp) {
        let Some(applicant) = csr.request.applicant.as_deref() else {
            return;
        };
        let approvals = self.approved.entry(applicant.node.clone()).or_default();
        let approval = approvals.entry(csr.meta.uid.clone()).or_insert(Approval {
            applicant: applicant.clone(),
            asked_at: csr.request.created_at,
            approved_at: at,
        });
        approval.approved_at = approval.approved_at.max(at);
    }

    /// Remembers when a postdated proof was first shown. Call it for every CSR, decided or not.
    pub fn note_proof(&mut self, request: &Request) {
        let (Some(attached), Some(shown_at)) = (request.proof.as_deref(), request.created_at)
        else {
            return;
        };
        let Ok((_, proof)) = read_proof(attached) else {
            return;
        };
        let Some(stale_at) = proof.postdated_until(shown_at) else {
            return;
        };
        if let Some(known) = self.postdated.get_mut(&attached.request) {
            known.shown_at = known.shown_at.min(shown_at);
            known.stale_at = known.stale_at.max(stale_at);
        } else if self.has_room_for_proof_by(&request.username) {
            let postdated = Postdated {
                requester: request.username.clone(),
                shown_at,
                stale_at,
            };
            self.postdated.insert(attached.request, postdated);
        }
    }

    fn has_room_for_proof_by(&self, requester: &str) -> bool {
        let proofs = self.postdated.values();
        let by_requester = proofs.filter(|proof| proof.requester == requester).count();
        self.postdated.len() < MAX_POSTDATED && by_requester < MAX_POSTDATED_PER_REQUESTER
    }

    /// Forgets the proofs that have gone stale, and the approvals whose hold is over.
    pub fn prune(&mut self, now: Timestamp) {
        self.postdated.retain(|_, proof| proof.stale_at > now);
        for approvals in self.approved.values_mut() {
            approvals.retain(|_, approval| {
                let hold_ends = approval.approved_at.checked_add(HOLD);
                hold_ends.is_ok_and(|end| end > now)
            });
        }
        self.approved.retain(|_, approvals| !approvals.is_empty());
    }

    /// When the request was first sent with a postdated proof.
    pub(super) fn first_shown(&self, request: &Request) -> Option<Timestamp> {
        let attached = request.proof.as_deref()?;
        Some(self.postdated.get(&attached.request)?.shown_at)
    }

    pub(super) fn approved_names(&self) -> impl Iterator<Item = &HostName> {
        self.approved.keys()
    }

    /// When a rival of `request` was last approved as `node`. With `asked_after`, earlier requests
    /// do not count.
    pub(super) fn last_approved(
        &self,
        node: &HostName,
        request: &Request,
        asked_after: Option<Timestamp>,
    ) -> Option<Timestamp> {
        self.approved_rivals(node, request)
            .filter(|rival| asked_after.is_none() || rival.asked_at > asked_after)
            .map(|rival| rival.approved_at)
            .max()
    }

    /// When the newest rival of `request` that was approved as `node` was asked for.
    pub(super) fn last_asked(&self, node: &HostName, request: &Request) -> Option<Timestamp> {
        self.approved_rivals(node, request)
            .filter_map(|rival| rival.asked_at)
            .max()
    }

    /// A rival is a bootstrap for another name or key than this request's.
    fn approved_rivals<'a>(
        &'a self,
        node: &HostName,
        request: &'a Request,
    ) -> impl Iterator<Item = &'a Approval> {
        let approvals = self.approved.get(node).into_iter();
        approvals
            .flat_map(HashMap::values)
            .filter(|approval| Some(&approval.applicant) != request.applicant.as_deref())
    }

    /// The pending bootstraps as `node` that came after `request`, newest first.
    pub(super) fn newer(&self, node: &HostName, request: &Request) -> Vec<&Request> {
        let Some(queue) = self.pending.get(node) else {
            return Vec::new();
        };
        let own = match self.arrivals.get(&request.name) {
            Some((_, arrival)) => arrival.clone(),
            // A request that has not been noted counts as the last of its second.
            None => Arrival {
                created_at: request.created_at,
                version: u64::MAX,
                csr_name: String::new(),
            },
        };
        let newest = queue.iter().rev().take(MAX_AHEAD);
        newest
            .take_while(|(arrival, _)| **arrival > own)
            .map(|(_, newer)| newer.as_ref())
            .collect()
    }
}
