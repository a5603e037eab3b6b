//! What an X.509 certificate says.

use std::fmt;
use std::net::IpAddr;

use aws_lc_rs::digest::{SHA256, digest};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use x509_parser::extensions::GeneralName;

/// A SHA-256 hash. An API server tells one credential from another by that of a certificate's DER.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Fingerprint(pub [u8; 32]);

impl Fingerprint {
    pub fn of(der: &[u8]) -> Self {
        let mut bytes = [0; 32];
        bytes.copy_from_slice(digest(&SHA256, der).as_ref());
        Self(bytes)
    }

    /// From a value of `authentication.kubernetes.io/credential-id`. A token's is of another form.
    pub fn from_credential_id(id: &str) -> Option<Self> {
        id.strip_prefix("X509SHA256=")?.to_owned().try_into().ok()
    }
}

impl TryFrom<String> for Fingerprint {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        hex::FromHex::from_hex(text).map(Self)
    }
}

impl From<Fingerprint> for String {
    fn from(fingerprint: Fingerprint) -> Self {
        fingerprint.to_string()
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

#[derive(Clone, Debug)]
pub struct X509 {
    pub sha256: Fingerprint,
    /// Of its SubjectPublicKeyInfo.
    pub key: Fingerprint,
    /// In lower-case hex.
    pub serial: String,
    /// The last, which is the one that Go reads.
    pub common_name: String,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
    pub dns_names: Vec<String>,
    pub addresses: Vec<String>,
}

impl X509 {
    /// The first certificate of a chain.
    pub fn from_pem(pem: &[u8]) -> Option<Self> {
        let (_, first) = x509_parser::pem::parse_x509_pem(pem).ok()?;
        Self::from_der(&first.contents)
    }

    pub fn from_der(der: &[u8]) -> Option<Self> {
        let (_, parsed) = x509_parser::parse_x509_certificate(der).ok()?;
        let common_name = parsed.subject().iter_common_name().last();
        let common_name = common_name.and_then(|name| name.as_str().ok());
        let validity = parsed.validity();
        let mut certificate = Self {
            sha256: Fingerprint::of(der),
            key: Fingerprint::of(parsed.public_key().raw),
            serial: parsed.serial.to_str_radix(16),
            common_name: common_name.unwrap_or_default().into(),
            not_before: Timestamp::from_second(validity.not_before.timestamp()).ok()?,
            // The usual "no end" of 9999-12-31 is past what a `Timestamp` holds.
            not_after: Timestamp::from_second(validity.not_after.timestamp())
                .unwrap_or(Timestamp::MAX),
            dns_names: Vec::new(),
            addresses: Vec::new(),
        };
        if let Some(sans) = parsed.subject_alternative_name().ok()? {
            for san in &sans.value.general_names {
                certificate.add_san(san);
            }
        }
        Some(certificate)
    }

    fn add_san(&mut self, san: &GeneralName) {
        match *san {
            GeneralName::DNSName(name) => self.dns_names.push(name.into()),
            GeneralName::IPAddress(bytes) => {
                if let Ok(ipv4) = <[u8; 4]>::try_from(bytes) {
                    self.addresses.push(IpAddr::from(ipv4).to_string());
                } else if let Ok(ipv6) = <[u8; 16]>::try_from(bytes) {
                    self.addresses.push(IpAddr::from(ipv6).to_string());
                }
            }
            _ => {}
        }
    }
}
