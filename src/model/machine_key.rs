//! The public keys by which an inventory knows a machine.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use strum::VariantArray;
use x509_parser::pem::Pem;

use super::{Fingerprint, Method};
use crate::text::BadValue;

const SSH_TYPES: [&str; 5] = [
    "ssh-ed25519",
    "ecdsa-sha2-nistp256",
    "ecdsa-sha2-nistp384",
    "ecdsa-sha2-nistp521",
    "ssh-rsa",
];

/// What marks a key that is weak, revoked, a certificate, or held by a security key.
const UNFIT_SSH_WORDS: [&str; 5] = ["ssh-dss", "@revoked", "-cert-v", "sk-ssh-", "sk-ecdsa-"];

/// A modulus of 2,048 bits, after the zero that keeps its sign positive.
const SSH_MIN_MODULUS_BYTES: usize = 257;
/// The lengths of a SubjectPublicKeyInfo for P-256, P-384 and RSA-2048.
const TPM_KEY_INFO_BYTES: [usize; 3] = [91, 120, 294];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, VariantArray)]
pub enum KeyKind {
    Ssh,
    Tpm,
}

impl KeyKind {
    /// The machine's field that lists its keys.
    pub fn field(self) -> &'static str {
        match self {
            Self::Ssh => "sshHostKeys",
            Self::Tpm => "tpmEKs",
        }
    }

    /// The keys in one value of that field, which may hold several.
    pub fn read_keys(self, text: &str) -> Result<Vec<MachineKey>, BadValue> {
        let digests = match self {
            Self::Ssh => ssh_digests(text),
            Self::Tpm => tpm_digests(text),
        };
        let digests = digests.unwrap_or_default();
        let is_passed_over =
            || self == Self::Ssh && !text.is_empty() && text.lines().all(has_newer_ssh_key);
        if digests.is_empty() && !is_passed_over() {
            return Err(self.bad_key(text));
        }
        let key = |digest| MachineKey { kind: self, digest };
        Ok(digests.into_iter().map(key).collect())
    }

    /// The message never repeats a private key.
    fn bad_key(self, text: &str) -> BadValue {
        let shown = if text.contains("PRIVATE KEY") {
            "a private key"
        } else {
            text
        };
        match self {
            Self::Ssh => BadValue::new(
                shown,
                "an SSH host key",
                "give a SHA256: fingerprint, or the whole line of a .pub file: Ed25519, ECDSA, or \
                 RSA of 2,048 bits or more",
            ),
            Self::Tpm => BadValue::new(
                shown,
                "a TPM's endorsement key",
                "give the hash that `csr-warden identify` prints, or the public key or EK \
                 certificate in PEM: RSA-2048, P-256 or P-384",
            ),
        }
    }
}

/// The SHA-256 of an SSH key's blob, or of an endorsement key's SubjectPublicKeyInfo.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MachineKey {
    pub kind: KeyKind,
    pub digest: Fingerprint,
}

impl MachineKey {
    /// The method by which it proves its machine.
    pub fn method(self) -> Method {
        self.kind.into()
    }

    pub fn of(kind: KeyKind, public: &[u8]) -> Self {
        Self {
            kind,
            digest: Fingerprint::of(public),
        }
    }
}

/// As a machine file has it.
impl fmt::Display for MachineKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            KeyKind::Ssh => write!(f, "SHA256:{}", STANDARD_NO_PAD.encode(self.digest.0)),
            KeyKind::Tpm => self.digest.fmt(f),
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
    for line in text.lines().map(str::trim) {
        if line.is_empty() || line.starts_with('#') || has_newer_ssh_key(line) {
            continue;
        }
        let on_line = ssh_digests_on_line(line)?;
        if on_line.is_empty() {
            return None;
        }
        digests.extend(on_line);
    }
    Some(digests)
}

/// A server may offer types of key that `enroll` does not know, beside those that it does.
fn has_newer_ssh_key(line: &str) -> bool {
    let words: Vec<_> = words(line).collect();
    let is_known = |word: &&str| {
        SSH_TYPES.contains(word)
            || word.starts_with("SHA256:")
            || UNFIT_SSH_WORDS.iter().any(|unfit| word.contains(unfit))
    };
    let is_key = |pair: &[&str]| {
        let [key_type, base64] = pair else {
            return false;
        };
        let blob = STANDARD.decode(base64).unwrap_or_default();
        ssh_strings(&blob).unwrap_or_default().first() == Some(&key_type.as_bytes())
    };
    !words.iter().any(is_known) && words.windows(2).any(is_key)
}

/// Words that are no key, such as a host or a comment, are passed over.
fn ssh_digests_on_line(line: &str) -> Option<Vec<Fingerprint>> {
    let mut digests = Vec::new();
    let mut words = words(line);
    while let Some(word) = words.next() {
        if let Some(base64) = word.strip_prefix("SHA256:") {
            let bytes = STANDARD_NO_PAD.decode(base64.trim_end_matches('=')).ok()?;
            digests.push(Fingerprint(bytes.try_into().ok()?));
        } else if SSH_TYPES.contains(&word) {
            let blob = STANDARD.decode(words.next()?).ok()?;
            if !is_usable_ssh_key(word, &blob) {
                return None;
            }
            digests.push(Fingerprint::of(&blob));
        } else if word == "@revoked" {
            return None;
        }
    }
    Some(digests)
}

/// Whether the blob is a whole key of this type, and no weak one.
fn is_usable_ssh_key(key_type: &str, blob: &[u8]) -> bool {
    let strings = ssh_strings(blob).unwrap_or_default();
    let Some((own_type, values)) = strings.split_first() else {
        return false;
    };
    if *own_type != key_type.as_bytes() {
        return false;
    }
    match (key_type, values) {
        ("ssh-ed25519", [_point]) => true,
        ("ssh-rsa", [_exponent, modulus]) => modulus.len() >= SSH_MIN_MODULUS_BYTES,
        (_, [_curve, _point]) => true,
        _ => false,
    }
}

/// Splits a blob into SSH's strings, each of which follows its length.
fn ssh_strings(mut blob: &[u8]) -> Option<Vec<&[u8]>> {
    let mut strings = Vec::new();
    while !blob.is_empty() {
        let (length, rest) = blob.split_first_chunk()?;
        let (string, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        strings.push(string);
        blob = rest;
    }
    Some(strings)
}

/// Takes hashes in hex, or else public keys and certificates in PEM.
fn tpm_digests(text: &str) -> Option<Vec<Fingerprint>> {
    let mut digests = Vec::new();
    if text.contains("-----BEGIN") {
        for pem in Pem::iter_from_buffer(text.trim().as_bytes()) {
            digests.push(tpm_digest_of_pem(&pem.ok()?)?);
        }
    } else {
        for word in words(text) {
            digests.push(word.replace(':', "").try_into().ok()?);
        }
    }
    Some(digests)
}

fn tpm_digest_of_pem(pem: &Pem) -> Option<Fingerprint> {
    let key_info = match pem.label.as_str() {
        "PUBLIC KEY" => &pem.contents,
        "CERTIFICATE" => pem.parse_x509().ok()?.tbs_certificate.subject_pki.raw,
        _ => return None,
    };
    let is_usable = TPM_KEY_INFO_BYTES.contains(&key_info.len());
    is_usable.then(|| Fingerprint::of(key_info))
}
