//! How a command finds a hub's clusters, with the policy and the credentials of each.

use std::path::{Path, PathBuf};

use super::Failure;
use crate::cluster::{Objects, Query, SecretKubeconfig, Target};
use crate::model::{AnyObject, Labels};
use crate::policy::{ClusterName, HubEntry};
use crate::sources::{Loaded, LoadedHub};
use crate::text::FileError;

/// The flags that take the place of `--policy`.
#[derive(clap::Args)]
pub(super) struct HubChoice {
    /// A hub file, in place of --policy; the kubeconfig is then the management cluster's
    #[arg(long, value_name = "FILE")]
    pub hub: Option<PathBuf>,
    /// Which of the hub's clusters
    #[arg(long, value_name = "NAMESPACE/NAME", requires = "hub")]
    pub cluster: Option<ClusterName>,
}

/// One of a hub's clusters.
pub(super) struct Chosen {
    view: HubView,
    cluster: ClusterName,
    entry: HubEntry,
}

impl HubChoice {
    /// Turns `target` from the management cluster to the chosen one. `None` without `--hub`.
    pub(super) async fn enter(&self, target: &mut Target) -> Result<Option<Chosen>, Failure> {
        let Some(hub) = &self.hub else {
            return Ok(None);
        };
        let cluster = self
            .cluster
            .clone()
            .ok_or("--hub needs --cluster NAMESPACE/NAME")?;
        let view = HubView::open(hub, target)?;
        let entry = view.entry(&cluster).await?;
        *target = view.target(&cluster, &entry).await?;
        Ok(Some(Chosen {
            view,
            cluster,
            entry,
        }))
    }
}

#[derive(clap::Args)]
pub(super) struct PolicyChoice {
    /// The policy file
    #[arg(
        long,
        value_name = "FILE",
        env = "CSR_WARDEN_POLICY",
        required_unless_present = "hub"
    )]
    pub policy: Option<PathBuf>,
    #[command(flatten)]
    pub hub: HubChoice,
}

impl PolicyChoice {
    /// `None` under a hub.
    pub(super) fn file(&self) -> Option<&Path> {
        self.policy.as_deref().filter(|_| self.hub.hub.is_none())
    }

    /// Under a hub, it also turns `target` to the chosen cluster.
    pub(super) async fn load(&self, target: &mut Target) -> Result<Loaded, Failure> {
        let loaded = load_either(self.hub.enter(target).await?.as_ref(), self.file())?;
        Ok(loaded.ok_or("give --policy or --hub")?)
    }
}

pub(super) fn load_either(
    chosen: Option<&Chosen>,
    policy: Option<&Path>,
) -> Result<Option<Loaded>, FileError> {
    match chosen {
        Some(Chosen {
            view,
            cluster,
            entry,
        }) => view.policy(cluster, entry).map(Some),
        None => policy.map(Loaded::read).transpose(),
    }
}

pub(super) struct HubView {
    pub hub: LoadedHub,
    management: Target,
}

impl HubView {
    pub(super) fn open(path: &Path, management: &Target) -> Result<Self, FileError> {
        Ok(Self {
            hub: LoadedHub::read(path)?,
            management: management.clone(),
        })
    }

    /// Every Cluster in the file's namespaces, and the clusters that have none, each with its labels.
    pub(super) async fn clusters(&self) -> Result<Vec<(ClusterName, Labels)>, Failure> {
        let mut clusters = Vec::new();
        for namespace in self.hub.file.namespaces() {
            clusters.extend(self.list(&Query::clusters(&namespace)).await?);
        }
        clusters.extend(
            self.hub
                .file
                .unmanaged()
                .map(|cluster| (cluster, Labels::default())),
        );
        Ok(clusters)
    }

    pub(super) async fn entry(&self, cluster: &ClusterName) -> Result<HubEntry, Failure> {
        let mut labels = Labels::default();
        if let Some(namespace) = cluster.managed_in() {
            let query = Query {
                name: Some(cluster.name.clone()),
                ..Query::clusters(namespace)
            };
            let hint = "`kubectl get clusters -A` lists them";
            let found = self.list(&query).await?.pop();
            (_, labels) = found.ok_or_else(|| {
                format!("the management cluster has no Cluster {cluster}\n  hint: {hint}")
            })?;
        }
        let entry = self.hub.file.entry_for(cluster, &labels).cloned();
        let hint = "write a Cluster as NAMESPACE/NAME, and look at its labels";
        Ok(entry
            .ok_or_else(|| format!("no entry of the hub file fits {cluster}\n  hint: {hint}"))?)
    }

    pub(super) fn policy(
        &self,
        cluster: &ClusterName,
        entry: &HubEntry,
    ) -> Result<Loaded, FileError> {
        Ok(Loaded {
            management: Some(self.management.clone()),
            ..self.hub.policy(entry, cluster)?
        })
    }

    /// A person's command needs more than the account may do, so a Cluster's Secret comes first.
    pub(super) async fn target(
        &self,
        cluster: &ClusterName,
        entry: &HubEntry,
    ) -> Result<Target, Failure> {
        let file = entry
            .kubeconfig
            .as_ref()
            .map(|path| Target::of_file(self.hub.file.folder.join(path)));
        match file {
            Some(file) if cluster.managed_in().is_none() => Ok(file),
            Some(file) => Ok(administrator(&self.management, cluster)
                .await
                .unwrap_or(file)),
            None => administrator(&self.management, cluster).await,
        }
    }

    async fn list(&self, query: &Query) -> Result<Vec<(ClusterName, Labels)>, Failure> {
        let management = Objects::Live(self.management.connect().await?);
        let named = |cluster: AnyObject| {
            let (namespace, name) = (cluster.meta.namespace?, cluster.meta.name);
            Some((ClusterName { namespace, name }, cluster.meta.labels))
        };
        Ok(management.read(query, named).await?)
    }
}

/// By the Secret that Cluster API keeps.
pub(super) async fn administrator(
    management: &Target,
    cluster: &ClusterName,
) -> Result<Target, Failure> {
    let secret = SecretKubeconfig::read(&management.connect().await?, cluster).await?;
    Ok(Target::of_secret(secret.into_current()))
}
