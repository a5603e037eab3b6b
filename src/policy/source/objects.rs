//! The settings of the kinds of source that are Kubernetes objects.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::api::resolve_path;
use super::capabilities::{BadSettings, Capabilities};
use super::fields::{Field, Fields};
use crate::model::{RECORD_PREFIX, is_node_name};
use crate::policy::Selector;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ObjectSettings {
    /// Default: all namespaces.
    pub namespace: Option<String>,
    /// A label selector as kubectl takes it.
    pub selector: Selector,
    /// A kubeconfig file for a separate management cluster.
    pub kubeconfig: Option<PathBuf>,
}

impl ObjectSettings {
    pub(super) fn prepare(&mut self, folder: &Path) -> Result<Capabilities, BadSettings> {
        prepare_common(self.namespace.as_deref(), &mut self.kubeconfig, folder)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClusterApiSettings {
    /// The Cluster's name. Required, except under a hub.
    #[serde(default)]
    pub cluster: String,
    /// Default: all namespaces.
    pub namespace: Option<String>,
    /// A kubeconfig file for a separate management cluster.
    pub kubeconfig: Option<PathBuf>,
    /// Let only the token in its KubeadmConfig bootstrap a Machine. Default: on, unless there is a kubeconfig.
    pub tokens: Option<bool>,
}

impl ClusterApiSettings {
    /// The credential in a kubeconfig lies in the workload cluster, and should not read every token
    /// of the namespace unless someone has decided so.
    pub(crate) fn reads_tokens(&self) -> bool {
        self.tokens.unwrap_or(self.kubeconfig.is_none())
    }

    pub(super) fn prepare(&mut self, folder: &Path) -> Result<Capabilities, BadSettings> {
        if !is_node_name(&self.cluster) {
            return Err(BadSettings {
                problem: "has no valid cluster",
                hint: "set cluster to the name of the Cluster object or, if this is a hub's policy, give the hub file",
            });
        }
        Ok(Capabilities {
            no_bootstrap_users: !self.reads_tokens(),
            has_own_tokens: self.reads_tokens(),
            ..prepare_common(self.namespace.as_deref(), &mut self.kubeconfig, folder)?
        })
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct HostSettings(pub(crate) ObjectSettings);

impl HostSettings {
    pub(super) fn prepare(
        &mut self,
        folder: &Path,
        enriches: bool,
    ) -> Result<Capabilities, BadSettings> {
        if !enriches {
            return Err(BadSettings {
                problem: "only gives Machines their providerIDs",
                hint: "move it under enrich",
            });
        }
        Ok(Capabilities {
            lends_provider_ids: true,
            ..self.0.prepare(folder)?
        })
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ResourceSettings {
    pub api_version: String,
    pub kind: String,
    /// `name`, `labels` and `createdAt` default to the object's own.
    #[serde(default)]
    pub fields: Fields,
    /// Default: all namespaces.
    pub namespace: Option<String>,
    /// A label selector as kubectl takes it.
    #[serde(default)]
    pub selector: Selector,
    /// A kubeconfig file for a separate management cluster.
    pub kubeconfig: Option<PathBuf>,
}

impl ResourceSettings {
    pub(super) fn prepare(&mut self, folder: &Path) -> Result<Capabilities, BadSettings> {
        let version = &self.api_version;
        if !version.split('/').all(is_node_name) || version.matches('/').count() > 1 {
            return Err(BadSettings {
                problem: "has no valid apiVersion",
                hint: "write it like example.com/v1",
            });
        }
        if version == "v1" && matches!(self.kind.as_str(), "Node" | "Secret") {
            return Err(BadSettings {
                problem: "cannot read Nodes or Secrets",
                hint: "for Nodes use the kind nodes, which trusts them less",
            });
        }
        Ok(Capabilities {
            no_provider_ids: !self.fields.has(&Field::ProviderId),
            no_bootstrap_users: !self.fields.binds_requester(),
            has_keys: self.fields.has_keys(),
            editable: true,
            ..prepare_common(self.namespace.as_deref(), &mut self.kubeconfig, folder)?
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NodesSettings {
    /// A label selector as kubectl takes it.
    pub selector: Selector,
}

impl NodesSettings {
    pub(super) fn prepare(&self, enriches: bool) -> Result<Capabilities, BadSettings> {
        let is_ours = |key: &str| key.starts_with(RECORD_PREFIX);
        if !enriches && self.selector.keys().any(is_ours) {
            return Err(BadSettings {
                problem: "selects by a label of csr-warden's own record",
                hint: "select by a label that you set",
            });
        }
        Ok(Capabilities {
            nodes: Some(self.selector.clone()),
            ..Capabilities::default()
        })
    }
}

/// For the two settings that every kind but `nodes` has.
fn prepare_common(
    namespace: Option<&str>,
    kubeconfig: &mut Option<PathBuf>,
    folder: &Path,
) -> Result<Capabilities, BadSettings> {
    resolve_path(kubeconfig, folder);
    if namespace.is_some_and(|namespace| !is_node_name(namespace)) {
        return Err(BadSettings {
            problem: "has no valid namespace",
            hint: "name one namespace, or leave the key out for all",
        });
    }
    Ok(Capabilities {
        no_bootstrap_users: true,
        ..Capabilities::default()
    })
}
