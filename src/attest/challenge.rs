//! The challenge to a TPM. It travels as a denial, which no requester can write and every replica can read.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use serde::Deserialize;

use super::tpm::{Binder, make_credential, random};
use crate::model::{Fingerprint, Meta, Object};

const PREAMBLE: &str = "csr-warden enroll answers this by itself: v1 ";

pub struct Challenge {
    commitment: Fingerprint,
    /// For ActivateCredential.
    pub credential: Vec<u8>,
}

fn commit(secret: &[u8], binder: &Binder, key_info: &[u8]) -> Fingerprint {
    Fingerprint::of(&[secret, &binder.0.0, &Fingerprint::of(key_info).0].concat())
}

impl Challenge {
    /// The denial's reason.
    pub const REASON: &str = "AttestationChallenge";

    /// Draws a secret, and forgets it.
    pub fn new(key_info: &[u8], binder: &Binder) -> Option<Self> {
        let secret = random()?;
        Some(Self {
            commitment: commit(&secret, binder, key_info),
            credential: make_credential(key_info, &secret, binder)?,
        })
    }

    pub fn message(&self) -> String {
        format!(
            "{PREAMBLE}{} {}",
            self.commitment,
            STANDARD.encode(&self.credential)
        )
    }

    pub fn read(message: &str) -> Option<Self> {
        let (commitment, credential) = message.strip_prefix(PREAMBLE)?.split_once(' ')?;
        Some(Self {
            commitment: commitment.to_owned().try_into().ok()?,
            credential: STANDARD.decode(credential).ok()?,
        })
    }

    pub fn is_answered_by(&self, secret: &[u8], binder: &Binder, key_info: &[u8]) -> bool {
        commit(secret, binder, key_info) == self.commitment
    }
}

/// A CSR, for what has become of it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Decided {
    metadata: Meta,
    spec: Spec,
    pub status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    signer_name: String,
}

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
        &self.metadata
    }
}

impl Status {
    pub fn certificate(&self) -> Option<Vec<u8>> {
        STANDARD.decode(self.certificate.as_ref()?).ok()
    }

    /// Of the type `Approved`, `Denied` or `Failed`.
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions
            .iter()
            .flatten()
            .find(|condition| condition.r#type == kind)
    }
}

impl Decided {
    /// The challenge that it was given, and when.
    pub fn challenge(&self) -> Option<(Challenge, Timestamp)> {
        let is_client = self.spec.signer_name == crate::policy::Signer::Client.signer_name();
        let denial = self
            .status
            .condition("Denied")
            .filter(|denial| is_client && denial.reason == Challenge::REASON)?;
        Challenge::read(&denial.message).zip(denial.last_update_time.as_ref()?.parse().ok())
    }
}
