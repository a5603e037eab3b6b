//! The challenge to a TPM. It travels as a denial, which no requester can write and every replica
//! can read.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::Binder;
use super::credential::{make_credential, random};
use crate::model::Fingerprint;

const PREAMBLE: &str = "csr-warden enroll answers this by itself: v1 ";

pub(crate) struct Challenge {
    /// A hash that lets any replica check the answer without knowing the secret.
    commitment: Fingerprint,
    /// The secret, sealed for the TPM's ActivateCredential.
    pub credential: Vec<u8>,
}

impl Challenge {
    /// The denial's reason.
    pub(in crate::attest) const REASON: &str = "AttestationChallenge";

    /// Draws a secret, seals it, and forgets it. `None` for a key of an unsupported kind.
    pub(crate) fn new(key_info: &[u8], binder: &Binder) -> Option<Self> {
        let secret = random()?;
        Some(Self {
            commitment: commit(&secret, binder, key_info),
            credential: make_credential(key_info, &secret, binder)?,
        })
    }

    /// The denial's message.
    pub(crate) fn message(&self) -> String {
        let credential = STANDARD.encode(&self.credential);
        format!("{PREAMBLE}{} {credential}", self.commitment)
    }

    pub(crate) fn read(message: &str) -> Option<Self> {
        let (commitment, credential) = message.strip_prefix(PREAMBLE)?.split_once(' ')?;
        Some(Self {
            commitment: commitment.to_owned().try_into().ok()?,
            credential: STANDARD.decode(credential).ok()?,
        })
    }

    pub(super) fn is_answered_by(&self, secret: &[u8], binder: &Binder, key_info: &[u8]) -> bool {
        commit(secret, binder, key_info) == self.commitment
    }
}

fn commit(secret: &[u8], binder: &Binder, key_info: &[u8]) -> Fingerprint {
    let key = Fingerprint::of(key_info);
    Fingerprint::of(&[secret, &binder.statement.0, &key.0].concat())
}
