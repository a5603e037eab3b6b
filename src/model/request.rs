//! What a CertificateSigningRequest asks for, and who asks.

use std::net::IpAddr;
use std::sync::{LazyLock, OnceLock};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;

use super::{Fingerprint, HostName, parse_der, pkcs10};
use crate::text::limits;

/// The start of a node's username and of its certificates' common name.
pub const NODE_PREFIX: &str = "system:node:";
/// The group of every node, and the organisation in its certificates.
pub const NODES_GROUP: &str = "system:nodes";

/// About what a string in a list takes beside its text, with the spare room of both.
const STRING_OVERHEAD: usize = 3 * size_of::<String>();

#[derive(Debug)]
pub struct Request {
    pub name: String,
    pub signer_name: String,
    pub username: String,
    pub groups: Vec<String>,
    pub usages: Vec<String>,
    pub expiration_seconds: Option<i64>,
    pub created_at: Option<Timestamp>,
    /// The client certificate that it was made with, if the API server says.
    pub credential: Option<Fingerprint>,
    pub proof: Option<Box<Attached>>,
    /// Known for what may be a bootstrap.
    pub applicant: Option<Box<Applicant>>,
    pub body: Body,
}

impl Request {
    /// The requester's node name, if it is a node.
    pub fn requesting_node(&self) -> Option<&str> {
        let name = self.username.strip_prefix(NODE_PREFIX)?;
        let is_node = self.groups.iter().any(|group| group == NODES_GROUP);
        is_node.then_some(name)
    }

    /// About how many bytes of memory it takes now.
    pub(crate) fn weight(&self) -> usize {
        let proof = self.proof.as_ref().and_then(|proof| proof.text.as_ref());
        self.body.weight() + proof.map_or(0, String::len)
    }
}

/// A proof as its requester attached it.
#[derive(Debug)]
pub struct Attached {
    /// `None` if it is past the limit.
    pub text: Option<String>,
    /// The hash of the PKCS#10 DER that it is for.
    pub request: Fingerprint,
    /// Whether its signature is good, kept so that a request which waits costs one check.
    pub is_signed: OnceLock<bool>,
}

impl Attached {
    pub(super) fn new(text: String, encoded: &str) -> Option<Self> {
        let fits = text.len() <= limits::PROOF_BYTES;
        Some(Self {
            text: fits.then_some(text),
            request: Fingerprint::of(&der_of(encoded)?),
            is_signed: OnceLock::new(),
        })
    }
}

/// The name and key that a request is for. It is cheap to read, and proves nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Applicant {
    pub node: HostName,
    /// Of its SubjectPublicKeyInfo.
    pub key: Fingerprint,
}

impl Applicant {
    pub(super) fn peek(encoded: &str) -> Option<Self> {
        let der = der_of(encoded)?;
        let (content, key) = pkcs10::subject_and_key(&der).ok()?;
        Some(Self {
            node: HostName::parse(content.node_name()?)?,
            key: Fingerprint::of(key),
        })
    }
}

type Parsed = Result<Content, Malformed>;

/// The PKCS#10 request. It is read on first use, so a flood costs no signature checks until its
/// turn comes.
#[derive(Debug)]
pub struct Body {
    parsed: LazyLock<Parsed, Box<dyn FnOnce() -> Parsed + Send>>,
    /// The length of the text that is held until then.
    unread: usize,
}

impl Body {
    /// From `spec.request`, which is PEM in base64.
    pub fn encoded(text: String) -> Self {
        if is_too_large(&text) {
            let limit = limits::size(limits::REQUEST_BYTES);
            let why = format!("it is larger than the limit of {limit}");
            return Self::known(Err(Malformed(why)));
        }
        let unread = text.len();
        let read = move || match STANDARD.decode(text) {
            Ok(pem) => parse_pem(&pem),
            Err(_) => Err("spec.request is not base64".into()),
        };
        Self {
            parsed: LazyLock::new(Box::new(read)),
            unread,
        }
    }

    /// For a request that nobody has made yet.
    pub fn known(content: Parsed) -> Self {
        Self {
            parsed: LazyLock::new(Box::new(move || content)),
            unread: 0,
        }
    }

    pub fn content(&self) -> Result<&Content, &Malformed> {
        self.parsed.as_ref()
    }

    fn weight(&self) -> usize {
        match LazyLock::get(&self.parsed) {
            None => self.unread,
            Some(Ok(content)) => content.weight(),
            Some(Err(_)) => 0,
        }
    }
}

/// Everything in a PKCS#10 request that the signer would see. Its signature has been verified,
/// unless `weakness` is set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Content {
    pub common_names: Vec<String>,
    pub organizations: Vec<String>,
    /// The kinds of the subject's other attributes.
    pub other_subject: Vec<String>,
    pub dns_names: Vec<String>,
    /// IPv4-mapped addresses stand as IPv4.
    pub addresses: Vec<IpAddr>,
    /// The SANs of other kinds, each described in printable text.
    pub other_sans: Vec<String>,
    pub wants_ca: bool,
    /// What is too weak about its key or signature.
    pub weakness: Option<String>,
}

impl Content {
    /// NAME, if the one common name is `system:node:NAME`.
    pub fn node_name(&self) -> Option<&str> {
        match self.common_names.as_slice() {
            [only] => only.strip_prefix(NODE_PREFIX),
            _ => None,
        }
    }

    fn weight(&self) -> usize {
        let lists = [
            &self.common_names,
            &self.organizations,
            &self.other_subject,
            &self.dns_names,
            &self.other_sans,
        ];
        let mut bytes = size_of_val(self.addresses.as_slice());
        for text in lists.into_iter().flatten() {
            bytes += STRING_OVERHEAD + text.len();
        }
        bytes
    }
}

/// Why some bytes are not one sound PKCS#10 request.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub String);

impl From<&str> for Malformed {
    fn from(why: &str) -> Self {
        Self(why.into())
    }
}

pub fn parse_pem(pem: &[u8]) -> Parsed {
    parse_der(&unwrap_pem(pem)?)
}

/// Go skips a PEM block that it cannot read, and any line in a block that has a colon, so the
/// signer could sign other bytes than we read. With one `BEGIN`, one `END` and only base64 between
/// them, both read the same.
fn unwrap_pem(pem: &[u8]) -> Result<Vec<u8>, Malformed> {
    let text = String::from_utf8_lossy(pem);
    if text.matches("-----BEGIN").count() > 1 || text.matches("-----END").count() > 1 {
        return Err("it holds more than one PEM block".into());
    }
    let (block, _) = text
        .split_once("-----BEGIN CERTIFICATE REQUEST-----")
        .and_then(|(_, rest)| rest.split_once("-----END CERTIFICATE REQUEST-----"))
        .ok_or("it is not a PEM CERTIFICATE REQUEST")?;
    let base64: String = block.split_ascii_whitespace().collect();
    STANDARD
        .decode(base64)
        .map_err(|_| "its PEM block is not base64".into())
}

/// The DER in `spec.request`, with no check of what it holds.
fn der_of(encoded: &str) -> Option<Vec<u8>> {
    if is_too_large(encoded) {
        return None;
    }
    let pem = STANDARD.decode(encoded).ok()?;
    unwrap_pem(&pem).ok()
}

fn is_too_large(encoded: &str) -> bool {
    // Four characters of base64 hold three bytes.
    encoded.len() / 4 * 3 > limits::REQUEST_BYTES
}
