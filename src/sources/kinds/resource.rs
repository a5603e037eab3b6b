//! The `resource` source: any kind, by a JSONPath for each field.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::cluster::Kind;
use crate::model::{AnyObject, Machine, Snapshot, is_node_name};
use crate::policy::{Capabilities, Selector, Settings, Unsound};
use crate::sources::Reader;
use crate::sources::fields::{Field, Fields};
use crate::sources::objects::{self, ObjectSettings, from_meta};
use crate::text::printable;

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

impl Settings for ResourceSettings {
    fn prepare(&mut self, folder: &Path, _: bool) -> Result<Capabilities, Unsound> {
        let version = &self.api_version;
        Unsound("has no valid apiVersion", "write it like example.com/v1")
            .when(!version.split('/').all(is_node_name) || version.matches('/').count() > 1)?;
        Unsound(
            "cannot read Nodes or Secrets",
            "for Nodes use the kind nodes, which trusts them less",
        )
        .when(version == "v1" && matches!(self.kind.as_str(), "Node" | "Secret"))?;
        Ok(Capabilities {
            no_provider_ids: !self.fields.has(&Field::ProviderId),
            no_bootstrap_users: !self.fields.has(&Field::BootstrapUser),
            has_keys: self.fields.has_keys(),
            editable: true,
            ..objects::prepare(&self.namespace, &mut self.kubeconfig, folder)?
        })
    }
}

pub fn reader(settings: &ResourceSettings) -> Reader {
    let ResourceSettings {
        api_version,
        kind,
        fields,
        namespace,
        selector,
        kubeconfig,
    } = settings.clone();
    let (group, version) = api_version.split_once('/').unwrap_or(("", &api_version));
    ObjectSettings {
        namespace,
        selector,
        kubeconfig,
    }
    .reader(
        Kind::custom(group, &[version], &printable(&kind)),
        move |object, snapshot| convert(&fields, object, snapshot),
    )
}

fn convert(fields: &Fields, object: &AnyObject, snapshot: &mut Snapshot) -> Option<Machine> {
    let record = &object.meta.name;
    let name = fields.name(&object.json).unwrap_or_else(|| record.clone());
    let (machine, bad) = fields.fill(from_meta(&name, &object.meta, snapshot), &object.json);
    bad.into_iter()
        .for_each(|bad| _ = snapshot.tolerate::<()>(record, Err(bad)));
    Some(machine)
}
