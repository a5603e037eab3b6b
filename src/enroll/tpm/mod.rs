//! Proves with a TPM 2.0. Nothing is persisted in it, or left loaded.

mod commands;
mod device;
pub(super) mod endorsement_key;

use std::io;
use std::path::{Path, PathBuf};

use super::LocalError;
use crate::attest::Challenge;
use crate::attest::tpm::{Answer, Binder, TpmProof};
use crate::model::{Fingerprint, KeyKind, MachineKey};
use commands::{Origin, Tpm};

/// The kernel's resource manager for the first TPM.
pub(super) const DEVICE: &str = "/dev/tpmrm0";

#[derive(Debug, thiserror::Error)]
pub(crate) enum TpmError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("its reply is malformed, or its endorsement key is not RSA-2048, P-256 or P-384")]
    Malformed,
    #[error("the challenge is malformed")]
    BadChallenge,
    #[error("its endorsement hierarchy has a password; clear that, or use --method ssh")]
    Password,
    #[error("it refused command {command:#x} with code {code:#x}")]
    Refused { command: u32, code: u32 },
}

impl From<tpm2_protocol::TpmError> for TpmError {
    fn from(_: tpm2_protocol::TpmError) -> Self {
        Self::Malformed
    }
}

/// A TPM and one of its endorsement keys. The TPM is opened for each use, so that nothing stays loaded in
/// it while a request waits.
pub(crate) struct TpmKey {
    path: PathBuf,
    origin: Origin,
    /// The key's SubjectPublicKeyInfo.
    key_info: Vec<u8>,
}

impl TpmKey {
    /// Each different key that the TPM has. An inventory may list any of them.
    pub(super) fn read_all(path: &Path) -> Result<Vec<Self>, LocalError> {
        let mut keys: Vec<Self> = Vec::new();
        for origin in Origin::ALL {
            let key_info = match open(path)?.endorsement_key(origin) {
                Ok(Some(key)) => key.key_info,
                Ok(None) => continue,
                // It can make no key, but one that is persisted may need no password.
                Err(TpmError::Password) if !keys.is_empty() => continue,
                Err(error) => return Err(LocalError::UseTpm(path.into(), error)),
            };
            if keys.iter().all(|key| key.key_info != key_info) {
                keys.push(Self {
                    path: path.into(),
                    origin,
                    key_info,
                });
            }
        }
        Ok(keys)
    }

    pub(super) fn machine_key(&self) -> MachineKey {
        MachineKey::of(KeyKind::Tpm, &self.key_info)
    }

    pub(super) fn prove(&self, answer: Option<&Answer>) -> TpmProof {
        TpmProof {
            key_info: self.key_info.clone(),
            answer: answer.cloned(),
        }
    }

    /// The secret in a challenge. The TPM gives it only if the challenge was made for this request.
    pub(super) fn open_challenge(
        &self,
        challenge: &Challenge,
        request: Fingerprint,
    ) -> Result<Vec<u8>, LocalError> {
        open(&self.path)?
            .activate_credential(self.origin, &challenge.credential, &Binder::of(request))
            .map_err(|error| LocalError::AnswerChallenge(self.path.clone(), error))
    }
}

fn open(path: &Path) -> Result<Tpm, LocalError> {
    Tpm::open(path).map_err(|error| LocalError::OpenTpm(path.into(), error))
}
