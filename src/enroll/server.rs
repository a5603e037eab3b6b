//! Finds an API server that answers before this machine's kubelet has started.

use std::path::Path;

use kube::Client;

use super::patience::Patience;
use crate::cluster::{Clock, Target, host_and_port};

/// kubeadm writes it beside the bootstrap kubeconfig, with the cluster's endpoint.
const ADMIN_KUBECONFIG: &str = "admin.conf";

/// A joining control-plane machine's bootstrap kubeconfig names its own API server, which only the
/// kubelet can start. So the cluster's endpoint is tried too, with the same token.
pub(crate) async fn connect(bootstrap: &Path, say: &dyn Fn(&str)) -> Result<Client, String> {
    let own = target_of(bootstrap);
    let own_client = own.connect().await?;
    let Some(endpoint) = endpoint_beside(bootstrap) else {
        return Ok(own_client);
    };
    let name = host_and_port(&endpoint);
    let at_endpoint = Target {
        server: Some(endpoint),
        ..own
    };
    let endpoint_client = at_endpoint.connect().await?;

    let patience = Patience::new(say);
    let first_to_answer = async || {
        if Clock::of(&own_client).await.is_ok() {
            return Ok(own_client.clone());
        }
        patience.say_once(&format!("trying the cluster's endpoint, {name}"));
        Clock::of(&endpoint_client).await?;
        Ok(endpoint_client.clone())
    };
    let client = patience.retry(first_to_answer).await;
    client.map_err(|error| error.message)
}

/// Only the address is taken, and only if it is another of the same cluster.
fn endpoint_beside(bootstrap: &Path) -> Option<http::Uri> {
    let own = target_of(bootstrap);
    let admin = target_of(&bootstrap.with_file_name(ADMIN_KUBECONFIG));
    let trusted = own.authorities().ok()?;
    let admins = admin.authorities().ok()?;
    let is_same_cluster = admins.iter().any(|authority| trusted.contains(authority));
    let endpoint = admin.url().ok()?;
    (is_same_cluster && endpoint != own.url().ok()?).then_some(endpoint)
}

fn target_of(kubeconfig: &Path) -> Target {
    Target::of_file(kubeconfig.into())
}
