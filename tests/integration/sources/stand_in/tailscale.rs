//! `GET /api/v2/tailnet/-/devices`, and the OAuth endpoint. The client's secret is the account's token too.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use lab::{Value, json};

use super::{Account, Request, StandIn};

const ACCESS: &str = "access-token-Zk41";

pub(crate) fn start(devices: impl Into<Vec<Value>>) -> StandIn {
    StandIn::start(answer, "", devices.into())
}

pub(crate) fn device(label: &str, ip: &str, tag: &str) -> Value {
    json!({
        "nodeId": format!("n{label}{ip}"), "name": format!("{label}.tail1.ts.net"), "hostname": "vault",
        "addresses": [ip], "tags": [tag], "created": "", "authorized": true, "isExternal": false,
        "tailnetLockError": "", "clientConnectivity": {"endpoints": ["203.0.113.7:41641"]},
    })
}

fn answer(request: &Request, account: &Account) -> Response {
    let bearer = request.header("authorization").strip_prefix("Bearer ");
    match request.path.as_str() {
        "/api/v2/oauth/token"
            if request.method == "POST" && request.field("client_secret") == account.token =>
        {
            Json(json!({"access_token": ACCESS, "token_type": "Bearer", "expires_in": 3600}))
                .into_response()
        }
        "/api/v2/tailnet/-/devices" if bearer == Some(ACCESS) || bearer == Some(&account.token) => {
            Json(json!({"devices": account.records})).into_response()
        }
        _ => (
            StatusCode::UNAUTHORIZED,
            Json(json!({"message": "API token invalid"})),
        )
            .into_response(),
    }
}
