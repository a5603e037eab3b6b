//! What may have changed between a bootstrap and its approval: its token, its machine, and the
//! control plane's addresses.

use std::time::{Duration, Instant};

use lab::{Action, Cluster, Csr, Proxy, Warden, holds_for, json, until};

use crate::sources::stand_in::{TOKEN, hetzner};

const CLUSTER_INFO: &str = "/api/v1/namespaces/kube-public/configmaps/cluster-info";

/// Kubernetes' own controller keeps the signatures in cluster-info.
#[test]
fn an_old_request_is_approved_only_while_its_token_exists() {
    let cluster = Cluster::builder().controllers(&["bootstrapsigner"]).start();
    cluster.patch(
        CLUSTER_INFO,
        &json!({"data": {"kubeconfig": "clusters: []"}}),
    );
    let secrets = "/api/v1/namespaces/kube-system/secrets";
    for id in ["living", "leaked"] {
        let data = json!({"token-id": id, "token-secret": "0123456789abcdef", "usage-bootstrap-signing": "true"});
        let name = format!("bootstrap-token-{id}");
        cluster.post(secrets, &json!({"metadata": {"name": name}, "type": "bootstrap.kubernetes.io/token", "stringData": data}));
    }
    let signs =
        |id: &str| cluster.get(CLUSTER_INFO)["data"][format!("jws-kubeconfig-{id}")].is_string();
    until("the tokens to sign", || signs("living") && signs("leaked"));
    let ask = |node: &str, id: &str| {
        cluster.submit(
            &Csr::bootstrap(node).by(&format!("system:bootstrap:{id}"), &["system:bootstrappers"]),
        )
    };
    let asked_at = Instant::now();
    let [honest, stolen, unlisted] =
        [("ant", "living"), ("bee", "leaked"), ("cow", "leaked")].map(|(node, id)| ask(node, id));
    let proxy = Proxy::start(&cluster);
    let warden = Warden::new(crate::BINARY, &cluster)
        .policy("version: 1\nsigners: [client]\nsources: {rack: {file: {path: machines.yaml}}}")
        .file("machines.yaml", "machines: []")
        .kubeconfig(proxy.kubeconfig())
        .start();
    cluster.delete(&format!("{secrets}/bootstrap-token-leaked"));
    until("the requests to be old", || {
        !signs("leaked") && asked_at.elapsed() > Duration::from_secs(23)
    });

    proxy.intercept(|call| {
        if call.path.contains("configmaps") {
            Action::Fail(503)
        } else {
            Action::Forward
        }
    });
    warden.write("machines.yaml", "machines: [{name: ant}, {name: bee}]");
    for request in [&honest, &stolen] {
        cluster.expect_waiting(request, "SourceUnavailable");
    }
    proxy.intercept(|_| Action::Forward);
    cluster.expect_approved(&honest);
    cluster.expect_denied(&stolen, "RequestExpired");
    assert_eq!(cluster.verdict(&unlisted), None);
    // A new request proves its token, even one that does not sign.
    cluster.expect_approved(&ask("bee", "silent"));
}

#[test]
fn a_machine_that_has_just_left_its_file_does_not_join() {
    let cluster = Cluster::start();
    let warden = Warden::new(crate::BINARY, &cluster)
        .policy("version: 1\nsigners: [client]\ngrace: 0s\nsources: {rack: {file: {path: machines.yaml}}}")
        .file("machines.yaml", "machines: [{name: ant}, {name: bee}]")
        .start();
    cluster.expect_approved(&cluster.submit(&Csr::bootstrap("ant")));
    let request = Csr::bootstrap("bee");
    warden.write("machines.yaml", "machines: [{name: ant}]");
    cluster.expect_denied(&cluster.submit(&request), "UnknownMachine");
}

#[test]
fn a_machine_that_has_left_its_api_does_not_join_and_its_denial_names_no_other() {
    let cluster = Cluster::start();
    let server = |(id, name): (u16, &str)| {
        let mut server = hetzner::server(id);
        server["name"] = json!(name);
        server["public_net"]["ipv4"]["ip"] = json!(format!("203.0.113.{id}"));
        server
    };
    let api = hetzner::start(0);
    api.account().records = [(1, "ant"), (2, "bee"), (3, "spare")].map(server).into();
    let policy = format!(
        "version: 1\nsigners: [serving, client]\ngrace: 0s\nrules: [{{name: r, serving: {{extraNetworks: [100.64.0.0/10]}}}}]\n\
         sources: {{cloud: {{hetzner: {{tokenFile: token, selector: '*', interval: 1h, url: '{}'}}}}}}",
        api.url
    );
    let warden = Warden::new(crate::BINARY, &cluster)
        .policy(&policy)
        .file("token", TOKEN)
        .start();
    cluster.expect_approved(&cluster.submit(&Csr::bootstrap("ant")));
    api.account()
        .records
        .retain(|server| server["name"] != "bee");
    cluster.expect_denied(&cluster.submit(&Csr::bootstrap("bee")), "UnknownMachine");

    let grasping = cluster.submit(&Csr::serving("ant").ip("203.0.113.3"));
    let denial = cluster
        .expect_denied(&grasping, "AddressNotAllowed")
        .message;
    assert!(
        denial.contains("203.0.113.3 belongs to another machine") && !denial.contains("spare"),
        "{denial}"
    );
    assert!(
        cluster
            .wait_event(&grasping, "AddressNotAllowed")
            .message
            .contains("\"spare\"")
    );

    // A control-plane Node's address is guarded for as long as it reports it, with no endpoint.
    let labels = json!({"node-role.kubernetes.io/control-plane": ""});
    let status = json!({"addresses": [{"type": "InternalIP", "address": "100.64.0.2"}]});
    cluster.post(
        "/api/v1/nodes",
        &json!({"metadata": {"name": "first", "labels": labels}, "status": status}),
    );
    let is_given = || {
        cluster
            .wait_verdict(&cluster.submit(&Csr::serving("ant").ip("100.64.0.2")))
            .approved
    };
    until("the address to be guarded", || !is_given());
    cluster.delete("/api/v1/nodes/first");
    until("the address to be free", is_given);

    api.account().token = "another".into();
    let joining = cluster.submit(&Csr::bootstrap("spare"));
    warden.wait_metric("csr_warden_source_up", &[], 0.0);
    cluster.expect_waiting(&joining, "SourceUnavailable");
    cluster.expect_approved(&cluster.submit(&Csr::renewal("ant")));
    holds_for("it to wait", Duration::from_secs(1), || {
        cluster.verdict(&joining).is_none()
    });
    api.account().token = TOKEN.into();
    cluster.expect_approved(&joining);
}
