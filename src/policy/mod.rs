//! The policy: where machines come from, and what each may be called and given.

mod file;
mod json_path;
mod label_template;
mod pattern;
mod rule;
mod selector;
mod size_limits;
mod source;
mod span;
mod template;
mod validate;
mod warnings;

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use file::schema_of;
pub use json_path::JsonPath;
pub(crate) use label_template::fill_label;
pub use pattern::Pattern;
pub use rule::{ClientRule, Match, NodeRule, Rule, ServingRule};
pub use selector::Selector;
pub(crate) use source::{Capabilities, Settings, Unsound};
pub use source::{SourceId, SourceSpec};
pub use span::Span;
pub use template::{Template, TooManyNames, count_all, expand_all};
pub(crate) use template::{expand_within, openings_of, weigh_all};

use crate::model::{HostName, Network};
use crate::text::BadValue;

/// A checked policy.
#[derive(Debug)]
pub struct Policy {
    /// `sources` in their order, then `enrich` in its order.
    pub sources: Vec<SourceSpec>,
    pub signers: Vec<Signer>,
    pub grace: Duration,
    pub on_refusal: OnRefusal,
    pub foreign_requesters: ForeignRequesters,
    pub max_lifetime: Duration,
    pub max_stale: Duration,
    pub bootstrappers: Bootstrappers,
    pub reserved: Reserved,
    pub dns: DnsSettings,
    pub join: JoinSettings,
    /// `None` when no ledger is kept.
    pub(crate) ledger: Option<LedgerSettings>,
    /// Never empty.
    pub rules: Vec<Arc<Rule>>,
    /// What is allowed but probably not meant.
    pub warnings: Vec<String>,
}

impl Policy {
    /// `None` only for an ID from another policy.
    pub fn source(&self, id: SourceId) -> Option<&SourceSpec> {
        self.sources.get(id.index())
    }

    pub(crate) fn asks_for_proofs(&self) -> bool {
        self.rules.iter().any(|rule| rule.client.needs_proof())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Signer {
    Serving,
    Client,
}

impl Signer {
    pub const ALL: [Self; 2] = [Self::Serving, Self::Client];

    /// The kubelet signer with this `spec.signerName`.
    pub fn named(signer_name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|signer| signer.signer_name() == signer_name)
    }

    pub fn signer_name(self) -> &'static str {
        match self {
            Self::Serving => "kubernetes.io/kubelet-serving",
            Self::Client => "kubernetes.io/kube-apiserver-client-kubelet",
        }
    }

    /// Its name in policies and metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Serving => "serving",
            Self::Client => "client",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum OnRefusal {
    #[default]
    Deny,
    LeavePending,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ForeignRequesters {
    #[default]
    Ignore,
    Deny,
}

/// Who may ask for a machine's first client certificate.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Bootstrappers {
    pub groups: Vec<String>,
    pub users: Vec<String>,
}

impl Bootstrappers {
    /// Whether every user, or every pod, is in this group.
    pub(crate) fn is_everyones(group: &str) -> bool {
        [
            "system:authenticated",
            "system:unauthenticated",
            "system:serviceaccounts",
        ]
        .contains(&group)
    }
}

impl Default for Bootstrappers {
    fn default() -> Self {
        Self {
            groups: vec!["system:bootstrappers".into()],
            users: Vec::new(),
        }
    }
}

/// Names and addresses that no node may have, on top of the built-in ones.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Reserved {
    pub names: Vec<HostName>,
    pub networks: Vec<Network>,
}

/// The resolver for `verifyDNS`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DnsSettings {
    /// Addresses, with a port if it is not 53. Default: the system's resolver.
    pub servers: Vec<DnsServer>,
    /// The deadline for one lookup. Default: 2s.
    pub timeout: Span,
}

impl Default for DnsSettings {
    fn default() -> Self {
        Self {
            servers: Vec::new(),
            timeout: Span(Duration::from_secs(2)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DnsServer(pub SocketAddr);

crate::text::diagnostic::parsed!(DnsServer, |text| {
    let hint = "write it like 192.0.2.53, 192.0.2.53:5353 or \"[2001:db8::53]:53\"";
    (text
        .parse()
        .or_else(|_| text.parse().map(|ip| SocketAddr::new(ip, 53)))
        .map(Self))
    .map_err(|_| BadValue::new(text, "a DNS server's address", hint))
});

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct JoinSettings {
    /// Hold the join taint until the Node's serving certificate is issued.
    pub wait_for_serving_certificate: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct LedgerSettings {
    /// How long a certificate is kept after it has expired. Default: 90d.
    pub retention: Span,
    /// Past so many node names, the retired ones that have no Node go, oldest first. Default: 20000.
    pub max_nodes: NonZeroUsize,
}

impl Default for LedgerSettings {
    fn default() -> Self {
        const MAX_NODES: NonZeroUsize = NonZeroUsize::new(20_000).unwrap();
        Self {
            retention: Span(Duration::from_secs(90 * 24 * 60 * 60)),
            max_nodes: MAX_NODES,
        }
    }
}
