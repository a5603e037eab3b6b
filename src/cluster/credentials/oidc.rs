//! Refreshes the ID token of a kubeconfig's `oidc` auth provider.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use reqwest::{Certificate, Client, RequestBuilder};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;

use super::EARLY;
use crate::cluster::connect::CALL_DEADLINE;
use crate::text::{causes, limits};

type Settings = HashMap<String, String>;

#[derive(Clone, Deserialize)]
struct Tokens {
    id_token: String,
    refresh_token: Option<String>,
}

#[derive(Deserialize)]
struct Discovery {
    token_endpoint: String,
}

/// What has replaced the tokens of a kubeconfig that could not be written, by its issuer and refresh token. An issuer
/// may take each refresh token only once.
static LATEST: Mutex<BTreeMap<[String; 2], Tokens>> = Mutex::const_new(BTreeMap::new());

/// `files` are the kubeconfigs that the settings may have come from.
pub(super) async fn id_token(settings: Settings, files: Vec<PathBuf>) -> Result<String, String> {
    // A task of its own, so that a caller who gives up does not lose a refresh token on its way.
    let task = tokio::spawn(async move {
        let setting = |key| settings.get(key).cloned().unwrap_or_default();
        let (key, mut latest) = (
            ["idp-issuer-url", "refresh-token"].map(setting),
            LATEST.lock().await,
        );
        let stored = Tokens {
            id_token: setting("id-token"),
            refresh_token: Some(setting("refresh-token")),
        };
        let lasts = |tokens: &&Tokens, margin| {
            let left = expiry(&tokens.id_token).map(|end| end.duration_since(Timestamp::now()));
            !tokens.id_token.is_empty() && left.is_none_or(|left| left > margin)
        };
        let known = latest.get(&key).unwrap_or(&stored).clone();
        let usable = |margin| {
            [&stored, &known]
                .into_iter()
                .find(|tokens| lasts(tokens, margin))
        };
        if let Some(tokens) = usable(EARLY) {
            return Ok(tokens.id_token.clone());
        }
        let new = match refresh(
            &settings,
            known.refresh_token.as_deref().unwrap_or_default(),
        )
        .await
        {
            Ok(new) => new,
            Err(why) => {
                let why = format!("its OIDC token has expired, and {why}");
                return usable(Default::default())
                    .map(|tokens| tokens.id_token.clone())
                    .ok_or(why);
            }
        };
        let rotated = new.refresh_token.filter(|token| !token.is_empty());
        let new = Tokens {
            refresh_token: rotated.or(known.refresh_token),
            ..new
        };
        if !store(&files, &stored, &new).await || new.refresh_token == stored.refresh_token {
            latest.insert(key, new.clone());
        }
        Ok(new.id_token)
    });
    task.await
        .map_err(|_| "its OIDC token could not be refreshed")?
}

pub(super) fn expiry(token: &str) -> Option<Timestamp> {
    let claims = BASE64_URL_SAFE_NO_PAD
        .decode(token.split('.').nth(1)?)
        .ok()?;
    let claims: serde_json::Value = serde_json::from_slice(&claims).ok()?;
    Timestamp::from_second(claims.get("exp")?.as_f64()? as i64).ok()
}

async fn refresh(settings: &Settings, refresh_token: &str) -> Result<Tokens, String> {
    let setting = |key| {
        settings
            .get(key)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    };
    let (Some(issuer), Some(id), false) = (
        setting("idp-issuer-url"),
        setting("client-id"),
        refresh_token.is_empty(),
    ) else {
        return Err("it lacks a refresh-token, idp-issuer-url or client-id; log in again".into());
    };
    let roots = match (
        setting("idp-certificate-authority-data"),
        setting("idp-certificate-authority"),
    ) {
        (Some(data), _) => Some(BASE64_STANDARD.decode(data).ok()),
        (None, Some(path)) => Some(tokio::fs::read(path).await.ok()),
        (None, None) => None,
    };
    let mut builder = Client::builder()
        .https_only(true)
        .redirect(reqwest::redirect::Policy::none());
    if let Some(pem) = roots {
        let roots = pem.and_then(|pem| Certificate::from_pem_bundle(&pem).ok());
        builder =
            builder.tls_certs_only(roots.ok_or("its idp-certificate-authority cannot be read")?);
    }
    let client = tokio::task::spawn_blocking(|| builder.timeout(CALL_DEADLINE).build()).await;
    let client = client
        .ok()
        .and_then(Result::ok)
        .ok_or("HTTPS to its issuer cannot be set up")?;

    let discovery = format!(
        "{}/.well-known/openid-configuration",
        issuer.trim_end_matches('/')
    );
    let Discovery { token_endpoint } = ask(client.get(discovery)).await?;
    let post = |more: &[(&str, &str)]| {
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.extend_pairs([
            ("grant_type", "refresh_token"),
            ("refresh_token", refresh_token),
        ])
        .extend_pairs(more);
        let kind = "application/x-www-form-urlencoded";
        client
            .post(&token_endpoint)
            .header(http::header::CONTENT_TYPE, kind)
            .body(form.finish())
    };
    // Issuers differ in where they want the client's name and secret (RFC 6749, 2.3.1).
    let Some(secret) = setting("client-secret") else {
        return ask(post(&[("client_id", id)])).await;
    };
    let escaped = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
    match ask(post(&[]).basic_auth(escaped(id), Some(escaped(secret)))).await {
        Err(_) => ask(post(&[("client_id", id), ("client_secret", secret)])).await,
        tokens => tokens,
    }
}

async fn ask<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, String> {
    let broken = |error: reqwest::Error| {
        format!(
            "its issuer gave no answer: {}",
            causes(&error.without_url())
        )
    };
    let (mut reply, mut body) = (request.send().await.map_err(broken)?, Vec::new());
    if !reply.status().is_success() {
        return Err(format!(
            "its issuer answered {}; log in again",
            reply.status()
        ));
    }
    while body.len() <= limits::API_RECORD_BYTES
        && let Some(chunk) = reply.chunk().await.map_err(broken)?
    {
        body.extend_from_slice(&chunk);
    }
    serde_json::from_slice(&body)
        .map_err(|_| "its issuer's answer has no token_endpoint or id_token".into())
}

/// Writes the new tokens over the old, as kubectl does: its login would end with a refresh token that we used up.
/// Nothing else in the file changes.
async fn store(files: &[PathBuf], old: &Tokens, new: &Tokens) -> bool {
    let is_plain = |token: &str| {
        !token.is_empty()
            && token
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-._~+/=".contains(&byte))
    };
    let replaced = |text: &str, old: &str, new: &str| {
        (is_plain(old) && is_plain(new) && text.matches(old).count() == 1)
            .then(|| text.replace(old, new))
    };
    let Some((used, next)) = old.refresh_token.as_ref().zip(new.refresh_token.as_ref()) else {
        return false;
    };
    for file in files {
        let text = tokio::fs::read_to_string(file).await.unwrap_or_default();
        if let Some(text) = replaced(&text, used, next) {
            let text = replaced(&text, &old.id_token, &new.id_token).unwrap_or(text);
            return tokio::fs::write(file, text).await.is_ok();
        }
    }
    false
}
