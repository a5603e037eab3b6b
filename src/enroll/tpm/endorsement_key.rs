//! The public part of a TPM's endorsement key, and the template that makes one.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::PublicKeyComponents;
use tpm2_protocol::basic::TpmHandle;
use tpm2_protocol::data::{
    Tpm2bPublic, TpmAlgId, TpmEccCurve, TpmaObject, TpmsEccParms, TpmsEccPoint, TpmsRsaParms,
    TpmtPublic, TpmtRsaScheme, TpmtSymDef, TpmuAsymScheme, TpmuPublicId, TpmuPublicParms,
    TpmuSymKeyBits, TpmuSymMode,
};
use tpm2_protocol::{TpmResult, TpmUnmarshal};

use crate::attest::number::unpadded;
use crate::attest::tpm::{P256, P384};

const RSA_BITS: u16 = 2048;
const RSA_BYTES: usize = RSA_BITS as usize / 8;
const AES_BITS: u16 = 128;
/// How a TPM writes the usual exponent.
const DEFAULT_EXPONENT: u32 = 0;
const USUAL_EXPONENT: u32 = 65537;
/// The digest of the policy "PolicySecret with the endorsement hierarchy".
const ENDORSEMENT_POLICY: &[u8] = b"\x83\x71\x97\x67\x44\x84\xb3\xf8\x1a\x90\xcc\x8d\x46\xa5\xd7\x24\
                                    \xfd\x52\xd7\x6e\x06\x52\x0b\x64\xf2\xa1\xda\x1b\x33\x14\x69\xaa";

pub(in crate::enroll) struct EndorsementKey {
    /// Its SubjectPublicKeyInfo.
    pub key_info: Vec<u8>,
    pub handle: TpmHandle,
    /// It can be used with an empty password, and needs no policy session.
    pub takes_password: bool,
}

impl EndorsementKey {
    /// From bytes that start with a TPM2B_PUBLIC. `None` unless that is a storage key of RSA-2048,
    /// P-256 or P-384.
    pub(in crate::enroll) fn read(handle: TpmHandle, bytes: &[u8]) -> Option<Self> {
        let public = Tpm2bPublic::unmarshal(bytes).ok()?.0.inner;
        let key_info = match (&public.parameters, &public.unique) {
            (TpmuPublicParms::Rsa(rsa), TpmuPublicId::Rsa(modulus)) => rsa_key_info(rsa, modulus)?,
            (TpmuPublicParms::Ecc(ecc), TpmuPublicId::Ecc(point)) => ecc_key_info(ecc, point)?,
            _ => return None,
        };
        Some(Self {
            key_info,
            handle,
            takes_password: public
                .object_attributes
                .contains(TpmaObject::USER_WITH_AUTH),
        })
    }
}

/// Only a storage key can open a credential. It has a cipher, and no scheme of its own.
fn is_storage_key(cipher: &TpmtSymDef, scheme: TpmAlgId) -> bool {
    cipher.algorithm != TpmAlgId::Null && scheme == TpmAlgId::Null
}

fn rsa_key_info(rsa: &TpmsRsaParms, modulus: &[u8]) -> Option<Vec<u8>> {
    if !is_storage_key(&rsa.symmetric, rsa.scheme.scheme) || rsa.key_bits.value() != RSA_BITS {
        return None;
    }
    let exponent = match rsa.exponent.value() {
        DEFAULT_EXPONENT => USUAL_EXPONENT,
        exponent => exponent,
    };
    let exponent = exponent.to_be_bytes();
    let key = PublicKeyComponents {
        n: modulus,
        e: unpadded(&exponent),
    };
    Some(key.as_der().ok()?.as_ref().into())
}

fn ecc_key_info(ecc: &TpmsEccParms, point: &TpmsEccPoint) -> Option<Vec<u8>> {
    if !is_storage_key(&ecc.symmetric, ecc.scheme.scheme) || ecc.kdf.scheme != TpmAlgId::Null {
        return None;
    }
    match ecc.curve_id {
        TpmEccCurve::NistP256 => P256.key_info(&point.x, &point.y),
        TpmEccCurve::NistP384 => P384.key_info(&point.x, &point.y),
        _ => None,
    }
}

/// The maker's template or else the default one, with any nonce at the start of its `unique`.
pub(super) fn stored_template(
    template: Option<&[u8]>,
    nonce: Option<&[u8]>,
) -> TpmResult<Tpm2bPublic> {
    let mut inner = match template {
        Some(bytes) => TpmtPublic::unmarshal(bytes)?.0,
        None => default_template()?.inner,
    };
    if let Some(nonce) = nonce {
        let mut unique = nonce.to_vec();
        unique.resize(RSA_BYTES, 0);
        inner.unique = TpmuPublicId::Rsa(unique.as_slice().try_into()?);
    }
    Ok(Tpm2bPublic { inner })
}

/// The TCG's default template, L-1. From it a TPM makes the same key each time.
pub(super) fn default_template() -> TpmResult<Tpm2bPublic> {
    let parameters = TpmsRsaParms {
        symmetric: TpmtSymDef {
            algorithm: TpmAlgId::Aes,
            key_bits: TpmuSymKeyBits::Aes(AES_BITS.into()),
            mode: TpmuSymMode::Aes(TpmAlgId::Cfb),
        },
        scheme: TpmtRsaScheme {
            scheme: TpmAlgId::Null,
            details: TpmuAsymScheme::Null,
        },
        key_bits: RSA_BITS.into(),
        exponent: DEFAULT_EXPONENT.into(),
    };
    let inner = TpmtPublic {
        object_type: TpmAlgId::Rsa,
        name_alg: TpmAlgId::Sha256,
        object_attributes: TpmaObject::FIXED_TPM
            | TpmaObject::FIXED_PARENT
            | TpmaObject::SENSITIVE_DATA_ORIGIN
            | TpmaObject::ADMIN_WITH_POLICY
            | TpmaObject::RESTRICTED
            | TpmaObject::DECRYPT,
        auth_policy: ENDORSEMENT_POLICY.try_into()?,
        parameters: TpmuPublicParms::Rsa(parameters),
        unique: TpmuPublicId::Rsa([0; RSA_BYTES].as_slice().try_into()?),
    };
    Ok(Tpm2bPublic { inner })
}
