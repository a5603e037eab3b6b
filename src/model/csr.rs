//! A CertificateSigningRequest as we keep it, and how it is read from JSON.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::object::or_default;
use super::{Applicant, Attached, Body, Fingerprint, HostName, Meta, NODE_PREFIX, Object, Request};

/// A CertificateSigningRequest.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Wire")]
pub struct Csr {
    /// Without labels.
    pub meta: Meta,
    pub request: Arc<Request>,
    pub outcome: Outcome,
    /// The signer has put a certificate in it.
    pub issued: bool,
    /// It has no label, annotation, finalizer, owner or condition that a write would have to keep.
    pub bare: bool,
}

/// What its conditions say has become of a CSR.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Pending,
    Approved {
        reason: String,
        at: Option<Timestamp>,
    },
    Denied {
        reason: String,
    },
    Failed,
}

/// The annotation on a bootstrap request that names the Node it has waited on, as `NAME/UID`.
pub const WAITED_ON: &str = "csr-warden.io/waited-on";

/// The annotation on a request with a proof that has the reason of its wait, for `enroll` to show.
pub const WAITS_FOR: &str = "csr-warden.io/waits-for";

/// The annotation that holds a machine's proof.
pub const ATTESTATION: &str = "csr-warden.io/attestation";

/// A Node's name and UID are shorter together, so a longer annotation is not ours.
const WAITED_ON_BYTES: usize = 400;

/// One Node, and no later one of its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeRef {
    pub name: HostName,
    pub uid: String,
}

impl Csr {
    pub(crate) fn waited_on(&self) -> Option<NodeRef> {
        let (name, uid) = self.meta.waited_on.as_ref()?.split_once('/')?;
        Some(NodeRef {
            name: HostName::parse(name)?,
            uid: uid.into(),
        })
    }
}

impl Object for Csr {
    fn meta(&self) -> &Meta {
        &self.meta
    }
}

#[derive(Deserialize)]
struct Wire {
    #[serde(default)]
    metadata: WireMeta,
    spec: WireSpec,
    #[serde(default, deserialize_with = "or_default")]
    status: WireStatus,
}

/// Its requester can give a CSR a hundred thousand labels, which are passed over unread.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireMeta {
    name: String,
    uid: String,
    resource_version: String,
    generate_name: Option<String>,
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<Timestamp>,
    annotations: Option<WireAnnotations>,
    labels: Option<IgnoredAny>,
    finalizers: Option<IgnoredAny>,
    owner_references: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct WireAnnotations {
    #[serde(rename = "csr-warden.io/waited-on")]
    waited_on: Option<Box<str>>,
    #[serde(rename = "csr-warden.io/attestation")]
    proof: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireSpec {
    request: String,
    signer_name: String,
    username: String,
    groups: Option<Vec<String>>,
    usages: Option<Vec<String>>,
    expiration_seconds: Option<i64>,
    extra: Option<WireExtra>,
}

#[derive(Deserialize)]
struct WireExtra {
    #[serde(rename = "authentication.kubernetes.io/credential-id")]
    credential_id: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
struct WireStatus {
    conditions: Option<Vec<WireCondition>>,
    certificate: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireCondition {
    r#type: String,
    reason: String,
    last_update_time: Option<String>,
}

impl From<Wire> for Csr {
    fn from(wire: Wire) -> Self {
        let metadata = wire.metadata;
        let conditions = wire.status.conditions.unwrap_or_default();
        let bare = metadata.is_bare() && conditions.is_empty();
        let annotations = metadata.annotations.unwrap_or_default();
        let waited_on = annotations.waited_on;
        let meta = Meta {
            name: metadata.name,
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            generate_name: metadata.generate_name,
            waited_on: waited_on.filter(|text| text.len() < WAITED_ON_BYTES),
            creation_timestamp: metadata.creation_timestamp,
            deletion_timestamp: metadata.deletion_timestamp,
            ..Meta::default()
        };
        Self {
            request: Arc::new(wire.spec.into_request(&meta, annotations.proof)),
            outcome: outcome(&conditions),
            issued: wire.status.certificate.is_some(),
            bare,
            meta,
        }
    }
}

impl WireMeta {
    fn is_bare(&self) -> bool {
        self.annotations.is_none()
            && self.labels.is_none()
            && self.finalizers.is_none()
            && self.owner_references.is_none()
    }
}

impl WireSpec {
    fn into_request(self, meta: &Meta, proof: Option<String>) -> Request {
        let proof = proof.and_then(|text| Attached::new(text, &self.request));
        Request {
            name: meta.name.clone(),
            created_at: meta.creation_timestamp,
            credential: self.credential(),
            proof: proof.map(Box::new),
            applicant: self.applicant().map(Box::new),
            signer_name: self.signer_name,
            username: self.username,
            groups: self.groups.unwrap_or_default(),
            usages: self.usages.unwrap_or_default(),
            expiration_seconds: self.expiration_seconds,
            body: Body::encoded(self.request),
        }
    }

    fn credential(&self) -> Option<Fingerprint> {
        let ids = self.extra.as_ref()?.credential_id.as_ref()?;
        ids.iter()
            .find_map(|id| Fingerprint::from_credential_id(id))
    }

    /// It is read at once for what may be a bootstrap, since the bootstraps of one machine must
    /// know of each other before their turns come.
    fn applicant(&self) -> Option<Applicant> {
        if self.username.starts_with(NODE_PREFIX) || !self.signer_name.ends_with("client-kubelet") {
            return None;
        }
        Applicant::peek(&self.request)
    }
}

fn outcome(conditions: &[WireCondition]) -> Outcome {
    let find = |kind: &str| conditions.iter().find(|condition| condition.r#type == kind);
    if let Some(approval) = find("Approved") {
        let time = approval.last_update_time.as_deref();
        Outcome::Approved {
            reason: approval.reason.clone(),
            at: time.and_then(|time| time.parse().ok()),
        }
    } else if let Some(denial) = find("Denied") {
        Outcome::Denied {
            reason: denial.reason.clone(),
        }
    } else if find("Failed").is_some() {
        Outcome::Failed
    } else {
        Outcome::Pending
    }
}
