//! Shakes hands with a kubelet, and judges the certificate that it shows. Nothing is sent but the handshake.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{Resumption, verify_server_cert_signed_by_trust_anchor};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use serde::Serialize;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};
use tokio_rustls::TlsConnector;

use crate::model::X509;
use crate::text::{Quoted, causes};

/// For all of one kubelet's addresses together.
const DEADLINE: Duration = Duration::from_secs(4);
const ADDRESSES: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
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
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Verified => "verified",
            Self::Expiring => "expiring",
            Self::Expired => "expired",
            Self::Untrusted => "untrusted",
            Self::WrongName => "wrong-name",
            Self::NoCertificate => "no-certificate",
            Self::Unreachable => "unreachable",
            Self::NoAddress => "no-address",
        }
    }
}

impl From<Finding> for &str {
    fn from(finding: Finding) -> Self {
        finding.as_str()
    }
}

pub(crate) struct Served {
    pub finding: Finding,
    pub detail: String,
    pub address: Option<SocketAddr>,
    pub certificate: Option<X509>,
}

pub(crate) struct Prober {
    connector: TlsConnector,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
    now: Timestamp,
}

impl Prober {
    pub fn trusting_pem(pem: &str, now: Timestamp) -> Result<Self, String> {
        Self::trusting(
            CertificateDer::pem_slice_iter(pem.as_bytes())
                .flatten()
                .map(|der| der.to_vec())
                .collect(),
            now,
        )
    }

    pub fn trusting(authorities: Vec<Vec<u8>>, now: Timestamp) -> Result<Self, String> {
        let (mut roots, provider) = (RootCertStore::empty(), aws_lc_rs::default_provider());
        if roots
            .add_parsable_certificates(authorities.into_iter().map(Into::into))
            .0
            == 0
        {
            return Err(
                "found no CA to verify against; give its certificate in PEM with --ca-file".into(),
            );
        }
        let algorithms = provider.signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions();
        let mut config = (builder.map_err(|error| error.to_string())?.dangerous())
            .with_custom_certificate_verifier(Arc::new(JudgedLater(algorithms)))
            .with_no_client_auth();
        config.resumption = Resumption::disabled();
        Ok(Self {
            connector: Arc::new(config).into(),
            roots,
            algorithms,
            now,
        })
    }

    /// Tries the addresses in turn until one answers. The error is for a fault on this side.
    pub async fn probe(
        &self,
        node: &str,
        addresses: &[IpAddr],
        port: u16,
    ) -> Result<Served, String> {
        let detail = "the policy gives its machine no address of its own".into();
        let mut served = Served {
            finding: Finding::NoAddress,
            detail,
            address: None,
            certificate: None,
        };
        let (end, tries) = (
            Instant::now() + DEADLINE,
            addresses.len().min(ADDRESSES) as u32,
        );
        for (left, ip) in (1..=tries).rev().zip(addresses) {
            let (address, share) = (
                SocketAddr::new(*ip, port),
                end.saturating_duration_since(Instant::now()) / left,
            );
            let chain = timeout(share, self.shake_hands(address))
                .await
                .unwrap_or(Err(io::ErrorKind::TimedOut.into()));
            let certificate = chain
                .as_ref()
                .ok()
                .and_then(|chain| X509::from_der(chain.first()?));
            let (finding, detail) = match (chain, &certificate) {
                (Ok(chain), Some(certificate)) => self.judge(&chain, certificate, node, *ip),
                (Ok(_), None) => (Finding::Untrusted, "its certificate cannot be read".into()),
                (Err(error), _) => explain(&error)?,
            };
            if finding != Finding::Unreachable || served.address.is_none() {
                served = Served {
                    finding,
                    detail,
                    address: Some(address),
                    certificate,
                };
            }
            if finding != Finding::Unreachable {
                break;
            }
        }
        Ok(served)
    }

    async fn shake_hands(&self, address: SocketAddr) -> io::Result<Vec<CertificateDer<'static>>> {
        let stream = self
            .connector
            .connect(address.ip().into(), TcpStream::connect(address).await?)
            .await?;
        Ok(stream
            .get_ref()
            .1
            .peer_certificates()
            .unwrap_or_default()
            .to_vec())
    }

    fn judge(
        &self,
        chain: &[CertificateDer],
        leaf: &X509,
        node: &str,
        ip: IpAddr,
    ) -> (Finding, String) {
        let trust = chain
            .split_first()
            .ok_or(Error::NoCertificatesPresented)
            .and_then(|(first, rest)| {
                let now = UnixTime::since_unix_epoch(self.now.as_duration().unsigned_abs());
                let first = ParsedCertificate::try_from(first)?;
                verify_server_cert_signed_by_trust_anchor(
                    &first,
                    &self.roots,
                    rest,
                    now,
                    self.algorithms.all,
                )
            });
        let is_its = leaf.addresses.contains(&ip.to_string())
            || leaf
                .dns_names
                .iter()
                .any(|name| name.eq_ignore_ascii_case(node));
        match trust {
            _ if leaf.not_after < self.now => {
                (Finding::Expired, "restart the kubelet, and look for its CSR".into())
            }
            Err(Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::Other(_))) => (
                Finding::Untrusted,
                "it is self-signed or from another CA; set serverTLSBootstrap: true, or give --ca-file"
                    .into(),
            ),
            Err(error) => (Finding::Untrusted, causes(&error)),
            Ok(()) if is_its => (Finding::Verified, String::new()),
            Ok(()) => (Finding::WrongName, format!("it is the certificate of {}", Quoted(&leaf.common_name))),
        }
    }
}

fn explain(error: &io::Error) -> Result<(Finding, String), String> {
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        _ if error.raw_os_error() == Some(libc::EMFILE) => {
            Err(format!("cannot probe: {error}; run `ulimit -n 1024`"))
        }
        Some(Error::AlertReceived(_)) => Ok((
            Finding::NoCertificate,
            "it ended the handshake, as a kubelet does while its CSR is pending".into(),
        )),
        Some(other) => Ok((Finding::Untrusted, causes(other))),
        None => Ok((Finding::Unreachable, causes(error))),
    }
}

/// Takes any certificate whose key the peer holds, so that a bad one can be described.
#[derive(Debug)]
struct JudgedLater(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for JudgedLater {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
