//! What a Node gets, and when it gets nothing.

use lab::Action;

use super::*;

#[test]
fn a_node_gets_its_rule_in_one_write_and_follows_the_policy_but_not_an_outage() {
    let cluster = Cluster::start();
    register(&cluster, "bee", &[]);
    let proxy = Proxy::start(&cluster);
    let warden = warden(&cluster, INGRESS)
        .kubeconfig(proxy.kubeconfig())
        .start();
    // It joined earlier, so it gets no startup taint.
    wait_taints(&cluster, "bee", &[DEDICATED]);

    register(&cluster, "ant", &[JOIN]);
    let ant = wait_taints(&cluster, "ant", &[STARTUP, DEDICATED]);
    assert_eq!(
        (&ant["metadata"]["labels"][ROLE], &ant["spec"]["providerID"]),
        (&json!(""), &json!("hcloud://1"))
    );
    for second in 0..5 {
        let ready = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": format!("2030-01-01T00:00:0{second}Z")});
        cluster.as_node("ant").patch(
            "/api/v1/nodes/ant/status",
            &json!({"status": {"conditions": [ready]}}),
        );
    }

    register(&cluster, "stray", &[JOIN]);
    let spec = json!({"providerID": "hcloud://1", "taints": taint_objects(&[JOIN])});
    cluster.as_node("cat").post(
        "/api/v1/nodes",
        &json!({"metadata": {"name": "cat"}, "spec": spec}),
    );
    assert_eq!(
        cluster.wait_event("stray", "UnknownMachine").kind,
        "Warning"
    );
    assert!(
        cluster
            .wait_event("cat", "ProviderIDMismatch")
            .message
            .contains("hcloud://3")
    );
    warden.wait_metric(JOINING, &[], 2.0);
    warden.wait_metric_above("csr_warden_oldest_joining_seconds", &[], 0.0);
    assert_eq!(
        ["ant", "stray", "cat"].map(|name| writes(&proxy, name).len()),
        [1, 0, 0]
    );
    assert!(writes(&proxy, "ant")[0].body["metadata"]["resourceVersion"].is_string());

    set_taints(&cluster, "ant", &["mine:NoSchedule"]);
    wait_taints(&cluster, "ant", &[DEDICATED, "mine:NoSchedule"]);
    cluster.delete(&path("bee"));
    register(&cluster, "bee", &[]);
    wait_taints(&cluster, "bee", &[STARTUP, DEDICATED]);

    // bee's machine vanishes as the policy changes, and stray's appears.
    let machines = MACHINES.replace("bee", "stray");
    warden.volume().update(&[
        ("machines.yaml", &machines),
        ("policy.yaml", &policy("labels: {pool: core}")),
    ]);
    let ant = wait_taints(&cluster, "ant", &["mine:NoSchedule"]);
    assert_eq!(
        (
            &ant["metadata"]["labels"][ROLE],
            &ant["metadata"]["labels"]["pool"]
        ),
        (&Value::Null, &json!("core"))
    );
    wait_taints(&cluster, "stray", &[]);
    assert_eq!(cluster.events("stray").len(), 1);

    warden.write("machines.yaml", "machines: [");
    warden.wait_metric("csr_warden_source_up", &[], 0.0);
    proxy.intercept(|call| {
        if writes_node(call) {
            Action::Fail(500)
        } else {
            Action::Forward
        }
    });
    cluster.as_node("ant").patch(
        &path("ant"),
        &json!({"metadata": {"labels": {"pool": null}}}),
    );
    warden.wait_metric_above(UPDATES, &[("result", "failure")], 0.0);
    proxy.intercept(|_| Action::Forward);
    wait_label(&cluster, "ant", "pool", Some("core"));
    let bee = cluster.get(&path("bee"));
    assert_eq!(
        (taints(&bee), &bee["metadata"]["labels"][ROLE]),
        (vec![STARTUP.into(), DEDICATED.into()], &json!(""))
    );
}

#[test]
fn a_dry_run_writes_no_node_and_release_lifts_the_taint() {
    let cluster = Cluster::start();
    let proxy = Proxy::start(&cluster);
    let dry = warden(&cluster, INGRESS)
        .kubeconfig(proxy.kubeconfig())
        .args(&["--dry-run"])
        .start();
    register(&cluster, "ant", &["mine:NoSchedule", JOIN]);
    assert!(
        dry.wait_log("would update node")
            .contains("add taint dedicated=ingress:NoSchedule")
    );
    cluster.patch(
        &path("ant"),
        &json!({"metadata": {"labels": {"edited": "yes"}}}),
    );
    register(&cluster, "bee", &[JOIN]);
    register(&cluster, "stray", &[]);
    dry.wait_metric(UPDATES, &[("result", "dry_run")], 2.0);
    assert_eq!(dry.log().matches("would update node").count(), 2);

    let release = |kubeconfig: &std::path::Path, flags: &[&str]| {
        let mut command = lab::isolated(crate::BINARY);
        let done = command
            .arg("release")
            .arg("--kubeconfig")
            .arg(kubeconfig)
            .args(flags)
            .output()
            .unwrap();
        (
            done.status.code().unwrap(),
            String::from_utf8([done.stdout, done.stderr].concat()).unwrap(),
        )
    };
    assert_eq!(
        release(&proxy.kubeconfig(), &["--dry-run"]),
        (0, "would release ant\nwould release bee\n".into())
    );
    assert!(!proxy.calls().iter().any(writes_node));

    let remover = cluster.user_kubeconfig("remover", "removers");
    let (status, said) = release(&remover, &[]);
    assert!(status == 2 && said.contains("RBAC"), "{said}");
    let grant = |verb: &str| {
        cluster.kubectl(&[
            "create",
            "clusterrole",
            verb,
            "--resource=nodes",
            "--verb",
            verb,
        ]);
        cluster.bind(verb, "User", "remover");
    };
    grant("list");
    let (_, said) = lab::wait_for("the list", || {
        Some(release(&remover, &[])).filter(|(status, _)| *status == 1)
    });
    assert!(
        said.contains("cannot release ant") && said.contains("grant patch on nodes"),
        "{said}"
    );
    grant("patch");
    let (_, said) = lab::wait_for("the patch", || {
        Some(release(&remover, &[])).filter(|(status, _)| *status == 0)
    });
    assert!(said.contains("released "), "{said}");
    assert_eq!(taints(&cluster.get(&path("ant"))), ["mine:NoSchedule"]);
    assert!(taints(&cluster.get(&path("bee"))).is_empty());
    assert_eq!(
        release(&remover, &[]),
        (
            0,
            "note: no Node has the taint csr-warden.io/joining\n".into()
        )
    );
}

#[test]
fn a_node_that_registers_before_its_machine_is_listed_waits_for_the_inventory() {
    let cluster = Cluster::start();
    let policy = &crate::unbounded(
        "version: 1\nsources: {rack: {file: {path: machines.yaml}}, rest: {nodes: {}}}\nrules:\n\
                  - {name: rack, match: {source: rack}, node: {startupTaints: ['cni:NoExecute']}}\n- {name: rest}",
    );
    let warden = warden(&cluster, "").policy(policy).start();
    register(&cluster, "late", &[JOIN]);
    register(&cluster, "stray", &[JOIN]);
    warden.wait_metric("csr_warden_machines", &[("source", "rest")], 2.0);
    warden.write("machines.yaml", &MACHINES.replace("bee", "late"));
    wait_taints(&cluster, "late", &[STARTUP]);
    wait_taints(&cluster, "stray", &[]);
}

#[test]
fn without_access_one_write_at_a_time_tries_for_it_and_the_log_says_what_to_grant() {
    let cluster = Cluster::start();
    let grant = |name: &str, resource: &str, verbs: &[&str]| {
        let rules = json!([{"apiGroups": ["*"], "resources": [resource], "verbs": verbs}]);
        let role = json!({"metadata": {"name": name}, "rules": rules});
        cluster.post("/apis/rbac.authorization.k8s.io/v1/clusterroles", &role);
        cluster.bind(name, "User", "reader");
    };
    grant("reading", "*", &["get", "list", "watch"]);
    (0..100).for_each(|n| {
        _ = cluster.post(
            "/api/v1/nodes",
            &json!({"metadata": {"name": format!("n{n}")}}),
        )
    });
    let policy = crate::unbounded(
        &policy("labels: {pool: edge}").replace("file: {path: machines.yaml}", "nodes: {}"),
    );
    let reader = cluster.user_kubeconfig("reader", "readers");
    let warden = warden(&cluster, "")
        .policy(&policy)
        .kubeconfig(reader)
        .start();
    warden.wait_log("join.enabled=true");
    // The first 16 writes are under way together.
    warden.wait_metric_above(UPDATES, &[("result", "failure")], 17.0);
    assert!(warden.metric(UPDATES, &[("result", "failure")]) < Some(30.0));
    assert_eq!(warden.log().matches("cannot update").count(), 1);
    grant("patching", "nodes", &["patch"]);
    warden.wait_metric(UPDATES, &[("result", "success")], 100.0);
}

#[test]
fn a_new_node_gets_nothing_from_its_predecessor_or_under_a_second_name() {
    use crate::sources::stand_in::{Fault, TOKEN, hetzner};

    let (cluster, api) = (Cluster::start(), hetzner::start(2));
    api.account().records[0]["status"] = json!("deleting");
    let source = format!(
        "{{hetzner: {{tokenFile: token, url: '{}', interval: 1h}}}}",
        api.url
    );
    let rule = "{name: all, nodeNames: ['{name}', '{name}.vpn'], node: {setProviderID: true, labels: {pool: web}}}";
    let policy = format!("version: 1\nsources: {{cloud: {source}}}\nrules: [{rule}]");
    let _warden = lab::Warden::new(crate::BINARY, &cluster)
        .policy(&policy)
        .file("token", TOKEN)
        .start();

    // The list in hand still has the server that this one replaces, and does not even show it as deleting.
    api.account().records[1]["id"] = json!(22);
    api.intercept(|_, _| Fault::reply(503, "down"));
    register(&cluster, "web-2", &[JOIN]);
    cluster.wait_event("web-2", "SourceUnavailable");
    api.intercept(|_, _| Fault::None);
    assert_eq!(
        wait_taints(&cluster, "web-2", &[])["spec"]["providerID"],
        "hcloud://22"
    );

    for (name, reason) in [("web-1", "MachineDeleting"), ("web-2.vpn", "NodeExists")] {
        register(&cluster, name, &[JOIN]);
        cluster.wait_event(name, reason);
        let node = wait_taints(&cluster, name, &[JOIN]);
        assert!(
            node["spec"]["providerID"].is_null() && node["metadata"]["labels"].is_null(),
            "{node}"
        );
    }
    cluster.delete(&path("web-2"));
    wait_label(&cluster, "web-2.vpn", "pool", Some("web"));
}
