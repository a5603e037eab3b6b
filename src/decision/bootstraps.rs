//! The bootstraps that are pending or just approved, so that one machine is not given two identities before
//! either has a Node.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::attest::Proof;
use crate::model::{Applicant, Csr, Fingerprint, HostName, Request};

/// Time for a kubelet to get its certificate and register.
pub(super) const HOLD: Duration = Duration::from_secs(60);
/// Of a flood for one name, only this many of the newest are put ahead of a request.
const NEWEST: usize = 8;
/// Proofs dated ahead that are remembered, for each requester and in all. A sound client makes none.
const POSTDATED_EACH: usize = 256;
const POSTDATED: usize = 4096;

/// Creation times are whole seconds, so the version tells apart those of one second.
type Order = (Option<Timestamp>, u64, String);

#[derive(Default)]
pub struct Bootstraps {
    pending: HashMap<HostName, BTreeMap<Order, Arc<Request>>>,
    /// By the CSR's name.
    orders: HashMap<String, (HostName, Order)>,
    approved: HashMap<HostName, HashMap<String, Approval>>,
    /// By the hash of the PKCS#10 that the proof is for.
    postdated: HashMap<Fingerprint, Postdated>,
}

/// A proof that bore a later time than its request. A copy of it would look fresh.
struct Postdated {
    requester: String,
    shown_at: Timestamp,
    stale_at: Timestamp,
}

struct Approval {
    applicant: Applicant,
    asked_at: Option<Timestamp>,
    at: Timestamp,
}

impl Bootstraps {
    pub fn pending(&mut self, csr: &Csr) {
        let Some(Applicant { node, .. }) = csr.request.applicant.as_deref() else {
            return;
        };
        let (name, created_at) = (&csr.meta.name, csr.request.created_at);
        // A write to it does not make it newer.
        let known = self
            .orders
            .get(name)
            .map(|(_, order)| order)
            .filter(|order| order.0 == created_at);
        let version = known.map_or(csr.meta.resource_version.parse().unwrap_or(0), |order| {
            order.1
        });
        self.gone(name);
        let order = (created_at, version, name.clone());
        self.pending
            .entry(node.clone())
            .or_default()
            .insert(order.clone(), csr.request.clone());
        self.orders.insert(name.clone(), (node.clone(), order));
    }

    /// The CSR of this name is pending no more.
    pub fn gone(&mut self, name: &str) {
        let Some((node, order)) = self.orders.remove(name) else {
            return;
        };
        if self
            .pending
            .get_mut(&node)
            .is_some_and(|all| all.remove(&order).is_some() && all.is_empty())
        {
            self.pending.remove(&node);
        }
    }

    /// Call it before the approval is written, since a write whose reply is lost may have landed.
    pub fn approved(&mut self, csr: &Csr, at: Timestamp) {
        let Some(applicant) = csr.request.applicant.as_deref() else {
            return;
        };
        let known = self.approved.entry(applicant.node.clone()).or_default();
        let approval = Approval {
            applicant: applicant.clone(),
            asked_at: csr.request.created_at,
            at,
        };
        let latest = &mut known.entry(csr.meta.uid.clone()).or_insert(approval).at;
        *latest = at.max(*latest);
    }

    /// Takes any CSR, whatever has become of it.
    pub fn note_proof(&mut self, request: &Request) {
        let (Some(attached), Some(shown_at)) = (request.proof.as_deref(), request.created_at)
        else {
            return;
        };
        let Some(stale_at) = Proof::read(attached)
            .ok()
            .and_then(|proof| proof.postdated_until(shown_at))
        else {
            return;
        };
        if let Some(known) = self.postdated.get_mut(&attached.request) {
            known.shown_at = known.shown_at.min(shown_at);
            known.stale_at = known.stale_at.max(stale_at);
            return;
        }
        let of_requester = self
            .postdated
            .values()
            .filter(|known| known.requester == request.username)
            .count();
        if self.postdated.len() < POSTDATED && of_requester < POSTDATED_EACH {
            let requester = request.username.clone();
            self.postdated.insert(
                attached.request,
                Postdated {
                    requester,
                    shown_at,
                    stale_at,
                },
            );
        }
    }

    /// When the request was first sent with a proof that was dated ahead.
    pub(super) fn first_shown(&self, request: &Request) -> Option<Timestamp> {
        Some(
            self.postdated
                .get(&request.proof.as_deref()?.request)?
                .shown_at,
        )
    }

    pub fn prune(&mut self, now: Timestamp) {
        self.postdated.retain(|_, proof| proof.stale_at > now);
        self.approved.retain(|_, all| {
            all.retain(|_, approval| approval.at.checked_add(HOLD).is_ok_and(|end| end > now));
            !all.is_empty()
        });
    }

    pub(super) fn approved_names(&self) -> impl Iterator<Item = &HostName> {
        self.approved.keys()
    }

    /// When a bootstrap as `node` was last approved, for another name or key than this request's. Only those
    /// that were asked for `after` that time count.
    pub(super) fn last_approved(
        &self,
        node: &HostName,
        request: &Request,
        after: Option<Timestamp>,
    ) -> Option<Timestamp> {
        let counts = |approval: &&Approval| after.is_none() || approval.asked_at > after;
        self.others(node, request)
            .filter(counts)
            .map(|approval| approval.at)
            .max()
    }

    /// When the newest of those was asked for.
    pub(super) fn last_asked(&self, node: &HostName, request: &Request) -> Option<Timestamp> {
        self.others(node, request)
            .filter_map(|approval| approval.asked_at)
            .max()
    }

    fn others<'a>(
        &'a self,
        node: &HostName,
        request: &'a Request,
    ) -> impl Iterator<Item = &'a Approval> {
        let all = self
            .approved
            .get(node)
            .into_iter()
            .flat_map(HashMap::values);
        all.filter(|other| Some(&other.applicant) != request.applicant.as_deref())
    }

    pub(super) fn newer<'a>(
        &'a self,
        node: &HostName,
        request: &'a Request,
    ) -> impl Iterator<Item = &'a Request> {
        // One that is not among them counts as the last of its second.
        let own = self
            .orders
            .get(&request.name)
            .map(|(_, order)| order.clone());
        let own = own.unwrap_or((request.created_at, u64::MAX, String::new()));
        let newest = self
            .pending
            .get(node)
            .into_iter()
            .flat_map(|all| all.iter().rev().take(NEWEST));
        newest
            .take_while(move |(order, _)| **order > own)
            .map(|(_, other)| &**other)
    }
}
