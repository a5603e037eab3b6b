//! Proof by an SSH host key: the machine signs a statement of its request and the time.

pub(crate) mod signature;
pub(crate) mod wire;

use jiff::Timestamp;

use super::annotation::{Annotation, decode, encode};
use super::proof::{check_fresh, made_at, postdated_until, statement};
use super::{Flaw, Proof, ProvenBy, Unverified, Verified, Verifier};
use crate::model::{Attached, Fingerprint, KeyKind, MachineKey, Method};
use signature::SshSig;

pub(crate) struct SshProof {
    /// In Unix seconds.
    pub time: i64,
    /// An SSHSIG blob.
    pub signature: Vec<u8>,
}

impl SshProof {
    /// The text that the host key signs.
    pub(crate) fn statement(request: Fingerprint, time: i64) -> String {
        statement(Method::Ssh, request, time)
    }

    pub(super) fn read(annotation: Annotation) -> Result<Self, Flaw> {
        Ok(Self {
            time: annotation.time.ok_or(Flaw::Malformed)?,
            signature: decode(annotation.signature)?,
        })
    }

    pub(crate) fn to_annotation(&self) -> String {
        let mut annotation = Annotation::new(Method::Ssh);
        annotation.time = Some(self.time);
        annotation.signature = Some(encode(&self.signature));
        annotation.to_json()
    }
}

impl Proof for SshProof {
    fn verify(&self, attached: &Attached, verifier: &dyn Verifier) -> Result<Verified, Unverified> {
        let signature = SshSig::read(&self.signature).ok_or(Flaw::Malformed)?;
        check_fresh(self.time, verifier.created_at())?;
        let is_signed = *attached.is_signed.get_or_init(|| {
            signature.signs(Self::statement(attached.request, self.time).as_bytes())
        });
        if !is_signed {
            return Err(Flaw::BadSignature.into());
        }
        let key = MachineKey::of(KeyKind::Ssh, signature.key);
        if !verifier.is_own_key(key) {
            return Err(Unverified::NotOwnKey(key));
        }
        Ok(Verified {
            identity: ProvenBy::Key(key),
            time: made_at(self.time, verifier)?,
            may_rejoin: true,
        })
    }

    fn postdated_until(&self, created_at: Timestamp) -> Option<Timestamp> {
        postdated_until(self.time, created_at)
    }
}
