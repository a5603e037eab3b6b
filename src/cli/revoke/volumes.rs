//! The Secrets that a pod gives its node access to.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use kube::{Api, Client};
use serde_json::{Value, json};

use crate::cluster::{CallError, bounded};
use crate::model::{items_at, text_at};

/// The fields in which volumes and variables refer to a Secret.
const REFERENCES: [&str; 6] = [
    "secret",
    "secretRef",
    "secretKeyRef",
    "nodePublishSecretRef",
    "nodeStageSecretRef",
    "nodeExpandSecretRef",
];

/// Adds each Secret that a pod's or a PersistentVolume's `spec` names.
pub(super) fn find_secrets(value: &Value, secrets: &mut BTreeSet<String>) {
    match value {
        Value::Object(fields) => {
            secrets.extend(text_at(value, "/secretName").map(String::from));
            let for_use = REFERENCES.iter().filter_map(|field| fields.get(*field));
            for reference in for_use.chain(items_at(value, "/imagePullSecrets")) {
                match (
                    text_at(reference, "/namespace"),
                    text_at(reference, "/name"),
                ) {
                    (Some(namespace), Some(name)) => secrets.insert(format!("{namespace}/{name}")),
                    (None, Some(name)) => secrets.insert(name.into()),
                    (_, None) => continue,
                };
            }
            for field in fields.values() {
                find_secrets(field, secrets);
            }
        }
        Value::Array(items) => {
            for item in items {
                find_secrets(item, secrets);
            }
        }
        _ => {}
    }
}

/// The PersistentVolumeClaims of a pod.
pub(super) fn claims(pod_name: &str, pod: &Value) -> Vec<String> {
    let mut claims = Vec::new();
    for volume in items_at(pod, "/spec/volumes") {
        if let Some(claim) = text_at(volume, "/persistentVolumeClaim/claimName") {
            claims.push(claim.into());
        } else if let (Some(_), Some(name)) = (volume.get("ephemeral"), text_at(volume, "/name")) {
            claims.push(format!("{pod_name}-{name}"));
        }
    }
    claims
}

/// Those of the volume that a claim is bound to.
pub(super) async fn secrets_behind(
    client: &Client,
    namespace: &str,
    claim: &str,
) -> Result<BTreeSet<String>, CallError> {
    let mut secrets = BTreeSet::new();
    let claims = Api::<PersistentVolumeClaim>::namespaced(client.clone(), namespace);
    let claim = bounded(claims.get_opt(claim)).await?;
    if let Some(name) = claim.and_then(|claim| claim.spec?.volume_name)
        && let Some(volume) =
            bounded(Api::<PersistentVolume>::all(client.clone()).get_opt(&name)).await?
    {
        find_secrets(&json!(volume.spec), &mut secrets);
    }
    Ok(secrets)
}
