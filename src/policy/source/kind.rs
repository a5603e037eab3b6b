//! The kinds of source. The comment on each is its description in the schema.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::capabilities::{BadSettings, Capabilities};
use super::ec2::Ec2Settings;
use super::file::FileSettings;
use super::hetzner::HetznerSettings;
use super::http::HttpSettings;
use super::netbird::NetbirdSettings;
use super::netbox::NetboxSettings;
use super::objects::{
    ClusterApiSettings, HostSettings, NodesSettings, ObjectSettings, ResourceSettings,
};
use super::tailscale::TailscaleSettings;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub enum SourceKind {
    /// A YAML, JSON or CSV file of machines.
    File(FileSettings),
    /// Cluster API Machines.
    ClusterApi(ClusterApiSettings),
    /// OpenShift Machines.
    Openshift(ObjectSettings),
    /// Metal3 BareMetalHosts that are, or are being, provisioned.
    Metal3(ObjectSettings),
    /// HetznerBareMetalMachines.
    HetznerBareMetal(ObjectSettings),
    /// HetznerBareMetalHosts, which give Machines their providerIDs early.
    HetznerHosts(HostSettings),
    /// Karpenter NodeClaims.
    Karpenter(ObjectSettings),
    /// Any other resource, by field paths.
    Resource(Box<ResourceSettings>),
    /// What the cluster's Nodes say of themselves.
    Nodes(NodesSettings),
    /// Hetzner Cloud servers.
    Hetzner(HetznerSettings),
    /// EC2 instances.
    Ec2(Ec2Settings),
    /// NetBird peers.
    Netbird(NetbirdSettings),
    /// Tailscale devices.
    Tailscale(TailscaleSettings),
    /// NetBox devices and virtual machines.
    Netbox(NetboxSettings),
    /// Any JSON API, by field paths.
    Http(Box<HttpSettings>),
}

impl SourceKind {
    /// The `namespace` of a source that a hub reads in the management cluster.
    pub(in crate::policy) fn management_namespace(&mut self) -> Option<&mut Option<String>> {
        let (namespace, kubeconfig) = match self {
            Self::ClusterApi(settings) => (&mut settings.namespace, &settings.kubeconfig),
            Self::Resource(settings) => (&mut settings.namespace, &settings.kubeconfig),
            Self::Openshift(settings)
            | Self::Metal3(settings)
            | Self::HetznerBareMetal(settings)
            | Self::HetznerHosts(HostSettings(settings)) => {
                (&mut settings.namespace, &settings.kubeconfig)
            }
            Self::Karpenter(_)
            | Self::Nodes(_)
            | Self::File(_)
            | Self::Hetzner(_)
            | Self::Ec2(_)
            | Self::Netbird(_)
            | Self::Tailscale(_)
            | Self::Netbox(_)
            | Self::Http(_) => return None,
        };
        kubeconfig.is_none().then_some(namespace)
    }

    pub(crate) fn is_in_management_cluster(&self) -> bool {
        self.clone().management_namespace().is_some()
    }

    /// Checks the settings, and makes their relative paths start at `folder`. `enriches` says
    /// whether the source stands under `enrich`.
    pub(in crate::policy) fn prepare(
        &mut self,
        folder: &Path,
        enriches: bool,
    ) -> Result<Capabilities, BadSettings> {
        match self {
            Self::File(settings) => settings.prepare(folder),
            Self::ClusterApi(settings) => settings.prepare(folder),
            Self::Openshift(settings) => settings.prepare(folder),
            Self::Metal3(settings) => settings.prepare(folder),
            Self::HetznerBareMetal(settings) => settings.prepare(folder),
            Self::HetznerHosts(settings) => settings.prepare(folder, enriches),
            Self::Karpenter(settings) => settings.prepare(folder),
            Self::Resource(settings) => settings.prepare(folder),
            Self::Nodes(settings) => settings.prepare(enriches),
            Self::Hetzner(settings) => settings.prepare(folder),
            Self::Ec2(settings) => settings.prepare(),
            Self::Netbird(settings) => settings.prepare(folder, enriches),
            Self::Tailscale(settings) => settings.prepare(folder),
            Self::Netbox(settings) => settings.prepare(folder),
            Self::Http(settings) => settings.prepare(folder),
        }
    }
}
