//! SSHSIG, the format of `ssh-keygen -Y sign`. OpenSSH's PROTOCOL.sshsig describes it.

use aws_lc_rs::digest::{SHA256, SHA512, digest};
use aws_lc_rs::signature::{
    self as aws, EcdsaSigningAlgorithm, RsaParameters, RsaPublicKeyComponents, UnparsedPublicKey,
};

use super::wire::{SshReader, strings};
use crate::attest::number::padded;

const MAGIC: &[u8] = b"SSHSIG";
const VERSION: u32 = 1;
/// Keeps a signature that was made for another purpose from passing as a proof.
const NAMESPACE: &[u8] = b"attestation@csr-warden.io";
const RESERVED: &[u8] = b"";
/// The hash that `enroll` signs with.
const OWN_HASH: &[u8] = b"sha512";

pub(crate) struct SshSig<'a> {
    /// The public key's blob.
    pub key: &'a [u8],
    namespace: &'a [u8],
    hash: &'a [u8],
    /// The signature's type, and then its bytes.
    signature: &'a [u8],
}

impl<'a> SshSig<'a> {
    pub(crate) fn read(blob: &'a [u8]) -> Option<Self> {
        let mut blob = SshReader(blob.strip_prefix(MAGIC)?);
        let version = blob.u32()?;
        let key = blob.string()?;
        let namespace = blob.string()?;
        let _reserved = blob.string()?;
        let hash = blob.string()?;
        let signature = blob.string()?;
        if version != VERSION || !blob.is_empty() {
            return None;
        }
        Some(Self {
            key,
            namespace,
            hash,
            signature,
        })
    }

    pub(crate) fn signs(&self, message: &[u8]) -> bool {
        self.namespace == NAMESPACE && self.verify(message).is_some()
    }

    /// `None` for anything but a good signature.
    fn verify(&self, message: &[u8]) -> Option<()> {
        let data = signed_data(self.hash, message)?;
        let mut key = SshReader(self.key);
        let key_type = key.string()?;
        let mut signature = SshReader(self.signature);
        let signature_type = signature.string()?;
        let value = signature.string()?;

        match (key_type, signature_type) {
            (b"ssh-ed25519", b"ssh-ed25519") => verify_ed25519(&mut key, &data, value)?,
            (b"ssh-rsa", b"rsa-sha2-256") => {
                verify_rsa(&aws::RSA_PKCS1_2048_8192_SHA256, &mut key, &data, value)?;
            }
            (b"ssh-rsa", b"rsa-sha2-512") => {
                verify_rsa(&aws::RSA_PKCS1_2048_8192_SHA512, &mut key, &data, value)?;
            }
            _ if key_type == signature_type => {
                verify_ecdsa(&Curve::of(key_type)?, &mut key, &data, value)?;
            }
            _ => return None,
        }
        (key.is_empty() && signature.is_empty()).then_some(())
    }
}

fn verify_ed25519(key: &mut SshReader, data: &[u8], signature: &[u8]) -> Option<()> {
    let key = UnparsedPublicKey::new(&aws::ED25519, key.string()?);
    key.verify(data, signature).ok()
}

fn verify_rsa(
    scheme: &RsaParameters,
    key: &mut SshReader,
    data: &[u8],
    signature: &[u8],
) -> Option<()> {
    let e = key.mpint()?;
    let n = key.mpint()?;
    let signature = padded(signature, n.len())?;
    let key = RsaPublicKeyComponents { n, e };
    key.verify(scheme, data, &signature).ok()
}

fn verify_ecdsa(curve: &Curve, key: &mut SshReader, data: &[u8], signature: &[u8]) -> Option<()> {
    let _curve_name = key.string()?;
    let key = UnparsedPublicKey::new(&**curve.algorithm, key.string()?);
    let mut signature = SshReader(signature);
    let r = padded(signature.mpint()?, curve.width)?;
    let s = padded(signature.mpint()?, curve.width)?;
    key.verify(data, &[r, s].concat()).ok()
}

pub(crate) struct Curve {
    pub algorithm: &'static EcdsaSigningAlgorithm,
    /// The bytes in each of its numbers.
    pub width: usize,
}

impl Curve {
    /// `None` unless the type is an ECDSA key's.
    pub(crate) fn of(key_type: &[u8]) -> Option<Self> {
        let (algorithm, width) = match key_type {
            b"ecdsa-sha2-nistp256" => (&aws::ECDSA_P256_SHA256_FIXED_SIGNING, 32),
            b"ecdsa-sha2-nistp384" => (&aws::ECDSA_P384_SHA384_FIXED_SIGNING, 48),
            b"ecdsa-sha2-nistp521" => (&aws::ECDSA_P521_SHA512_FIXED_SIGNING, 66),
            _ => return None,
        };
        Some(Self { algorithm, width })
    }
}

/// What the key itself signs, in the place of the message.
fn signed_data(hash: &[u8], message: &[u8]) -> Option<Vec<u8>> {
    let digest = match hash {
        b"sha256" => digest(&SHA256, message),
        b"sha512" => digest(&SHA512, message),
        _ => return None,
    };
    let fields = strings(&[NAMESPACE, RESERVED, hash, digest.as_ref()]);
    Some([MAGIC, &fields].concat())
}

/// Makes the blob for a `message`. `sign` signs some bytes, and gives the signature's type and
/// value as two strings.
pub(crate) fn make_blob(
    key: &[u8],
    message: &[u8],
    sign: impl FnOnce(&[u8]) -> Option<Vec<u8>>,
) -> Option<Vec<u8>> {
    let signature = sign(&signed_data(OWN_HASH, message)?)?;
    let fields = strings(&[key, NAMESPACE, RESERVED, OWN_HASH, &signature]);
    Some([MAGIC, &VERSION.to_be_bytes(), &fields].concat())
}
