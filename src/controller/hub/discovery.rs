//! Follows the Cluster API Clusters of one namespace.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::controller::{Action, Controller, Error};
use kube::runtime::watcher;
use kube::{Api, ResourceExt};
use tokio::time::sleep;
use tracing::warn;

use super::{Hub, RECHECK};
use crate::cluster::{Query, ReadError, WATCH_SECONDS, served_version};
use crate::policy::ClusterName;
use crate::text::printable;

/// While Cluster API is not installed, or the management cluster does not answer.
const RETRY: Duration = Duration::from_secs(2);

pub(super) async fn run(hub: Arc<Hub>, namespace: String) {
    let mut last_error = String::new();
    let mut report = |error: String| {
        hub.metrics.errors.with_label_values(&["clusters"]).inc();
        if error != last_error {
            warn!(namespace, error = %printable(&error), "cannot follow the Clusters");
        }
        last_error = error;
    };
    loop {
        match served_resource(&hub, &namespace).await {
            Ok(resource) => follow(&hub, &namespace, resource, &mut report).await,
            Err(error) => report(error.to_string()),
        }
        sleep(RETRY).await;
    }
}

/// Ends when an upgrade of Cluster API has taken this version away.
async fn follow(
    hub: &Arc<Hub>,
    namespace: &str,
    resource: ApiResource,
    report: &mut impl FnMut(String),
) {
    let version = resource.version.clone();
    let clusters = Api::namespaced_with(hub.management.clone(), namespace, &resource);
    let config = watcher::Config::default().timeout(WATCH_SECONDS);
    let file_changes = stream::unfold(hub.file.subscribe(), |mut file| async {
        file.changed().await.ok().map(|()| ((), file))
    });
    let controller =
        Controller::new_with(clusters, config, resource.clone()).reconcile_all_on(file_changes);
    let store = controller.store();
    let note_listed = async {
        if store.wait_until_ready().await.is_ok() {
            hub.listed_namespaces
                .send_modify(|listed| _ = listed.insert(namespace.into()));
        }
    };

    let reconcile = move |cluster, hub| reconcile(cluster, hub, resource.clone());
    let mut outcomes = controller
        .run(reconcile, |_, _, _| Action::requeue(RECHECK), hub.clone())
        .boxed();
    let follow = async {
        while let Some(outcome) = outcomes.next().await {
            match outcome {
                Ok(_) => {}
                // Each Cluster is always due again, so this is how its deletion shows.
                Err(Error::ObjectNotFound(gone)) => hub.members().remove(&ClusterName {
                    namespace: namespace.into(),
                    name: gone.name,
                }),
                Err(error) => {
                    report(error.to_string());
                    if served_resource(hub, namespace)
                        .await
                        .is_ok_and(|now| now.version != version)
                    {
                        return;
                    }
                }
            }
        }
    };
    let note_listed = note_listed.then(|()| std::future::pending());
    tokio::select! {
        () = note_listed => {}
        () = follow => {}
    }
}

async fn served_resource(hub: &Hub, namespace: &str) -> Result<ApiResource, ReadError> {
    let kind = Query::clusters(namespace).kind;
    match served_version(&hub.management, &kind).await? {
        Some(version) => Ok(ApiResource::from_gvk(&GroupVersionKind::gvk(
            &kind.group,
            &version,
            &kind.name,
        ))),
        None => Err(ReadError::NotServed(kind)),
    }
}

async fn reconcile(
    cluster: Arc<DynamicObject>,
    hub: Arc<Hub>,
    resource: ApiResource,
) -> Result<Action, Infallible> {
    let name = ClusterName {
        namespace: cluster.namespace().unwrap_or_default(),
        name: cluster.name_any(),
    };
    let owner = OwnerReference {
        api_version: resource.api_version,
        kind: resource.kind,
        name: name.name.clone(),
        uid: cluster.uid().unwrap_or_default(),
        ..OwnerReference::default()
    };
    let labels = cluster.labels().iter().collect();
    Ok(Action::requeue(
        hub.see_to(&name, &labels, Some(owner)).await,
    ))
}
