//! Makes a client's settings from one context of a kubeconfig. kube's own way refuses a `NO_PROXY`
//! that kubectl and the kubelet accept.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use kube::Config;
use kube::config::{Cluster, Kubeconfig};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::proxy;
use crate::text::{Quoted, printable, quoted};

#[derive(Debug, thiserror::Error)]
pub(crate) enum BadKubeconfig {
    #[error("there is no context {} (it has {known})", Quoted(name))]
    UnknownContext { name: String, known: String },
    #[error("no context is current, so give --context (it has {known})")]
    NoCurrentContext { known: String },
    #[error("there is no cluster {}, which its context names", Quoted(.0))]
    UnknownCluster(String),
    #[error("its cluster's server is missing, or is no URL")]
    BadServer,
    #[error("its proxy-url, or HTTPS_PROXY, is no URL")]
    BadProxy,
    #[error("its cluster's certificate authority cannot be read: {}", printable(.0))]
    BadAuthority(String),
    /// As `describe::brief` tells it, since kube's own error may quote a token.
    #[error("{0}")]
    Other(String),
}

/// Also gives the context's name. `server` takes the place of the cluster's own.
pub(super) fn config_of(
    file: Kubeconfig,
    context: Option<String>,
    server: Option<&Uri>,
) -> Result<(Config, String), BadKubeconfig> {
    let mut known = quoted(file.contexts.iter().map(|context| &context.name), "and");
    if known.is_empty() {
        known = "none".into();
    }
    let Some(name) = context.or(file.current_context) else {
        return Err(BadKubeconfig::NoCurrentContext { known });
    };
    let context = file.contexts.into_iter().find(|each| each.name == name);
    let Some(context) = context.and_then(|named| named.context) else {
        return Err(BadKubeconfig::UnknownContext { name, known });
    };
    let mut clusters = file.clusters.into_iter();
    let cluster = clusters.find(|each| each.name == context.cluster);
    let Some(cluster) = cluster.and_then(|named| named.cluster) else {
        return Err(BadKubeconfig::UnknownCluster(context.cluster));
    };
    let mut users = file.auth_infos.into_iter();
    let user = users.find(|each| Some(&each.name) == context.user.as_ref());
    let mut user = user.and_then(|named| named.auth_info).unwrap_or_default();
    if let Some(plugin) = &mut user.exec
        && plugin.provide_cluster_info
    {
        plugin.cluster = Some((&cluster).try_into().map_err(bad_authority)?);
    }

    let own_server = cluster.server.as_ref().and_then(|url| url.parse().ok());
    let server = server.cloned().or(own_server);
    let mut config = Config::new(server.ok_or(BadKubeconfig::BadServer)?);
    config.proxy_url = proxy_of(&cluster, &config.cluster_url)?;
    config.root_cert = authorities(&cluster)?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.disable_compression = cluster.disable_compression.unwrap_or_default();
    config.tls_server_name = cluster.tls_server_name;
    config.auth_info = user;
    if let Some(namespace) = context.namespace {
        config.default_namespace = namespace;
    }
    Ok((config, name))
}

/// The kubeconfig's own proxy holds whatever the environment says.
fn proxy_of(cluster: &Cluster, server: &Uri) -> Result<Option<Uri>, BadKubeconfig> {
    let own = cluster.proxy_url.clone().filter(|url| !url.is_empty());
    match own.or_else(|| proxy::from_environment(server)) {
        Some(url) => url.parse().map(Some).map_err(|_| BadKubeconfig::BadProxy),
        None => Ok(None),
    }
}

/// In DER. `None` leaves it to the system's.
fn authorities(cluster: &Cluster) -> Result<Option<Vec<Vec<u8>>>, BadKubeconfig> {
    let pem = match (
        &cluster.certificate_authority_data,
        &cluster.certificate_authority,
    ) {
        (Some(data), _) => {
            let data: String = data.split_whitespace().collect();
            BASE64_STANDARD.decode(data).map_err(bad_authority)?
        }
        (None, Some(path)) => {
            std::fs::read(path).map_err(|error| bad_authority(format!("{path}: {error}")))?
        }
        (None, None) => return Ok(None),
    };
    let mut authorities = Vec::new();
    for certificate in CertificateDer::pem_slice_iter(&pem) {
        authorities.push(certificate.map_err(bad_authority)?.to_vec());
    }
    Ok(Some(authorities))
}

fn bad_authority(cause: impl std::fmt::Display) -> BadKubeconfig {
    BadKubeconfig::BadAuthority(cause.to_string())
}
