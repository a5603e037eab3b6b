//! The commands that take a hub file.

use super::*;
use crate::commands::Desk;

#[test]
fn validate_names_the_fault_of_an_entry_or_of_its_policy() {
    let validate = |entries: &str, policy: &str| {
        let hub = format!("\u{feff}version: 1\r\nclusters: [{entries}]\r\n");
        Desk::new()
            .with("hub.yaml", hub)
            .with("p.yaml", policy)
            .run("validate --strict hub.yaml")
    };
    let dog = "{namespace: prod, name: dog, policy: p.yaml}";
    validate(dog, POLICY).expect(0, &["prod/dog: ok"]);
    for (entries, cause) in [
        (
            "{namespace: prod, selector: '', policy: p.yaml}",
            "blank \"selector\"",
        ),
        (
            "{namespace: prod, name: , policy: p.yaml}",
            "blank \"name\"",
        ),
        (
            "{namespace: prod, name: 'dog-*', policy: p.yaml}",
            "no Kubernetes name",
        ),
        ("{name: dog, policy: p.yaml}", "no namespace"),
        (
            "{namespace: prod, kubeconfig: k, policy: p.yaml}",
            "one cluster's",
        ),
        ("{namespace: prod, policy: p.yaml, dryrun: true}", "dryrun"),
        ("{namespace: prod, policy: absent.yaml}", "absent.yaml"),
        (
            &format!("{{namespace: prod, policy: p.yaml}}, {dog}"),
            "never used",
        ),
    ] {
        validate(entries, POLICY).expect(1, &[cause]);
    }
    for source in [
        "clusterApi: {cluster: cat}",
        "clusterApi: {namespace: test}",
        "metal3: {namespace: test, selector: a=b}",
    ] {
        validate(dog, &POLICY.replace("clusterApi: {}", source))
            .expect(1, &["is read for prod/dog"]);
    }
    Desk::new()
        .with("p.yaml", POLICY)
        .run("validate p.yaml")
        .expect(1, &["only a hub fills in {cluster}"]);
}

#[test]
fn diff_and_test_read_a_policy_for_its_cluster() {
    let policy = "version: 1\nsources: {rack: {file: {path: machines.yaml}}}\nrules: [{name: a, nodeNames: ['{name}.{cluster}.vpn']}]";
    let dog = json!({"namespace": "prod", "name": "dog", "policy": "old.yaml"});
    let values = json!({
        "hub": {"clusters": [{"namespace": "prod", "name": "dog", "policy": "p.yaml", "dryRun": true}, {"namespace": "edge", "policy": "p.yaml"}]},
        "files": {"p.yaml": policy.replace(".vpn", ".lan")},
    });
    let cases = "policy: old.yaml\ncluster: prod/dog\ncases: [{name: a, node: ant.dog.vpn, ips: [192.0.2.1], expect: Approve}]";
    let desk = Desk::new()
        .with("old.yaml", policy)
        .with("hub.yaml", hub_file(&json!([dog])))
        .with("values.yaml", values.to_string())
        .with("cases.yaml", cases);
    desk.run("diff hub.yaml hub.yaml").expect(0, &["no change"]);
    let changes = [
        "prod/dog becomes a dry run",
        "the entry for edge/* is new",
        "ant.dog.lan",
    ];
    for format in ["text", "markdown", "json"] {
        desk.run(&format!("diff hub.yaml values.yaml -o {format}"))
            .expect(1, &changes);
    }
    desk.run("test cases.yaml").expect(0, &[]);
}

#[test]
fn check_audit_certs_and_revoke_reach_a_cluster_through_its_management_cluster() {
    let fleet = Fleet::start(by_label(), &patient());
    let dog = Cluster::builder().signer().start();
    fleet.capi.add_cluster("dog", &dog.kubeconfig());
    fleet.capi.add_machine("dog", "w1", Some("192.0.2.1"), None);
    fleet.capi.add_machine("cat", "stranger", None, None);
    let hub = fleet.hub().start();
    let run = |command: &str| {
        let (hub, management) = (hub.volume().join("hub.yaml"), fleet.management.kubeconfig());
        Desk::new().run(&format!(
            "{command} --hub {} --kubeconfig {}",
            hub.display(),
            management.display()
        ))
    };
    fleet.capi.wait_reason("dog", "Guarding");
    dog.wait_certificate(&dog.submit(&Csr::bootstrap("w1")));
    dog.post("/api/v1/nodes", &json!({"metadata": {"name": "w1"}, "status": {"addresses": [{"type": "InternalIP", "address": "192.0.2.1"}]}}));
    stranger(&dog);

    run("check --live --cluster default/dog").expect(1, &["UnknownMachine"]);
    run("kubelet render --format env w1 --cluster default/dog").expect(0, &["w1"]);
    until("the ledger", || {
        run("certs --cluster default/dog -o csv")
            .out
            .contains("dog-w1")
    });
    run("audit --cluster default/dog").expect(0, &[]);
    run("audit").expect(0, &["== default/dog", "1 of 1 cluster"]);
    fleet.capi.add_bare_cluster("cat", json!({}));
    let rows = run("audit -o json").expect(1, &[]).json();
    assert_eq!([&rows[0]["ok"], &rows[1]["audit"]["ok"]], [false, true]);
    run("certs --cluster default/cat").expect(2, &["no entry"]);
    run("certs").expect(2, &["--cluster"]);

    fleet.capi.set_paused("dog", true);
    run("certs --retired --cluster default/dog").expect(2, &["paused"]);
    fleet.capi.set_paused("dog", false);
    run("revoke w1 --yes --cluster default/dog").expect(0, &[]);
    dog.expect_denied(&dog.submit(&Csr::bootstrap("w1")), "CertificateRevoked");
}
