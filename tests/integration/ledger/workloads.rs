//! What `revoke` does to a Node and its pods.

use super::*;

const PODS: &str = "/api/v1/namespaces/default/pods";
const SECRET: &str = "/api/v1/namespaces/default/secrets/db";
const VOLUME: &str = "---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
 spec: {volumeName: disk, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {
 accessModes: [ReadWriteOnce], capacity: {storage: 1Gi},
 csi: {driver: example.com, volumeHandle: disk, nodeStageSecretRef: {namespace: storage, name: ceph}}}}
";

fn pod(name: &str, node: &str) -> Value {
    let env =
        json!([{"name": "A", "valueFrom": {"secretKeyRef": {"name": "api-key", "key": "a"}}}]);
    let spec = json!({
        "nodeName": node,
        "containers": [{"name": "app", "image": "app", "env": env}],
        "imagePullSecrets": [{"name": "registry"}],
        "volumes": [{"name": "db", "projected": {"sources": [{"secret": {"name": "db"}}]}}],
    });
    json!({"metadata": {"name": name}, "spec": spec})
}

#[test]
fn when_revoke_returns_the_node_reads_no_secret_its_tokens_are_dead_and_no_pod_comes_back() {
    let site = Site::start();
    let _warden = site.warden().start();
    let (ant, _) = (site.join("ant"), site.join("bee"));
    site.kubectl(&["create", "serviceaccount", "default"]);
    site.kubectl(&[
        "create",
        "secret",
        "generic",
        "db",
        "--from-literal=password=first",
    ]);
    let mut stubborn = pod("app", "ant");
    stubborn["metadata"]["finalizers"] = json!(["example.com/never"]);
    let claim = json!({"name": "data", "persistentVolumeClaim": {"claimName": "data"}});
    stubborn["spec"]["volumes"]
        .as_array_mut()
        .unwrap()
        .push(claim);
    site.apply(VOLUME);
    let uid = site.post(PODS, &stubborn)["metadata"]["uid"].take();
    let kubelet = site.as_holder(&ant);
    let reads = || kubelet.call("GET", SECRET, None).is_success();
    until("the node to read its pod's Secret", reads);
    let request = json!({"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": "app", "uid": uid}}});
    let token = kubelet.post(
        "/api/v1/namespaces/default/serviceaccounts/default/token",
        &request,
    );
    let as_pod = site.kubeconfig_for("pod", token["status"]["token"].as_str().unwrap());
    let has_token = || {
        let mut kubectl = site.tool("kubectl");
        kubectl
            .env("KUBECONFIG", &as_pod)
            .args(["get", "--raw", "/api"])
            .output()
            .unwrap()
            .status
            .success()
    };

    let mut controller = pod("controller", "ant");
    controller["metadata"]["labels"] = json!({"app.kubernetes.io/name": "csr-warden", "app.kubernetes.io/component": "controller"});
    site.post(PODS, &controller);
    let ran = site.run(&["revoke", "ant"]);
    assert!(
        ran.code == 1 && ran.err.contains("no other node runs csr-warden"),
        "{ran:?}"
    );
    assert!(
        ran.out
            .contains("default/app, with Secrets api-key, db, registry, storage/ceph"),
        "{ran:?}"
    );
    controller["metadata"]["name"] = json!("standby");
    controller["spec"]["nodeName"] = json!("bee");
    site.post(PODS, &controller);

    let mut on_a_terminal = std::process::Command::new("script");
    on_a_terminal.env("KUBECONFIG", site.kubeconfig());
    on_a_terminal.args([
        "--quiet",
        "--command",
        &format!("{} revoke ant", crate::BINARY),
        "/dev/null",
    ]);
    let said = lab::run(&mut on_a_terminal, "n\n");
    assert!(
        said.contains("delete the Node with its pods? [y/N]")
            && said.contains("nothing was revoked"),
        "{said}"
    );
    assert!(
        site.revoke(&["ant", "--dry-run"])
            .contains("would delete Node ant")
    );
    assert!(may_write(&site, "ant", &ant));

    site.revoke(&["ant", "--keep-node"]);
    assert!(
        !may_write(&site, "ant", &ant)
            && reads()
            && has_token()
            && site.find("/api/v1/nodes/ant").is_some()
    );

    let said = site.revoke(&["ant"]);
    assert!(
        said.contains("deleted Node ant and 2 pods") && said.contains("a watch that it has open"),
        "{said}"
    );
    assert!(!reads() && !has_token() && site.find("/api/v1/nodes/ant").is_none());

    let refusal = |path: &str, object: &Value| {
        site.call("POST", path, Some(object)).body["message"].to_string()
    };
    assert!(refusal(PODS, &pod("again", "ant")).contains("this pod's node has been revoked"));
    site.post(PODS, &pod("unplaced", ""));
    let binding = json!({"metadata": {"name": "unplaced"}, "target": {"name": "ant"}});
    assert!(
        refusal(&format!("{PODS}/unplaced/binding"), &binding)
            .contains("this pod's node has been revoked")
    );
    assert_eq!(site.list(PODS).len(), 2);
}
