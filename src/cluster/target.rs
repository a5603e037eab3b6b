//! Finds a cluster's address and credentials, as kubectl or a pod does.

use std::path::PathBuf;
use std::time::Duration;

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::call::CALL_DEADLINE;
use super::describe::brief;
use crate::text::{Quoted, printable, quoted};

/// The API server ends each watch after this long, so a longer silence means a dead connection.
pub(super) const WATCH_SECONDS: u32 = 20;
const READ_TIMEOUT: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 3);

/// Which cluster to reach. With neither option, it is found as kubectl or a pod finds it.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Target {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE", env = "CSR_WARDEN_KUBECONFIG")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context
    #[arg(long, value_name = "NAME", env = "CSR_WARDEN_CONTEXT")]
    pub context: Option<String>,
}

/// Why a [`Target`] leads to no cluster.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TargetError {
    #[error("found no cluster: {0}; set --kubeconfig or KUBECONFIG")]
    NoCluster(BadKubeconfig),
    #[error("{}", printable(&format!("cannot use kubeconfig {}: {why}", path.display())))]
    NamedKubeconfig { path: PathBuf, why: BadKubeconfig },
    #[error("cannot use the kubeconfig: {0}")]
    DefaultKubeconfig(BadKubeconfig),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum BadKubeconfig {
    #[error("there is no context {} (it has {known})", Quoted(name))]
    UnknownContext { name: String, known: String },
    #[error("no context is current, so give --context (it has {known})")]
    NoCurrentContext { known: String },
    /// As [`brief`] tells it, since kube's own error may quote a token.
    #[error("{0}")]
    Other(String),
}

impl Target {
    /// The CAs that the API server is verified against, in DER.
    pub(crate) async fn authorities(&self) -> Result<Vec<Vec<u8>>, TargetError> {
        let (config, _) = self.config().await?;
        Ok(config.root_cert.unwrap_or_default())
    }

    /// Also gives the name of the context, unless the config is the pod's.
    pub(super) async fn config(&self) -> Result<(Config, Option<String>), TargetError> {
        let (mut config, context) = match self.read_kubeconfig().await {
            Ok(read) => read,
            Err(why) => (self.fall_back_to_pod(why)?, None),
        };
        // kube would replay writes too.
        config.default_retry = false;
        config.connect_timeout = Some(CALL_DEADLINE);
        config.read_timeout = Some(READ_TIMEOUT);
        config.reset_reader_on_write = true;
        Ok((config, context))
    }

    async fn read_kubeconfig(&self) -> Result<(Config, Option<String>), BadKubeconfig> {
        let file = match &self.kubeconfig {
            Some(path) => Kubeconfig::read_from(path),
            None => Kubeconfig::read(),
        };
        let file = file.map_err(|error| BadKubeconfig::Other(brief(&error)))?;
        let context = self.context.clone().or(file.current_context.clone());
        let mut known = quoted(file.contexts.iter().map(|context| &context.name), "and");
        if known.is_empty() {
            known = "none".into();
        }
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        match Config::from_custom_kubeconfig(file, &options).await {
            Ok(config) => Ok((config, context)),
            Err(KubeconfigError::LoadContext(name)) => {
                Err(BadKubeconfig::UnknownContext { name, known })
            }
            Err(KubeconfigError::CurrentContextNotSet) => {
                Err(BadKubeconfig::NoCurrentContext { known })
            }
            Err(other) => Err(BadKubeconfig::Other(brief(&other))),
        }
    }

    /// The pod's service account stands in for a kubeconfig only if neither option was given.
    fn fall_back_to_pod(&self, why: BadKubeconfig) -> Result<Config, TargetError> {
        if let Some(path) = self.kubeconfig.clone() {
            return Err(TargetError::NamedKubeconfig { path, why });
        }
        if self.context.is_some() {
            return Err(TargetError::DefaultKubeconfig(why));
        }
        Config::incluster().map_err(|_| TargetError::NoCluster(why))
    }

    /// The kubeconfig files that it stands for.
    pub(super) fn files(&self) -> Vec<PathBuf> {
        if let Some(path) = &self.kubeconfig {
            return vec![path.clone()];
        }
        match std::env::var_os("KUBECONFIG") {
            Some(list) if !list.is_empty() => std::env::split_paths(&list).collect(),
            _ => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config"))),
        }
    }
}
