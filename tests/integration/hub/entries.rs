//! A cluster whose entry changes, goes, or names a kubeconfig.

use super::*;
use crate::commands::Desk;

#[test]
fn a_cluster_that_drops_out_stays_guarded_until_it_leaves() {
    let fleet = Fleet::start(by_label(), &patient());
    let (capi, dog) = (&fleet.capi, fleet.add("dog", "192.0.2.1"));
    let hub = fleet.hub().start();
    let request = stranger(&dog);
    let wait_enforced = |wanted| {
        until("enforcement to change", || {
            is_enforced(&dog, &request) == wanted
        })
    };
    let entry_with = |key: &str, value: Value| {
        let mut entries = by_label();
        entries[0][key] = value;
        hub.write("hub.yaml", &hub_file(&entries));
    };
    wait_enforced(true);

    entry_with("selector", json!(""));
    hub.wait_metric("csr_warden_hub_file_valid", &[], 0.0);
    entry_with("policy", json!("missing.yaml"));
    capi.wait_reason("dog", "PolicyInvalid");
    expect_served(&dog, "192.0.2.1");

    // Enforcement stays while another replica decides, or a node that has joined again depends on the ledger.
    let sets = "/apis/csr-warden.io/v1/namespaces/csr-warden/revocationsets";
    let rejoined = |entry: Value| {
        let set = json!({"apiVersion": "csr-warden.io/v1", "kind": "RevocationSet", "metadata": {"name": "csr-warden"}, "spec": {"nodes": {"w9": entry}}});
        if !dog.call("POST", sets, Some(&set)).is_success() {
            dog.patch(&format!("{sets}/csr-warden"), &set);
        }
    };
    let mut lease = json!({"spec": {"holderIdentity": "another-replica", "leaseDurationSeconds": 3600, "renewTime": "2999-01-01T00:00:00.000000Z"}});
    dog.patch(LEASE, &lease);
    entry_with("dryRun", json!(true));
    wait_state(&hub, "dog", "dry_run");
    rejoined(json!({"refuse": "unlisted"}));
    lease["spec"]["holderIdentity"] = json!(null);
    dog.patch(LEASE, &lease);
    assert!(
        capi.wait_reason("dog", "WritesFailing")
            .contains("would lock it out")
    );
    assert!(is_enforced(&dog, &request));
    rejoined(json!(null));
    wait_enforced(false);
    capi.wait_reason("dog", "DryRun");
    let undecided = dog.submit(&serving("192.0.2.1"));
    hub.wait_log(&undecided);
    assert_eq!(dog.verdict(&undecided), None);
    entry_with("dryRun", json!(false));
    dog.expect_approved(&undecided);
    wait_enforced(true);

    hub.write("hub.yaml", &hub_file(&json!([])));
    wait_state(&hub, "dog", "dropped");
    capi.wait_reason("dog", "NoEntry");
    expect_served(&dog, "192.0.2.1");

    entry_with("dryRun", json!(false));
    wait_state(&hub, "dog", "guarded");
    let elsewhere = json!({"hub": {"clusters": [{"namespace": "csr-warden", "policy": "p.yaml"}]}, "files": {"p.yaml": POLICY}});
    assert!(
        crate::manifests::refusal(&fleet.management, &elsewhere).contains("hub leave default/dog")
    );
    let leave = |more: &str| {
        let management = fleet.management.kubeconfig();
        Desk::new().run(&format!(
            "hub leave default/dog{more} --kubeconfig {}",
            management.display()
        ))
    };
    let left = leave("");
    let deleted: Vec<_> = left.expect(0, &[]).out.lines().collect();
    assert!(deleted[0].contains("AdmissionPolicyBinding"), "{deleted:?}");
    wait_state(&hub, "dog", "left");
    wait_enforced(false);
    let kinds = "serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,validatingadmissionpolicies,guardedclusters";
    assert!(
        !dog.kubectl(&["get", kinds, "-A", "-o", "name"])
            .contains("csr-warden")
    );
    assert!(dog.find("/apis/csr-warden.io/v1/nodeidentities").is_some());

    leave(" --undo").expect(0, &[]);
    wait_enforced(true);
    expect_served(&dog, "192.0.2.1");

    // It loses its label while the hub is down.
    capi.wait_reason("dog", "Guarding");
    assert!(hub.terminate().success());
    fleet.management.patch(
        &capi.path("Cluster", "dog"),
        &json!({"metadata": {"labels": null}}),
    );
    let status = "/apis/csr-warden.io/v1/namespaces/default/guardedclusters/dog/status";
    fleet
        .management
        .patch(status, &json!({"status": {"seen": "2020-01-01T00:00:00Z"}}));
    let _hub = fleet.hub().start();
    assert!(
        capi.wait_reason("dog", "NoEntry")
            .contains("has no approver")
    );
}

#[test]
fn a_cluster_outside_cluster_api_can_be_guarded_with_the_accounts_own_kubeconfig() {
    let policy = patient()
        .replace("{clusterApi: {}}", "{file: {path: '{cluster}.yaml'}}")
        .replace("infraName", "name");
    let machines = "machines: [{name: w1, addresses: [192.0.2.1]}]";
    let entries =
        json!([{"name": "metal", "kubeconfig": "metal.kubeconfig", "policy": "policy.yaml"}]);
    let fleet = Fleet::start(entries.clone(), &policy);
    let metal = Cluster::start();
    let desk = Desk::new()
        .with("hub.yaml", hub_file(&entries))
        .with("policy.yaml", &policy)
        .with("metal.yaml", machines);
    metal.apply(
        &desk
            .run("hub manifests metal --config hub.yaml")
            .expect(0, &[])
            .out,
    );
    let narrow =
        std::fs::read_to_string(metal.service_account_kubeconfig("csr-warden", "csr-warden"))
            .unwrap();

    let hub = fleet
        .hub()
        .file("metal.yaml", machines)
        .file("metal.kubeconfig", &narrow)
        .start();
    expect_served(&metal, "192.0.2.1");
    let request = stranger(&metal);
    until("enforcement", || is_enforced(&metal, &request));
    until("its status", || {
        let row = fleet.management.kubectl(&[
            "-n",
            "csr-warden",
            "get",
            "guardedclusters",
            "metal",
            "--no-headers",
            "--ignore-not-found",
        ]);
        row.matches("True").count() == 2
    });
    metal.delete("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/csr-warden");
    metal.delete(BINDING);
    hub.wait_metric("csr_warden_enforcement_faults", &[], 2.0);
}
