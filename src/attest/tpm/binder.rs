//! The TPM object that ties a challenge to one request.

use super::credential::sized;
use crate::attest::proof::statement;
use crate::model::{Fingerprint, Method};

const ALG_KEYED_HASH: [u8; 2] = [0, 0x08];
const ALG_SHA256: [u8; 2] = [0, 0x0b];
const ALG_NULL: [u8; 2] = [0, 0x10];
const USER_WITH_AUTH: u32 = 0x40;
const NO_DA: u32 = 0x400;
/// The object hides nothing, so its seed need not be secret.
const SEED: [u8; 32] = [0; 32];
/// A TPM's statement bears no time, since the challenge has one.
const NO_TIME: i64 = 0;

/// The object that a challenge is addressed to, in place of an attestation key. A TPM opens a
/// challenge only for an object of the right name, and this one's name commits to the request.
pub(crate) struct Binder {
    pub(super) statement: Fingerprint,
}

impl Binder {
    /// `request` is the hash of the PKCS#10 DER.
    pub(crate) fn of(request: Fingerprint) -> Self {
        let statement = statement(Method::Tpm, request, NO_TIME);
        Self {
            statement: Fingerprint::of(statement.as_bytes()),
        }
    }

    /// Its TPMT_PUBLIC.
    pub(crate) fn public(&self) -> Vec<u8> {
        let attributes = (USER_WITH_AUTH | NO_DA).to_be_bytes();
        let policy = sized(&[]);
        let unique = sized(&Fingerprint::of(&[SEED, self.statement.0].concat()).0);
        let scheme = ALG_NULL;
        [
            &ALG_KEYED_HASH[..],
            &ALG_SHA256,
            &attributes,
            &policy,
            &scheme,
            &unique,
        ]
        .concat()
    }

    /// Its TPMT_SENSITIVE.
    pub(crate) fn sensitive(&self) -> Vec<u8> {
        let password = sized(&[]);
        let data = sized(&self.statement.0);
        [&ALG_KEYED_HASH[..], &password, &sized(&SEED), &data].concat()
    }

    pub(super) fn name(&self) -> Vec<u8> {
        [&ALG_SHA256[..], &Fingerprint::of(&self.public()).0].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_binder_has_the_name_that_the_protocol_gives() {
        let binder = Binder {
            statement: Fingerprint([0; 32]),
        };
        let name = "000bc74cb6bfb67fa62f756d7c81e713819d0af27ad258bdbae553f005e2d413dab4";
        assert_eq!(hex::encode(binder.name()), name);
    }
}
