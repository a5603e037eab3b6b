//! HetznerBareMetalMachines.

use crate::cluster::Kind;
use crate::policy::source::ObjectSettings;
use crate::sources::object_machines::cluster_api_shaped;
use crate::sources::objects::ObjectSource;

pub(super) fn source(settings: &ObjectSettings) -> ObjectSource {
    let kind = Kind::custom(
        "infrastructure.cluster.x-k8s.io",
        &["v1beta2", "v1beta1"],
        "HetznerBareMetalMachine",
    );
    ObjectSource::new(settings, kind, cluster_api_shaped)
}
