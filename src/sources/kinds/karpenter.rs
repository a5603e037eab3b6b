//! Karpenter NodeClaims.

use crate::cluster::Kind;
use crate::model::{AnyObject, Machine, Snapshot};
use crate::policy::source::ObjectSettings;
use crate::sources::object_machines::from_meta;
use crate::sources::objects::ObjectSource;

pub(super) fn source(settings: &ObjectSettings) -> ObjectSource {
    ObjectSource::new(settings, kind(), machine)
}

pub fn kind() -> Kind {
    Kind::custom("karpenter.sh", &["v1", "v1beta1"], "NodeClaim")
}

/// A NodeClaim has no addresses.
fn machine(object: &AnyObject, snapshot: &mut Snapshot) -> Option<Machine> {
    Some(Machine {
        provider_id: object.text("/status/providerID").map(Into::into),
        node_ref: object.text("/status/nodeName").map(Into::into),
        ..from_meta(&object.meta.name, &object.meta, snapshot)
    })
}
