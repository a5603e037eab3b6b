//! `GET /v1/servers`.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use lab::{Value, json};

use super::{Account, Request, StandIn};

/// Holds the servers `web-1` to `web-COUNT`.
pub(crate) fn start(count: u16) -> StandIn {
    StandIn::start(answer, "/v1", (1..=count).map(server).collect())
}

/// The private address of server `id`.
pub(crate) fn address(id: u16) -> String {
    format!("10.0.{}.{}", id / 256, id % 256)
}

pub(crate) fn server(id: u16) -> Value {
    json!({
        "id": id, "name": format!("web-{id}"), "status": "running", "created": "2026-01-30T23:55:00+00:00",
        "labels": {"cluster": "dog"}, "location": {"name": "fsn1"}, "server_type": {"name": "cpx22"},
        "public_net": {
            "ipv4": {"id": id, "ip": format!("198.18.{}.{}", id / 256, id % 256), "dns_ptr": "bank.example"},
            "ipv6": {"id": id, "ip": format!("2001:db8:{id}::/64"), "dns_ptr": []},
            "floating_ips": [],
        },
        "private_net": [{"network": 4711, "ip": address(id), "alias_ips": []}],
    })
}

pub(crate) fn error(code: &str, message: &str) -> Json<Value> {
    Json(json!({"error": {"code": code, "message": message, "details": {}}}))
}

fn answer(request: &Request, account: &Account) -> Response {
    if request.path != "/v1/servers" {
        return (StatusCode::NOT_FOUND, error("not_found", "not found")).into_response();
    }
    if request.header("authorization") != format!("Bearer {}", account.token) {
        return (
            StatusCode::UNAUTHORIZED,
            error("unauthorized", "unable to authenticate"),
        )
            .into_response();
    }
    let selector = request.field("label_selector").split_once('=');
    let selected =
        |server: &&Value| selector.is_none_or(|(key, value)| server["labels"][key] == value);
    let mut servers: Vec<_> = account.records.iter().filter(selected).collect();
    servers.sort_by_key(|server| server["id"].as_u64());
    if request.field("sort") == "id:desc" {
        servers.reverse();
    }
    let page = request.field("page").parse().unwrap_or(1_usize);
    let size = request
        .field("per_page")
        .parse()
        .unwrap_or(25_usize)
        .min(50);
    let last = servers.len().div_ceil(size).max(1);
    let pagination = json!({
        "page": page, "per_page": size, "previous_page": (page > 1).then(|| page - 1),
        "next_page": (page < last).then_some(page + 1), "last_page": last, "total_entries": servers.len(),
    });
    let servers = servers.chunks(size).nth(page - 1).unwrap_or_default();
    Json(json!({"servers": servers, "meta": {"pagination": pagination}})).into_response()
}
