//! The nine commands that a proof needs of a TPM. Of a reply only the fields that are used are
//! read, so that a TPM is not refused for the rest.

use std::io;
use std::path::Path;

use tpm2_protocol::TpmUnmarshal;
use tpm2_protocol::basic::{TpmHandle, TpmUint32};
use tpm2_protocol::data::{
    Tpm2bDigest, Tpm2bEncryptedSecret, Tpm2bIdObject, Tpm2bMaxNvBuffer, Tpm2bNvPublic, Tpm2bPublic,
    Tpm2bSensitive, TpmAlgId, TpmRh, TpmSe, TpmaNv, TpmaSession, TpmsAuthCommand, TpmtPublic,
    TpmtSensitive, TpmtSymDef,
};
use tpm2_protocol::frame::{
    TpmActivateCredentialCommand, TpmCreatePrimaryCommand, TpmFlushContextCommand, TpmFrame,
    TpmLoadExternalCommand, TpmNvReadCommand, TpmNvReadPublicCommand, TpmPolicySecretCommand,
    TpmReadPublicCommand, TpmStartAuthSessionCommand,
};

use super::TpmError;
use super::device::Device;
use super::endorsement_key::{EndorsementKey, default_template, stored_template};
use crate::attest::tpm::Binder;

const NULL: TpmHandle = TpmHandle::new(TpmRh::Null as u32);
const ENDORSEMENT: TpmHandle = TpmHandle::new(TpmRh::Endorsement as u32);
/// The session that gives a password, which here is always empty.
const PASSWORD: TpmHandle = TpmHandle::new(TpmRh::Pw as u32);
/// Where a maker stores the nonce, and the template, of an RSA-2048 key that is not the default one.
const STORED_NONCE: TpmHandle = TpmHandle::new(0x01c0_0003);
const STORED_TEMPLATE: TpmHandle = TpmHandle::new(0x01c0_0004);
/// TPM_RC_HANDLE, for the first handle.
const NOTHING_THERE: u32 = 0x18b;
/// TPM_RC_BAD_AUTH, for the first session.
const WRONG_PASSWORD: u32 = 0x9a2;
/// The shortest nonce that a TPM takes. The session protects nothing, so it need not be random.
const NONCE: &[u8] = &[0; 16];

/// Where an endorsement key comes from.
#[derive(Clone, Copy)]
pub(super) enum Origin {
    Persisted(u32),
    DefaultTemplate,
    StoredTemplate,
}

impl Origin {
    /// In the order in which the keys are tried. Makers persist RSA-2048, P-256 and P-384 keys at the
    /// first three handles, and some tools at the last two.
    pub(super) const ALL: [Self; 7] = [
        Self::Persisted(0x8101_0001),
        Self::Persisted(0x8101_0002),
        Self::Persisted(0x8101_0016),
        Self::DefaultTemplate,
        Self::StoredTemplate,
        Self::Persisted(0x8101_0003),
        Self::Persisted(0x8101_000a),
    ];
}

pub(super) struct Tpm {
    device: Device,
    /// Objects and sessions, which are flushed on drop.
    loaded: Vec<TpmHandle>,
}

impl Tpm {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            device: Device::open(path)?,
            loaded: Vec::new(),
        })
    }

    /// `None` if there is no usable key.
    pub(super) fn endorsement_key(
        &mut self,
        origin: Origin,
    ) -> Result<Option<EndorsementKey>, TpmError> {
        let template = match origin {
            Origin::Persisted(handle) => return self.read_key(handle.into()),
            Origin::DefaultTemplate => default_template()?,
            Origin::StoredTemplate => {
                let template = self.read_stored(STORED_TEMPLATE)?;
                let nonce = self.read_stored(STORED_NONCE)?;
                if template.is_none() && nonce.is_none() {
                    return Ok(None);
                }
                stored_template(template.as_deref(), nonce.as_deref())?
            }
        };
        self.create_key(template).map(Some)
    }

    /// The secret in a credential that was made for this TPM and this binder.
    pub(super) fn activate_credential(
        &mut self,
        origin: Origin,
        credential: &[u8],
        binder: &Binder,
    ) -> Result<Vec<u8>, TpmError> {
        let key = self.endorsement_key(origin)?.ok_or(TpmError::Malformed)?;
        let binder = self.load_binder(binder)?;
        let key_session = if key.takes_password {
            PASSWORD
        } else {
            self.endorsement_session()?
        };
        let (credential_blob, secret) = split(credential).ok_or(TpmError::BadChallenge)?;
        let command = TpmActivateCredentialCommand {
            handles: [binder, key.handle],
            credential_blob,
            secret,
        };
        let sessions = [authorize(PASSWORD), authorize(key_session)];
        let reply = self.device.call(&command, &sessions)?;
        let (secret, _) = Tpm2bDigest::unmarshal(parameters(&reply)?)?;
        Ok(secret.to_vec())
    }

    /// `None` if the handle holds nothing, or no usable key.
    fn read_key(&mut self, handle: TpmHandle) -> Result<Option<EndorsementKey>, TpmError> {
        let command = TpmReadPublicCommand { handles: [handle] };
        let reply = self.look_up(&command)?;
        Ok(reply.and_then(|reply| EndorsementKey::read(handle, &reply)))
    }

    /// What an NV index holds, if it is defined and has been written.
    fn read_stored(&mut self, index: TpmHandle) -> Result<Option<Vec<u8>>, TpmError> {
        let Some(reply) = self.look_up(&TpmNvReadPublicCommand { handles: [index] })? else {
            return Ok(None);
        };
        let public = Tpm2bNvPublic::unmarshal(&reply)?.0.inner;
        if !public
            .attributes
            .contains(TpmaNv::WRITTEN | TpmaNv::AUTHREAD)
        {
            return Ok(None);
        }
        let command = TpmNvReadCommand {
            handles: [index, index],
            size: public.data_size,
            offset: Default::default(),
        };
        let reply = self.device.call(&command, &[authorize(PASSWORD)])?;
        let (bytes, _) = Tpm2bMaxNvBuffer::unmarshal(parameters(&reply)?)?;
        Ok(Some(bytes.to_vec()))
    }

    /// `None` only if the TPM says that the handle holds nothing. A busy one has not said so.
    fn look_up(&mut self, command: &impl TpmFrame) -> Result<Option<Vec<u8>>, TpmError> {
        match self.device.call(command, &[]) {
            Err(TpmError::Refused { code, .. }) if code == NOTHING_THERE => Ok(None),
            reply => reply.map(Some),
        }
    }

    fn create_key(&mut self, template: Tpm2bPublic) -> Result<EndorsementKey, TpmError> {
        let reply = self.call_as_endorser(&TpmCreatePrimaryCommand {
            handles: [ENDORSEMENT],
            in_sensitive: Default::default(),
            in_public: template,
            outside_info: Default::default(),
            creation_pcr: Default::default(),
        })?;
        let (handle, rest) = self.take_handle(&reply)?;
        EndorsementKey::read(handle, parameters(rest)?).ok_or(TpmError::Malformed)
    }

    fn load_binder(&mut self, binder: &Binder) -> Result<TpmHandle, TpmError> {
        let (sensitive, _) = TpmtSensitive::unmarshal(&binder.sensitive())?;
        let (public, _) = TpmtPublic::unmarshal(&binder.public())?;
        let command = TpmLoadExternalCommand {
            handles: [],
            in_private: Tpm2bSensitive { inner: sensitive },
            in_public: Tpm2bPublic { inner: public },
            hierarchy: TpmRh::Null,
        };
        let reply = self.device.call(&command, &[])?;
        let (handle, _) = self.take_handle(&reply)?;
        Ok(handle)
    }

    /// A session that satisfies the policy of the TCG's endorsement keys.
    fn endorsement_session(&mut self) -> Result<TpmHandle, TpmError> {
        let start = TpmStartAuthSessionCommand {
            handles: [NULL, NULL],
            nonce_caller: NONCE.try_into()?,
            encrypted_salt: Default::default(),
            session_type: TpmSe::Policy,
            symmetric: TpmtSymDef {
                algorithm: TpmAlgId::Null,
                ..Default::default()
            },
            auth_hash: TpmAlgId::Sha256,
        };
        let reply = self.device.call(&start, &[])?;
        let (session, _) = self.take_handle(&reply)?;
        self.call_as_endorser(&TpmPolicySecretCommand {
            handles: [ENDORSEMENT, session],
            nonce_tpm: Default::default(),
            cp_hash_a: Default::default(),
            policy_ref: Default::default(),
            expiration: Default::default(),
        })?;
        Ok(session)
    }

    /// Sends a command that needs the endorsement hierarchy's password, which must be empty.
    fn call_as_endorser(&mut self, command: &impl TpmFrame) -> Result<Vec<u8>, TpmError> {
        match self.device.call(command, &[authorize(PASSWORD)]) {
            Err(TpmError::Refused { code, .. }) if code == WRONG_PASSWORD => {
                Err(TpmError::Password)
            }
            result => result,
        }
    }

    /// Gives the handle that a reply starts with, and the rest. The handle is flushed on drop.
    fn take_handle<'a>(&mut self, reply: &'a [u8]) -> Result<(TpmHandle, &'a [u8]), TpmError> {
        let (handle, rest) = TpmHandle::unmarshal(reply)?;
        self.loaded.push(handle);
        Ok((handle, rest))
    }
}

impl Drop for Tpm {
    fn drop(&mut self) {
        for &flush_handle in &self.loaded {
            let command = TpmFlushContextCommand {
                handles: [],
                flush_handle,
            };
            _ = self.device.call(&command, &[]);
        }
    }
}

/// Uses a session, with no nonce and an empty password, and leaves it open.
fn authorize(session_handle: TpmHandle) -> TpmsAuthCommand {
    TpmsAuthCommand {
        session_handle,
        nonce: Default::default(),
        session_attributes: TpmaSession::CONTINUE_SESSION,
        hmac: Default::default(),
    }
}

/// Skips the size that a reply with sessions has before its parameters.
fn parameters(reply: &[u8]) -> Result<&[u8], TpmError> {
    let (_size, parameters) = TpmUint32::unmarshal(reply)?;
    Ok(parameters)
}

/// The two parts of what MakeCredential gives.
fn split(credential: &[u8]) -> Option<(Tpm2bIdObject, Tpm2bEncryptedSecret)> {
    let (blob, rest) = Tpm2bIdObject::unmarshal(credential).ok()?;
    let (secret, rest) = Tpm2bEncryptedSecret::unmarshal(rest).ok()?;
    rest.is_empty().then_some((blob, secret))
}
