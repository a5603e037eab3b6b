//! Cluster API Machines.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::cluster::Kind;
use crate::model::{Machine, is_node_name};
use crate::policy::{Capabilities, Settings, Unsound};
use crate::sources::Reader;
use crate::sources::objects::{self, ObjectSettings, cluster_api_shaped};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClusterApiSettings {
    /// The Cluster's name.
    pub cluster: String,
    /// Default: all namespaces.
    pub namespace: Option<String>,
    /// A kubeconfig file for a separate management cluster.
    pub kubeconfig: Option<PathBuf>,
}

impl Settings for ClusterApiSettings {
    fn prepare(&mut self, folder: &Path, _: bool) -> Result<Capabilities, Unsound> {
        Unsound(
            "has no valid cluster",
            "set cluster to the name of the Cluster object",
        )
        .when(!is_node_name(&self.cluster))?;
        objects::prepare(&self.namespace, &mut self.kubeconfig, folder)
    }
}

pub fn kind() -> Kind {
    Kind::custom("cluster.x-k8s.io", &["v1beta2", "v1beta1"], "Machine")
}

pub fn reader(settings: &ClusterApiSettings) -> Reader {
    let ClusterApiSettings {
        cluster,
        namespace,
        kubeconfig,
    } = settings.clone();
    let settings = ObjectSettings {
        namespace,
        kubeconfig,
        ..ObjectSettings::default()
    };
    let mut source = settings.source(kind(), move |object, snapshot| {
        object
            .text("/spec/clusterName")
            .filter(|name| *name == cluster)?;
        let infra_name = object.text("/spec/infrastructureRef/name").map(Into::into);
        Some(Machine {
            infra_name,
            ..cluster_api_shaped(object, snapshot)?
        })
    });
    source.one_namespace = true;
    Reader::Objects(Box::new(source))
}
