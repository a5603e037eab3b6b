//! Verifies a request's self-signature with aws-lc-rs, which unlike x509-parser pairs every curve
//! with every hash, as the API server does.

use aws_lc_rs::signature::{self as aws, UnparsedPublicKey, VerificationAlgorithm};
use x509_parser::asn1_rs::oid;

use super::Malformed;
use super::der::*;
use crate::text::limits;

const RSA: &[u8] = &oid!(raw 1.2.840.113549.1.1.1);
const EC: &[u8] = &oid!(raw 1.2.840.10045.2.1);
const ED25519: &[u8] = &oid!(raw 1.3.101.112);
const ML_DSA_44: &[u8] = &oid!(raw 2.16.840.1.101.3.4.3.17);
const ML_DSA_65: &[u8] = &oid!(raw 2.16.840.1.101.3.4.3.18);
const ML_DSA_87: &[u8] = &oid!(raw 2.16.840.1.101.3.4.3.19);
const P224: &[u8] = &oid!(raw 1.3.132.0.33);
const P256: &[u8] = &oid!(raw 1.2.840.10045.3.1.7);
const P384: &[u8] = &oid!(raw 1.3.132.0.34);
const P521: &[u8] = &oid!(raw 1.3.132.0.35);
const RSA_PSS: &[u8] = &oid!(raw 1.2.840.113549.1.1.10);

#[derive(Clone, Copy)]
enum Key<'a> {
    Rsa {
        bits: usize,
    },
    Curve(&'a [u8]),
    /// Ed25519 or ML-DSA, where one OID names both the key and its signature.
    Pure(&'a [u8]),
}

#[derive(Clone, Copy, PartialEq)]
enum Hash {
    Md5,
    Sha1,
    Sha256,
    Sha384,
    Sha512,
}

#[derive(Clone, Copy)]
enum Scheme {
    Pkcs1(Hash),
    Pss(Hash),
    Ecdsa(Hash),
    Pure(&'static [u8]),
}

const SCHEMES: [(&[u8], Scheme); 14] = [
    (&oid!(raw 1.2.840.10045.4.3.2), Scheme::Ecdsa(Hash::Sha256)),
    (&oid!(raw 1.2.840.10045.4.3.3), Scheme::Ecdsa(Hash::Sha384)),
    (&oid!(raw 1.2.840.10045.4.3.4), Scheme::Ecdsa(Hash::Sha512)),
    (&oid!(raw 1.2.840.10045.4.1), Scheme::Ecdsa(Hash::Sha1)),
    (
        &oid!(raw 1.2.840.113549.1.1.11),
        Scheme::Pkcs1(Hash::Sha256),
    ),
    (
        &oid!(raw 1.2.840.113549.1.1.12),
        Scheme::Pkcs1(Hash::Sha384),
    ),
    (
        &oid!(raw 1.2.840.113549.1.1.13),
        Scheme::Pkcs1(Hash::Sha512),
    ),
    (&oid!(raw 1.2.840.113549.1.1.5), Scheme::Pkcs1(Hash::Sha1)),
    (&oid!(raw 1.3.14.3.2.29), Scheme::Pkcs1(Hash::Sha1)),
    (&oid!(raw 1.2.840.113549.1.1.4), Scheme::Pkcs1(Hash::Md5)),
    (ED25519, Scheme::Pure(ED25519)),
    (ML_DSA_44, Scheme::Pure(ML_DSA_44)),
    (ML_DSA_65, Scheme::Pure(ML_DSA_65)),
    (ML_DSA_87, Scheme::Pure(ML_DSA_87)),
];

const PSS_HASHES: [(&[u8], Hash); 4] = [
    (&oid!(raw 1.3.14.3.2.26), Hash::Sha1),
    (&oid!(raw 2.16.840.1.101.3.4.2.1), Hash::Sha256),
    (&oid!(raw 2.16.840.1.101.3.4.2.2), Hash::Sha384),
    (&oid!(raw 2.16.840.1.101.3.4.2.3), Hash::Sha512),
];

/// Gives what is weak about the key or signature, if anything. A weak request that cannot be
/// verified passes here, since its weakness refuses it.
pub(super) fn verify(
    mut key_info: DerCursor,
    algorithm: DerCursor,
    signed: &[u8],
    signature: &[u8],
) -> Result<Option<String>, Malformed> {
    let (key_kind, key_bytes) = (key_info.take(SEQUENCE)?, key_info.bits()?);
    key_info.end()?;
    let (key, scheme) = (read_key(key_kind, key_bytes)?, read_scheme(algorithm)?);
    let weakness = weakness(key, scheme);
    match verifier(key, scheme) {
        Some(verifier) => UnparsedPublicKey::new(verifier, key_bytes)
            .verify(signed, signature)
            .map_err(|_| "its signature does not verify")?,
        None if weakness.is_some() => {}
        None => {
            return Err(
                "its signature algorithm does not fit its key, or its curve is unsupported".into(),
            );
        }
    }
    Ok(weakness)
}

fn read_key<'a>(mut kind: DerCursor<'a>, bytes: &[u8]) -> Result<Key<'a>, Malformed> {
    match kind.oid()? {
        EC => Ok(Key::Curve(kind.oid()?)),
        oid @ (ED25519 | ML_DSA_44 | ML_DSA_65 | ML_DSA_87) => Ok(Key::Pure(oid)),
        RSA => {
            let modulus = DerCursor::only(bytes, SEQUENCE)?.take(INTEGER)?.0;
            let mut digits = modulus.iter().skip_while(|byte| **byte == 0);
            let top = digits
                .next()
                .map_or(0, |byte| 8 - byte.leading_zeros() as usize);
            match top + 8 * digits.count() {
                bits if bits > limits::RSA_BITS => Err(Malformed(format!(
                    "its RSA key is larger than the limit of {} bits",
                    limits::RSA_BITS
                ))),
                bits => Ok(Key::Rsa { bits }),
            }
        }
        _ => Err("its key is not RSA, ECDSA, Ed25519 or ML-DSA".into()),
    }
}

fn read_scheme(mut algorithm: DerCursor) -> Result<Scheme, Malformed> {
    fn find<T: Copy>(table: &[(&[u8], T)], oid: &[u8]) -> Result<T, Malformed> {
        let row = table.iter().find(|(known, _)| *known == oid);
        Ok(row.ok_or("its signature algorithm is unknown")?.1)
    }

    match algorithm.oid()? {
        RSA_PSS => match algorithm.take(SEQUENCE)?.optional(CONTEXT_0)? {
            Some(mut hash) => find(&PSS_HASHES, hash.take(SEQUENCE)?.oid()?).map(Scheme::Pss),
            None => Ok(Scheme::Pss(Hash::Sha1)),
        },
        oid => find(&SCHEMES, oid),
    }
}

fn weakness(key: Key, scheme: Scheme) -> Option<String> {
    let hash = match scheme {
        Scheme::Pkcs1(hash) | Scheme::Pss(hash) | Scheme::Ecdsa(hash) => Some(hash),
        Scheme::Pure(_) => None,
    };
    match (key, hash) {
        (
            Key::Rsa {
                bits: bits @ ..2048,
            },
            _,
        ) => Some(format!("the key is RSA of {bits} bits")),
        (Key::Curve(P224), _) => {
            Some("the key is on P-224, which TLS in Kubernetes cannot use".into())
        }
        (_, Some(Hash::Sha1)) => Some("the signature uses SHA-1".into()),
        (_, Some(Hash::Md5)) => Some("the signature uses MD5".into()),
        _ => None,
    }
}

fn verifier(key: Key, scheme: Scheme) -> Option<&'static dyn VerificationAlgorithm> {
    use {Hash::*, Key::*, Scheme::*};

    Some(match (key, scheme) {
        (Curve(P256), Ecdsa(Sha1)) => &aws::ECDSA_P256_SHA1_ASN1,
        (Curve(P256), Ecdsa(Sha256)) => &aws::ECDSA_P256_SHA256_ASN1,
        (Curve(P256), Ecdsa(Sha384)) => &aws::ECDSA_P256_SHA384_ASN1,
        (Curve(P256), Ecdsa(Sha512)) => &aws::ECDSA_P256_SHA512_ASN1,
        (Curve(P384), Ecdsa(Sha256)) => &aws::ECDSA_P384_SHA256_ASN1,
        (Curve(P384), Ecdsa(Sha384)) => &aws::ECDSA_P384_SHA384_ASN1,
        (Curve(P384), Ecdsa(Sha512)) => &aws::ECDSA_P384_SHA512_ASN1,
        (Curve(P521), Ecdsa(Sha256)) => &aws::ECDSA_P521_SHA256_ASN1,
        (Curve(P521), Ecdsa(Sha384)) => &aws::ECDSA_P521_SHA384_ASN1,
        (Curve(P521), Ecdsa(Sha512)) => &aws::ECDSA_P521_SHA512_ASN1,
        (Rsa { bits: 1024.. }, Pkcs1(Sha1)) => &aws::RSA_PKCS1_1024_8192_SHA1_FOR_LEGACY_USE_ONLY,
        (Rsa { bits: 1024..2048 }, Pkcs1(Sha256)) => {
            &aws::RSA_PKCS1_1024_8192_SHA256_FOR_LEGACY_USE_ONLY
        }
        (Rsa { bits: 2048.. }, Pkcs1(Sha256)) => &aws::RSA_PKCS1_2048_8192_SHA256,
        (Rsa { bits: 2048.. }, Pkcs1(Sha384)) => &aws::RSA_PKCS1_2048_8192_SHA384,
        (Rsa { bits: 2048.. }, Pkcs1(Sha512)) => &aws::RSA_PKCS1_2048_8192_SHA512,
        (Rsa { bits: 2048.. }, Pss(Sha256)) => &aws::RSA_PSS_2048_8192_SHA256,
        (Rsa { bits: 2048.. }, Pss(Sha384)) => &aws::RSA_PSS_2048_8192_SHA384,
        (Rsa { bits: 2048.. }, Pss(Sha512)) => &aws::RSA_PSS_2048_8192_SHA512,
        (Key::Pure(ED25519), Scheme::Pure(ED25519)) => &aws::ED25519,
        (Key::Pure(ML_DSA_44), Scheme::Pure(ML_DSA_44)) => &aws::ML_DSA_44,
        (Key::Pure(ML_DSA_65), Scheme::Pure(ML_DSA_65)) => &aws::ML_DSA_65,
        (Key::Pure(ML_DSA_87), Scheme::Pure(ML_DSA_87)) => &aws::ML_DSA_87,
        _ => return None,
    })
}
