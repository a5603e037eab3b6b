//! The settings of a `netbird` source.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::api::{BaseUrl, check_interval, check_transport, resolve_all};
use super::capabilities::{BadSettings, Capabilities};
use crate::policy::Span;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct NetbirdSettings {
    /// A file that holds an access token.
    pub token_file: PathBuf,
    /// Only peers in one of these groups count; ["*"] is all. Required.
    #[serde(default)]
    pub groups: Vec<String>,
    /// How a peer finds the machine it enriches.
    #[serde(default)]
    pub join_by: JoinBy,
    /// Default: https://api.netbird.io.
    pub url: Option<BaseUrl>,
    /// Allow an http:// URL that is not on loopback.
    #[serde(default)]
    pub insecure: bool,
    /// How often to ask.
    pub interval: Option<Span>,
    /// Take a list with no peer as an answer. NetBird gives one to a token that may not list them.
    #[serde(default)]
    pub allow_empty: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum JoinBy {
    #[default]
    #[serde(rename = "name")]
    Name,
    #[serde(rename = "connectionIP")]
    ConnectionIp,
}

impl NetbirdSettings {
    pub(super) fn prepare(
        &mut self,
        folder: &Path,
        enriches: bool,
    ) -> Result<Capabilities, BadSettings> {
        let joins_by_address = self.join_by == JoinBy::ConnectionIp;
        if self.groups.is_empty() {
            return Err(BadSettings {
                problem: "needs groups, or any peer could be a node or lend one its address",
                hint: "add `groups: [k8s-nodes]` to its settings, with the groups that hold this \
                       cluster's machines, or groups: [\"*\"] for every peer",
            });
        }
        resolve_all(&mut self.groups);
        if !enriches && joins_by_address {
            return Err(BadSettings {
                problem: "has joinBy, which only works under enrich",
                hint: "move it there, or remove joinBy",
            });
        }
        self.token_file = folder.join(&self.token_file);
        check_transport(self.url.as_ref().map(BaseUrl::as_str), self.insecure)?;
        check_interval(self.interval)?;
        Ok(Capabilities {
            joins_by_address,
            no_provider_ids: true,
            no_deletions: true,
            no_bootstrap_users: true,
            names_itself: true,
            ..Capabilities::default()
        })
    }
}
