//! MakeCredential, from part 1 of the TPM 2.0 library specification: a secret that only one TPM can open, and only
//! for one request.

use aws_lc_rs::agreement::{self, ECDH_P256, ECDH_P384, EphemeralPrivateKey, UnparsedPublicKey};
use aws_lc_rs::cipher::{
    self, AES_128, AES_256, EncryptingKey, EncryptionContext, UnboundCipherKey,
};
use aws_lc_rs::kdf::{self, KbkdfCtrHmacAlgorithmId, SskdfDigestAlgorithmId};
use aws_lc_rs::rsa::{OAEP_SHA256_MGF1SHA256, OaepPublicEncryptingKey, PublicEncryptingKey};
use aws_lc_rs::{hmac, rand};

use super::wire::{padded, sized};
use crate::model::Fingerprint;

const IDENTITY: &[u8] = b"IDENTITY\0";
const KEYED_HASH: [u8; 2] = [0, 0x08];
const SHA256: [u8; 2] = [0, 0x0b];

/// What goes with a kind of endorsement key, as the TCG's templates have it.
pub struct Suite {
    /// The bytes of the hash, and of a coordinate.
    width: usize,
    hmac: hmac::Algorithm,
    kdf_a: KbkdfCtrHmacAlgorithmId,
    kdf_e: SskdfDigestAlgorithmId,
    aes: (&'static cipher::Algorithm, usize),
    curve: &'static agreement::Algorithm,
    /// The curve's SubjectPublicKeyInfo, up to the coordinates.
    prefix: &'static [u8],
}

/// RSA-2048 has the same hash and cipher.
pub static P256: Suite = Suite {
    width: 32,
    hmac: hmac::HMAC_SHA256,
    kdf_a: KbkdfCtrHmacAlgorithmId::Sha256,
    kdf_e: SskdfDigestAlgorithmId::Sha256,
    aes: (&AES_128, 16),
    curve: &ECDH_P256,
    prefix: b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00\x04",
};

pub static P384: Suite = Suite {
    width: 48,
    hmac: hmac::HMAC_SHA384,
    kdf_a: KbkdfCtrHmacAlgorithmId::Sha384,
    kdf_e: SskdfDigestAlgorithmId::Sha384,
    aes: (&AES_256, 32),
    curve: &ECDH_P384,
    prefix:
        b"\x30\x76\x30\x10\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x05\x2b\x81\x04\x00\x22\x03\x62\x00\x04",
};

/// The object that a challenge is addressed to, in place of an attestation key. Its name commits to the statement.
pub struct Binder(pub Fingerprint);

impl Binder {
    const SEED: [u8; 32] = [0; 32];

    /// Its TPMT_PUBLIC: `userWithAuth` and `noDA`, no policy, and the null scheme.
    pub fn public(&self) -> Vec<u8> {
        let unique = Fingerprint::of(&[Self::SEED, self.0.0].concat());
        [
            &KEYED_HASH[..],
            &SHA256,
            &0x440u32.to_be_bytes(),
            &sized(&[]),
            &[0, 0x10],
            &sized(&unique.0),
        ]
        .concat()
    }

    /// Its TPMT_SENSITIVE.
    pub fn sensitive(&self) -> Vec<u8> {
        [
            &KEYED_HASH[..],
            &sized(&[]),
            &sized(&Self::SEED),
            &sized(&self.0.0),
        ]
        .concat()
    }

    fn name(&self) -> Vec<u8> {
        [&SHA256[..], &Fingerprint::of(&self.public()).0].concat()
    }
}

impl Suite {
    /// The SubjectPublicKeyInfo of a point.
    pub fn key_info(&self, x: &[u8], y: &[u8]) -> Option<Vec<u8>> {
        Some(
            [
                self.prefix,
                &padded(x, self.width)?,
                &padded(y, self.width)?,
            ]
            .concat(),
        )
    }

    /// A seed, and what gives it to the holder of the key.
    fn agree(&self, key_info: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
        let (their_x, _) = key_info
            .strip_prefix(self.prefix)?
            .split_at_checked(self.width)?;
        let ours = EphemeralPrivateKey::generate(self.curve, &rand::SystemRandom::new()).ok()?;
        let point = ours.compute_public_key().ok()?;
        let (x, y) = point.as_ref().get(1..)?.split_at_checked(self.width)?;
        let (mut seed, hash) = (
            vec![0; self.width],
            kdf::get_sskdf_digest_algorithm(self.kdf_e)?,
        );
        let derive = |shared: &[u8]| {
            kdf::sskdf_digest(hash, shared, &[IDENTITY, x, their_x].concat(), &mut seed)
                .map_err(drop)
        };
        agreement::agree_ephemeral(
            ours,
            UnparsedPublicKey::new(self.curve, key_info),
            (),
            derive,
        )
        .ok()?;
        Some((seed, [sized(x), sized(y)].concat()))
    }

    fn derive(&self, seed: &[u8], label: &[u8], context: &[u8], bytes: usize) -> Option<Vec<u8>> {
        let (info, mut key) = (
            [label, context, &(8 * bytes as u32).to_be_bytes()].concat(),
            vec![0; bytes],
        );
        kdf::kbkdf_ctr_hmac(
            kdf::get_kbkdf_ctr_hmac_algorithm(self.kdf_a)?,
            seed,
            &info,
            &mut key,
        )
        .ok()
        .map(|()| key)
    }
}

/// The same for an RSA key.
fn encrypt_seed(key_info: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
    let key = PublicEncryptingKey::from_der(key_info)
        .ok()
        .filter(|key| key.key_size_bits() == 2048)?;
    let (key, seed, mut sealed) = (
        OaepPublicEncryptingKey::new(key).ok()?,
        random()?,
        vec![0; 256],
    );
    key.encrypt(&OAEP_SHA256_MGF1SHA256, &seed, &mut sealed, Some(IDENTITY))
        .ok()?;
    Some((seed.into(), sealed))
}

pub fn random() -> Option<[u8; 32]> {
    let mut bytes = [0; 32];
    rand::fill(&mut bytes).ok().map(|()| bytes)
}

/// TPM2B_ID_OBJECT and TPM2B_ENCRYPTED_SECRET. `None` unless the key is RSA-2048, P-256 or P-384.
pub fn make_credential(key_info: &[u8], secret: &[u8], binder: &Binder) -> Option<Vec<u8>> {
    let (suite, (seed, sealed)) = match [&P256, &P384]
        .into_iter()
        .find(|suite| key_info.starts_with(suite.prefix))
    {
        Some(suite) => (suite, suite.agree(key_info)?),
        None => (&P256, encrypt_seed(key_info)?),
    };
    let (name, mut identity, (aes, bytes)) = (binder.name(), sized(secret), suite.aes);
    let key = UnboundCipherKey::new(aes, &suite.derive(&seed, b"STORAGE\0", &name, bytes)?).ok()?;
    EncryptingKey::cfb128(key)
        .ok()?
        .less_safe_encrypt(&mut identity, EncryptionContext::Iv128([0; 16].into()))
        .ok()?;
    let key = hmac::Key::new(
        suite.hmac,
        &suite.derive(&seed, b"INTEGRITY\0", &[], suite.width)?,
    );
    let tag = hmac::sign(&key, &[&identity[..], &name].concat());
    Some(
        [
            sized(&[sized(tag.as_ref()), identity].concat()),
            sized(&sealed),
        ]
        .concat(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_binder_has_the_name_that_the_protocol_gives() {
        let name = "000bc74cb6bfb67fa62f756d7c81e713819d0af27ad258bdbae553f005e2d413dab4";
        assert_eq!(hex::encode(Binder(Fingerprint([0; 32])).name()), name);
    }
}
