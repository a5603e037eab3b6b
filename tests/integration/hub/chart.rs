//! The chart as a hub.

use super::*;
use crate::manifests::{items, of_kind, render, template};

fn values(entries: Value) -> Value {
    json!({"hub": {"clusters": entries}, "files": {"policy.yaml": POLICY}})
}

#[test]
fn it_gets_only_the_listed_namespaces_and_a_named_clusters_own_secret() {
    let objects = render(&values(json!([
        {"namespace": "prod", "name": "dog", "policy": "policy.yaml"},
        {"namespace": "prod", "name": "cat", "kubeconfig": "/etc/cat/kubeconfig", "policy": "policy.yaml"},
        {"namespace": "edge", "selector": "tier=edge", "policy": "policy.yaml"},
    ])));
    for kind in [
        "ClusterRole",
        "ValidatingAdmissionPolicy",
        "MutatingWebhookConfiguration",
    ] {
        assert_eq!(of_kind(&objects, kind), None);
    }
    let mut grants = Vec::new();
    for role in objects.iter().filter(|object| object["kind"] == "Role") {
        for rule in items(&role["rules"]) {
            let parts = [
                &role["metadata"]["namespace"],
                &rule["resources"],
                &rule["verbs"],
                &rule["resourceNames"],
            ];
            grants.push(
                parts
                    .map(Value::to_string)
                    .join(" ")
                    .replace(['"', '[', ']'], "")
                    .replace(" null", ""),
            );
        }
    }
    let in_namespace = |namespace: &str, secrets: &str| {
        [
            "guardedclusters get,create,delete",
            "guardedclusters/status update",
            "clusters list,watch",
            secrets,
            "machines list,watch",
            "kubeadmconfigs list,watch",
        ]
        .map(|grant| format!("{namespace} {grant}"))
    };
    assert_eq!(
        grants,
        [
            in_namespace("edge", "secrets get"),
            in_namespace("prod", "secrets get dog-kubeconfig")
        ]
        .concat()
    );
}

#[test]
fn a_value_that_a_hub_would_pass_over_stops_the_release() {
    for (key, value, cause) in [
        ("policy", json!(POLICY), "a hub has no `policy`"),
        ("dryRun", json!(true), "a hub has no `dryRun`"),
        ("enforce", json!({"enabled": false}), "do not reach"),
        ("files", json!({}), "which is not in `files`"),
        (
            "hub",
            json!({"clusters": [{"namespace": "prod", "selector": "", "policy": "policy.yaml"}]}),
            "selector",
        ),
    ] {
        let mut values = values(by_label());
        values[key] = value;
        let output = template(&values);
        assert!(
            !output.status.success() && String::from_utf8_lossy(&output.stderr).contains(cause),
            "{output:?}"
        );
    }
}
