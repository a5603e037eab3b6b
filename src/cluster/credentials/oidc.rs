//! Refreshes the ID token of a kubeconfig's `oidc` auth provider.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::{SignedDuration, Timestamp};
use reqwest::{Certificate, Client, RequestBuilder};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;

use super::EARLY;
use super::rewrite::rewrite;
use crate::cluster::call::CALL_DEADLINE;
use crate::text::{causes, limits};

type Settings = HashMap<String, String>;

#[derive(Debug, thiserror::Error)]
pub(super) enum OidcError {
    #[error("its OIDC token has expired, and {0}")]
    Expired(RefreshError),
    #[error("its OIDC token could not be refreshed")]
    Task,
}

/// None holds anything from the body of the issuer's reply.
#[derive(Debug, thiserror::Error)]
pub(super) enum RefreshError {
    #[error("it lacks a refresh-token, idp-issuer-url or client-id; log in again")]
    MissingSetting,
    #[error("its idp-certificate-authority cannot be read")]
    BadAuthority,
    #[error("HTTPS to its issuer cannot be set up")]
    NoHttps,
    #[error("its issuer gave no answer: {0}")]
    NoAnswer(String),
    #[error("its issuer answered {0}; log in again")]
    Refused(http::StatusCode),
    #[error("its issuer's answer has no token_endpoint or id_token")]
    BadAnswer,
}

#[derive(Clone, Deserialize)]
struct Tokens {
    id_token: String,
    refresh_token: Option<String>,
}

impl Tokens {
    /// Whether the ID token is good for longer than `margin`. One with no expiry is.
    fn outlast(&self, margin: SignedDuration) -> bool {
        let left = expiry(&self.id_token).map(|end| end.duration_since(Timestamp::now()));
        !self.id_token.is_empty() && left.is_none_or(|left| left > margin)
    }
}

#[derive(Deserialize)]
struct Discovery {
    token_endpoint: String,
}

/// What has replaced the tokens of a kubeconfig that could not be written, by its issuer and
/// refresh token. An issuer may take each refresh token only once.
static LATEST: Mutex<BTreeMap<[String; 2], Tokens>> = Mutex::const_new(BTreeMap::new());

/// `files` are the kubeconfigs that the settings may have come from.
pub(super) async fn id_token(settings: Settings, files: Vec<PathBuf>) -> Result<String, OidcError> {
    // A task of its own, so that a caller who gives up does not lose a refresh token on its way.
    let task = tokio::spawn(reuse_or_refresh(settings, files));
    task.await
        .map_err(|_| OidcError::Task)?
        .map_err(OidcError::Expired)
}

async fn reuse_or_refresh(settings: Settings, files: Vec<PathBuf>) -> Result<String, RefreshError> {
    let setting = |key| settings.get(key).cloned().unwrap_or_default();
    let key = ["idp-issuer-url", "refresh-token"].map(setting);
    let mut latest = LATEST.lock().await;
    let stored = Tokens {
        id_token: setting("id-token"),
        refresh_token: Some(setting("refresh-token")),
    };
    let known = latest.get(&key).unwrap_or(&stored).clone();
    let usable = |margin| {
        let tokens = [&stored, &known]
            .into_iter()
            .find(|tokens| tokens.outlast(margin))?;
        Some(tokens.id_token.clone())
    };
    if let Some(token) = usable(EARLY) {
        return Ok(token);
    }
    let refresh_token = known.refresh_token.as_deref().unwrap_or_default();
    let new = match refresh(&settings, refresh_token).await {
        Ok(new) => new,
        Err(why) => return usable(SignedDuration::ZERO).ok_or(why),
    };
    let rotated = new.refresh_token.filter(|token| !token.is_empty());
    let new = Tokens {
        refresh_token: rotated.or(known.refresh_token),
        ..new
    };
    let (old, written) = (stored.clone(), new.clone());
    let storing = tokio::task::spawn_blocking(move || store(&files, &old, &written));
    let is_stored = storing.await.unwrap_or_default();
    if !is_stored || new.refresh_token == stored.refresh_token {
        latest.insert(key, new.clone());
    }
    Ok(new.id_token)
}

pub(super) fn expiry(token: &str) -> Option<Timestamp> {
    let claims = BASE64_URL_SAFE_NO_PAD
        .decode(token.split('.').nth(1)?)
        .ok()?;
    let claims: serde_json::Value = serde_json::from_slice(&claims).ok()?;
    Timestamp::from_second(claims.get("exp")?.as_f64()? as i64).ok()
}

async fn refresh(settings: &Settings, refresh_token: &str) -> Result<Tokens, RefreshError> {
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
        return Err(RefreshError::MissingSetting);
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
        builder = builder.tls_certs_only(roots.ok_or(RefreshError::BadAuthority)?);
    }
    let client = tokio::task::spawn_blocking(|| builder.timeout(CALL_DEADLINE).build()).await;
    let client = client
        .ok()
        .and_then(Result::ok)
        .ok_or(RefreshError::NoHttps)?;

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

async fn ask<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, RefreshError> {
    let broken = |error: reqwest::Error| RefreshError::NoAnswer(causes(&error.without_url()));
    let mut reply = request.send().await.map_err(broken)?;
    if !reply.status().is_success() {
        return Err(RefreshError::Refused(reply.status()));
    }
    let mut body = Vec::new();
    while body.len() <= limits::API_RECORD_BYTES
        && let Some(chunk) = reply.chunk().await.map_err(broken)?
    {
        body.extend_from_slice(&chunk);
    }
    serde_json::from_slice(&body).map_err(|_| RefreshError::BadAnswer)
}

/// Writes the new tokens over the old, as kubectl does: its login would end with a refresh token
/// that we used up. Nothing else in the file changes.
fn store(files: &[PathBuf], old: &Tokens, new: &Tokens) -> bool {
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
    let with_new_tokens = |text: &str| {
        let text = replaced(text, used, next)?;
        Some(replaced(&text, &old.id_token, &new.id_token).unwrap_or(text))
    };
    files
        .iter()
        .any(|file| rewrite(file, with_new_tokens).unwrap_or_default())
}
