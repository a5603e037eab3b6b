//! The settings of a `hetzner` source.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::api::{BaseUrl, check_interval, check_transport};
use super::capabilities::{BadSettings, Capabilities};
use crate::policy::Span;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct HetznerSettings {
    /// A file that holds a read-only API token.
    pub token_file: PathBuf,
    /// A Hetzner label selector, or "*" for all servers. Required if `client` is among the signers.
    pub selector: Option<String>,
    /// Default: https://api.hetzner.cloud/v1.
    pub url: Option<BaseUrl>,
    /// Allow an http:// URL that is not on loopback.
    #[serde(default)]
    pub insecure: bool,
    /// How often to ask.
    pub interval: Option<Span>,
}

impl HetznerSettings {
    pub(super) fn prepare(&mut self, folder: &Path) -> Result<Capabilities, BadSettings> {
        self.token_file = folder.join(&self.token_file);
        check_transport(self.url.as_ref().map(BaseUrl::as_str), self.insecure)?;
        check_interval(self.interval)?;
        Ok(Capabilities {
            no_bootstrap_users: true,
            ..Capabilities::default()
        })
    }
}
