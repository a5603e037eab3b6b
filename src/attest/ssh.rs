//! Checks SSHSIG, the signatures of `ssh-keygen -Y sign`.

use aws_lc_rs::digest::{SHA256, SHA512, digest};
use aws_lc_rs::signature::{
    self as aws, EcdsaSigningAlgorithm, RsaPublicKeyComponents, UnparsedPublicKey,
};

use super::wire::{Reader, padded, strings};

pub const NAMESPACE: &[u8] = b"attestation@csr-warden.io";
const MAGIC: &[u8] = b"SSHSIG";

/// For an ECDSA key's type: how it signs, and the bytes in each of its numbers.
pub fn curve(kind: &[u8]) -> Option<(&'static EcdsaSigningAlgorithm, usize)> {
    match kind {
        b"ecdsa-sha2-nistp256" => Some((&aws::ECDSA_P256_SHA256_FIXED_SIGNING, 32)),
        b"ecdsa-sha2-nistp384" => Some((&aws::ECDSA_P384_SHA384_FIXED_SIGNING, 48)),
        b"ecdsa-sha2-nistp521" => Some((&aws::ECDSA_P521_SHA512_FIXED_SIGNING, 66)),
        _ => None,
    }
}

/// What the key itself signs.
fn signed_data(hash: &[u8], message: &[u8]) -> Option<Vec<u8>> {
    let algorithm = match hash {
        b"sha256" => &SHA256,
        b"sha512" => &SHA512,
        _ => return None,
    };
    Some(
        [
            MAGIC,
            &strings(&[NAMESPACE, b"", hash, digest(algorithm, message).as_ref()]),
        ]
        .concat(),
    )
}

/// The blob for a `message`. `sign` gives the signature of some bytes, after its type.
pub fn blob(
    key: &[u8],
    message: &[u8],
    sign: impl FnOnce(&[u8]) -> Option<Vec<u8>>,
) -> Option<Vec<u8>> {
    let signature = sign(&signed_data(b"sha512", message)?)?;
    Some(
        [
            MAGIC,
            &1u32.to_be_bytes(),
            &strings(&[key, NAMESPACE, b"", b"sha512", &signature]),
        ]
        .concat(),
    )
}

pub struct Signature<'a> {
    /// The public key's blob.
    pub key: &'a [u8],
    namespace: &'a [u8],
    hash: &'a [u8],
    value: &'a [u8],
}

impl<'a> Signature<'a> {
    pub fn read(blob: &'a [u8]) -> Option<Self> {
        let mut from = Reader(blob.strip_prefix(MAGIC)?);
        from.u32().filter(|version| *version == 1)?;
        let (key, namespace, _reserved) = (from.string()?, from.string()?, from.string()?);
        let signature = Self {
            key,
            namespace,
            hash: from.string()?,
            value: from.string()?,
        };
        from.end().map(|()| signature)
    }

    pub fn signs(&self, message: &[u8]) -> bool {
        self.namespace == NAMESPACE && self.verify(message).is_some()
    }

    fn verify(&self, message: &[u8]) -> Option<()> {
        let (mut key, mut value, data) = (
            Reader(self.key),
            Reader(self.value),
            signed_data(self.hash, message)?,
        );
        let (kinds, signature) = ((key.string()?, value.string()?), value.string()?);
        let verified = match kinds {
            (b"ssh-ed25519", b"ssh-ed25519") => {
                UnparsedPublicKey::new(&aws::ED25519, key.string()?).verify(&data, signature)
            }
            (b"ssh-rsa", b"rsa-sha2-256" | b"rsa-sha2-512") => {
                let scheme = if kinds.1 == b"rsa-sha2-256" {
                    &aws::RSA_PKCS1_2048_8192_SHA256
                } else {
                    &aws::RSA_PKCS1_2048_8192_SHA512
                };
                let (e, n) = (key.number()?, key.number()?);
                RsaPublicKeyComponents { n, e }.verify(scheme, &data, &padded(signature, n.len())?)
            }
            (kind, its) if kind == its => {
                let ((algorithm, width), _name, mut pair) =
                    (curve(kind)?, key.string()?, Reader(signature));
                let fixed = [
                    padded(pair.number()?, width)?,
                    padded(pair.number()?, width)?,
                ]
                .concat();
                UnparsedPublicKey::new(&**algorithm, key.string()?).verify(&data, &fixed)
            }
            _ => return None,
        };
        verified.ok().and(key.end()).and(value.end())
    }
}
