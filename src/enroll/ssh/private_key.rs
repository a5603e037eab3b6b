//! The private part of an OpenSSH key file, as keys that aws-lc signs with.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::{KeyPairComponents, PublicKeyComponents};
use aws_lc_rs::signature::{EcdsaKeyPair, Ed25519KeyPair, RSA_PKCS1_SHA512, RsaKeyPair};
use x509_parser::num_bigint::BigUint;

use crate::attest::number::padded;
use crate::attest::ssh::signature::Curve;
use crate::attest::ssh::wire::{SshReader, mpint, strings};

/// Two numbers that tell whether a passphrase was right.
const CHECK_BYTES: usize = 8;
const ED25519_SEED_BYTES: usize = 32;

pub(super) enum PrivateKey {
    Ed25519(Ed25519KeyPair),
    Ecdsa {
        pair: EcdsaKeyPair,
        key_type: Vec<u8>,
    },
    Rsa(RsaKeyPair),
}

impl PrivateKey {
    pub(super) fn parse(mut key: SshReader) -> Option<Self> {
        key.bytes(CHECK_BYTES)?;
        match key.string()? {
            b"ssh-ed25519" => parse_ed25519(key).map(Self::Ed25519),
            b"ssh-rsa" => parse_rsa(key).map(Self::Rsa),
            key_type => Some(Self::Ecdsa {
                pair: parse_ecdsa(&Curve::of(key_type)?, key)?,
                key_type: key_type.into(),
            }),
        }
    }

    /// Gives the signature's type and value, as two strings.
    pub(super) fn sign(&self, data: &[u8]) -> Option<Vec<u8>> {
        let random = SystemRandom::new();
        match self {
            Self::Ed25519(pair) => Some(strings(&[b"ssh-ed25519", pair.sign(data).as_ref()])),
            Self::Ecdsa { pair, key_type } => {
                let signature = pair.sign(&random, data).ok()?;
                let signature = signature.as_ref();
                let (r, s) = signature.split_at(signature.len() / 2);
                let value = strings(&[&mpint(r), &mpint(s)]);
                Some(strings(&[key_type, &value]))
            }
            Self::Rsa(pair) => {
                let mut value = vec![0; pair.public_modulus_len()];
                pair.sign(&RSA_PKCS1_SHA512, &random, data, &mut value)
                    .ok()?;
                Some(strings(&[b"rsa-sha2-512", &value]))
            }
        }
    }
}

fn parse_ed25519(mut key: SshReader) -> Option<Ed25519KeyPair> {
    let point = key.string()?;
    let seed = key.string()?.get(..ED25519_SEED_BYTES)?;
    Ed25519KeyPair::from_seed_and_public_key(seed, point).ok()
}

fn parse_ecdsa(curve: &Curve, mut key: SshReader) -> Option<EcdsaKeyPair> {
    let _curve_name = key.string()?;
    let point = key.string()?;
    let scalar = padded(key.mpint()?, curve.width)?;
    EcdsaKeyPair::from_private_key_and_public_key(curve.algorithm, &scalar, point).ok()
}

fn parse_rsa(mut key: SshReader) -> Option<RsaKeyPair> {
    let n = key.mpint()?;
    let e = key.mpint()?;
    let d = key.mpint()?;
    let q_inverse = key.mpint()?;
    let p = key.mpint()?;
    let q = key.mpint()?;
    let components = KeyPairComponents {
        public_key: PublicKeyComponents { n, e },
        d,
        p,
        q,
        dP: &crt_exponent(d, p)?,
        dQ: &crt_exponent(d, q)?,
        qInv: q_inverse,
    };
    RsaKeyPair::from_components(&components).ok()
}

/// `d mod (prime - 1)`, which aws-lc wants and OpenSSH leaves out.
fn crt_exponent(d: &[u8], prime: &[u8]) -> Option<Vec<u8>> {
    // No real prime is this short, and a 0 or a 1 would make the arithmetic panic.
    if prime.len() <= 1 {
        return None;
    }
    let modulus = BigUint::from_bytes_be(prime) - 1u8;
    Some((BigUint::from_bytes_be(d) % modulus).to_bytes_be())
}
