//! The one list of the kinds of source. Each has a file or a folder here, with its settings and its `reader`.

pub mod cluster_api;
pub mod ec2;
pub mod file;
pub mod hetzner;
pub mod hetzner_bare_metal;
pub mod hetzner_hosts;
pub mod http;
pub mod karpenter;
pub mod metal3;
pub mod netbird;
pub mod netbox;
pub mod nodes;
pub mod openshift;
pub mod resource;
pub mod tailscale;

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Reader;
use super::objects::ObjectSettings;
use crate::policy::{Capabilities, Settings, Unsound};

macro_rules! kinds {
    ($($name:ident($settings:ty) in $module:ident: $about:literal,)*) => {
        #[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields, rename_all = "camelCase")]
        pub enum SourceKind {
            $(#[doc = $about] $name($settings),)*
        }

        impl Settings for SourceKind {
            fn prepare(&mut self, folder: &Path, enriches: bool) -> Result<Capabilities, Unsound> {
                match self {
                    $(Self::$name(settings) => settings.prepare(folder, enriches),)*
                }
            }
        }

        impl SourceKind {
            pub fn reader(&self) -> Reader {
                match self {
                    $(Self::$name(settings) => $module::reader(settings),)*
                }
            }
        }
    };
}

kinds! {
    File(file::FileSettings) in file: "A YAML, JSON or CSV file of machines.",
    ClusterApi(cluster_api::ClusterApiSettings) in cluster_api: "Cluster API Machines.",
    Openshift(ObjectSettings) in openshift: "OpenShift Machines.",
    Metal3(ObjectSettings) in metal3: "Metal3 BareMetalHosts that are, or are being, provisioned.",
    HetznerBareMetal(ObjectSettings) in hetzner_bare_metal: "HetznerBareMetalMachines.",
    HetznerHosts(hetzner_hosts::HostSettings) in hetzner_hosts: "HetznerBareMetalHosts, which give Machines their providerIDs early.",
    Karpenter(ObjectSettings) in karpenter: "Karpenter NodeClaims.",
    Resource(Box<resource::ResourceSettings>) in resource: "Any other resource, by field paths.",
    Nodes(nodes::NodesSettings) in nodes: "What the cluster's Nodes say of themselves.",
    Hetzner(hetzner::HetznerSettings) in hetzner: "Hetzner Cloud servers.",
    Ec2(ec2::Ec2Settings) in ec2: "EC2 instances.",
    Netbird(netbird::NetbirdSettings) in netbird: "NetBird peers.",
    Tailscale(tailscale::TailscaleSettings) in tailscale: "Tailscale devices.",
    Netbox(netbox::NetboxSettings) in netbox: "NetBox devices and virtual machines.",
    Http(Box<http::HttpSettings>) in http: "Any JSON API, by field paths.",
}
