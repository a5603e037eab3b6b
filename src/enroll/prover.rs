//! Finds what the machine can prove itself with, and puts each method behind one type.

use std::convert::Infallible;
use std::path::{Path, PathBuf};

use kube::Client;

use super::LocalError;
use super::address::Listener;
use super::ssh::{self, HostKey};
use super::tpm::{self, TpmKey};
use crate::attest::Challenge;
use crate::attest::tpm::Answer;
use crate::cluster::{CallError, Clock};
use crate::model::{Fingerprint, KeyKind, MachineKey, Method};

/// The kinds of key, in the order in which they are tried.
pub(crate) const STRONGEST_FIRST: [KeyKind; 2] = [KeyKind::Tpm, KeyKind::Ssh];

/// Where the machine's keys are.
#[derive(clap::Args)]
pub(crate) struct Keys {
    /// The TPM's device, or a software TPM's Unix socket [default: /dev/tpmrm0]
    #[arg(long, value_name = "DEVICE_OR_SOCKET", env = "CSR_WARDEN_TPM")]
    tpm: Option<PathBuf>,
    /// The private SSH host key [default: the first of Ed25519, ECDSA and RSA in /etc/ssh]
    #[arg(long, value_name = "FILE", env = "CSR_WARDEN_HOST_KEY")]
    host_key: Option<PathBuf>,
}

impl Keys {
    /// The provers for the `wanted` kind, or for all. If the user has named no key, one that does
    /// not work is passed over with a warning, as long as another does.
    pub(crate) fn provers(
        &self,
        wanted: Option<KeyKind>,
        warn: impl Fn(&str),
    ) -> Result<Vec<Prover>, LocalError> {
        let mut opened = Vec::new();
        for kind in STRONGEST_FIRST {
            if let Some(path) = self.path(kind, wanted) {
                opened.push(Prover::open(kind, path));
            }
        }
        if opened.is_empty() {
            return Err(match wanted {
                Some(KeyKind::Tpm) => LocalError::NoTpm,
                Some(KeyKind::Ssh) => LocalError::NoHostKey,
                None => LocalError::NoKeys,
            });
        }

        let may_skip = !self.names_any() && opened.iter().any(Result::is_ok);
        let mut provers = Vec::new();
        for result in opened {
            match result {
                Ok(found) => provers.extend(found),
                Err(error) if may_skip => warn(&error.to_string()),
                Err(error) => return Err(error),
            }
        }
        Ok(provers)
    }

    fn names_any(&self) -> bool {
        self.tpm.is_some() || self.host_key.is_some()
    }

    /// Where the key for `method` is, if that method is to be used.
    fn path(&self, kind: KeyKind, wanted: Option<KeyKind>) -> Option<&Path> {
        if wanted.is_some_and(|wanted| wanted != kind) {
            return None;
        }
        let (named, usual): (_, &[&str]) = match kind {
            KeyKind::Tpm => (&self.tpm, &[tpm::DEVICE]),
            KeyKind::Ssh => (&self.host_key, &ssh::HOST_KEYS),
        };
        if let Some(named) = named {
            return Some(named);
        }
        // To name one key and no method is to choose that key.
        if wanted.is_none() && self.names_any() {
            return None;
        }
        usual
            .iter()
            .copied()
            .map(Path::new)
            .find(|path| path.exists())
    }
}

/// Something that the machine can prove itself with.
pub(crate) enum Prover {
    Tpm(TpmKey),
    Ssh(HostKey),
    Address(Listener),
}

impl Prover {
    fn open(kind: KeyKind, path: &Path) -> Result<Vec<Self>, LocalError> {
        match kind {
            KeyKind::Tpm => Ok(TpmKey::read_all(path)?.into_iter().map(Self::Tpm).collect()),
            KeyKind::Ssh => Ok(vec![Self::Ssh(HostKey::read(path)?)]),
        }
    }

    pub(crate) async fn listening(port: u16) -> Result<Self, LocalError> {
        Listener::open(port).await.map(Self::Address)
    }

    pub(crate) fn key(&self) -> Option<MachineKey> {
        match self {
            Self::Tpm(key) => Some(key.machine_key()),
            Self::Ssh(key) => Some(key.machine_key()),
            Self::Address(_) => None,
        }
    }

    pub(super) fn method(&self) -> Method {
        self.key().map_or(Method::Address, MachineKey::method)
    }

    /// Answers the controller's calls, if this method has any.
    pub(super) async fn serve(&self) -> Infallible {
        match self {
            Self::Address(listener) => listener.serve().await,
            Self::Tpm(_) | Self::Ssh(_) => std::future::pending().await,
        }
    }

    /// The annotation that proves a request. `request` is the hash of its PKCS#10 DER.
    pub(super) async fn prove(
        &self,
        client: &Client,
        request: Fingerprint,
        answer: Option<&Answer>,
    ) -> Result<String, CallError> {
        match self {
            Self::Tpm(key) => Ok(key.prove(answer).to_annotation()),
            Self::Ssh(key) => {
                // A signature is good for five minutes by the API server's clock, not by ours.
                let now = Clock::of(client).await?.now();
                match key.prove(request, now) {
                    Some(proof) => Ok(proof.to_annotation()),
                    None => Err(CallError::without_reply("the host key failed to sign")),
                }
            }
            Self::Address(listener) => {
                let now = Clock::of(client).await?.now();
                Ok(listener.prove(request, now).to_annotation())
            }
        }
    }

    /// The secret in a challenge. `None` if this method answers none.
    pub(super) fn open_challenge(
        &self,
        challenge: &Challenge,
        request: Fingerprint,
    ) -> Result<Option<Vec<u8>>, LocalError> {
        match self {
            Self::Tpm(key) => key.open_challenge(challenge, request).map(Some),
            Self::Ssh(_) | Self::Address(_) => Ok(None),
        }
    }
}
