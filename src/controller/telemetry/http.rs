use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use prometheus::{Registry, TEXT_FORMAT, TextEncoder};
use tokio::net::TcpListener;

/// Serves `/metrics`, `/healthz` and `/readyz`. A controller that has hung answers none of them, since
/// they share its thread.
pub async fn serve(
    listener: TcpListener,
    registry: Registry,
    is_ready: impl Fn() -> bool + Clone + Send + Sync + 'static,
) -> std::io::Result<()> {
    let metrics = async move || match TextEncoder::new().encode_to_string(&registry.gather()) {
        Ok(page) => Ok(([(header::CONTENT_TYPE, TEXT_FORMAT)], page)),
        Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
    };
    let ready = async move || match is_ready() {
        true => (StatusCode::OK, "ok\n"),
        false => (
            StatusCode::SERVICE_UNAVAILABLE,
            "a source has not been tried yet\n",
        ),
    };
    let routes = Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready));
    match crate::controller::server::serve(
        listener,
        routes,
        None,
        crate::text::limits::METRICS_PORT_BYTES,
    )
    .await {}
}
