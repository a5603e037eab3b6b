//! Calls a kubelet, and judges the certificate that it serves.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use jiff::Timestamp;
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, RootCertStore};
use serde::Serialize;
use strum::IntoStaticStr;
use tokio::time::{Instant, timeout};

use super::handshake::Handshaker;
use crate::model::X509;
use crate::text::{Quoted, causes};

/// For all of one kubelet's addresses together.
const DEADLINE: Duration = Duration::from_secs(4);
const MAX_ADDRESSES: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, IntoStaticStr)]
#[serde(into = "&str")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Finding {
    Verified,
    Expiring,
    Expired,
    Untrusted,
    WrongName,
    NoCertificate,
    Unreachable,
    NoAddress,
}

impl Finding {
    pub(crate) fn as_str(self) -> &'static str {
        self.into()
    }
}

/// What a probe has shown of one kubelet.
pub(crate) struct Served {
    pub finding: Finding,
    pub detail: String,
    pub address: Option<SocketAddr>,
    pub certificate: Option<X509>,
}

/// A fault on this side, which says nothing of the kubelet.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ProbeError {
    #[error("found no CA to verify against; give its certificate in PEM with --ca-file")]
    NoAuthority,
    #[error("{0}")]
    Tls(rustls::Error),
    #[error("cannot probe: {0}; run `ulimit -n 1024`")]
    TooManyFiles(io::Error),
}

pub(crate) struct Prober {
    handshaker: Handshaker,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
    now: Timestamp,
}

impl Prober {
    pub(crate) fn trusting_pem(pem: &str, now: Timestamp) -> Result<Self, ProbeError> {
        let readable = CertificateDer::pem_slice_iter(pem.as_bytes()).flatten();
        Self::trusting(readable.map(|der| der.to_vec()).collect(), now)
    }

    /// `authorities` are certificates in DER.
    pub(crate) fn trusting(authorities: Vec<Vec<u8>>, now: Timestamp) -> Result<Self, ProbeError> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities.into_iter().map(CertificateDer::from));
        if roots.is_empty() {
            return Err(ProbeError::NoAuthority);
        }
        let provider = aws_lc_rs::default_provider();
        Ok(Self {
            algorithms: provider.signature_verification_algorithms,
            handshaker: Handshaker::new(provider).map_err(ProbeError::Tls)?,
            roots,
            now,
        })
    }

    /// Tries the addresses in turn until one answers. If none does, it reports on the first.
    pub(crate) async fn probe(
        &self,
        node: &str,
        addresses: &[IpAddr],
        port: u16,
    ) -> Result<Served, ProbeError> {
        let deadline = Instant::now() + DEADLINE;
        let tries = addresses.len().min(MAX_ADDRESSES);
        let mut first_unreachable = None;
        for (tried, ip) in addresses.iter().take(tries).enumerate() {
            // Each address that is left gets an equal part of the time that is left.
            let time_left = deadline.saturating_duration_since(Instant::now());
            let limit = time_left / (tries - tried) as u32;
            let served = self.call(node, SocketAddr::new(*ip, port), limit).await?;
            if served.finding != Finding::Unreachable {
                return Ok(served);
            }
            first_unreachable.get_or_insert(served);
        }
        Ok(first_unreachable.unwrap_or_else(|| Served {
            finding: Finding::NoAddress,
            detail: "the policy gives its machine no address of its own".into(),
            address: None,
            certificate: None,
        }))
    }

    async fn call(
        &self,
        node: &str,
        address: SocketAddr,
        limit: Duration,
    ) -> Result<Served, ProbeError> {
        let chain = match timeout(limit, self.handshaker.chain_at(address)).await {
            Ok(chain) => chain,
            Err(_) => Err(io::ErrorKind::TimedOut.into()),
        };
        let certificate = match &chain {
            Ok(chain) => chain.first().and_then(|leaf| X509::from_der(leaf)),
            Err(_) => None,
        };
        let (finding, detail) = match (chain, &certificate) {
            (Ok(chain), Some(leaf)) => self.judge(&chain, leaf, node, address.ip()),
            (Ok(_), None) => (Finding::Untrusted, "its certificate cannot be read".into()),
            (Err(error), _) if error.raw_os_error() == Some(libc::EMFILE) => {
                return Err(ProbeError::TooManyFiles(error));
            }
            (Err(error), _) => explain_failed_handshake(&error),
        };
        Ok(Served {
            finding,
            detail,
            address: Some(address),
            certificate,
        })
    }

    /// Gives the finding, and its detail.
    fn judge(
        &self,
        chain: &[CertificateDer],
        leaf: &X509,
        node: &str,
        ip: IpAddr,
    ) -> (Finding, String) {
        if leaf.not_after < self.now {
            let advice = "restart the kubelet, and look for its CSR";
            return (Finding::Expired, advice.into());
        }
        if let Err(error) = self.verify_chain(chain) {
            return (Finding::Untrusted, explain_untrusted(&error));
        }
        let mut dns_names = leaf.dns_names.iter();
        let has_name = dns_names.any(|name| name.eq_ignore_ascii_case(node));
        if !has_name && !leaf.addresses.contains(&ip.to_string()) {
            let detail = format!("it is the certificate of {}", Quoted(&leaf.common_name));
            return (Finding::WrongName, detail);
        }
        (Finding::Verified, String::new())
    }

    fn verify_chain(&self, chain: &[CertificateDer]) -> Result<(), rustls::Error> {
        let Some((leaf, intermediates)) = chain.split_first() else {
            return Err(rustls::Error::NoCertificatesPresented);
        };
        verify_server_cert_signed_by_trust_anchor(
            &ParsedCertificate::try_from(leaf)?,
            &self.roots,
            intermediates,
            UnixTime::since_unix_epoch(self.now.as_duration().unsigned_abs()),
            self.algorithms.all,
        )
    }
}

fn explain_untrusted(error: &rustls::Error) -> String {
    match error {
        rustls::Error::InvalidCertificate(
            CertificateError::UnknownIssuer | CertificateError::Other(_),
        ) => {
            "it is self-signed or from another CA; set serverTLSBootstrap: true, or give --ca-file"
                .into()
        }
        _ => causes(error),
    }
}

/// Gives the finding, and its detail.
fn explain_failed_handshake(error: &io::Error) -> (Finding, String) {
    let tls_error = error.get_ref().and_then(|inner| inner.downcast_ref());
    match tls_error {
        Some(rustls::Error::AlertReceived(_)) => {
            let detail = "it ended the handshake, as a kubelet does while its CSR is pending";
            (Finding::NoCertificate, detail.into())
        }
        Some(other) => (Finding::Untrusted, causes(other)),
        None => (Finding::Unreachable, causes(error)),
    }
}
