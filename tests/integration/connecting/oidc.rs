//! The `oidc` auth provider, against a stand-in for an issuer that takes each refresh token once.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use axum_server::tls_rustls::RustlsConfig;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use lab::{Ca, json};

use super::*;

/// It has a CA of its own, and wants the client's name in the body.
fn issuer(
    runtime: &tokio::runtime::Runtime,
    ca: &Ca,
    id_token: String,
    refreshes: Arc<Mutex<u32>>,
) -> String {
    let listener = runtime
        .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
        .unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let discovery = Json(json!({"token_endpoint": format!("{url}/token")}));
    let token = async move |headers: HeaderMap, form: String| {
        let mut count = refreshes.lock().unwrap();
        let wanted =
            format!("grant_type=refresh_token&refresh_token=s3cret-{count}&client_id=warden");
        if !form.starts_with(&wanted)
            || headers["content-type"] != "application/x-www-form-urlencoded"
        {
            return Err((StatusCode::BAD_REQUEST, form));
        }
        *count += 1;
        Ok(Json(
            json!({"id_token": id_token, "refresh_token": format!("s3cret-{count}")}),
        ))
    };
    let routes = Router::new()
        .route(
            "/.well-known/openid-configuration",
            get(async move || discovery),
        )
        .route("/token", post(token));
    let identity = ca.server(&["127.0.0.1"]);
    let tls = runtime
        .block_on(RustlsConfig::from_pem(
            identity.cert.into(),
            identity.key.into(),
        ))
        .unwrap();
    let server = axum_server::Server::<std::net::SocketAddr>::from_listener(listener);
    runtime.spawn(
        server
            .acceptor(axum_server::tls_rustls::RustlsAcceptor::new(tls))
            .serve(routes.into_make_service()),
    );
    url
}

#[test]
fn an_expired_oidc_token_is_refreshed_and_the_kubeconfig_keeps_working() {
    let (cluster, ca, runtime) = (
        Cluster::start(),
        Ca::new(),
        tokio::runtime::Runtime::new().unwrap(),
    );
    // A service account's token is a JWT that the API server takes.
    let account = read(cluster.service_account_kubeconfig("default", "person"));
    cluster.bind(
        "cluster-admin",
        "User",
        "system:serviceaccount:default:person",
    );
    let fresh = account["users"][0]["user"]["token"].as_str().unwrap();
    let expired = format!(
        "e30.{}.c2ln",
        BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp": 1000}"#)
    );
    let refreshes = Arc::new(Mutex::new(0));
    let url = issuer(&runtime, &ca, fresh.into(), refreshes.clone());
    let config = |id_token: &str, refresh_token: &str, secret: &str| {
        let settings = json!({
            "idp-issuer-url": url,
            "idp-certificate-authority-data": BASE64_STANDARD.encode(ca.cert()),
            "client-id": "warden",
            "client-secret": secret,
            "id-token": id_token,
            "refresh-token": refresh_token,
        });
        kubeconfig(
            &cluster,
            json!({"auth-provider": {"name": "oidc", "config": settings}}),
        )
    };
    cluster.submit(&sound());

    for (count, secret) in [(0, ""), (1, "hush")] {
        let desk = desk(&config(&expired, &format!("s3cret-{count}"), secret));
        for _ in 0..2 {
            desk.run(CHECK).expect(0, &["Approve"]);
            assert_eq!(*refreshes.lock().unwrap(), count + 1);
        }
        let stored = std::fs::read_to_string(desk.0.join("kubeconfig")).unwrap();
        assert_eq!(
            stored,
            config(fresh, &format!("s3cret-{}", count + 1), secret)
        );
    }
    let refused = desk(&config(&expired, "s3cret-0", "")).run(CHECK);
    assert!(
        !refused
            .expect(2, &["OIDC token has expired", "400", "log in again"])
            .err
            .contains("s3cret")
    );
}
