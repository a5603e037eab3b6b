//! The settings of a `tailscale` source.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::api::{BaseUrl, check_interval, check_transport, resolve_all, resolve_path};
use super::capabilities::{BadSettings, Capabilities};
use crate::policy::Span;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TailscaleSettings {
    /// Only devices with one of these tags count; ["*"] is all. Required.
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
    pub url: Option<BaseUrl>,
    /// Allow an http:// URL that is not on loopback.
    #[serde(default)]
    pub insecure: bool,
    /// How often to ask.
    pub interval: Option<Span>,
    /// Take a tailnet with no device at all as an answer.
    #[serde(default)]
    pub allow_empty: bool,
}

impl TailscaleSettings {
    pub(super) fn prepare(&mut self, folder: &Path) -> Result<Capabilities, BadSettings> {
        if self.tags.is_empty() {
            return Err(BadSettings {
                problem: "needs tags, or any device could be a node or lend one its address",
                hint: "add `tags: [\"tag:k8s\"]` to its settings, with the tags of this cluster's \
                       machines, or tags: [\"*\"] for every device",
            });
        }
        resolve_all(&mut self.tags);
        let has_one_way_in = matches!(
            (&self.client_id, &self.secret_file, &self.token_file),
            (Some(_), Some(_), None) | (None, None, Some(_))
        );
        if !has_one_way_in {
            return Err(BadSettings {
                problem: "needs one way to sign in",
                hint: "give clientID and secretFile, or else tokenFile",
            });
        }
        resolve_path(&mut self.secret_file, folder);
        resolve_path(&mut self.token_file, folder);
        for tag in &mut self.tags {
            if !tag.starts_with("tag:") {
                tag.insert_str(0, "tag:");
            }
        }
        check_transport(self.url.as_ref().map(BaseUrl::as_str), self.insecure)?;
        check_interval(self.interval)?;
        Ok(Capabilities {
            no_provider_ids: true,
            no_deletions: true,
            no_bootstrap_users: true,
            names_itself: true,
            ..Capabilities::default()
        })
    }
}
