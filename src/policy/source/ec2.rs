//! The settings of an `ec2` source.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::api::{BaseUrl, check_interval, check_transport};
use super::capabilities::{BadSettings, Capabilities};
use crate::policy::Span;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ec2Settings {
    /// Default: the region that the AWS configuration names.
    pub region: Option<String>,
    /// DescribeInstances filters, each a name and its values.
    pub filters: BTreeMap<String, Vec<String>>,
    /// Default: the region's endpoint.
    pub url: Option<BaseUrl>,
    /// Allow an http:// URL that is not on loopback.
    #[serde(default)]
    pub insecure: bool,
    /// How often to ask.
    pub interval: Option<Span>,
}

impl Ec2Settings {
    pub(super) fn prepare(&self) -> Result<Capabilities, BadSettings> {
        if self.filters.is_empty() || self.filters.values().any(Vec::is_empty) {
            return Err(BadSettings {
                problem: "needs filters, each with a value, or any instance could be a node",
                hint: "select this cluster's instances, as in {\"tag:eks:cluster-name\": [prod]}",
            });
        }
        check_transport(self.url.as_ref().map(BaseUrl::as_str), self.insecure)?;
        check_interval(self.interval)?;
        Ok(Capabilities {
            no_bootstrap_users: true,
            ..Capabilities::default()
        })
    }
}
