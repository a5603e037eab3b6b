//! What every method of proof has in common.

use jiff::Timestamp;

use super::address::Awaited;
use super::{Challenge, Decided, ProvenBy};
use crate::model::{Attached, Fingerprint, MachineKey, Method};
use crate::text::limits;

/// The most that a signature, or a challenge, may be apart from the request's creation.
const FRESH_SECONDS: u64 = 300;

/// A proof by one method, as a bootstrap carries it.
pub(crate) trait Proof {
    /// Checks that the proof is sound, fresh, for this request, and by the machine's own key.
    fn verify(&self, attached: &Attached, verifier: &dyn Verifier) -> Result<Verified, Unverified>;

    /// If the proof bears a later time than its request: until when a copy would pass for fresh.
    fn postdated_until(&self, _created_at: Timestamp) -> Option<Timestamp> {
        None
    }
}

/// What the decision knows of a request, and of the machine that it claims to be.
pub(crate) trait Verifier {
    fn created_at(&self) -> Timestamp;

    /// When this request, or a copy of it, first reached the API server.
    fn first_shown(&self) -> Timestamp;

    /// Whether the inventory lists the key for this machine, and for no other.
    fn is_own_key(&self, key: MachineKey) -> bool;

    /// The CSR of this name, if it exists. It fails until the API server has answered.
    fn csr(&self, name: &str) -> Result<Option<&Decided>, Unverified>;
}

/// What a proof has shown.
pub(crate) struct Verified {
    pub identity: ProvenBy,
    /// When the machine made it.
    pub time: Timestamp,
    /// Whether it is strong enough to take the place of a Node, under `client.rejoinAttested`.
    pub may_rejoin: bool,
}

/// Why a proof has shown nothing, or nothing yet.
pub(crate) enum Unverified {
    /// The request has no proof by a method that the rule takes.
    NotOffered,
    Flawed(Flaw),
    /// The key is not this machine's alone.
    NotOwnKey(MachineKey),
    /// The machine must answer this in a second request.
    NeedsChallenge(Challenge),
    /// It answers the challenge in the CSR of this name, which must be fetched first.
    NeedsCsr(String),
    /// The machine must name the request when it is called.
    NeedsCall(Awaited),
}

impl From<Flaw> for Unverified {
    fn from(flaw: Flaw) -> Self {
        Self::Flawed(flaw)
    }
}

/// What is wrong with a proof. It reads after "the proof".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Flaw {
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

/// What a proof vouches for. `request` is the hash of the PKCS#10 DER, and `time` is in Unix
/// seconds.
pub(super) fn statement(method: Method, request: Fingerprint, time: i64) -> String {
    let method = method.as_str();
    format!("csr-warden attestation 1\n{method}\n{request}\n{time}\n")
}

/// `time` is in Unix seconds.
pub(super) fn check_fresh(time: i64, created_at: Timestamp) -> Result<(), Flaw> {
    if time.abs_diff(created_at.as_second()) > FRESH_SECONDS {
        return Err(Flaw::Stale);
    }
    Ok(())
}

/// A proof is no newer than its first request, whatever `time` it bears.
pub(super) fn made_at(time: i64, verifier: &dyn Verifier) -> Result<Timestamp, Flaw> {
    let dated = Timestamp::from_second(time).map_err(|_| Flaw::Stale)?;
    Ok(dated.min(verifier.first_shown()))
}

/// [`Proof::postdated_until`], for a proof that bears `time`.
pub(super) fn postdated_until(time: i64, created_at: Timestamp) -> Option<Timestamp> {
    if time <= created_at.as_second() {
        return None;
    }
    Timestamp::from_second(time.checked_add_unsigned(FRESH_SECONDS)?).ok()
}
