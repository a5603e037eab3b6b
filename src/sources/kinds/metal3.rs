//! Metal3 BareMetalHosts.

use crate::cluster::Kind;
use crate::model::{AnyObject, Machine, Snapshot, text_at};
use crate::sources::Reader;
use crate::sources::objects::{ObjectSettings, from_meta};

pub fn reader(settings: &ObjectSettings) -> Reader {
    settings.reader(
        Kind::custom("metal3.io", &["v1alpha1"], "BareMetalHost"),
        machine,
    )
}

/// A spare host is in the inventory, but must not become a node.
fn machine(object: &AnyObject, snapshot: &mut Snapshot) -> Option<Machine> {
    let state = object.text("/status/provisioning/state")?;
    if !matches!(
        state,
        "provisioning" | "provisioned" | "externally provisioned"
    ) {
        return None;
    }
    let name = &object.meta.name;
    let mut machine = from_meta(name, &object.meta, snapshot);
    if let Some(hostname) = object.text("/status/hardware/hostname") {
        snapshot.tolerate(name, machine.add_hostname(hostname));
    }
    for ip in object
        .items("/status/hardware/nics")
        .iter()
        .filter_map(|nic| text_at(nic, "/ip"))
    {
        snapshot.tolerate(name, machine.add_address(ip));
    }
    if object.text("/spec/consumerRef/kind") == Some("Metal3Machine") {
        let parts = object
            .meta
            .namespace
            .as_ref()
            .zip(object.text("/spec/consumerRef/name"));
        machine.provider_id =
            parts.map(|(namespace, consumer)| format!("metal3://{namespace}/{name}/{consumer}"));
    }
    let legacy = Some(&object.meta.uid)
        .filter(|uid| !uid.is_empty())
        .map(|uid| format!("metal3://{uid}"));
    snapshot
        .aliases
        .extend(machine.provider_id.clone().zip(legacy).map(<[_; 2]>::from));
    Some(machine)
}
