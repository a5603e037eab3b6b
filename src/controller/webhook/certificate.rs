//! The webhook's certificate, read again when its files change.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum_server::tls_rustls::RustlsConfig;
use tracing::{error, info};

use crate::sources::watcher::{RETRY, Watcher};
use crate::text::{limits, printable};

pub struct Certificate {
    paths: [PathBuf; 2],
    watcher: Watcher,
    /// The files as they were last tried.
    tried: Result<[String; 2], String>,
    pub(super) config: RustlsConfig,
}

impl Certificate {
    pub async fn open(chain: &Path, key: &Path) -> Result<Self, String> {
        let paths = [chain.to_owned(), key.to_owned()];
        let files = paths.clone();
        let (tried, watcher) = Watcher::read(move |watcher| read(watcher, &files)).await;
        Ok(Self {
            config: parse(&paths, tried.clone()).await?,
            watcher,
            tried,
            paths,
        })
    }

    /// Never returns.
    pub(super) async fn follow(mut self) {
        loop {
            let (paths, retry) = (self.paths.clone(), self.tried.is_err().then_some(RETRY));
            let texts = self
                .watcher
                .reread(retry, move |watcher| read(watcher, &paths))
                .await;
            if std::mem::replace(&mut self.tried, texts.clone()) == texts {
                continue;
            }
            match parse(&self.paths, texts).await {
                Ok(new) => {
                    self.config.reload_from_config(new.get_inner());
                    info!("webhook certificate reloaded");
                }
                Err(error) => {
                    error!(%error, "bad webhook certificate; the last good one stays in use")
                }
            }
        }
    }
}

fn read(watcher: &mut Watcher, [chain, key]: &[PathBuf; 2]) -> Result<[String; 2], String> {
    let mut text = |path| {
        watcher
            .read_text(path, limits::WEBHOOK_PEM_BYTES)
            .map_err(|fault| fault.line())
    };
    Ok([text(chain)?, text(key)?])
}

async fn parse(
    paths: &[PathBuf; 2],
    texts: Result<[String; 2], String>,
) -> Result<RustlsConfig, String> {
    let [chain, key] = texts?;
    let parsed = RustlsConfig::from_pem(chain.into(), key.into())
        .await
        .map_err(|error| {
            let [chain, key] = paths.each_ref().map(|path| path.display());
            printable(&format!(
                "{chain} and {key} are not a certificate and its key in PEM: {error}"
            ))
        })?;
    let mut config = Arc::unwrap_or_clone(parsed.get_inner());
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(RustlsConfig::from_config(Arc::new(config)))
}
