//! The clusters that a hub knows of, and the spec by which each is guarded.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tracing::{info, warn};

use super::objects::NAME;
use super::report::Reports;
use super::standing::set_if_other;
use super::{Cause, Membership, Standing};
use crate::cluster::{SecretKubeconfig, Target};
use crate::controller::{ClusterSpec, Options, Supervisor};
use crate::policy::{ClusterName, HubEntry};
use crate::sources::SharedReaders;

pub(super) enum Credentials {
    /// As its entry names it.
    File(PathBuf),
    Secret(SecretKubeconfig),
}

/// The label of `csr_warden_hub_cluster`.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(super) enum State {
    Guarded,
    DryRun,
    Dropped,
    Unguarded,
    Unlisted,
    Left,
}

pub(super) struct Members {
    supervisor: Supervisor,
    readers: Arc<SharedReaders>,
    reports: Reports,
    /// Of the hub file.
    folder: PathBuf,
    members: BTreeMap<ClusterName, Member>,
    /// The Clusters that fit no entry, each with the task that sees to a status from before.
    unlisted: BTreeMap<ClusterName, AbortOnDropHandle<()>>,
    is_stopping: bool,
}

struct Member {
    owner: Option<OwnerReference>,
    entry: HubEntry,
    is_started: bool,
    /// The last good one.
    secret: Option<watch::Sender<SecretKubeconfig>>,
    standing: watch::Sender<Standing>,
    /// What the hub itself has against it.
    notice: watch::Sender<Option<Cause>>,
    _report: AbortOnDropHandle<()>,
}

impl Members {
    pub(super) fn new(
        supervisor: Supervisor,
        readers: SharedReaders,
        reports: Reports,
        folder: PathBuf,
    ) -> Self {
        Self {
            supervisor,
            readers: Arc::new(readers),
            reports,
            folder,
            members: BTreeMap::new(),
            unlisted: BTreeMap::new(),
            is_stopping: false,
        }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &ClusterName> {
        self.members.keys()
    }

    pub(super) fn states(&self) -> impl Iterator<Item = (&ClusterName, State)> {
        let members = self
            .members
            .iter()
            .map(|(name, member)| (name, member.state()));
        members.chain(self.unlisted.keys().map(|name| (name, State::Unlisted)))
    }

    /// `None` for a cluster that has left, or that is another than the last of its name.
    pub(super) fn entry_in_use(
        &self,
        cluster: &ClusterName,
        owner: Option<&OwnerReference>,
    ) -> Option<HubEntry> {
        let member = self.members.get(cluster)?;
        let is_in_use =
            member.is_started && member.is_owned_by(owner) && member.state() != State::Left;
        is_in_use.then(|| member.entry.clone())
    }

    pub(super) fn secret_in_use(
        &self,
        cluster: &ClusterName,
        owner: Option<&OwnerReference>,
    ) -> Option<SecretKubeconfig> {
        let member = self
            .members
            .get(cluster)
            .filter(|member| member.is_owned_by(owner))?;
        Some(member.secret.as_ref()?.borrow().clone())
    }

    /// Starts the cluster unless it runs that way already, and says whether it is guarded.
    pub(super) fn guard(
        &mut self,
        cluster: &ClusterName,
        owner: Option<OwnerReference>,
        entry: HubEntry,
        credentials: Result<Credentials, Cause>,
        mut notice: Option<Cause>,
    ) -> bool {
        if self.is_stopping {
            return false;
        }
        self.unlisted.remove(cluster);
        let mut member = match self.members.remove(cluster) {
            Some(member) if member.is_owned_by(owner.as_ref()) => member,
            Some(_) => {
                self.supervisor.stop(cluster);
                self.admit(cluster, owner, &entry)
            }
            None => self.admit(cluster, owner, &entry),
        };
        let target = match credentials {
            Ok(Credentials::File(path)) => Some(Target::of_file(self.folder.join(path))),
            Ok(Credentials::Secret(new)) => {
                member.take_secret(new);
                member.secret_target()
            }
            Err(cause) => {
                if member.is_started {
                    notice.get_or_insert(cause);
                } else {
                    set_if_other(&member.standing, Standing::Unguarded(cause));
                }
                member.secret_target()
            }
        };
        if let Some(target) = target
            && !(member.is_started && member.entry.guards_same_as(&entry))
        {
            member.entry = entry;
            self.start(cluster, &mut member, target);
        }
        if let Some(cause) = notice
            .as_ref()
            .filter(|_| *member.notice.borrow() != notice)
        {
            warn!(cluster = cluster.name, cluster_namespace = cluster.namespace, detail = %cause.message, "the cluster goes on as it was");
        }
        set_if_other(&member.notice, notice);
        let is_guarded = member.state() != State::Unguarded;
        self.members.insert(cluster.clone(), member);
        is_guarded
    }

    fn admit(
        &self,
        cluster: &ClusterName,
        owner: Option<OwnerReference>,
        entry: &HubEntry,
    ) -> Member {
        let standing = watch::Sender::new(Standing::Starting);
        let notice = watch::Sender::new(None);
        let report = self.reports.clone().keep(
            cluster.clone(),
            owner.clone(),
            standing.subscribe(),
            notice.subscribe(),
        );
        Member {
            owner,
            entry: entry.clone(),
            is_started: false,
            secret: None,
            standing,
            notice,
            _report: AbortOnDropHandle::new(tokio::spawn(report)),
        }
    }

    fn start(&mut self, cluster: &ClusterName, member: &mut Member, target: Target) {
        let HubEntry {
            policy, dry_run, ..
        } = &member.entry;
        info!(
            cluster = cluster.name,
            cluster_namespace = cluster.namespace,
            ?policy,
            dry_run,
            "starting the cluster"
        );
        self.supervisor.start(ClusterSpec {
            hub: Some(Membership {
                name: cluster.clone(),
                readers: self.readers.clone(),
                standing: member.standing.clone(),
            }),
            target,
            policy: self.folder.join(policy),
            options: Options {
                dry_run: *dry_run,
                leader_elect: true,
                namespace: Some(NAME.into()),
                ..Options::default()
            },
        });
        member.is_started = true;
    }

    /// For a cluster that fits no entry. A Cluster is still counted.
    pub(super) fn leave_alone(&mut self, cluster: &ClusterName) {
        if self.unlisted.contains_key(cluster) {
            return;
        }
        self.remove(cluster);
        if cluster.managed_in().is_some() {
            let disown = tokio::spawn(self.reports.clone().disown(cluster.clone()));
            self.unlisted
                .insert(cluster.clone(), AbortOnDropHandle::new(disown));
        }
    }

    pub(super) fn remove(&mut self, cluster: &ClusterName) {
        self.unlisted.remove(cluster);
        if self.members.remove(cluster).is_some() {
            info!(
                cluster = cluster.name,
                cluster_namespace = cluster.namespace,
                "stopping the cluster"
            );
            self.supervisor.stop(cluster);
            tokio::spawn(self.reports.clone().delete(cluster.clone()));
        }
    }

    pub(super) fn forget_unlisted_outside(&mut self, namespaces: &BTreeSet<String>) {
        self.unlisted
            .retain(|cluster, _| namespaces.contains(&cluster.namespace));
    }

    pub(super) fn stop_all(&mut self) -> impl Future<Output = ()> + use<> {
        self.is_stopping = true;
        self.members.clear();
        self.supervisor.stop_all()
    }
}

impl Member {
    fn is_owned_by(&self, owner: Option<&OwnerReference>) -> bool {
        self.owner.as_ref().map(|own| &own.uid) == owner.map(|owner| &owner.uid)
    }

    /// New credentials reach the running cluster. Another server needs a new start.
    fn take_secret(&mut self, new: SecretKubeconfig) {
        match &self.secret {
            Some(secret) if secret.borrow().has_server_of(&new) => _ = secret.send_replace(new),
            _ => {
                self.secret = Some(watch::Sender::new(new));
                self.is_started = false;
            }
        }
    }

    fn secret_target(&self) -> Option<Target> {
        Some(Target::of_secret(self.secret.as_ref()?.subscribe()))
    }

    fn state(&self) -> State {
        let is_dropped = self
            .notice
            .borrow()
            .as_ref()
            .is_some_and(|cause| cause.reason == Cause::DROPPED);
        match *self.standing.borrow() {
            Standing::Left => State::Left,
            Standing::Starting | Standing::Unguarded(_) => State::Unguarded,
            _ if is_dropped => State::Dropped,
            Standing::DryRun(_) => State::DryRun,
            Standing::Standby(_) | Standing::Leading(_) => State::Guarded,
        }
    }
}
