//! Serves `/metrics`, `/healthz` and `/readyz`.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use prometheus::TEXT_FORMAT;
use tokio::net::TcpListener;
use tracing::info;

use super::Page;
use crate::controller::link::{Link, Stopped};
use crate::controller::{Context, Hub, server};
use crate::text::limits;

/// Each answer waits for the cluster's thread, so a controller that has hung gives none.
pub(in crate::controller) async fn serve(
    listener: TcpListener,
    page: Page,
    link: Link,
) -> Infallible {
    let routes = Router::new()
        .route("/metrics", get(move |link| metrics(link, page)))
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .with_state(link);
    listen(listener, routes).await
}

/// No answer waits for a cluster, so that one cluster's trouble fails no probe.
pub(in crate::controller) async fn serve_hub(
    listener: TcpListener,
    page: Page,
    hub: Arc<Hub>,
) -> Infallible {
    let metrics = async move |State(hub): State<Arc<Hub>>| {
        hub.count_clusters();
        answer(page.text())
    };
    let readiness = async |State(hub): State<Arc<Hub>>| {
        if hub.is_ready() {
            (StatusCode::OK, "ok\n")
        } else {
            (
                StatusCode::SERVICE_UNAVAILABLE,
                "the Clusters of a namespace have not been listed yet\n",
            )
        }
    };
    let routes = Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .with_state(hub);
    listen(listener, routes).await
}

async fn listen(listener: TcpListener, routes: Router) -> Infallible {
    if let Ok(address) = listener.local_addr() {
        info!(%address, "listening");
    }
    server::serve(listener, routes, None, limits::METRICS_PORT_BYTES).await
}

/// It is gathered between the steps of the cluster's tasks, and so shows none of them half done.
async fn metrics(State(link): State<Link>, page: Page) -> Result<Response, Stopped> {
    Ok(answer(link.ask(move |_| page.text()).await?))
}

fn answer(text: prometheus::Result<String>) -> Response {
    match text {
        Ok(page) => ([(header::CONTENT_TYPE, TEXT_FORMAT)], page).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

async fn health(State(link): State<Link>) -> Result<&'static str, Stopped> {
    link.ask(|_| "ok\n").await
}

async fn readiness(State(link): State<Link>) -> Result<(StatusCode, &'static str), Stopped> {
    match link.ask(why_not_ready).await? {
        None => Ok((StatusCode::OK, "ok\n")),
        Some(why) => Ok((StatusCode::SERVICE_UNAVAILABLE, why)),
    }
}

fn why_not_ready(context: &Context) -> Option<&'static str> {
    if !context.is_ready() {
        Some("a source has not been tried yet, or none has answered\n")
    } else if context.awaits_trust.get() {
        Some("the webhook's certificate is not in its caBundle yet\n")
    } else {
        None
    }
}

impl IntoResponse for Stopped {
    fn into_response(self) -> Response {
        (StatusCode::SERVICE_UNAVAILABLE, format!("{self}\n")).into_response()
    }
}
