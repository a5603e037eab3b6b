//! A real API server takes what the chart and the kustomize base make.

use lab::{Cluster, Value, json, run};

use super::*;

const WEBHOOK: &str =
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/csr-warden";

/// Pod Security only warns about a Deployment or a Job, so ask about the pod itself.
fn admit_pod(cluster: &Cluster, owner: &Value) -> lab::Reply {
    let mut spec = owner["spec"]["template"]["spec"].clone();
    spec["serviceAccountName"] = json!(NAME);
    let pod = json!({"metadata": {"name": "trial"}, "spec": spec});
    cluster.call(
        "POST",
        "/api/v1/namespaces/csr-warden/pods?dryRun=All&fieldValidation=Strict",
        Some(&pod),
    )
}

#[test]
fn the_manifests_install_under_the_restricted_profile() {
    let cluster = Cluster::start();
    cluster.kubectl(&["apply", "-k", &format!("{ROOT}/manifests/kustomize")]);
    cluster.kubectl(&[
        "delete",
        "--wait=false",
        "-f",
        &format!("{ROOT}/manifests/kustomize/csr-warden.yaml"),
    ]);

    let notes = install(&cluster, &json!({"dryRun": true}));
    assert!(
        notes.contains("logs service/csr-warden") && !notes.contains("get events"),
        "{notes}"
    );
    let notes = install(&cluster, &json!({}));
    assert!(
        notes.contains("csr-warden init") && notes.contains("is in no registry"),
        "{notes}"
    );

    let mut idle = with_sources(
        "{a: {karpenter: {}}}",
        "join: {waitForServingCertificate: true}",
    );
    idle["join"] = json!({"enabled": false});
    let notes = install(&cluster, &idle);
    assert!(
        notes.contains("WARNING") && notes.contains("join.enabled=true"),
        "{notes}"
    );

    let mut values = with_sources("{a: {hetzner: {tokenFile: /etc/hetzner/token}}}", "");
    values["join"] = json!({"enabled": true});
    let notes = install(&cluster, &values);
    assert!(
        notes.contains("source a reads /etc/hetzner/token, and nothing is mounted there"),
        "{notes}"
    );
    assert!(notes.contains("New Nodes keep the taint"), "{notes}");
    assert!(
        notes.contains("serverTLSBootstrap") && notes.contains("get events"),
        "{notes}"
    );
    let webhook = cluster.get(WEBHOOK);
    assert_eq!(webhook["webhooks"][0]["failurePolicy"], "Ignore");
    assert_eq!(
        webhook["webhooks"][0]["rules"][0]["operations"],
        json!(["CREATE"])
    );

    values["secretMounts"] = json!([{"secretName": "hetzner", "mountPath": "/etc/hetzner"}]);
    values["apiServer"] = json!({"host": "192.0.2.10"});
    values["extraEnv"] = json!([{"name": "NO_PROXY", "value": "192.0.2.10"}]);
    values["tolerations"] = json!([{"key": "dedicated", "operator": "Exists"}]);
    values["monitoring"] = json!({"dashboard": true});
    let notes = install(&cluster, &values);
    assert!(!notes.contains("WARNING"), "{notes}");
    assert_eq!(cluster.get(WEBHOOK)["webhooks"], webhook["webhooks"]);
    let hooks = || {
        documents(&run(
            cluster
                .tool("helm")
                .args(["get", "hooks", NAME, "--namespace", NAME]),
            "",
        ))
    };
    let workload = of_kind(&render(&values), "Deployment").cloned();
    let owners = hooks()
        .into_iter()
        .chain(workload)
        .filter(|object| object["spec"]["template"].is_object());
    let replies: Vec<_> = owners.map(|owner| admit_pod(&cluster, &owner)).collect();
    assert!(
        replies.len() == 3 && replies.iter().all(lab::Reply::is_success),
        "{replies:?}"
    );

    values["hostNetwork"] = json!(true);
    values["join"]["webhookHost"] = json!("127.0.0.1");
    let reply = admit_pod(&cluster, of_kind(&render(&values), "DaemonSet").unwrap());
    assert!(
        reply.body["message"]
            .as_str()
            .unwrap()
            .contains(r#"violates PodSecurity "restricted"#),
        "{reply:?}"
    );
    install(&cluster, &values);

    // The upgrade that turns joining off releases the Nodes, and later ones have nothing to release.
    install(&cluster, &json!({}));
    assert_eq!(
        of_kind(&hooks(), "Job").unwrap()["metadata"]["annotations"]["helm.sh/hook"],
        "post-upgrade,post-delete"
    );
    install(&cluster, &json!({}));
    assert_eq!(of_kind(&hooks(), "Job"), None);

    // The manual's way to release them without the binary carries on past a Node that is not held.
    let held = json!([{"key": "csr-warden.io/joining", "effect": "NoSchedule"}]);
    for (name, taints) in [("cat", &json!([])), ("dog", &held)] {
        cluster.post(
            "/api/v1/nodes",
            &json!({"metadata": {"name": name}, "spec": {"taints": taints}}),
        );
    }
    let manual = read("docs/operations.md");
    let args = manual
        .lines()
        .find_map(|line| line.strip_prefix("kubectl taint "))
        .unwrap();
    cluster
        .tool("kubectl")
        .arg("taint")
        .args(args.split(' '))
        .output()
        .unwrap();
    assert!(
        !cluster.get("/api/v1/nodes/dog")["spec"]
            .to_string()
            .contains("csr-warden.io/joining")
    );

    if let Some(folder) = lab::upstream_crds() {
        let files = ["servicemonitors", "prometheusrules"]
            .map(|k| format!("monitoring.coreos.com_{k}.yaml"));
        cluster.install_crds(&files.map(|file| folder.join(file)));
        let objects = render(&json!({"monitoring": {"serviceMonitor": true, "alerts": true}}));
        for (kind, plural) in [
            ("ServiceMonitor", "servicemonitors"),
            ("PrometheusRule", "prometheusrules"),
        ] {
            let path = format!(
                "/apis/monitoring.coreos.com/v1/namespaces/{NAME}/{plural}?fieldValidation=Strict"
            );
            cluster.post(&path, of_kind(&objects, kind).unwrap());
        }
    }
}
