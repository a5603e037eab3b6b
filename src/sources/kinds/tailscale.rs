//! Tailscale devices.

use std::path::{Path, PathBuf};

use futures::future::BoxFuture;
use http::HeaderValue;
use http::header::CONTENT_TYPE;
use reqwest::{Method, Request};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::model::{HostName, Machine, Snapshot, first_label, text_at};
use crate::policy::{Capabilities, Settings, Span, Unsound};
use crate::sources::Reader;
use crate::sources::api::http::{Dialect, Http, url};
use crate::sources::api::records::{Collector, RawList, RecordReader, items, words};
use crate::sources::api::{self, Api, Url, token};
use crate::text::Quoted;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TailscaleSettings {
    /// Only devices with one of these tags count. Required under `sources`.
    #[serde(default)]
    pub tags: Vec<String>,
    /// An OAuth client that may read devices.
    #[serde(rename = "clientID")]
    pub client_id: Option<String>,
    /// A file that holds its secret.
    pub secret_file: Option<PathBuf>,
    /// A file that holds an API access token, in place of those two.
    pub token_file: Option<PathBuf>,
    /// Default: https://api.tailscale.com.
    pub url: Option<Url>,
    /// How often to ask.
    pub interval: Option<Span>,
    /// Take a tailnet with no device at all as an answer.
    #[serde(default)]
    pub allow_empty: bool,
}

impl Settings for TailscaleSettings {
    fn prepare(&mut self, folder: &Path, enriches: bool) -> Result<Capabilities, Unsound> {
        let hint = "list the tags of this cluster's machines, as in [\"tag:k8s\"], or move it under enrich";
        Unsound("needs tags, or any device could be a node", hint)
            .when(!enriches && self.tags.is_empty())?;
        let given = (
            self.client_id.is_some(),
            self.secret_file.is_some(),
            self.token_file.is_some(),
        );
        Unsound(
            "needs one way to sign in",
            "give clientID and secretFile, or else tokenFile",
        )
        .when(!matches!(given, (true, true, false) | (false, false, true)))?;
        self.secret_file
            .iter_mut()
            .chain(&mut self.token_file)
            .for_each(|path| *path = folder.join(&*path));
        self.tags
            .iter_mut()
            .filter(|tag| !tag.starts_with("tag:"))
            .for_each(|tag| tag.insert_str(0, "tag:"));
        api::check_interval(self.interval)?;
        Ok(Capabilities {
            no_provider_ids: true,
            no_deletions: true,
            no_bootstrap_users: true,
            names_itself: true,
            ..Capabilities::default()
        })
    }
}

pub fn reader(settings: &TailscaleSettings) -> Reader {
    api::reader(settings.clone(), settings.interval)
}

impl Api for TailscaleSettings {
    fn list<'a>(&'a mut self, http: &'a mut Http) -> BoxFuture<'a, Result<Snapshot, String>> {
        Box::pin(fetch(self, http))
    }
}

const API: Dialect = Dialect {
    explain: |body| words(body, &["message"]),
    access_hint: "the OAuth client needs the scope devices:core:read, and an API access token lasts 90 days at most",
};

async fn fetch(settings: &TailscaleSettings, http: &mut Http) -> Result<Snapshot, String> {
    let base = settings
        .url
        .as_ref()
        .map_or("https://api.tailscale.com", |url| url.as_str());
    let token = match (
        &settings.client_id,
        &settings.secret_file,
        &settings.token_file,
    ) {
        (Some(id), Some(secret), _) => sign_in(base, id, secret, http).await?,
        (.., file) => token::read(file.as_deref().ok_or("it has no way to sign in")?).await?,
    };
    let body = http
        .get(
            url(&format!("{base}/api/v2/tailnet/-/devices"))?,
            "Bearer ",
            &token,
            &API,
        )
        .await?;
    convert(&body, settings)
}

/// Each list gets a token of its own, so that none can lapse and a new secret needs no restart.
async fn sign_in(
    base: &str,
    id: &str,
    secret_file: &Path,
    http: &mut Http,
) -> Result<String, String> {
    let secret = token::read_as("secretFile", secret_file).await?;
    let form = [
        ("grant_type", "client_credentials"),
        ("client_id", id),
        ("client_secret", &secret),
    ];
    let mut request = Request::new(Method::POST, url(&format!("{base}/api/v2/oauth/token"))?);
    request.headers_mut().insert(
        CONTENT_TYPE,
        HeaderValue::from_static("application/x-www-form-urlencoded"),
    );
    *request.body_mut() = Some(
        form_urlencoded::Serializer::new(String::new())
            .extend_pairs(form)
            .finish()
            .into(),
    );
    let body = http.send(request, Some(&secret), &API).await?;
    words(&body, &["access_token"])
        .ok_or("the reply to the OAuth client has no access token; check url".into())
}

#[derive(Deserialize)]
struct Reply<'a> {
    #[serde(borrow)]
    devices: RawList<'a>,
}

fn convert(body: &str, settings: &TailscaleSettings) -> Result<Snapshot, String> {
    let Reply { devices } = serde_json::from_str(body).map_err(|error| {
        format!("the reply is not a list of Tailscale devices: {error}; check url")
    })?;
    if devices.0.is_empty() && !settings.allow_empty {
        return Err(api::empty_list("device"));
    }
    let mut records = Collector::default();
    let mut unmatched: Vec<&String> = settings.tags.iter().collect();
    let mut convert = |device: Value, record: &mut RecordReader| {
        let has = |tag: &String| items(device.get("tags")).any(|own| own == tag);
        unmatched.retain(|tag| !has(tag));
        (settings.tags.is_empty() || settings.tags.iter().any(has))
            .then(|| machine(&device, record))?
    };
    for device in devices.0 {
        if !records.add(device.get(), read, &mut convert)? {
            records.salvage(device.get(), &mut convert);
        }
    }
    let mut snapshot = records.finish()?;
    snapshot.warnings.extend(
        unmatched
            .iter()
            .map(|tag| format!("no device has the tag {}", Quoted(tag))),
    );
    Ok(snapshot)
}

fn read(text: &str) -> Result<(String, Value), String> {
    let device: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let id = text_at(&device, "/nodeId")
        .or(text_at(&device, "/id"))
        .ok_or("it has no nodeId")?;
    Ok((id.into(), device))
}

/// A device goes by its MagicDNS name, which Tailscale keeps unique. Its `hostname` and its endpoints are its own word.
fn machine(device: &Value, record: &mut RecordReader) -> Option<Machine> {
    let whole = record.text(device.get("name")).unwrap_or_default();
    let name = HostName::parse(whole);
    let mut machine = record.named(
        name.as_ref()
            .and_then(|_| first_label(whole))
            .unwrap_or(whole),
    );
    machine.hostnames.extend(name);
    for address in items(device.get("addresses")) {
        if let Some(text) = record.text(Some(address)) {
            record.keep(machine.add_address(text));
        }
    }
    let is_set = |key| {
        !matches!(
            device.get(key),
            None | Some(Value::Null | Value::Bool(false))
        )
    };
    if is_set("isExternal") {
        // Another tailnet has named it, so it must not stand in the way of a namesake here either.
        record.skip(
            Machine {
                addresses: machine.addresses,
                ..Machine::default()
            },
            "the device is shared in from another tailnet",
        );
        return None;
    }
    if device.get("authorized") != Some(&Value::Bool(true))
        || text_at(device, "/tailnetLockError").is_some()
    {
        record.skip(
            machine,
            "the device awaits approval, or a signature under Tailnet Lock",
        );
        return None;
    }
    machine.created_at = record
        .text(device.get("created"))
        .and_then(|text| record.time(text));
    machine.labels = items(device.get("tags"))
        .filter_map(Value::as_str)
        .map(|tag| (tag, ""))
        .collect();
    Some(machine)
}
