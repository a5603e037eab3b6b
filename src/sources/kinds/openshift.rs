//! OpenShift Machines.

use crate::cluster::Kind;
use crate::policy::source::ObjectSettings;
use crate::sources::object_machines::cluster_api_shaped;
use crate::sources::objects::ObjectSource;

pub(super) fn source(settings: &ObjectSettings) -> ObjectSource {
    let kind = Kind::custom("machine.openshift.io", &["v1beta1"], "Machine");
    ObjectSource::new(settings, kind, cluster_api_shaped)
}
