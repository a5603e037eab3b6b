//! Metal3 BareMetalHosts.

use crate::cluster::Kind;
use crate::model::{AnyObject, Machine, Snapshot, text_at};
use crate::policy::source::ObjectSettings;
use crate::sources::object_machines::from_meta;
use crate::sources::objects::ObjectSource;

pub(super) fn source(settings: &ObjectSettings) -> ObjectSource {
    let kind = Kind::custom("metal3.io", &["v1alpha1"], "BareMetalHost");
    ObjectSource::new(settings, kind, machine)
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
    for nic in object.items("/status/hardware/nics") {
        if let Some(ip) = text_at(nic, "/ip") {
            snapshot.tolerate(name, machine.add_address(ip));
        }
    }
    if object.text("/spec/consumerRef/kind") == Some("Metal3Machine")
        && let Some(namespace) = &object.meta.namespace
        && let Some(consumer) = object.text("/spec/consumerRef/name")
    {
        let id = format!("metal3://{namespace}/{name}/{consumer}");
        // The legacy form of the same providerID has the host's UID.
        if !object.meta.uid.is_empty() {
            let legacy_id = format!("metal3://{}", object.meta.uid);
            snapshot.aliases.push([id.clone(), legacy_id]);
        }
        machine.provider_id = Some(id);
    }
    Some(machine)
}
