//! A revoked machine's Nodes and pods. Admission sees no reads, and a node may read the Secrets of every pod that
//! names it, so only deleting those pods ends that.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, Preconditions,
};
use kube::{Api, Client};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::names::Machine;
use super::volumes::{claims, find_secrets, secrets_behind};
use crate::cli::output;
use crate::cluster::{CallError, bounded};
use crate::model::text_at;

const CONTROLLERS: &str =
    "app.kubernetes.io/name=csr-warden,app.kubernetes.io/component=controller";
/// A Job's finalizer goes within a moment. After this time the rest are taken off.
const FINALIZER_GRACE: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(250);
/// An API server trusts a token for 10 s after it last checked it.
const TOKEN_CACHE: Duration = Duration::from_millis(10_500);
const DELETIONS: usize = 8;

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("cannot list the pods: {0}")]
    List(CallError),
    #[error("cannot delete {0}, so the node can still read the Secrets of its pods: {1}")]
    Delete(String, CallError),
    #[error("pods keep coming back on {0}, and it can read their Secrets; stop what makes them")]
    PodsRemain(String),
}

pub(super) struct Pod {
    pub namespace: String,
    pub name: String,
    uid: Option<String>,
    node: String,
    pub secrets: BTreeSet<String>,
    claims: Vec<String>,
    has_finalizers: bool,
    is_running: bool,
}

#[derive(Default)]
pub(super) struct Workload {
    node_names: Vec<String>,
    /// Each Node's name and UID.
    pub nodes: Vec<(String, String)>,
    pub pods: Vec<Pod>,
    /// csr-warden runs on these nodes, and on no other.
    pub has_last_controller: bool,
}

impl Workload {
    pub(super) async fn read(client: &Client, machine: &Machine) -> Result<Self, Error> {
        let node_names = machine.node_names.clone();
        let mut pods = pods_on(client, &node_names).await?;
        for pod in &mut pods {
            pod.add_secrets_of_volumes(client).await;
        }
        let mut controllers = list_pods(client, &ListParams::default().labels(CONTROLLERS)).await?;
        controllers.retain(|pod| pod.is_running);
        let has_last_controller =
            !controllers.is_empty() && controllers.iter().all(|pod| node_names.contains(&pod.node));
        let nodes = machine
            .nodes
            .iter()
            .map(|node| (node.meta.name.clone(), node.meta.uid.clone()))
            .collect();
        Ok(Self {
            node_names,
            nodes,
            pods,
            has_last_controller,
        })
    }

    /// The Nodes go first, or a DaemonSet would try to put its pod back.
    pub(super) async fn delete(&self, client: &Client) -> Result<(), Error> {
        let nodes = Api::<DynamicObject>::all_with(client.clone(), &core_resource("Node"));
        for (name, uid) in &self.nodes {
            let deleted = delete_now(&nodes, name, Some(uid.clone())).await;
            deleted.map_err(|error| Error::Delete(format!("Node {name}"), error))?;
        }
        let began = Instant::now();
        let mut had_pods = !self.pods.is_empty();
        loop {
            let pods = pods_on(client, &self.node_names).await?;
            let Some(first) = pods.first() else { break };
            if began.elapsed() > PATIENCE {
                return Err(Error::PodsRemain(first.node.clone()));
            }
            had_pods = true;
            let deletions = pods
                .iter()
                .map(|pod| pod.delete(client, began.elapsed() > FINALIZER_GRACE));
            futures::stream::iter(deletions)
                .buffer_unordered(DELETIONS)
                .try_collect::<()>()
                .await?;
            sleep(POLL).await;
        }
        for (name, uid) in &self.nodes {
            if let Ok(Some(node)) = bounded(nodes.get_opt(name)).await
                && node.metadata.uid.as_ref() == Some(uid)
            {
                output::warning(&format!(
                    "a finalizer holds Node {name}; no pod can be placed on it meanwhile"
                ));
            }
        }
        if had_pods {
            sleep(TOKEN_CACHE).await;
        }
        Ok(())
    }
}

fn core_resource(kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", kind))
}

async fn pods_on(client: &Client, node_names: &[String]) -> Result<Vec<Pod>, Error> {
    let mut pods = Vec::new();
    for node in node_names {
        pods.extend(
            list_pods(
                client,
                &ListParams::default().fields(&format!("spec.nodeName={node}")),
            )
            .await?,
        );
    }
    Ok(pods)
}

async fn list_pods(client: &Client, which: &ListParams) -> Result<Vec<Pod>, Error> {
    let pods = Api::<DynamicObject>::all_with(client.clone(), &core_resource("Pod"));
    Ok(bounded(pods.list(which))
        .await
        .map_err(Error::List)?
        .into_iter()
        .map(Pod::of)
        .collect())
}

/// One that has gone, or been made anew, counts as deleted.
async fn delete_now(
    api: &Api<DynamicObject>,
    name: &str,
    uid: Option<String>,
) -> Result<(), CallError> {
    let how = DeleteParams::default()
        .grace_period(0)
        .preconditions(Preconditions {
            uid,
            resource_version: None,
        });
    unless_gone(bounded(api.delete(name, &how)).await)
}

fn unless_gone<T>(result: Result<T, CallError>) -> Result<(), CallError> {
    match result {
        Err(error) if !error.is_not_found() && !error.is_conflict() => Err(error),
        _ => Ok(()),
    }
}

impl Pod {
    fn of(DynamicObject { metadata, data, .. }: DynamicObject) -> Self {
        let mut secrets = BTreeSet::new();
        if let Some(spec) = data.get("spec") {
            find_secrets(spec, &mut secrets);
        }
        Self {
            claims: claims(metadata.name.as_deref().unwrap_or_default(), &data),
            namespace: metadata.namespace.unwrap_or_default(),
            name: metadata.name.unwrap_or_default(),
            uid: metadata.uid,
            node: text_at(&data, "/spec/nodeName").unwrap_or_default().into(),
            secrets,
            has_finalizers: metadata
                .finalizers
                .is_some_and(|finalizers| !finalizers.is_empty()),
            is_running: metadata.deletion_timestamp.is_none()
                && text_at(&data, "/spec/nodeName").is_some()
                && !matches!(
                    text_at(&data, "/status/phase"),
                    Some("Succeeded" | "Failed")
                ),
        }
    }

    /// An incomplete list is no reason to leave the node in.
    async fn add_secrets_of_volumes(&mut self, client: &Client) {
        for claim in &self.claims {
            match secrets_behind(client, &self.namespace, claim).await {
                Ok(secrets) => self.secrets.extend(secrets),
                Err(error) => {
                    output::warning(&format!("a volume's Secrets are not listed: {error}"))
                }
            }
        }
    }

    async fn delete(&self, client: &Client, takes_off_finalizers: bool) -> Result<(), Error> {
        let pods = Api::<DynamicObject>::namespaced_with(
            client.clone(),
            &self.namespace,
            &core_resource("Pod"),
        );
        let fault = |error| Error::Delete(format!("pod {}/{}", self.namespace, self.name), error);
        delete_now(&pods, &self.name, self.uid.clone())
            .await
            .map_err(fault)?;
        if self.has_finalizers && takes_off_finalizers {
            let patch = Patch::Merge(json!({"metadata": {"uid": self.uid, "finalizers": null}}));
            unless_gone(bounded(pods.patch(&self.name, &Default::default(), &patch)).await)
                .map_err(fault)?;
        }
        Ok(())
    }
}
