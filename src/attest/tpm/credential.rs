//! MakeCredential, from part 1 of the TPM 2.0 library specification: seals a secret so that only
//! one TPM can open it, and only for one request.

use aws_lc_rs::agreement::{self, ECDH_P256, ECDH_P384, EphemeralPrivateKey, UnparsedPublicKey};
use aws_lc_rs::cipher::{
    self, AES_128, AES_256, EncryptingKey, EncryptionContext, UnboundCipherKey,
};
use aws_lc_rs::kdf::{self, KbkdfCtrHmacAlgorithmId, SskdfDigestAlgorithmId};
use aws_lc_rs::rsa::{OAEP_SHA256_MGF1SHA256, OaepPublicEncryptingKey, PublicEncryptingKey};
use aws_lc_rs::{hmac, rand};

use super::Binder;
use crate::attest::number::padded;

// The specification's labels for what is derived.
const IDENTITY: &[u8] = b"IDENTITY\0";
const STORAGE: &[u8] = b"STORAGE\0";
const INTEGRITY: &[u8] = b"INTEGRITY\0";

const RSA_BITS: usize = 2048;
const ZERO_IV: [u8; 16] = [0; 16];

/// The algorithms that go with a kind of endorsement key, as the TCG's templates have them.
pub(crate) struct Suite {
    /// The bytes of the hash, and of a coordinate.
    width: usize,
    hmac: hmac::Algorithm,
    kdf_a: KbkdfCtrHmacAlgorithmId,
    kdf_e: SskdfDigestAlgorithmId,
    aes: &'static cipher::Algorithm,
    aes_key_bytes: usize,
    curve: &'static agreement::Algorithm,
    /// The curve's SubjectPublicKeyInfo, up to the coordinates.
    prefix: &'static [u8],
}

/// RSA-2048 has the same hash and cipher.
pub(crate) static P256: Suite = Suite {
    width: 32,
    hmac: hmac::HMAC_SHA256,
    kdf_a: KbkdfCtrHmacAlgorithmId::Sha256,
    kdf_e: SskdfDigestAlgorithmId::Sha256,
    aes: &AES_128,
    aes_key_bytes: 16,
    curve: &ECDH_P256,
    prefix: b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\
              \x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00\x04",
};

pub(crate) static P384: Suite = Suite {
    width: 48,
    hmac: hmac::HMAC_SHA384,
    kdf_a: KbkdfCtrHmacAlgorithmId::Sha384,
    kdf_e: SskdfDigestAlgorithmId::Sha384,
    aes: &AES_256,
    aes_key_bytes: 32,
    curve: &ECDH_P384,
    prefix: b"\x30\x76\x30\x10\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\
              \x06\x05\x2b\x81\x04\x00\x22\x03\x62\x00\x04",
};

/// What the keys that protect the secret are derived from.
struct Seed {
    plain: Vec<u8>,
    /// What gives the seed to the holder of the endorsement key, and to nobody else.
    sealed: Vec<u8>,
}

/// Gives a TPM2B_ID_OBJECT and then a TPM2B_ENCRYPTED_SECRET. `None` unless the key is RSA-2048,
/// P-256 or P-384.
pub(super) fn make_credential(key_info: &[u8], secret: &[u8], binder: &Binder) -> Option<Vec<u8>> {
    for suite in [&P256, &P384] {
        if key_info.starts_with(suite.prefix) {
            return suite.seal(secret, &suite.ecdh_seed(key_info)?, binder);
        }
    }
    P256.seal(secret, &rsa_seed(key_info)?, binder)
}

impl Suite {
    /// The SubjectPublicKeyInfo of a point.
    pub(crate) fn key_info(&self, x: &[u8], y: &[u8]) -> Option<Vec<u8>> {
        let x = padded(x, self.width)?;
        let y = padded(y, self.width)?;
        Some([self.prefix, &x, &y].concat())
    }

    /// Encrypts the secret, and authenticates it together with the binder's name.
    fn seal(&self, secret: &[u8], seed: &Seed, binder: &Binder) -> Option<Vec<u8>> {
        let name = binder.name();

        let aes_key = self.derive(seed, STORAGE, &name, self.aes_key_bytes)?;
        let aes_key = UnboundCipherKey::new(self.aes, &aes_key).ok()?;
        let mut encrypted = sized(secret);
        EncryptingKey::cfb128(aes_key)
            .ok()?
            .less_safe_encrypt(&mut encrypted, EncryptionContext::Iv128(ZERO_IV.into()))
            .ok()?;

        let hmac_key = self.derive(seed, INTEGRITY, &[], self.width)?;
        let hmac_key = hmac::Key::new(self.hmac, &hmac_key);
        let tag = hmac::sign(&hmac_key, &[&encrypted[..], &name].concat());

        let id_object = [sized(tag.as_ref()), encrypted].concat();
        Some([sized(&id_object), sized(&seed.sealed)].concat())
    }

    /// Agrees on a seed with the endorsement key. What is sent is our throw-away public point.
    fn ecdh_seed(&self, key_info: &[u8]) -> Option<Seed> {
        let their_x = key_info.strip_prefix(self.prefix)?.get(..self.width)?;
        let theirs = UnparsedPublicKey::new(self.curve, key_info);
        let ours = EphemeralPrivateKey::generate(self.curve, &rand::SystemRandom::new()).ok()?;
        let our_point = ours.compute_public_key().ok()?;
        let (_format, coordinates) = our_point.as_ref().split_first()?;
        let (our_x, our_y) = coordinates.split_at_checked(self.width)?;

        let hash = kdf::get_sskdf_digest_algorithm(self.kdf_e)?;
        let info = [IDENTITY, our_x, their_x].concat();
        let mut plain = vec![0; self.width];
        let derive =
            |shared: &[u8]| kdf::sskdf_digest(hash, shared, &info, &mut plain).map_err(drop);
        agreement::agree_ephemeral(ours, theirs, (), derive).ok()?;
        Some(Seed {
            plain,
            sealed: [sized(our_x), sized(our_y)].concat(),
        })
    }

    /// The specification's KDFa.
    fn derive(&self, seed: &Seed, label: &[u8], context: &[u8], bytes: usize) -> Option<Vec<u8>> {
        let algorithm = kdf::get_kbkdf_ctr_hmac_algorithm(self.kdf_a)?;
        let bits = bytes as u32 * u8::BITS;
        let info = [label, context, &bits.to_be_bytes()].concat();
        let mut key = vec![0; bytes];
        kdf::kbkdf_ctr_hmac(algorithm, &seed.plain, &info, &mut key).ok()?;
        Some(key)
    }
}

/// Draws a seed, and encrypts it to the endorsement key.
fn rsa_seed(key_info: &[u8]) -> Option<Seed> {
    let key = PublicEncryptingKey::from_der(key_info).ok()?;
    if key.key_size_bits() != RSA_BITS {
        return None;
    }
    let key = OaepPublicEncryptingKey::new(key).ok()?;
    let plain = random()?.to_vec();
    let mut sealed = vec![0; key.ciphertext_size()];
    key.encrypt(&OAEP_SHA256_MGF1SHA256, &plain, &mut sealed, Some(IDENTITY))
        .ok()?;
    Some(Seed { plain, sealed })
}

pub(crate) fn random() -> Option<[u8; 32]> {
    let mut bytes = [0; 32];
    rand::fill(&mut bytes).ok()?;
    Some(bytes)
}

/// A TPM2B: the bytes after their length.
pub(super) fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}
