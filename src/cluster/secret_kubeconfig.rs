//! The kubeconfig that Cluster API keeps in a Secret. Whoever can write there is not trusted with
//! this process's files or programs, so it may hold only a server and credentials.

use std::fmt;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::config::{AuthInfo, Cluster, Kubeconfig};
use kube::{Api, Client};
use tokio::sync::watch;

use super::{CallError, bounded};
use crate::policy::ClusterName;
use crate::text::parse_yaml;

/// No message quotes the Secret.
#[derive(Debug, thiserror::Error)]
enum Unusable {
    #[error("is not there")]
    Missing,
    #[error("cannot be read: {0}")]
    NotRead(CallError),
    #[error("has no kubeconfig under the key value")]
    NoKubeconfig,
    #[error("has {0}, which a kubeconfig from a Secret may not")]
    Forbidden(&'static str),
}

#[derive(Debug, thiserror::Error)]
#[error("Secret {cluster}-kubeconfig {why}")]
pub(crate) struct SecretError {
    cluster: ClusterName,
    why: Unusable,
}

impl SecretError {
    pub(crate) fn is_missing(&self) -> bool {
        matches!(self.why, Unusable::Missing)
    }
}

#[derive(Clone)]
pub(crate) struct SecretKubeconfig {
    /// Of the Secret.
    pub(super) version: String,
    pub(super) file: Arc<Kubeconfig>,
}

/// A kubeconfig that whoever reads the Secret keeps current.
pub(crate) type CurrentKubeconfig = watch::Receiver<SecretKubeconfig>;

impl SecretKubeconfig {
    pub(crate) async fn read(
        management: &Client,
        cluster: &ClusterName,
    ) -> Result<Self, SecretError> {
        let secrets: Api<Secret> = Api::namespaced(management.clone(), &cluster.namespace);
        let read = match bounded(secrets.get_opt(&format!("{}-kubeconfig", cluster.name))).await {
            Ok(Some(secret)) => Self::of(secret),
            Ok(None) => Err(Unusable::Missing),
            Err(error) => Err(Unusable::NotRead(error)),
        };
        let cluster = cluster.clone();
        read.map_err(|why| SecretError { cluster, why })
    }

    fn of(secret: Secret) -> Result<Self, Unusable> {
        let value = secret.data.and_then(|mut data| data.remove("value"));
        let text = String::from_utf8(value.ok_or(Unusable::NoKubeconfig)?.0);
        let file = text
            .ok()
            .and_then(|text| parse_yaml::<Kubeconfig>(&text, "").ok());
        let file = file.ok_or(Unusable::NoKubeconfig)?;

        let clusters = file
            .clusters
            .iter()
            .filter_map(|named| named.cluster.as_ref());
        let users = file
            .auth_infos
            .iter()
            .filter_map(|named| named.auth_info.as_ref());
        let mut settings = clusters
            .flat_map(unsafe_in_cluster)
            .chain(users.flat_map(unsafe_in_user));
        if let Some((setting, _)) = settings.find(|(_, is_there)| *is_there) {
            return Err(Unusable::Forbidden(setting));
        }
        Ok(Self {
            version: secret.metadata.resource_version.unwrap_or_default(),
            file: Arc::new(file),
        })
    }

    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self.version == other.version
    }

    /// For a client that need not follow the Secret.
    pub(crate) fn into_current(self) -> CurrentKubeconfig {
        watch::channel(self).1
    }

    /// Whether both lead to the same server, and so differ at most in their credentials.
    pub(crate) fn has_server_of(&self, other: &Self) -> bool {
        self.server() == other.server()
    }

    fn server(&self) -> Option<&String> {
        let file = &self.file;
        let current = file.current_context.as_ref()?;
        let context = file.contexts.iter().find(|each| each.name == *current)?;
        let name = &context.context.as_ref()?.cluster;
        let cluster = file.clusters.iter().find(|each| each.name == *name)?;
        cluster.cluster.as_ref()?.server.as_ref()
    }
}

impl fmt::Debug for SecretKubeconfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the kubeconfig of Secret version {}", self.version)
    }
}

fn unsafe_in_cluster(cluster: &Cluster) -> [(&'static str, bool); 4] {
    let server = cluster.server.as_deref().unwrap_or_default();
    [
        (
            "certificate-authority",
            cluster.certificate_authority.is_some(),
        ),
        ("proxy-url", cluster.proxy_url.is_some()),
        (
            "insecure-skip-tls-verify",
            cluster.insecure_skip_tls_verify == Some(true),
        ),
        ("a server without https://", !server.starts_with("https://")),
    ]
}

fn unsafe_in_user(user: &AuthInfo) -> [(&'static str, bool); 5] {
    [
        ("exec", user.exec.is_some()),
        ("auth-provider", user.auth_provider.is_some()),
        ("tokenFile", user.token_file.is_some()),
        ("client-certificate", user.client_certificate.is_some()),
        ("client-key", user.client_key.is_some()),
    ]
}
