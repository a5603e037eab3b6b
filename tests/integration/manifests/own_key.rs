//! The webhook's key, when no Secret and no cert-manager is given.

use lab::{Cluster, Port, Warden, json, until};

use super::*;

const CONFIGURATION: &str =
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/csr-warden";
const TAINTING: &str = "version: 1\nsources: {rack: {file: {path: machines.yaml}}}\n\
                        rules: [{name: all, node: {taints: ['a:NoSchedule']}}]";

#[test]
fn each_replica_has_the_api_server_trust_its_own_key_and_may_change_nothing_else() {
    let cluster = Cluster::start();
    let ports = [Port::claim(), Port::claim()];
    let values = |port: &Port| {
        json!({
            "policy": TAINTING, "files": {"machines.yaml": "machines: []"}, "hostNetwork": true,
            "join": {"webhookHost": "127.0.0.1"}, "ports": {"webhook": port.number()},
        })
    };
    let rendered = render(&values(&ports[0]));
    assert_eq!(of_kind(&rendered, "Secret"), None);
    install(&cluster, &values(&ports[0]));

    let pod = &of_kind(&rendered, "DaemonSet").unwrap()["spec"]["template"]["spec"];
    let args = items(&pod["containers"][0]["args"]).filter_map(Value::as_str);
    let own_key: Vec<_> = args
        .filter(|arg| arg.starts_with("--webhook-") && !arg.contains("listen"))
        .collect();
    let replicas = ports.each_ref().map(|port| {
        Warden::new(crate::BINARY, &cluster)
            .policy(TAINTING)
            .file("machines.yaml", "machines: []")
            .kubeconfig(cluster.service_account_kubeconfig(NAME, NAME))
            .args(&[
                "--leader-elect",
                "--lease-namespace",
                NAME,
                "--webhook-if-needed",
            ])
            .args(&["--webhook-listen", &port.address()])
            .args(&own_key)
            .start()
    });
    let is_tainted = || {
        let node = cluster.post(
            "/api/v1/nodes?dryRun=All",
            &json!({"metadata": {"name": "new"}}),
        );
        node["spec"].to_string().contains("csr-warden.io/joining")
    };
    let wait_for_call = |replica: &Warden| {
        let calls = || {
            replica
                .metric("csr_warden_webhook_requests_total", &[])
                .unwrap_or(0.0)
        };
        let before = calls();
        until("the replica to taint a Node", || {
            is_tainted() && calls() > before
        });
    };
    wait_for_call(&replicas[0]);
    // An upgrade keeps the bundle, and it holds both.
    install(&cluster, &values(&ports[1]));
    wait_for_call(&replicas[1]);

    let bundle = "/webhooks/0/clientConfig/caBundle";
    let removal = json!([{"op": "remove", "path": bundle}]).to_string();
    cluster.kubectl(&[
        "patch",
        "mutatingwebhookconfiguration",
        NAME,
        "--type=json",
        "-p",
        &removal,
    ]);
    until("the bundle to be back", || {
        cluster.get(CONFIGURATION).pointer(bundle).is_some()
    });
    wait_for_call(&replicas[1]);

    let account = cluster.as_user(
        "system:serviceaccount:csr-warden:csr-warden",
        &["system:authenticated"],
    );
    for (pointer, value) in [
        ("/0/rules/0/resources", json!(["pods"])),
        (
            "/0/clientConfig/url",
            json!("https://127.0.0.1:1/elsewhere"),
        ),
    ] {
        let mut webhooks = cluster.get(CONFIGURATION)["webhooks"].take();
        *webhooks.pointer_mut(pointer).unwrap() = value;
        let reply = account.call("PATCH", CONFIGURATION, Some(&json!({"webhooks": webhooks})));
        assert!(
            reply
                .body
                .to_string()
                .contains("may change only its webhook's caBundle"),
            "{reply:?}"
        );
    }

    replicas[1].write(
        "policy.yaml",
        "version: 1\nsources: {rack: {file: {path: machines.yaml}}}",
    );
    until("a policy that gives Nodes nothing to taint none", || {
        !is_tainted()
    });
}
