//! A file or a folder for each kind of source. Their settings are in `crate::policy::source`.

pub mod cluster_api;
mod ec2;
pub mod file;
mod hetzner;
mod hetzner_bare_metal;
mod hetzner_hosts;
mod http;
pub mod karpenter;
mod metal3;
mod netbird;
mod netbox;
mod openshift;
mod resource;
mod tailscale;

use super::api::ApiSource;
use super::objects::ObjectSource;
use crate::policy::SourceSpec;
use crate::policy::source::{FileSettings, SourceKind};

/// How a source is read. Making one reads nothing yet.
pub enum Reader {
    File(FileSettings),
    Objects(Box<ObjectSource>),
    Api(ApiSource),
}

impl SourceKind {
    pub fn reader(&self) -> Reader {
        let objects = |source| Reader::Objects(Box::new(source));
        match self {
            Self::File(settings) => Reader::File(settings.clone()),
            Self::ClusterApi(settings) => objects(cluster_api::source(settings)),
            Self::Openshift(settings) => objects(openshift::source(settings)),
            Self::Metal3(settings) => objects(metal3::source(settings)),
            Self::HetznerBareMetal(settings) => objects(hetzner_bare_metal::source(settings)),
            Self::HetznerHosts(settings) => objects(hetzner_hosts::source(settings)),
            Self::Karpenter(settings) => objects(karpenter::source(settings)),
            Self::Resource(settings) => objects(resource::source(settings)),
            Self::Nodes(settings) => objects(ObjectSource::nodes(settings.selector.clone())),
            Self::Hetzner(settings) => Reader::Api(hetzner::source(settings)),
            Self::Ec2(settings) => Reader::Api(ec2::source(settings)),
            Self::Netbird(settings) => Reader::Api(netbird::source(settings)),
            Self::Tailscale(settings) => Reader::Api(tailscale::source(settings)),
            Self::Netbox(settings) => Reader::Api(netbox::source(settings)),
            Self::Http(settings) => Reader::Api(http::source(settings)),
        }
    }
}

/// The file that a source reads, if it is of that kind.
pub fn file_of(source: &SourceSpec) -> Option<FileSettings> {
    match &source.kind {
        SourceKind::File(file) => Some(file.clone()),
        _ => None,
    }
}
