//! What a kubelet may do to its own Node changes nothing of what csr-warden owns there.

use lab::Action;

use super::*;

const RECORD: &str = "csr-warden.node-restriction.kubernetes.io";
const ADMINS: &str = "node-restriction.kubernetes.io/team";

#[test]
fn a_kubelet_can_neither_shed_an_administrators_settings_nor_keep_a_dropped_label() {
    let cluster = Cluster::start();
    let (proxy, kubelet) = (Proxy::start(&cluster), cluster.as_node("ant"));
    let warden = warden(&cluster, &INGRESS.replace("true", "false"))
        .kubeconfig(proxy.kubeconfig())
        .start();
    for name in ["ant", "bee"] {
        register(&cluster, name, &[DEDICATED, JOIN]);
        wait_taints(&cluster, name, &[STARTUP, DEDICATED]);
    }
    set_taints(&cluster, "ant", &[DEDICATED, "quarantine:NoSchedule"]);
    cluster.patch(
        &path("ant"),
        &json!({"metadata": {"labels": {ADMINS: "a"}}}),
    );

    for (name, value) in [
        ("record", Value::Null),
        ("owns-0", Value::Null),
        ("owns-1", json!("0")),
    ] {
        let labels = json!({format!("{RECORD}/{name}"): value});
        let reply = kubelet.call(
            "PATCH",
            &path("ant"),
            Some(&json!({"metadata": {"labels": labels}})),
        );
        assert_eq!(reply.status, 403, "{name}: {}", reply.body);
    }
    let forged = json!({"metadata": {"name": "cat", "labels": {format!("{RECORD}/record"): "v1"}}});
    assert_eq!(
        cluster
            .as_node("cat")
            .call("POST", "/api/v1/nodes", Some(&forged))
            .status,
        403
    );
    let wiped = json!({"annotations": null, "managedFields": [{}], "labels": {"pool": "other"}});
    kubelet.patch(&path("ant"), &json!({"metadata": wiped}));
    assert_eq!(
        taints(&wait_label(&cluster, "ant", "pool", Some("edge"))),
        [DEDICATED, "quarantine:NoSchedule"]
    );

    // ant changes its Node ahead of every write, and bee takes a providerID that is not its machine's.
    let turn = std::sync::atomic::AtomicU32::new(0);
    proxy.intercept(move |call| {
        if writes_node(call) {
            let turn = turn
                .fetch_add(1, std::sync::atomic::Ordering::Relaxed)
                .to_string();
            kubelet.patch(
                &path("ant"),
                &json!({"metadata": {"annotations": {"turn": turn}}}),
            );
        }
        Action::Forward
    });
    cluster
        .as_node("bee")
        .patch(&path("bee"), &json!({"spec": {"providerID": "hcloud://9"}}));
    cluster.wait_event("bee", "ProviderIDMismatch");
    warden.write(
        "policy.yaml",
        &policy("labels: {node-role.kubernetes.io/worker: ''}"),
    );

    let ant = wait_label(&cluster, "ant", ROLE, None);
    assert_eq!(taints(&ant), ["quarantine:NoSchedule"]);
    let labels = &ant["metadata"]["labels"];
    assert_eq!(
        [
            &labels[ADMINS],
            &labels["node-role.kubernetes.io/worker"],
            &labels["pool"]
        ],
        [&json!("a"), &json!(""), &Value::Null]
    );
    warden.wait_metric_above(UPDATES, &[("result", "conflict")], 4.0);
    let bee = wait_label(&cluster, "bee", ROLE, None);
    assert_eq!(
        bee["metadata"]["labels"]["node-role.kubernetes.io/worker"],
        Value::Null
    );
}

#[test]
fn a_write_never_undoes_a_taint_that_was_added_meanwhile_and_nodes_cannot_choose_their_rule() {
    let cluster = Cluster::start();
    let (proxy, admin) = (Proxy::start(&cluster), Api::clone(&cluster));
    let added = std::sync::Mutex::new(Vec::new());
    // Long enough to reach the writes that no longer check the version.
    proxy.intercept(move |call| {
        let mut added = added.lock().unwrap();
        if writes_node(call) && added.len() < 7 {
            let next = format!("t{}:NoSchedule", added.len());
            added.push(next);
            set_taints(
                &admin,
                "ant",
                &added
                    .iter()
                    .map(String::as_str)
                    .chain([JOIN])
                    .collect::<Vec<_>>(),
            );
        }
        Action::Forward
    });
    let policy = crate::unbounded(&format!(
        "version: 1\nsources: {{cluster: {{nodes: {{}}}}}}\nrules:\n\
         - {{name: claimed, match: {{labels: {{pool: edge}}}}, node: {{labels: {{{ROLE}: claimed}}}}}}\n\
         - {{name: granted, match: {{labels: {{{ADMINS}: a}}}}, node: {{labels: {{{ROLE}: granted}}}}}}\n\
         - {{name: rest}}"
    ));
    let _warden = Warden::new(crate::BINARY, &cluster)
        .policy(&policy)
        .kubeconfig(proxy.kubeconfig())
        .start();
    let metadata = json!({"name": "ant", "labels": {"pool": "edge"}});
    cluster.as_node("ant").post(
        "/api/v1/nodes",
        &json!({"metadata": metadata, "spec": {"taints": taint_objects(&[JOIN])}}),
    );

    let all: Vec<_> = (0..7).map(|n| format!("t{n}:NoSchedule")).collect();
    let ant = wait_taints(
        &cluster,
        "ant",
        &all.iter().map(String::as_str).collect::<Vec<_>>(),
    );
    assert_eq!(ant["metadata"]["labels"][ROLE], Value::Null);
    assert!(
        writes(&proxy, "ant")
            .iter()
            .any(|call| call.body.is_array())
    );
    cluster.patch(
        &path("ant"),
        &json!({"metadata": {"labels": {ADMINS: "a"}}}),
    );
    wait_label(&cluster, "ant", ROLE, Some("granted"));
}
