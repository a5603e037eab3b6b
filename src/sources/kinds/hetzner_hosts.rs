//! HetznerBareMetalHosts, which know a dedicated server's number before its Machine has a providerID.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::cluster::Kind;
use crate::model::{AnyObject, Machine, Snapshot};
use crate::policy::{Capabilities, Settings, Unsound};
use crate::sources::Reader;
use crate::sources::objects::ObjectSettings;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct HostSettings(ObjectSettings);

impl Settings for HostSettings {
    fn prepare(&mut self, folder: &Path, enriches: bool) -> Result<Capabilities, Unsound> {
        Unsound(
            "only gives Machines their providerIDs",
            "move it under enrich",
        )
        .when(!enriches)?;
        Ok(Capabilities {
            lends_provider_ids: true,
            ..self.0.prepare(folder, enriches)?
        })
    }
}

pub fn reader(settings: &HostSettings) -> Reader {
    let kind = Kind::custom(
        "infrastructure.cluster.x-k8s.io",
        &["v1beta2", "v1beta1"],
        "HetznerBareMetalHost",
    );
    settings.0.reader(kind, machine)
}

fn machine(object: &AnyObject, snapshot: &mut Snapshot) -> Option<Machine> {
    let (consumer, number) = (
        object.text("/spec/consumerRef/name")?,
        object.json.pointer("/spec/serverID")?.as_u64()?,
    );
    Some(Machine {
        provider_id: Some(format!("hcloud://bm-{number}")),
        infra_name: Some(consumer.into()),
        ..snapshot.named(&object.meta.name, &object.meta.name)
    })
}
