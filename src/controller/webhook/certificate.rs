//! The webhook's certificate, read again when its files change.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::sync::watch;
use tracing::{error, info};

use crate::sources::watcher::{RETRY, Watcher};
use crate::text::{limits, printable};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum CertificateError {
    #[error("{0}")]
    Unreadable(String),
    #[error("{chain} and {key} are not a certificate and its key in PEM: {cause}")]
    NoPair {
        chain: String,
        key: String,
        cause: String,
    },
    #[error("cannot make the webhook's certificate: {0}")]
    NotMade(String),
}

#[derive(Debug, thiserror::Error)]
enum PemError {
    #[error("failed to parse certificate")]
    BadCertificate,
    #[error("failed to parse PEM")]
    BadKey,
    #[error("The private key file contained no keys")]
    NoKey,
    #[error("The private key file contains multiple keys (it must only contain one)")]
    SeveralKeys,
    #[error(transparent)]
    Refused(#[from] rustls::Error),
}

#[derive(Clone, PartialEq)]
struct Pair<T> {
    chain: T,
    key: T,
}

pub(crate) struct Certificate {
    paths: Pair<PathBuf>,
    watcher: Watcher,
    /// The files as they were last tried.
    tried: Result<Pair<String>, CertificateError>,
    config: watch::Sender<Arc<ServerConfig>>,
}

impl Certificate {
    pub(crate) async fn open(chain: &Path, key: &Path) -> Result<Self, CertificateError> {
        let paths = Pair {
            chain: chain.to_owned(),
            key: key.to_owned(),
        };
        let to_read = paths.clone();
        let (tried, watcher) = Watcher::read(move |watcher| read(watcher, &to_read)).await;
        let config = parse(&paths, &tried.clone()?)?;
        Ok(Self {
            paths,
            watcher,
            tried,
            config: watch::Sender::new(config),
        })
    }

    /// The last good certificate, as settings for a server.
    pub(super) fn latest(&self) -> watch::Receiver<Arc<ServerConfig>> {
        self.config.subscribe()
    }

    pub(super) async fn follow(mut self) -> Infallible {
        loop {
            let paths = self.paths.clone();
            let retry = self.tried.is_err().then_some(RETRY);
            let read = move |watcher: &mut Watcher| read(watcher, &paths);
            let texts = self.watcher.reread(retry, read).await;
            if texts == self.tried {
                continue;
            }
            self.tried = texts.clone();
            match texts.and_then(|texts| parse(&self.paths, &texts)) {
                Ok(config) => {
                    self.config.send_replace(config);
                    info!("webhook certificate reloaded");
                }
                Err(error) => {
                    error!(%error, "bad webhook certificate; the last good one stays in use")
                }
            }
        }
    }
}

fn read(watcher: &mut Watcher, paths: &Pair<PathBuf>) -> Result<Pair<String>, CertificateError> {
    let mut text = |path| {
        let text = watcher.read_text(path, limits::WEBHOOK_PEM_BYTES);
        text.map_err(|error| CertificateError::Unreadable(error.line()))
    };
    Ok(Pair {
        chain: text(&paths.chain)?,
        key: text(&paths.key)?,
    })
}

fn parse(
    paths: &Pair<PathBuf>,
    texts: &Pair<String>,
) -> Result<Arc<ServerConfig>, CertificateError> {
    server_config(texts).map_err(|cause| CertificateError::NoPair {
        chain: printable(&paths.chain.to_string_lossy()),
        key: printable(&paths.key.to_string_lossy()),
        cause: printable(&cause.to_string()),
    })
}

/// For a pair that no file holds.
pub(super) fn config_of(chain: String, key: String) -> Result<Arc<ServerConfig>, CertificateError> {
    server_config(&Pair { chain, key })
        .map_err(|cause| CertificateError::NotMade(cause.to_string()))
}

fn server_config(texts: &Pair<String>) -> Result<Arc<ServerConfig>, PemError> {
    let chain = CertificateDer::pem_slice_iter(texts.chain.as_bytes())
        .collect::<Result<_, _>>()
        .map_err(|_| PemError::BadCertificate)?;
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, only_key(&texts.key)?)?;
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(Arc::new(config))
}

/// Other sections may stand before and after it. The parser's errors would quote the file.
fn only_key(pem: &str) -> Result<PrivateKeyDer<'static>, PemError> {
    let mut key = Err(PemError::NoKey);
    for section in PrivateKeyDer::pem_slice_iter(pem.as_bytes()) {
        if key.is_err() {
            key = section.map_err(|_| PemError::BadKey);
        } else if section.is_ok() {
            return Err(PemError::SeveralKeys);
        }
    }
    key
}
