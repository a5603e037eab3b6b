//! The public keys by which an inventory knows a machine.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Fingerprint;
use crate::text::BadValue;

const SSH_TYPES: [&str; 5] = [
    "ssh-ed25519",
    "ecdsa-sha2-nistp256",
    "ecdsa-sha2-nistp384",
    "ecdsa-sha2-nistp521",
    "ssh-rsa",
];

/// How a machine proves which one it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Ssh,
    Tpm,
}

impl Method {
    pub const ALL: [Self; 2] = [Self::Ssh, Self::Tpm];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ssh => "ssh",
            Self::Tpm => "tpm",
        }
    }

    /// The machine's field that lists its keys.
    pub fn field(self) -> &'static str {
        match self {
            Self::Ssh => "sshHostKeys",
            Self::Tpm => "tpmEKs",
        }
    }

    /// The keys in one value of that field, which may hold several. A message never repeats a private key.
    pub fn read_keys(self, text: &str) -> Result<Vec<MachineKey>, BadValue> {
        let (digests, what, hint) = match self {
            Self::Ssh => (
                ssh_digests(text),
                "an SSH host key",
                "give a SHA256: fingerprint, or the whole line of a .pub file: Ed25519, ECDSA, or RSA of 2,048 bits or more",
            ),
            Self::Tpm => (
                tpm_digests(text),
                "a TPM's endorsement key",
                "give the hash that `csr-warden identify` prints, or the public key or EK certificate in PEM: RSA-2048, P-256 or P-384",
            ),
        };
        let digests = digests.filter(|all| !all.is_empty());
        let digests = digests.ok_or_else(|| {
            BadValue::new(
                if text.contains("PRIVATE KEY") {
                    "a private key"
                } else {
                    text
                },
                what,
                hint,
            )
        })?;
        Ok(digests
            .into_iter()
            .map(|digest| MachineKey {
                method: self,
                digest,
            })
            .collect())
    }
}

/// The SHA-256 of an SSH key's blob, or of an endorsement key's SubjectPublicKeyInfo.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MachineKey {
    pub method: Method,
    pub digest: Fingerprint,
}

impl MachineKey {
    pub fn of(method: Method, public: &[u8]) -> Self {
        Self {
            method,
            digest: Fingerprint::of(public),
        }
    }
}

/// As a machine file has it.
impl fmt::Display for MachineKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.method {
            Method::Ssh => write!(f, "SHA256:{}", STANDARD_NO_PAD.encode(self.digest.0)),
            Method::Tpm => self.digest.fmt(f),
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || c == ',' || c == ';')
        .filter(|word| !word.is_empty())
}

/// Takes lines as `.pub` files, `ssh-keyscan` and `ssh-keygen -l` have them. Each must hold a key.
fn ssh_digests(text: &str) -> Option<Vec<Fingerprint>> {
    let mut digests = Vec::new();
    for line in text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let (mut words, before) = (words(line), digests.len());
        while let Some(word) = words.next() {
            if let Some(digest) = word.strip_prefix("SHA256:") {
                digests.push(Fingerprint(
                    STANDARD_NO_PAD
                        .decode(digest.trim_end_matches('='))
                        .ok()?
                        .try_into()
                        .ok()?,
                ));
            } else if SSH_TYPES.contains(&word) {
                let blob = STANDARD.decode(words.next()?).ok()?;
                digests.push(is_usable(word, &blob).then(|| Fingerprint::of(&blob))?);
            } else if word == "@revoked" {
                return None;
            }
        }
        (digests.len() > before).then_some(())?;
    }
    Some(digests)
}

/// Whether the blob is whole, and no weak key.
fn is_usable(kind: &str, mut blob: &[u8]) -> bool {
    let mut parts = Vec::new();
    while let Some((length, rest)) = blob.split_first_chunk()
        && let Some((part, rest)) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)
    {
        parts.push(part);
        blob = rest;
    }
    let is_sound = match (kind, parts.as_slice()) {
        ("ssh-ed25519", [_, _]) => true,
        ("ssh-rsa", [_, _, modulus]) => modulus.len() > 256,
        (_, parts) => parts.len() == 3,
    };
    is_sound && blob.is_empty() && parts.first() == Some(&kind.as_bytes())
}

fn tpm_digests(text: &str) -> Option<Vec<Fingerprint>> {
    if !text.contains("-----BEGIN") {
        return words(text)
            .map(|word| word.replace(':', "").try_into().ok())
            .collect();
    }
    // The lengths of a SubjectPublicKeyInfo for P-256, P-384 and RSA-2048.
    let usable = |key: &[u8]| {
        [91, 120, 294]
            .contains(&key.len())
            .then(|| Fingerprint::of(key))
    };
    let digest = |pem: x509_parser::pem::Pem| match pem.label.as_str() {
        "PUBLIC KEY" => usable(&pem.contents),
        "CERTIFICATE" => usable(pem.parse_x509().ok()?.public_key().raw),
        _ => None,
    };
    x509_parser::pem::Pem::iter_from_buffer(text.trim().as_bytes())
        .map(|pem| digest(pem.ok()?))
        .collect()
}
