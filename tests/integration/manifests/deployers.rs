//! What Helm 4, Flux and Argo CD each need of the chart and of the manual.

use lab::{Csr, until};

use super::*;

const JOINING: &str = "
version: 1
signers: [serving, client]
sources: {rack: {file: {path: machines.yaml}}}
rules: [{name: all, node: {labels: {rack: a}}}]
";

fn values() -> Value {
    json!({"policy": JOINING, "files": {"machines.yaml": "machines: [{name: before}]"}})
}

/// Runs the page's first block of commands that holds this text.
fn follow(cluster: &Cluster, page: &str, holding: &str) {
    let page = read(page);
    let mut blocks = page
        .split("```sh\n")
        .skip(1)
        .filter_map(|rest| rest.split("```").next());
    let block = blocks.find(|block| block.contains(holding)).unwrap();
    let script = format!(
        "kubectl() {{ '{}' \"$@\"; }}\n{block}",
        tool("kubectl").display()
    );
    let mut shell = cluster.tool("bash");
    shell.current_dir(cluster.scratch().path());
    run(
        shell
            .env("EDITOR", "sed -i s/before/edited/")
            .args(["-ec", &script]),
        "",
    );
}

#[test]
fn helm_upgrades_and_rolls_back_after_the_manuals_edit() {
    let cluster = Cluster::start();
    let machines = || {
        cluster.get("/api/v1/namespaces/csr-warden/configmaps/csr-warden")["data"]["machines.yaml"]
            .to_string()
    };
    install(&cluster, &values());
    follow(&cluster, "docs/operations.md", "EDITOR");
    assert!(machines().contains("edited"));
    install(&cluster, &values());
    assert!(machines().contains("before"));

    follow(&cluster, "docs/operations.md", "EDITOR");
    let rollback = ["rollback", NAME, "1", "--namespace", NAME, "--no-hooks"];
    run(cluster.tool("helm").args(rollback), "");
    assert!(machines().contains("before"));
}

#[test]
fn the_emergency_command_ends_enforcement_alone_under_the_name_that_flux_gives() {
    let cluster = Cluster::start();
    let release = "csr-warden-csr-warden";
    let file = cluster.scratch().write("values.json", values().to_string());
    let mut helm = cluster.tool("helm");
    helm.args([
        "install",
        release,
        CHART,
        "--namespace",
        NAME,
        "--create-namespace",
    ]);
    run(helm.args(["--no-hooks", "--values"]).arg(file), "");
    let mark = json!({"metadata": {"annotations": {"csr-warden.io/enforces": "serving,client"}}});
    cluster.patch(&format!("{SERVICE_ACCOUNT}-csr-warden"), &mark);

    let csr = cluster.submit(&Csr::bootstrap("dog"));
    let approval = json!({"status": {"conditions": [{"type": "Approved", "status": "True", "reason": "AutoApproved"}]}});
    let path = format!("{}/{csr}/approval?dryRun=All", lab::CSRS);
    let may_approve = || cluster.call("PATCH", &path, Some(&approval)).is_success();
    until("enforcement", || !may_approve());
    follow(
        &cluster,
        "docs/runbook.md",
        "delete validatingadmissionpolicybinding",
    );
    until("other approvers to be let in", may_approve);
    let bindings = cluster.kubectl(&["get", "validatingadmissionpolicybindings", "--output=name"]);
    assert_eq!(bindings.lines().count(), 2, "{bindings}");
}

#[test]
fn no_replica_is_asked_for_that_could_only_stay_pending() {
    let cluster = Cluster::start();
    let add_node = |name: &str, label: &str| {
        cluster.post(
            "/api/v1/nodes",
            &json!({"metadata": {"name": name, "labels": {label: ""}}}),
        );
    };
    let workload =
        |kind: &str| cluster.find(&format!("/apis/apps/v1/namespaces/{NAME}/{kind}/{NAME}"));
    let replicas = || workload("deployments").unwrap()["spec"]["replicas"].clone();
    add_node("cp-1", "node-role.kubernetes.io/control-plane");
    add_node("worker", "worker");

    let mut values = values();
    values["replicas"] = json!(3);
    install(&cluster, &values);
    assert_eq!(replicas(), 3);
    values["hostNetwork"] = json!(true);
    assert!(install(&cluster, &values).contains("has 1 of 3"));
    assert_eq!(replicas(), 1);
    add_node("cp-2", "node-role.kubernetes.io/control-plane");
    install(&cluster, &values);
    assert_eq!(replicas(), 2);

    values["join"] = json!({"webhookHost": "127.0.0.1"});
    install(&cluster, &values);
    assert!(workload("deployments").is_none() && workload("daemonsets").is_some());
}

#[test]
fn argo_cd_gets_no_hook_that_it_cannot_finish() {
    let objects = render(&values());
    assert!(of_kind(&objects, "MutatingWebhookConfiguration").is_some());
    for object in objects {
        let hook = object["metadata"]["annotations"]["helm.sh/hook"].to_string();
        let is_cluster_scoped = object["metadata"]["namespace"].is_null();
        assert!(
            !(hook.contains("post-delete") && is_cluster_scoped),
            "{object}"
        );
    }
}
