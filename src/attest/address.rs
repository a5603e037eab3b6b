//! Proof by address: the machine names its own request to whoever calls it on a privileged port.

use jiff::Timestamp;

use super::annotation::Annotation;
use super::proof::{check_fresh, made_at, postdated_until, statement};
use super::{Flaw, Proof, Unverified, Verified, Verifier};
use crate::model::{Attached, Fingerprint, Method};

const LINE_START: &str = "csr-warden address 1 ";
/// With the hash and the line feed.
pub(crate) const LINE_BYTES: usize = LINE_START.len() + 64 + 1;

pub(crate) struct AddressProof {
    /// In Unix seconds.
    pub time: i64,
}

/// What a call must hear for a proof to hold.
pub(crate) struct Awaited {
    /// The hash of the line.
    pub line: Fingerprint,
    /// When the machine made the proof.
    pub time: Timestamp,
}

impl AddressProof {
    pub(super) fn read(annotation: Annotation) -> Result<Self, Flaw> {
        let time = annotation.time.ok_or(Flaw::Malformed)?;
        Ok(Self { time })
    }

    pub(crate) fn to_annotation(&self) -> String {
        let mut annotation = Annotation::new(Method::Address);
        annotation.time = Some(self.time);
        annotation.to_json()
    }

    /// What the machine says to a caller. `request` is the hash of its PKCS#10 DER.
    pub(crate) fn line(&self, request: Fingerprint) -> String {
        let statement = statement(Method::Address, request, self.time);
        format!("{LINE_START}{}\n", Fingerprint::of(statement.as_bytes()))
    }
}

impl Proof for AddressProof {
    fn verify(&self, attached: &Attached, verifier: &dyn Verifier) -> Result<Verified, Unverified> {
        check_fresh(self.time, verifier.created_at())?;
        Err(Unverified::NeedsCall(Awaited {
            line: Fingerprint::of(self.line(attached.request).as_bytes()),
            time: made_at(self.time, verifier)?,
        }))
    }

    fn postdated_until(&self, created_at: Timestamp) -> Option<Timestamp> {
        postdated_until(self.time, created_at)
    }
}
