//! The admission webhook, which taints a Node as it is created. Every replica serves it.

mod certificate;
mod own_key;
mod review;

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use futures::StreamExt;
use prometheus::IntCounterVec;
use rustls::ServerConfig;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tracing::{debug, info};

pub(crate) use certificate::Certificate;
pub use own_key::OwnCertificate;
pub(super) use own_key::keep_trusted;

use super::link::{Link, Stopped};
use super::{Context, server};
use crate::fleet::Inventory;
use crate::join;
use crate::model::{Node, NodeTaint};
use crate::text::limits;
use review::Admission;

/// A chunk of the body joins the block before it while that is smaller than this.
const SMALL_BLOCK: usize = 1024;

pub(crate) struct Webhook {
    pub listener: TcpListener,
    pub key: WebhookKey,
}

pub(crate) enum WebhookKey {
    /// In files, which are followed as they change.
    Given(Box<Certificate>),
    /// Made by this process.
    Own(Arc<ServerConfig>),
}

struct Reviewed {
    is_tainted: bool,
    reply: Value,
}

#[derive(Debug, thiserror::Error)]
enum Rejection {
    #[error(
        "the body is larger than the limit of {}",
        limits::size(limits::WEBHOOK_BODY_BYTES)
    )]
    TooManyBytes,
    #[error(
        "the body is larger than the limit of {} values",
        limits::WEBHOOK_VALUES
    )]
    TooManyValues,
    #[error(
        "the body is larger than the limit of {} for its uid and taints",
        limits::size(limits::WEBHOOK_ECHO_BYTES)
    )]
    TooMuchToEcho,
    #[error("the body is not an AdmissionReview with a request (line {line}, column {column})")]
    NoReview { line: usize, column: usize },
    #[error(transparent)]
    Unreadable(#[from] axum::Error),
    #[error(transparent)]
    Stopped(#[from] Stopped),
}

impl Rejection {
    fn status(&self) -> StatusCode {
        match self {
            Self::TooManyBytes | Self::TooManyValues | Self::TooMuchToEcho => {
                StatusCode::PAYLOAD_TOO_LARGE
            }
            Self::NoReview { .. } | Self::Unreadable(_) => StatusCode::BAD_REQUEST,
            Self::Stopped(_) => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl Webhook {
    pub(super) async fn serve(self, link: Link, calls: IntCounterVec) -> Infallible {
        if let Ok(address) = self.listener.local_addr() {
            info!(%address, "webhook listening");
        }
        let routes = Router::new().route("/nodes", post(move |body| answer(link, calls, body)));
        let serve = |tls| server::serve(self.listener, routes, Some(tls), limits::PORT_BYTES);
        match self.key {
            WebhookKey::Own(config) => serve(watch::channel(config).1).await,
            WebhookKey::Given(certificate) => tokio::select! {
                never = serve(certificate.latest()) => never,
                never = certificate.follow() => never,
            },
        }
    }
}

async fn answer(link: Link, calls: IntCounterVec, body: Body) -> Response {
    match read_and_review(&link, body).await {
        Ok(Reviewed { is_tainted, reply }) => {
            let result = if is_tainted { "tainted" } else { "unchanged" };
            calls.with_label_values(&[result]).inc();
            Json(reply).into_response()
        }
        Err(error) => {
            calls.with_label_values(&["invalid"]).inc();
            debug!(%error, "bad call to the webhook");
            (error.status(), error.to_string()).into_response()
        }
    }
}

/// The body is parsed on the cluster's thread, so that only one parsed Node is held at a time.
async fn read_and_review(link: &Link, body: Body) -> Result<Reviewed, Rejection> {
    let body = read(body).await?;
    link.ask(move |context| review(context, &body)).await?
}

/// The body is kept in small blocks until it is whole, since large buffers that grow and are shed
/// leave holes in the heap.
async fn read(body: Body) -> Result<Vec<u8>, Rejection> {
    if body.size_hint().lower() > limits::WEBHOOK_BODY_BYTES as u64 {
        return Err(Rejection::TooManyBytes);
    }
    let mut blocks: Vec<Vec<u8>> = Vec::new();
    let mut length = 0;
    let mut chunks = body.into_data_stream();
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk?;
        length += chunk.len();
        if length > limits::WEBHOOK_BODY_BYTES {
            return Err(Rejection::TooManyBytes);
        }
        match blocks.last_mut() {
            Some(last) if last.len() < SMALL_BLOCK => last.extend_from_slice(&chunk),
            _ => blocks.push(chunk.to_vec()),
        }
    }
    let bytes = blocks.concat();
    if review::count_values(&bytes) > limits::WEBHOOK_VALUES {
        return Err(Rejection::TooManyValues);
    }
    Ok(bytes)
}

fn review(context: &Context, body: &[u8]) -> Result<Reviewed, Rejection> {
    let admission = Admission::parse(body).map_err(|error| Rejection::NoReview {
        line: error.line(),
        column: error.column(),
    })?;
    let node = admission.new_node();
    if admission.echoed_bytes(node.as_ref()) > limits::WEBHOOK_ECHO_BYTES {
        return Err(Rejection::TooMuchToEcho);
    }
    let taints = node.and_then(|node| taints(context, node));
    Ok(Reviewed {
        is_tainted: taints.is_some(),
        reply: admission.allow(taints),
    })
}

/// The Node's whole list of taints, if it is to change.
fn taints(context: &Context, node: Node) -> Option<Vec<NodeTaint>> {
    let inventory = context.inventory.borrow();
    let sets_nothing = |inventory: &Inventory| !join::sets_nodes(&inventory.policy);
    if context.webhook_if_needed && inventory.as_ref().is_some_and(sets_nothing) {
        return None;
    }
    let current = if context.freshness.is_settled() {
        inventory.as_ref()
    } else {
        None
    };
    let nodes = &context.cluster.borrow().nodes;
    let added = join::taints_on_arrival(&node, current, nodes, context.now());
    if context.dry_run || added.is_empty() {
        return None;
    }
    Some([node.taints, added].concat())
}
