//! Serves a port that anyone may reach: the metrics' and the webhook's.
//!
//! A connection carries one HTTP/1 request. Its age and the bytes that it has sent then bound all that it costs,
//! and no caller loses a call by reusing a connection that is being shed.

mod connections;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use axum_server::accept::Accept;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Notify;
use tokio_util::io::InspectReader;

use crate::text::limits;
use connections::{Connection, Connections};

pub(super) async fn serve(
    mut listener: TcpListener,
    routes: Router,
    tls: Option<RustlsConfig>,
    most_bytes: usize,
) -> Infallible {
    let (mut open, grown) = (Connections::default(), Arc::new(Notify::new()));
    loop {
        tokio::select! {
            (stream, address) = Listener::accept(&mut listener) => {
                let (peer, received) = (address.ip(), Arc::new(AtomicUsize::new(0)));
                let (count, grown) = (received.clone(), grown.clone());
                let stream = InspectReader::new(stream, move |bytes: &[u8]| {
                    count.fetch_add(bytes.len(), Ordering::Relaxed);
                    grown.notify_one();
                });
                let work = converse(stream, routes.clone(), tls.clone());
                let lifetime = Duration::from_secs(limits::CONNECTION_SECONDS as u64);
                let task = tokio::spawn(async move { _ = tokio::time::timeout(lifetime, work).await });
                open.add(Connection { peer, received, task });
            }
            () = grown.notified() => {}
        }
        open.shed(most_bytes);
        // What was shed is closed, and other tasks run, before the next is accepted.
        tokio::task::yield_now().await;
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    routes: Router,
    tls: Option<RustlsConfig>,
) {
    match tls {
        None => answer(stream, routes).await,
        Some(config) => {
            if let Ok((stream, _)) = RustlsAcceptor::new(config).accept(stream, ()).await {
                answer(stream, routes).await;
            }
        }
    }
}

async fn answer(stream: impl AsyncRead + AsyncWrite + Unpin, routes: Router) {
    let mut http = hyper::server::conn::http1::Builder::new();
    http.keep_alive(false)
        .max_header_size(limits::HEADER_BYTES)
        .max_buf_size(limits::HEADER_BYTES);
    _ = http
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes))
        .await;
}
