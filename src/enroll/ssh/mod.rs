//! Proves with an OpenSSH host key. Nothing of the private key is ever shown.

mod private_key;

use std::path::Path;

use jiff::Timestamp;
use x509_parser::pem::parse_x509_pem;

use super::LocalError;
use crate::attest::ssh::SshProof;
use crate::attest::ssh::signature::make_blob;
use crate::attest::ssh::wire::SshReader;
use crate::model::{Fingerprint, KeyKind, MachineKey};
use crate::sources::read_text;
use crate::text::limits;
use private_key::PrivateKey;

/// Where the host key is looked for, in this order.
pub(super) const HOST_KEYS: [&str; 3] = [
    "/etc/ssh/ssh_host_ed25519_key",
    "/etc/ssh/ssh_host_ecdsa_key",
    "/etc/ssh/ssh_host_rsa_key",
];
const MAGIC: &[u8] = b"openssh-key-v1\0";

pub(crate) struct HostKey {
    /// The public key's blob.
    public: Vec<u8>,
    private: PrivateKey,
}

impl HostKey {
    pub(super) fn read(path: &Path) -> Result<Self, LocalError> {
        let text = read_text(path, limits::TOKEN_BYTES).map_err(LocalError::UnreadableHostKey)?;
        let key = match parse_x509_pem(text.as_bytes()) {
            Ok((_, pem)) => Self::parse(&pem.contents),
            Err(_) => None,
        };
        key.ok_or_else(|| LocalError::UnusableHostKey(path.into()))
    }

    /// Reads the format of OpenSSH's PROTOCOL.key, with one key and no passphrase.
    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        let mut file = SshReader(bytes.strip_prefix(MAGIC)?);
        let cipher = file.string()?;
        let _kdf = file.string()?;
        let _kdf_options = file.string()?;
        let key_count = file.u32()?;
        if cipher != b"none" || key_count != 1 {
            return None;
        }
        Some(Self {
            public: file.string()?.into(),
            private: PrivateKey::parse(SshReader(file.string()?))?,
        })
    }

    pub(super) fn machine_key(&self) -> MachineKey {
        MachineKey::of(KeyKind::Ssh, &self.public)
    }

    /// `None` if the key fails to sign.
    pub(super) fn prove(&self, request: Fingerprint, now: Timestamp) -> Option<SshProof> {
        let time = now.as_second();
        let statement = SshProof::statement(request, time);
        let sign = |data: &[u8]| self.private.sign(data);
        let signature = make_blob(&self.public, statement.as_bytes(), sign)?;
        Some(SshProof { time, signature })
    }
}
