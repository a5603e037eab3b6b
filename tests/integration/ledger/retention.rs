//! When a record goes.

use super::*;

#[test]
fn records_go_after_their_retention_or_retired_and_oldest_first_and_never_with_a_revocation() {
    let site = Site::on(Cluster::start());
    let warden = site.warden().policy(&policy("{retention: 10d}")).start();
    let issue = |node: &str, hours| {
        let name = site.submit(&Csr::renewal(node).by("operator", &[]));
        site.decide(&name, true);
        let identity = site.ca().ending(node, &[], hours);
        sign(&site, &format!("{CSRS}/{name}"), &identity);
        identity
    };
    let wait_names = |wanted: &[&str]| {
        until(&format!("the ledger to hold {wanted:?}"), || {
            Vec::from_iter(
                site.list(IDENTITIES)
                    .iter()
                    .map(|it| it["metadata"]["name"].clone()),
            ) == wanted
        })
    };
    issue("ancient", -11 * 24);
    let expired = issue("ant", -5 * 24);
    issue("aged", -5 * 24);
    for node in ["bee", "stolen", "older"] {
        issue(node, 1000);
    }
    next_second();
    issue("newer", 1000);
    wait_names(&["aged", "ant", "bee", "newer", "older", "stolen"]);
    site.revoke(&["stolen"]);
    site.wait_state(&expired, "expired");

    site.add_node("ant");
    warden.wait_metric(
        "csr_warden_overdue_certificates",
        &[("signer", "client")],
        1.0,
    );
    assert!(
        warden
            .metric("csr_warden_soonest_expiry_seconds", &[])
            .unwrap()
            < -4.0 * 86400.0
    );
    assert_eq!(
        site.certs(&["--expiring", "1d"]).1[0]["sha256"],
        expired.sha256()
    );

    // Neither time nor room takes a name that has a Node.
    warden.write("policy.yaml", &policy("{retention: 2d}"));
    wait_names(&["ant", "bee", "newer", "older", "stolen"]);
    warden.write("policy.yaml", &policy("{maxNodes: 4}"));
    wait_names(&["ant", "bee", "newer", "stolen"]);
    site.add_node("newer");
    next_second();
    issue("newest", 1000);
    until("a third record to be dropped", || {
        warden.log().matches("dropped from the ledger").count() == 3
    });
    wait_names(&["ant", "bee", "newer", "stolen"]);
    site.delete("/api/v1/nodes/newer");
    warden.write("policy.yaml", &policy("{maxNodes: 1}"));
    wait_names(&["ant", "bee", "stolen"]);

    lab::run(
        site.tool("helm").args([
            "uninstall",
            "csr-warden",
            "--namespace=csr-warden",
            "--no-hooks",
        ]),
        "",
    );
    site.install(json!({}));
    wait_names(&["ant", "bee", "stolen"]);
}
