//! Tells whether a bootstrap token exists, with no access to Secrets.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ListParams;
use kube::{Api, Client};

use super::{CallError, bounded};

/// Kubernetes keeps a signature in `kube-public/cluster-info` for each token that may sign, as
/// kubeadm's and Cluster API's may, and takes it out when the token expires or is deleted.
pub(crate) async fn token_signs(client: &Client, id: &str) -> Result<bool, CallError> {
    let config_maps: Api<ConfigMap> = Api::namespaced(client.clone(), "kube-public");
    // A list, since that is the access which the watch on it has.
    let by_name = ListParams::default().fields("metadata.name=cluster-info");
    let listed = bounded(config_maps.list(&by_name)).await?;
    let key = format!("jws-kubeconfig-{id}");
    let mut data = listed.iter().flat_map(|cluster_info| &cluster_info.data);
    Ok(data.any(|data| data.contains_key(&key)))
}
