//! The flags of the commands that keep running.

use std::net::SocketAddr;

use tokio::net::TcpListener;
use tracing::level_filters::LevelFilter;

use crate::controller::LogFormat;

#[derive(clap::Args)]
pub(super) struct Daemon {
    /// Where to serve /metrics, /healthz and /readyz
    #[arg(long, value_name = "ADDR", env = "CSR_WARDEN_LISTEN", default_value = "127.0.0.1:8080", value_parser = address)]
    pub listen: SocketAddr,
    /// How to write the log, which goes to standard error
    #[arg(
        long,
        value_name = "FORMAT",
        value_enum,
        env = "CSR_WARDEN_LOG_FORMAT",
        default_value_t
    )]
    pub log_format: LogFormat,
    /// error, warn, info, debug or trace
    #[arg(
        long,
        value_name = "LEVEL",
        env = "CSR_WARDEN_LOG_LEVEL",
        default_value = "info"
    )]
    pub log_level: LevelFilter,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}: {cause}; choose another with {flag}")]
pub(super) struct CannotListen {
    address: SocketAddr,
    cause: std::io::Error,
    flag: &'static str,
}

pub(super) async fn bind(
    address: SocketAddr,
    flag: &'static str,
) -> Result<TcpListener, CannotListen> {
    let listener = TcpListener::bind(address).await;
    listener.map_err(|cause| CannotListen {
        address,
        cause,
        flag,
    })
}

/// `:8080` means every interface, as it does to Kubernetes' own programs.
pub(super) fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let spelled_out = match text.rsplit_once(':') {
        Some(("", port)) => format!("0.0.0.0:{port}"),
        Some(("localhost", port)) => format!("127.0.0.1:{port}"),
        _ => text.into(),
    };
    spelled_out
        .parse()
        .map_err(|_| "write it like 127.0.0.1:8080, [::]:8080 or :8080")
}
