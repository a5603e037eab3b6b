//! One certificate, as the ledger stores it.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::attest::{ProvenBy, Status};
use crate::model::{Csr, Fingerprint, NODE_PREFIX, Outcome, X509, is_node_name};
use crate::policy::Signer;
use crate::text::{clip, limits, printable};

/// What `approvedBy` says of our own approvals. Of another's it has the condition's reason.
pub(super) const US: &str = "csr-warden";
/// How long a certificate that was never seen is taken to last. Kubernetes signs for 365 days by default.
pub(super) const USUAL_LIFETIME: SignedDuration = SignedDuration::from_hours(367 * 24);
/// The weight of a certificate with no SAN.
const BASE_BYTES: usize = 650;
/// A DNS name has at most 253 bytes, but another approver may pass a longer one.
const NAME_BYTES: usize = 260;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Certificate {
    pub signer: Signer,
    pub sha256: Fingerprint,
    pub not_after: Timestamp,
    /// When it was approved.
    pub issued_at: Timestamp,
    /// The client certificate that asked for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requested_with: Option<Fingerprint>,
    /// The ledger knows that one only from this, and so not when it expires.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub orphan: bool,
    /// When its line of renewals began, as far back as is known. Superseding goes by this.
    pub origin: Timestamp,
    /// The public key of a client certificate that no node asked for: the first of its line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bootstrap_key: Option<Fingerprint>,
    /// The public key of any other client certificate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Fingerprint>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<Box<str>>,
    #[serde(rename = "providerID", skip_serializing_if = "Option::is_none")]
    pub provider_id: Option<Box<str>>,
    /// As of the last time that every source answered.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retired: bool,
    /// Left out of what the controller keeps in memory.
    #[serde(flatten)]
    pub details: Option<Box<Details>>,
    /// The weight of the names in the details that were left out.
    #[serde(skip)]
    pub(super) left_out_bytes: u32,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    pub serial: String,
    pub not_before: Timestamp,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dns_names: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<String>,
    pub requester: String,
    pub requested_at: Timestamp,
    pub approved_by: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proven>,
}

/// How the machine proved itself for a bootstrap.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Proven {
    pub method: String,
    /// Or the address, or the token's ID.
    pub key: String,
}

/// Of several that hold, the earliest here is the one shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    Expired,
    Revoked,
    Retired,
    Superseded,
    Valid,
}

impl State {
    pub const ALL: [Self; 5] = [
        Self::Expired,
        Self::Revoked,
        Self::Retired,
        Self::Superseded,
        Self::Valid,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Expired => "expired",
            Self::Revoked => "revoked",
            Self::Retired => "retired",
            Self::Superseded => "superseded",
            Self::Valid => "valid",
        }
    }
}

impl Certificate {
    pub fn is_bootstrap(&self) -> bool {
        self.bootstrap_key.is_some()
    }

    pub(super) fn public_key(&self) -> Option<Fingerprint> {
        self.bootstrap_key.or(self.key)
    }

    pub(super) fn requested_at(&self) -> Option<Timestamp> {
        self.details.as_ref().map(|details| details.requested_at)
    }

    /// Whether it may work, or else the certificate that asked for it, which is known only from this one.
    pub(super) fn matters(&self, now: Timestamp) -> bool {
        self.not_after >= now
            || (self.orphan && now.duration_since(self.issued_at) < USUAL_LIFETIME)
    }

    /// A certificate goes to the machine that holds the one it was asked with, whoever has the name by then.
    pub(super) fn take_machine_of(&mut self, parent: &Self) {
        self.machine.clone_from(&parent.machine);
        self.provider_id.clone_from(&parent.provider_id);
    }

    /// About how many bytes it takes whole, as JSON or in memory.
    pub(super) fn weight(&self) -> usize {
        let Some(details) = &self.details else {
            return BASE_BYTES + self.left_out_bytes as usize;
        };
        weight_with(
            details
                .dns_names
                .iter()
                .chain(&details.addresses)
                .map(String::len),
        )
    }

    pub(super) fn leave_out_details(&mut self) {
        self.left_out_bytes = u32::try_from(self.weight() - BASE_BYTES).unwrap_or(u32::MAX);
        self.details = None;
    }
}

/// The weight of a certificate with SANs of these lengths.
pub(super) fn weight_with(lengths: impl Iterator<Item = usize>) -> usize {
    BASE_BYTES
        + lengths
            .map(|length| size_of::<String>() + length)
            .sum::<usize>()
}

/// As many of the names as a request that csr-warden approves can have.
fn bounded(names: Vec<String>) -> Vec<String> {
    let mut bytes = 0;
    let names = names
        .into_iter()
        .take(limits::SANS)
        .map(|name| clip(printable(&name), NAME_BYTES));
    let fits = |name: &String| {
        bytes += name.len();
        bytes <= limits::REQUEST_BYTES
    };
    names.take_while(fits).collect()
}

/// A certificate as a CSR shows it.
pub struct Issued {
    pub node: String,
    pub certificate: Certificate,
}

impl Issued {
    /// `None` unless it is one that a Node could use. `ours` is the reason that our own approvals have.
    pub fn read(csr: &Csr, status: &Status, ours: &str) -> Option<Self> {
        let (request, x509) = (&csr.request, X509::from_pem(&status.certificate()?)?);
        let Outcome::Approved { reason, at } = &csr.outcome else {
            return None;
        };
        let node = x509
            .common_name
            .strip_prefix(NODE_PREFIX)
            .filter(|name| is_node_name(name))?
            .into();
        let (signer, requested_at) = (Signer::named(&request.signer_name)?, request.created_at?);
        // An approver may write any time, and the signer backdates by five minutes.
        let latest = x509
            .not_before
            .checked_add(Duration::from_secs(5 * 60))
            .ok()?;
        let issued_at = at.unwrap_or(latest).min(latest).max(requested_at);
        let bootstrap = signer == Signer::Client && request.requesting_node().is_none();
        let requested_with = request
            .credential
            .filter(|_| request.requesting_node().is_some());
        let origin = match requested_with {
            _ if bootstrap => issued_at,
            // One that the ledger lacks is older than any bootstrap of the same second.
            Some(_) => requested_at.checked_sub(Duration::from_secs(1)).ok()?,
            None => requested_at,
        };
        let approval = status.condition("Approved").filter(|_| reason == ours);
        let proof = approval.and_then(|approval| ProvenBy::noted_in(&approval.message));
        let details = Details {
            proof: proof.map(|proof| Proven {
                method: proof.method().into(),
                key: proof.value(),
            }),
            serial: x509.serial,
            not_before: x509.not_before,
            dns_names: bounded(x509.dns_names),
            addresses: bounded(x509.addresses),
            requester: clip(request.username.clone(), 300),
            requested_at,
            approved_by: if reason == ours {
                US.into()
            } else {
                clip(reason.clone(), 100)
            },
        };
        let certificate = Certificate {
            signer,
            sha256: x509.sha256,
            not_after: x509.not_after,
            issued_at,
            requested_with,
            origin,
            orphan: requested_with.is_some(),
            bootstrap_key: bootstrap.then_some(x509.key),
            key: (signer == Signer::Client && !bootstrap).then_some(x509.key),
            machine: None,
            provider_id: None,
            retired: false,
            details: Some(details.into()),
            left_out_bytes: 0,
        };
        Some(Self { node, certificate })
    }
}
