//! OpenShift Machines.

use crate::cluster::Kind;
use crate::sources::Reader;
use crate::sources::objects::{ObjectSettings, cluster_api_shaped};

pub fn reader(settings: &ObjectSettings) -> Reader {
    settings.reader(
        Kind::custom("machine.openshift.io", &["v1beta1"], "Machine"),
        cluster_api_shaped,
    )
}
