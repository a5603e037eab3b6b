//! HetznerBareMetalMachines.

use crate::cluster::Kind;
use crate::sources::Reader;
use crate::sources::objects::{ObjectSettings, cluster_api_shaped};

pub fn reader(settings: &ObjectSettings) -> Reader {
    settings.reader(
        Kind::custom(
            "infrastructure.cluster.x-k8s.io",
            &["v1beta2", "v1beta1"],
            "HetznerBareMetalMachine",
        ),
        cluster_api_shaped,
    )
}
