//! Serves a port that anyone may reach: the metrics' and the webhook's.
//!
//! A connection carries one HTTP/1 request. Its age and the bytes that it has sent then bound all
//! that it costs, and no caller loses a call by reusing a connection that is being shed.

mod connections;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::io::InspectReader;

use crate::text::limits;
use connections::{Connection, Connections};

const LIFETIME: Duration = Duration::from_secs(limits::CONNECTION_SECONDS as u64);

/// Each connection gets the `tls` settings that are the latest when it arrives.
pub(super) async fn serve(
    mut listener: TcpListener,
    routes: Router,
    tls: Option<watch::Receiver<Arc<ServerConfig>>>,
    most_bytes: usize,
) -> Infallible {
    let mut open = Connections::default();
    let has_read = Arc::new(Notify::new());
    loop {
        tokio::select! {
            (stream, address) = Listener::accept(&mut listener) => {
                let received = Arc::new(AtomicUsize::new(0));
                let stream = InspectReader::new(stream, counter(&received, &has_read));
                let tls = tls.as_ref().map(|latest| TlsAcceptor::from(latest.borrow().clone()));
                let work = timeout(LIFETIME, converse(stream, routes.clone(), tls));
                let task = tokio::spawn(async move { _ = work.await });
                open.add(Connection { peer: address.ip(), received, task });
            }
            () = has_read.notified() => {}
        }
        open.shed(most_bytes);
        // What was shed is closed, and other tasks run, before the next is accepted.
        tokio::task::yield_now().await;
    }
}

fn counter(received: &Arc<AtomicUsize>, has_read: &Arc<Notify>) -> impl FnMut(&[u8]) + use<> {
    let received = received.clone();
    let has_read = has_read.clone();
    move |bytes| {
        received.fetch_add(bytes.len(), Ordering::Relaxed);
        has_read.notify_one();
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    routes: Router,
    tls: Option<TlsAcceptor>,
) {
    let Some(tls) = tls else {
        return answer(stream, routes).await;
    };
    if let Ok(stream) = tls.accept(stream).await {
        answer(stream, routes).await;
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
