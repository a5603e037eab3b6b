//! Signs with an OpenSSH host key. aws-lc-rs does the arithmetic, and nothing of the key is ever shown.

use std::path::Path;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::{KeyPairComponents, PublicKeyComponents};
use aws_lc_rs::signature::{EcdsaKeyPair, Ed25519KeyPair, RSA_PKCS1_SHA512, RsaKeyPair};
use x509_parser::num_bigint::BigUint;
use x509_parser::pem::parse_x509_pem;

use super::cannot;
use crate::attest::ssh::{blob, curve};
use crate::attest::wire::{Reader, padded, strings, unpadded};
use crate::sources::read_text;
use crate::text::limits;

pub struct HostKey {
    /// The public key's blob.
    pub public: Vec<u8>,
    private: Private,
}

enum Private {
    Ed25519(Ed25519KeyPair),
    /// With its type.
    Ecdsa(EcdsaKeyPair, Vec<u8>),
    Rsa(RsaKeyPair),
}

impl HostKey {
    pub fn read(path: &Path) -> Result<Self, String> {
        let text = read_text(path, limits::TOKEN_BYTES).map_err(|error| error.line())?;
        let key = parse_x509_pem(text.as_bytes())
            .ok()
            .and_then(|(_, pem)| Self::parse(&pem.contents));
        let why = "it is no private key in OpenSSH's format with no passphrase, or not Ed25519, ECDSA or RSA of 2,048 bits or \
                   more; `ssh-keygen -p` converts a format, and `ssh-keygen -A` makes the missing kinds";
        key.ok_or_else(|| cannot("use", path, why))
    }

    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        let mut file = Reader(bytes.strip_prefix(b"openssh-key-v1\0")?);
        let (cipher, _kdf, _options, count) =
            (file.string()?, file.string()?, file.string()?, file.u32()?);
        let (public, mut key) = (
            file.string()
                .filter(|_| cipher == b"none" && count == 1)?
                .into(),
            Reader(file.string()?),
        );
        let (_check, kind) = (key.bytes(8)?, key.string()?);
        let private = match kind {
            b"ssh-ed25519" => {
                let (point, seed) = (key.string()?, key.string()?.get(..32)?);
                Private::Ed25519(Ed25519KeyPair::from_seed_and_public_key(seed, point).ok()?)
            }
            b"ssh-rsa" => Private::Rsa(rsa(key)?),
            _ => {
                let ((algorithm, width), _name, point) =
                    (curve(kind)?, key.string()?, key.string()?);
                let pair = EcdsaKeyPair::from_private_key_and_public_key(
                    algorithm,
                    &padded(key.number()?, width)?,
                    point,
                );
                Private::Ecdsa(pair.ok()?, kind.into())
            }
        };
        Some(Self { public, private })
    }

    /// An SSHSIG blob.
    pub fn sign(&self, message: &[u8]) -> Option<Vec<u8>> {
        blob(&self.public, message, |data| match &self.private {
            Private::Ed25519(pair) => Some(strings(&[b"ssh-ed25519", pair.sign(data).as_ref()])),
            Private::Ecdsa(pair, kind) => {
                let signature = pair.sign(&SystemRandom::new(), data).ok()?;
                let (r, s) = signature.as_ref().split_at(signature.as_ref().len() / 2);
                Some(strings(&[kind, &strings(&[&positive(r), &positive(s)])]))
            }
            Private::Rsa(pair) => {
                let mut signature = vec![0; pair.public_modulus_len()];
                pair.sign(
                    &RSA_PKCS1_SHA512,
                    &SystemRandom::new(),
                    data,
                    &mut signature,
                )
                .ok()?;
                Some(strings(&[b"rsa-sha2-512", &signature]))
            }
        })
    }
}

/// OpenSSH leaves out two of the values that aws-lc-rs wants.
fn rsa(mut key: Reader) -> Option<RsaKeyPair> {
    let [n, e, d, inverse, p, q] = [(); 6].map(|()| key.number());
    let (d, p, q) = (d?, p?, q?);
    let reduced = |prime: &[u8]| {
        (prime.len() > 1).then(|| {
            (BigUint::from_bytes_be(d) % (BigUint::from_bytes_be(prime) - 1u8)).to_bytes_be()
        })
    };
    let public_key = PublicKeyComponents { n: n?, e: e? };
    RsaKeyPair::from_components(&KeyPairComponents {
        public_key,
        d,
        p,
        q,
        dP: &reduced(p)?,
        dQ: &reduced(q)?,
        qInv: inverse?,
    })
    .ok()
}

/// The bytes of an `mpint`, whose first bit is its sign.
fn positive(number: &[u8]) -> Vec<u8> {
    let digits = unpadded(number);
    digits
        .first()
        .filter(|first| **first >= 0x80)
        .map(|_| 0)
        .into_iter()
        .chain(digits.iter().copied())
        .collect()
}
