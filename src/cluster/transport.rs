//! The connections to an API server.
//!
//! kube's own builder has no way to set `TCP_NODELAY`, without which the first call on a resumed TLS
//! session waits 40 ms for a delayed ACK. Nor can it bound the buffer that a connection keeps.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderValue, Uri};
use hyper_rustls::MaybeHttpsStream;
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kube::client::{Body, ConfigExt};
use kube::{Client, Config};
use percent_encoding::percent_decode_str;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder, ServiceExt};

/// What a connection keeps after a large reply. A reply's headers must fit in it.
const BUFFER_BYTES: usize = 32 << 10;

/// Opens a stream to the API server, on which its TLS then runs.
type Dialer = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

#[derive(Debug, thiserror::Error)]
#[error("its proxy's URL must start with http://, https:// or socks5://")]
struct UnknownProxy;

pub(super) fn client(config: &Config) -> kube::Result<Client> {
    // It fails only if one is installed already.
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let tls = config.rustls_https_connector_with_connector(dialer(config)?)?;
    let mut connector = TimeoutConnector::new(tls);
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_read_timeout(config.read_timeout);
    connector.set_write_timeout(config.write_timeout);
    connector.set_reset_reader_on_write(config.reset_reader_on_write);
    let pool = hyper_util::client::legacy::Builder::new(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .http1_max_buf_size(BUFFER_BYTES)
        .build::<_, Body>(connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool);
    Ok(Client::new(service, &config.default_namespace))
}

fn dialer(config: &Config) -> kube::Result<Dialer> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let Some(proxy) = &config.proxy_url else {
        let direct = tcp.map_response(MaybeHttpsStream::Http);
        return Ok(Dialer::new(direct.map_err(BoxError::from)));
    };
    match proxy.scheme_str() {
        Some("socks5" | "socks5h") => {
            let socks = SocksV5::new(proxy.clone(), tcp).map_response(MaybeHttpsStream::Http);
            Ok(Dialer::new(socks.map_err(BoxError::from)))
        }
        Some("http" | "https") => {
            let to_proxy = config.rustls_https_connector_with_connector(tcp)?;
            let mut tunnel = Tunnel::new(proxy.clone(), to_proxy);
            if let Some(credentials) = basic_auth(proxy) {
                tunnel = tunnel.with_auth(credentials);
            }
            Ok(Dialer::new(tunnel.map_err(BoxError::from)))
        }
        _ => Err(kube::Error::Service(UnknownProxy.into())),
    }
}

/// From the `user:password@` in a proxy's URL.
fn basic_auth(proxy: &Uri) -> Option<HeaderValue> {
    let (user_and_password, _) = proxy.authority()?.as_str().rsplit_once('@')?;
    let decoded = Vec::from_iter(percent_decode_str(user_and_password));
    HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(decoded))).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_connection_sends_without_delay() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let config = Config::new(url.parse().unwrap());
        let dialed = dialer(&config).unwrap().oneshot(config.cluster_url).await;
        let Ok(MaybeHttpsStream::Http(stream)) = dialed else {
            panic!("no plain connection");
        };
        assert!(stream.inner().nodelay().unwrap());
    }
}
