//! Makes the client for a cluster.

use kube::Client;

use super::credentials::Credentials;
use super::describe::host_and_port;
use super::retry_after;
use super::target::Target;

impl Target {
    /// Reads the credentials, which the client renews by itself. Nothing is sent to the cluster
    /// yet.
    pub async fn connect(&self) -> Result<Client, String> {
        let (config, context) = self.config().map_err(|error| error.to_string())?;
        let namespace = config.default_namespace.clone();
        let server = host_and_port(&config.cluster_url);
        let pinned = Self {
            context: context.filter(|_| self.secret.is_none()),
            ..self.clone()
        };
        let credentials = Credentials::fetch(pinned, config)
            .await
            .map_err(|error| error.to_string())?;
        let service = tower::service_fn(move |request| {
            let credentials = credentials.clone();
            retry_after::send(server.clone(), request, move |request| {
                credentials.clone().send(request)
            })
        });
        Ok(Client::new(service, namespace))
    }
}
