//! The proof that a bootstrap carries in an annotation.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Decided;
use super::ssh::Signature;
use super::tpm::Binder;
use crate::model::{Attached, Fingerprint, MachineKey, Method};
use crate::text::limits;

/// The most that a signature, or a challenge, may be apart from the request's creation.
const FRESH_SECONDS: u64 = 300;
const NOTE: &str = "; proven by ";

pub enum Proof {
    Ssh {
        time: i64,
        signature: Vec<u8>,
    },
    /// With no answer, it asks for a challenge. An answer is the name of the CSR that got one, and the secret.
    Tpm {
        key_info: Vec<u8>,
        answer: Option<(String, Vec<u8>)>,
    },
}

/// Why a proof proves nothing. It reads after "the proof".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("is larger than the limit of {}", limits::size(limits::PROOF_BYTES))]
    TooLarge,
    #[error("is malformed, or of another version than 1")]
    Malformed,
    #[error("is by a method that this release does not know")]
    UnknownMethod,
    #[error("was not made within {FRESH_SECONDS} s of the request")]
    Stale,
    #[error("is no signature of this request by an Ed25519, ECDSA or RSA key with SHA-2")]
    BadSignature,
    #[error("has an endorsement key that is not RSA-2048, P-256 or P-384")]
    OddKey,
    #[error("answers a request that got no challenge")]
    NoChallenge,
    #[error("is not the answer to its challenge")]
    WrongAnswer,
}

#[derive(Default, Deserialize, Serialize)]
struct Wire {
    v: u8,
    method: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    signature: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    challenge: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    answer: Option<String>,
}

/// What a proof vouches for. `request` is of the PKCS#10 DER.
pub fn statement(method: Method, request: Fingerprint, time: i64) -> String {
    format!(
        "csr-warden attestation 1\n{}\n{request}\n{time}\n",
        method.as_str()
    )
}

impl Binder {
    pub fn of(request: Fingerprint) -> Self {
        Self(Fingerprint::of(
            statement(Method::Tpm, request, 0).as_bytes(),
        ))
    }
}

impl Proof {
    pub fn read(attached: &Attached) -> Result<Self, Flaw> {
        let wire = serde_json::from_str::<Wire>(attached.text.as_ref().ok_or(Flaw::TooLarge)?).ok();
        let wire = wire.filter(|wire| wire.v == 1).ok_or(Flaw::Malformed)?;
        let bytes = |text: Option<String>| {
            text.and_then(|text| STANDARD.decode(text).ok())
                .ok_or(Flaw::Malformed)
        };
        match wire.method.as_str() {
            "ssh" => Ok(Self::Ssh {
                time: wire.time.ok_or(Flaw::Malformed)?,
                signature: bytes(wire.signature)?,
            }),
            "tpm" => {
                let answer = match (wire.challenge, wire.answer) {
                    (None, None) => None,
                    (name, secret) => Some((
                        name.filter(|name| is_csr_name(name))
                            .ok_or(Flaw::Malformed)?,
                        bytes(secret)?,
                    )),
                };
                Ok(Self::Tpm {
                    key_info: bytes(wire.key)?,
                    answer,
                })
            }
            _ => Err(Flaw::UnknownMethod),
        }
    }

    pub fn annotation(&self) -> String {
        let (wire, text) = (
            Wire {
                v: 1,
                method: self.method().as_str().into(),
                ..Wire::default()
            },
            |bytes| Some(STANDARD.encode(bytes)),
        );
        let wire = match self {
            Self::Ssh { time, signature } => Wire {
                time: Some(*time),
                signature: text(signature),
                ..wire
            },
            Self::Tpm {
                key_info,
                answer: None,
            } => Wire {
                key: text(key_info),
                ..wire
            },
            Self::Tpm {
                key_info,
                answer: Some((name, secret)),
            } => Wire {
                key: text(key_info),
                challenge: Some(name.clone()),
                answer: text(secret),
                ..wire
            },
        };
        serde_json::to_string(&wire).unwrap_or_default()
    }

    pub fn method(&self) -> Method {
        match self {
            Self::Ssh { .. } => Method::Ssh,
            Self::Tpm { .. } => Method::Tpm,
        }
    }

    /// Until when a copy would pass for fresh, if it is dated after its request.
    pub fn postdated_until(&self, created_at: Timestamp) -> Option<Timestamp> {
        match *self {
            Self::Ssh { time, .. } if time > created_at.as_second() => {
                Timestamp::from_second(time.checked_add_unsigned(FRESH_SECONDS)?).ok()
            }
            Self::Ssh { .. } | Self::Tpm { .. } => None,
        }
    }

    /// The key that it is by. A signature is checked here, and a TPM's answer by [`Self::check_answer`].
    pub fn key(&self, attached: &Attached, created_at: Timestamp) -> Result<MachineKey, Flaw> {
        match self {
            Self::Tpm { key_info, .. } => Ok(MachineKey::of(Method::Tpm, key_info)),
            Self::Ssh { time, signature } => {
                let signature = Signature::read(signature).ok_or(Flaw::Malformed)?;
                check_fresh(*time, created_at)?;
                let verify =
                    || signature.signs(statement(Method::Ssh, attached.request, *time).as_bytes());
                attached
                    .is_signed
                    .get_or_init(verify)
                    .then(|| MachineKey::of(Method::Ssh, signature.key))
                    .ok_or(Flaw::BadSignature)
            }
        }
    }

    /// `first` is the CSR that the answer names. Gives the time of its challenge.
    pub fn check_answer(
        &self,
        attached: &Attached,
        created_at: Timestamp,
        first: Option<&Decided>,
    ) -> Result<Timestamp, Flaw> {
        let Self::Tpm {
            key_info,
            answer: Some((_, secret)),
        } = self
        else {
            return Err(Flaw::NoChallenge);
        };
        let (challenge, at) = first
            .and_then(Decided::challenge)
            .ok_or(Flaw::NoChallenge)?;
        check_fresh(at.as_second(), created_at)?;
        challenge
            .is_answered_by(secret, &Binder::of(attached.request), key_info)
            .then_some(at)
            .ok_or(Flaw::WrongAnswer)
    }
}

fn check_fresh(time: i64, created_at: Timestamp) -> Result<(), Flaw> {
    (time.abs_diff(created_at.as_second()) <= FRESH_SECONDS)
        .then_some(())
        .ok_or(Flaw::Stale)
}

/// It becomes part of a URL.
fn is_csr_name(name: &str) -> bool {
    name.len() <= 253 && !["", ".", ".."].contains(&name) && !name.contains(['/', '%'])
}

/// The end of an approval's message. It is the record of the proof, since a requester can write any annotation.
pub fn note_of_proof(key: MachineKey) -> String {
    format!("{NOTE}{} key {key}", key.method.as_str())
}

pub fn proof_noted_in(message: &str) -> Option<MachineKey> {
    let (_, text) = message.rsplit_once(' ')?;
    let mut keys = Method::ALL
        .into_iter()
        .flat_map(|method| method.read_keys(text))
        .flatten();
    keys.find(|key| message.ends_with(&note_of_proof(*key)))
}
