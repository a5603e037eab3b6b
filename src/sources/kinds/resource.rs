//! The `resource` source: any kind, by a JSONPath for each field.

use crate::cluster::Kind;
use crate::model::{AnyObject, Machine, Snapshot};
use crate::policy::source::{Field, Fields, ObjectSettings, ResourceSettings};
use crate::sources::object_machines::from_meta;
use crate::sources::objects::ObjectSource;
use crate::text::printable;

pub(super) fn source(settings: &ResourceSettings) -> ObjectSource {
    let api_version = &settings.api_version;
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let kind = Kind::custom(group, &[version], &printable(&settings.kind));
    let fields = settings.fields.clone();
    let settings = ObjectSettings {
        namespace: settings.namespace.clone(),
        selector: settings.selector.clone(),
        kubeconfig: settings.kubeconfig.clone(),
    };
    ObjectSource::new(&settings, kind, move |object, snapshot| {
        Some(machine(&fields, object, snapshot))
    })
}

fn machine(fields: &Fields, object: &AnyObject, snapshot: &mut Snapshot) -> Machine {
    let record = &object.meta.name;
    let name = fields.name(&object.json).unwrap_or_else(|| record.clone());
    let (mut machine, bad_values) =
        fields.fill(from_meta(&name, &object.meta, snapshot), &object.json);
    if fields.has(&Field::BootstrapToken) {
        machine.require_token();
    }
    for bad in &bad_values {
        snapshot.warn(record, bad);
    }
    machine
}
