//! Proof by a TPM's endorsement key, which cannot sign. So it takes two requests: the first shows
//! the key and is denied with a challenge, and the second has the secret from that challenge.

mod binder;
mod challenge;
mod credential;

pub(crate) use binder::Binder;
pub(crate) use challenge::Challenge;
pub(crate) use credential::{P256, P384, random};

use super::annotation::{Annotation, decode, encode};
use super::proof::check_fresh;
use super::{Decided, Flaw, Proof, ProvenBy, Unverified, Verified, Verifier};
use crate::model::{Attached, KeyKind, MachineKey, Method};

const MAX_CSR_NAME_BYTES: usize = 253;

pub(crate) struct TpmProof {
    /// The endorsement key's SubjectPublicKeyInfo.
    pub key_info: Vec<u8>,
    /// `None` asks for a challenge.
    pub answer: Option<Answer>,
}

#[derive(Clone)]
pub(crate) struct Answer {
    /// The CSR that got the challenge.
    pub csr_name: String,
    pub secret: Vec<u8>,
}

impl TpmProof {
    pub(super) fn read(annotation: Annotation) -> Result<Self, Flaw> {
        let answer = match (annotation.challenge, annotation.answer) {
            (None, None) => None,
            (Some(csr_name), secret) if is_csr_name(&csr_name) => Some(Answer {
                csr_name,
                secret: decode(secret)?,
            }),
            _ => return Err(Flaw::Malformed),
        };
        Ok(Self {
            key_info: decode(annotation.key)?,
            answer,
        })
    }

    pub(crate) fn to_annotation(&self) -> String {
        let mut annotation = Annotation::new(Method::Tpm);
        annotation.key = Some(encode(&self.key_info));
        if let Some(answer) = &self.answer {
            annotation.challenge = Some(answer.csr_name.clone());
            annotation.answer = Some(encode(&answer.secret));
        }
        annotation.to_json()
    }
}

impl Proof for TpmProof {
    fn verify(&self, attached: &Attached, verifier: &dyn Verifier) -> Result<Verified, Unverified> {
        let key = MachineKey::of(KeyKind::Tpm, &self.key_info);
        if !verifier.is_own_key(key) {
            return Err(Unverified::NotOwnKey(key));
        }
        let binder = Binder::of(attached.request);
        let Some(answer) = &self.answer else {
            let challenge = Challenge::new(&self.key_info, &binder).ok_or(Flaw::OddKey)?;
            return Err(Unverified::NeedsChallenge(challenge));
        };

        let challenged = verifier.csr(&answer.csr_name)?;
        let Some((challenge, given_at)) = challenged.and_then(Decided::challenge) else {
            return Err(Flaw::NoChallenge.into());
        };
        check_fresh(given_at.as_second(), verifier.created_at())?;
        if !challenge.is_answered_by(&answer.secret, &binder, &self.key_info) {
            return Err(Flaw::WrongAnswer.into());
        }
        Ok(Verified {
            identity: ProvenBy::Key(key),
            time: given_at,
            may_rejoin: true,
        })
    }
}

/// The requester chooses the name, and it becomes part of a URL.
fn is_csr_name(name: &str) -> bool {
    name.len() <= MAX_CSR_NAME_BYTES
        && !matches!(name, "" | "." | "..")
        && !name.contains(['/', '%'])
}
