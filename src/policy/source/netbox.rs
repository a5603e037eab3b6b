//! The settings of a `netbox` source.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::api::{BaseUrl, check_interval, check_transport, resolve_path};
use super::capabilities::{BadSettings, Capabilities};
use crate::policy::Span;

/// The query parameters that page or shape a reply, which only the source itself may set.
const OWN_PARAMETERS: [&str; 11] = [
    "id__gt", "start", "offset", "limit", "ordering", "fields", "omit", "exclude", "brief",
    "export", "format",
];

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct NetboxSettings {
    /// NetBox's address, without /api.
    pub url: BaseUrl,
    /// A file that holds a token that may view devices, virtual machines and IP addresses.
    pub token_file: PathBuf,
    /// NetBox's own filters, each a name and its values.
    pub filters: BTreeMap<String, Vec<String>>,
    /// A file of the only authorities to trust, in PEM.
    pub ca_file: Option<PathBuf>,
    /// Allow an http:// URL that is not on loopback.
    #[serde(default)]
    pub insecure: bool,
    /// How often to ask. Default: 2m.
    pub interval: Option<Span>,
    /// Take a list with no machine as an answer. NetBox gives one to a token whose permissions hide them.
    #[serde(default)]
    pub allow_empty: bool,
}

impl NetboxSettings {
    pub(super) fn prepare(&mut self, folder: &Path) -> Result<Capabilities, BadSettings> {
        let is_blank = |values: &Vec<String>| {
            values.is_empty() || values.iter().any(|value| value.trim().is_empty())
        };
        if self.filters.is_empty() || self.filters.values().any(is_blank) {
            return Err(BadSettings {
                problem: "needs filters, each with a value, or any device could be a node",
                hint: "select this cluster's, as in {tag: [k8s-dog]}",
            });
        }
        // A filter with `__n` excludes, and no probe can tell whether NetBox heeds such a one.
        let is_unfit =
            |name: &String| name.contains("__n") || OWN_PARAMETERS.contains(&name.as_str());
        if self.filters.keys().any(is_unfit) {
            return Err(BadSettings {
                problem: "has a filter that excludes, or one that pages",
                hint: "select by what the machines have, such as a tag, role or site",
            });
        }
        self.token_file = folder.join(&self.token_file);
        resolve_path(&mut self.ca_file, folder);
        check_transport(Some(self.url.as_str()), self.insecure)?;
        check_interval(self.interval)?;
        Ok(Capabilities {
            no_provider_ids: true,
            no_bootstrap_users: true,
            ..Capabilities::default()
        })
    }
}
