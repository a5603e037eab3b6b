//! `GET /api/peers`.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use lab::{Value, json};

use super::{Account, Request, StandIn};

pub(crate) fn start(peers: impl Into<Vec<Value>>) -> StandIn {
    StandIn::start(answer, "", peers.into())
}

/// A peer named `LABEL.netbird.cloud` with the overlay address `ip`, which connects from `public`.
pub(crate) fn peer(label: &str, ip: &str, public: &str, group: &str) -> Value {
    json!({
        "id": format!("peer-{label}"), "name": label, "hostname": label, "ip": ip, "connection_ip": public,
        "dns_label": format!("{label}.netbird.cloud"), "extra_dns_labels": ["vault.netbird.cloud"],
        "connected": true, "created_at": "2026-05-05T09:00:35.477782Z", "approval_required": false,
        "groups": [{"id": "all", "name": "All"}, {"id": format!("group-{group}"), "name": group}],
    })
}

fn answer(request: &Request, account: &Account) -> Response {
    if request.path != "/api/peers" {
        return (StatusCode::NOT_FOUND, "404 page not found").into_response();
    }
    if request.header("authorization") != format!("Token {}", account.token) {
        return (
            StatusCode::UNAUTHORIZED,
            Json(json!({"message": "token invalid", "code": 401})),
        )
            .into_response();
    }
    Json(&account.records).into_response()
}
