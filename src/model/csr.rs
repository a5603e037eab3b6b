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

/// The annotation that holds a machine's proof.
pub const ATTESTATION: &str = "csr-warden.io/attestation";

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
    spec: Spec,
    #[serde(default, deserialize_with = "or_default")]
    status: Status,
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

#[derive(Deserialize)]
struct WireAnnotations {
    #[serde(rename = "csr-warden.io/waited-on")]
    waited_on: Option<Box<str>>,
    #[serde(rename = "csr-warden.io/attestation")]
    proof: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    request: String,
    signer_name: String,
    username: String,
    groups: Option<Vec<String>>,
    usages: Option<Vec<String>>,
    expiration_seconds: Option<i64>,
    extra: Option<Extra>,
}

#[derive(Deserialize)]
struct Extra {
    #[serde(rename = "authentication.kubernetes.io/credential-id")]
    credential_id: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
struct Status {
    conditions: Option<Vec<Condition>>,
    certificate: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    r#type: String,
    reason: String,
    last_update_time: Option<String>,
}

impl From<Wire> for Csr {
    fn from(
        Wire {
            metadata,
            spec,
            status,
        }: Wire,
    ) -> Self {
        let WireMeta {
            name,
            uid,
            resource_version,
            generate_name,
            annotations,
            ..
        } = metadata;
        let is_plain = annotations.is_none()
            && metadata
                .labels
                .or(metadata.finalizers)
                .or(metadata.owner_references)
                .is_none();
        let (waited_on, proof) = annotations
            .map(|all| (all.waited_on, all.proof))
            .unwrap_or_default();
        let proof = proof.and_then(|text| Attached::new(text, &spec.request));
        let meta = Meta {
            name,
            uid,
            resource_version,
            generate_name,
            // A Node's name and UID are shorter, so anything longer is not ours.
            waited_on: waited_on.filter(|text| text.len() < 400),
            creation_timestamp: metadata.creation_timestamp,
            deletion_timestamp: metadata.deletion_timestamp,
            ..Meta::default()
        };
        let conditions = status.conditions.unwrap_or_default();
        let find = |kind: &str| conditions.iter().find(|condition| condition.r#type == kind);
        // Bootstraps for one machine must know of each other before their turns come.
        let may_bootstrap =
            !spec.username.starts_with(NODE_PREFIX) && spec.signer_name.ends_with("client-kubelet");
        let applicant = may_bootstrap
            .then(|| Applicant::peek(&spec.request))
            .flatten();
        let ids = spec
            .extra
            .and_then(|extra| extra.credential_id)
            .unwrap_or_default();
        let credential = ids
            .iter()
            .find_map(|id| Fingerprint::from_credential_id(id));
        Self {
            outcome: match (find("Approved"), find("Denied"), find("Failed")) {
                (Some(approved), ..) => Outcome::Approved {
                    reason: approved.reason.clone(),
                    at: approved
                        .last_update_time
                        .as_deref()
                        .and_then(|time| time.parse().ok()),
                },
                (_, Some(denied), _) => Outcome::Denied {
                    reason: denied.reason.clone(),
                },
                (.., Some(_)) => Outcome::Failed,
                _ => Outcome::Pending,
            },
            issued: status.certificate.is_some(),
            bare: is_plain && conditions.is_empty(),
            request: Arc::new(Request {
                name: meta.name.clone(),
                signer_name: spec.signer_name,
                username: spec.username,
                groups: spec.groups.unwrap_or_default(),
                usages: spec.usages.unwrap_or_default(),
                expiration_seconds: spec.expiration_seconds,
                created_at: meta.creation_timestamp,
                credential,
                proof: proof.map(Box::new),
                applicant: applicant.map(Box::new),
                body: Body::encoded(spec.request),
            }),
            meta,
        }
    }
}
