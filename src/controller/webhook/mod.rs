//! The admission webhook, which taints a Node as it is created. Every replica serves it.

mod certificate;
mod review;

use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use futures::StreamExt;
use serde_json::Value;
use tokio::net::TcpListener;
use tracing::{debug, info};

pub use certificate::Certificate;

use super::{Context, server};
use crate::join;
use crate::model::{Node, NodeTaint};
use crate::text::limits;
use review::Admission;

pub struct Webhook {
    pub listener: TcpListener,
    pub certificate: Certificate,
}

type Rejection = (StatusCode, String);

pub(super) async fn serve(
    context: Arc<Context>,
    Webhook {
        listener,
        certificate,
    }: Webhook,
) {
    if let Ok(address) = listener.local_addr() {
        info!(%address, "webhook listening");
    }
    let routes = Router::new()
        .route("/nodes", post(answer))
        .with_state(context);
    let tls = certificate.config.clone();
    tokio::select! {
        never = server::serve(listener, routes, Some(tls), limits::PORT_BYTES) => match never {},
        () = certificate.follow() => {}
    }
}

async fn answer(State(context): State<Arc<Context>>, body: Body) -> Result<Json<Value>, Rejection> {
    let answer = review(&context, body).await;
    let result = answer.as_ref().map_or("invalid", |(result, _)| result);
    context
        .metrics
        .webhook_requests
        .with_label_values(&[result])
        .inc();
    if let Err((_, error)) = &answer {
        debug!(%error, "bad call to the webhook");
    }
    answer.map(|(_, review)| Json(review))
}

/// The answer, after its `result` in the metrics.
async fn review(context: &Context, body: Body) -> Result<(&'static str, Value), Rejection> {
    let body = read(body).await?;
    let admission = Admission::parse(&body).map_err(|error| {
        let at = format!("line {}, column {}", error.line(), error.column());
        (
            StatusCode::BAD_REQUEST,
            format!("the body is not an AdmissionReview with a request ({at})"),
        )
    })?;
    let node = admission.new_node();
    if admission.echoed_bytes(node.as_ref()) > limits::WEBHOOK_ECHO_BYTES {
        return Err(past(
            limits::size(limits::WEBHOOK_ECHO_BYTES) + " for its uid and taints",
        ));
    }
    let taints = node.and_then(|node| taints(context, node));
    Ok((
        if taints.is_some() {
            "tainted"
        } else {
            "unchanged"
        },
        admission.allow(taints),
    ))
}

fn past(limit: String) -> Rejection {
    (
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("the body is larger than the limit of {limit}"),
    )
}

/// It is kept in small blocks until it is whole, since large buffers that grow and are shed leave holes in the heap.
async fn read(body: Body) -> Result<Vec<u8>, Rejection> {
    let too_large = || past(limits::size(limits::WEBHOOK_BODY_BYTES));
    if body.size_hint().lower() > limits::WEBHOOK_BODY_BYTES as u64 {
        return Err(too_large());
    }
    let (mut blocks, mut length, mut chunks) = (Vec::<Vec<u8>>::new(), 0, body.into_data_stream());
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
        length += chunk.len();
        match blocks.last_mut() {
            _ if length > limits::WEBHOOK_BODY_BYTES => return Err(too_large()),
            Some(last) if last.len() < 1024 => last.extend_from_slice(&chunk),
            _ => blocks.push(chunk.to_vec()),
        }
    }
    let bytes = blocks.concat();
    if review::count_values(&bytes) > limits::WEBHOOK_VALUES {
        return Err(past(format!("{} values", limits::WEBHOOK_VALUES)));
    }
    Ok(bytes)
}

/// The Node's whole list of taints, if it is to change.
fn taints(context: &Context, node: Node) -> Option<Vec<NodeTaint>> {
    let inventory = context.inventory.borrow();
    let inventory = inventory
        .as_ref()
        .filter(|_| context.freshness.is_settled());
    let added = join::taints_on_arrival(
        &node,
        inventory,
        &context.cluster.borrow().nodes,
        context.now(),
    );
    if context.dry_run || added.is_empty() {
        return None;
    }
    Some([node.taints, added].concat())
}
