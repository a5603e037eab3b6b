//! What has become of a CSR: its conditions with their messages, and its certificate. The
//! controller's own `model::Csr` keeps neither, to save memory.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use serde::Deserialize;

use super::Challenge;
use crate::model::{Meta, Object};
use crate::policy::Signer;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Decided {
    metadata: Metadata,
    spec: Spec,
    pub status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct Metadata {
    #[serde(flatten)]
    common: Meta,
    annotations: Option<Annotations>,
}

#[derive(Clone, Debug, Deserialize)]
struct Annotations {
    #[serde(rename = "csr-warden.io/waits-for")]
    waits_for: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    signer_name: String,
}

/// A CSR's `status`.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Status {
    conditions: Option<Vec<Condition>>,
    /// PEM, in base64.
    certificate: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    r#type: String,
    pub reason: String,
    pub message: String,
    last_update_time: Option<String>,
}

impl Object for Decided {
    fn meta(&self) -> &Meta {
        &self.metadata.common
    }
}

impl Decided {
    /// The reason of its wait, as the controller has noted it.
    pub(crate) fn waits_for(&self) -> Option<&str> {
        self.metadata.annotations.as_ref()?.waits_for.as_deref()
    }

    /// The challenge that it was given, and when.
    pub(crate) fn challenge(&self) -> Option<(Challenge, Timestamp)> {
        // Whoever may deny for another signer must not be able to write a challenge.
        if self.spec.signer_name != Signer::Client.signer_name() {
            return None;
        }
        let denial = self.status.condition("Denied")?;
        if denial.reason != Challenge::REASON {
            return None;
        }
        let challenge = Challenge::read(&denial.message)?;
        let given_at = denial.last_update_time.as_ref()?.parse().ok()?;
        Some((challenge, given_at))
    }
}

impl Status {
    /// In PEM.
    pub fn certificate(&self) -> Option<Vec<u8>> {
        STANDARD.decode(self.certificate.as_ref()?).ok()
    }

    /// The condition of the type `Approved`, `Denied` or `Failed`.
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        let conditions = self.conditions.as_ref()?;
        conditions.iter().find(|condition| condition.r#type == kind)
    }
}
