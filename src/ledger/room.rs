//! Whether a node's record has room for one more certificate.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};

use super::LedgerCache;
use super::certificate::weight_with;
use crate::model::{Content, Request};
use crate::policy::Signer;
use crate::text::limits;

/// A signer that has not answered by then is not just behind.
const TIME_TO_SIGN: SignedDuration = SignedDuration::from_mins(10);

/// The nodes' requests that have been approved and not signed yet. A node can ask faster than the signer signs.
#[derive(Default)]
pub struct Unsigned(HashMap<Box<str>, Vec<Approval>>);

struct Approval {
    request: Box<str>,
    signer: Signer,
    weight: usize,
    at: Timestamp,
}

fn weight_of(content: &Content) -> usize {
    let addresses = content
        .addresses
        .iter()
        .map(|address| address.to_string().len());
    weight_with(content.dns_names.iter().map(String::len).chain(addresses))
}

impl Unsigned {
    pub fn approved(&mut self, request: &Request, at: Timestamp) {
        let (Some(node), Some(signer), Ok(content)) = (
            request.requesting_node(),
            Signer::named(&request.signer_name),
            request.body.content(),
        ) else {
            return;
        };
        self.ended(request);
        let approval = Approval {
            request: request.name.as_str().into(),
            signer,
            weight: weight_of(content),
            at,
        };
        self.0
            .entry(node.into())
            .or_insert_with(|| Vec::with_capacity(1))
            .push(approval);
    }

    /// The request has been signed, or never will be.
    pub fn ended(&mut self, request: &Request) {
        let Some(node) = request.requesting_node() else {
            return;
        };
        let Some(approvals) = self.0.get_mut(node) else {
            return;
        };
        approvals.retain(|approval| *approval.request != request.name);
        if approvals.is_empty() {
            self.0.remove(node);
        }
    }

    pub fn prune(&mut self, now: Timestamp) {
        self.0.retain(|_, approvals| {
            approvals.retain(|approval| now.duration_since(approval.at) < TIME_TO_SIGN);
            !approvals.is_empty()
        });
    }

    fn weight_beside(&self, request: &Request, node: &str, signer: Signer) -> usize {
        let approvals = self.0.get(node).into_iter().flatten();
        let others = approvals
            .filter(|approval| approval.signer == signer && *approval.request != request.name);
        others.map(|approval| approval.weight).sum()
    }
}

impl LedgerCache {
    /// Each signer has room of its own, so that serving certificates cannot keep a node from renewing. Withdrawn
    /// lines take none, so that a machine which joins again starts afresh.
    pub fn has_room_for(
        &self,
        request: &Request,
        unsigned: Option<&Unsigned>,
        now: Timestamp,
    ) -> bool {
        let (Some(node), Some(signer), Ok(content)) = (
            request.requesting_node(),
            Signer::named(&request.signer_name),
            request.body.content(),
        ) else {
            return true;
        };
        let mut weight = weight_of(content);
        if let Some(unsigned) = unsigned {
            weight += unsigned.weight_beside(request, node, signer);
        }
        if let Some(identity) = self.get(node) {
            for certificate in &identity.certificates {
                if certificate.signer == signer
                    && certificate.not_after >= now
                    && identity.counts(certificate)
                {
                    weight += certificate.weight();
                }
            }
        }
        match signer {
            Signer::Serving => weight <= limits::SERVING_RECORD_BYTES,
            Signer::Client => weight <= limits::CLIENT_RECORD_BYTES,
        }
    }
}
