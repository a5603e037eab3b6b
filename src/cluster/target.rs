//! Finds a cluster's address and credentials, as kubectl or a pod does.

use std::path::PathBuf;
use std::time::Duration;

use http::Uri;
use kube::Config;
use kube::config::Kubeconfig;

use super::call::CALL_DEADLINE;
use super::describe::brief;
use super::kubeconfig::{BadKubeconfig, config_of};
use super::secret_kubeconfig::CurrentKubeconfig;
use crate::text::printable;

/// The API server ends each watch after this long, so a longer silence means a dead connection.
pub(crate) const WATCH_SECONDS: u32 = 20;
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
    /// Another address of the kubeconfig's cluster.
    #[arg(skip)]
    pub server: Option<Uri>,
    /// In place of a file.
    #[arg(skip)]
    pub(crate) secret: Option<CurrentKubeconfig>,
    /// The user to impersonate.
    #[arg(skip)]
    pub(crate) acts_as: Option<String>,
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

impl Target {
    pub(crate) fn of_file(kubeconfig: PathBuf) -> Self {
        Self {
            kubeconfig: Some(kubeconfig),
            ..Self::default()
        }
    }

    pub(crate) fn of_secret(secret: CurrentKubeconfig) -> Self {
        Self {
            secret: Some(secret),
            ..Self::default()
        }
    }

    /// It changes when the Secret does.
    pub(super) fn secret_version(&self) -> Option<String> {
        Some(self.secret.as_ref()?.borrow().version.clone())
    }

    /// The CAs that the API server is verified against, in DER.
    pub(crate) fn authorities(&self) -> Result<Vec<Vec<u8>>, TargetError> {
        let (config, _) = self.config()?;
        Ok(config.root_cert.unwrap_or_default())
    }

    pub(crate) fn url(&self) -> Result<Uri, TargetError> {
        Ok(self.config()?.0.cluster_url)
    }

    /// Also gives the name of the context, unless the config is the pod's.
    pub(super) fn config(&self) -> Result<(Config, Option<String>), TargetError> {
        let (mut config, context) = match self.read_kubeconfig() {
            Ok(read) => read,
            Err(why) => (self.fall_back_to_pod(why)?, None),
        };
        if let Some(user) = &self.acts_as {
            config.auth_info.impersonate = Some(user.clone());
            config.auth_info.impersonate_groups = None;
        }
        config.connect_timeout = Some(CALL_DEADLINE);
        config.read_timeout = Some(READ_TIMEOUT);
        config.reset_reader_on_write = true;
        Ok((config, context))
    }

    fn read_kubeconfig(&self) -> Result<(Config, Option<String>), BadKubeconfig> {
        let file = match (&self.secret, &self.kubeconfig) {
            (Some(secret), _) => Ok(Kubeconfig::clone(&secret.borrow().file)),
            (None, Some(path)) => Kubeconfig::read_from(path),
            (None, None) => Kubeconfig::read(),
        };
        let file = file.map_err(|error| BadKubeconfig::Other(brief(&error)))?;
        let (config, context) = config_of(file, self.context.clone(), self.server.as_ref())?;
        Ok((config, Some(context)))
    }

    /// The pod's service account stands in for a kubeconfig only if neither option was given.
    fn fall_back_to_pod(&self, why: BadKubeconfig) -> Result<Config, TargetError> {
        if let Some(path) = self.kubeconfig.clone() {
            return Err(TargetError::NamedKubeconfig { path, why });
        }
        if self.context.is_some() || self.secret.is_some() {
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
