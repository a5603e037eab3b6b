//! Requests that wait are judged again when their evidence changes.

use jiff::{SignedDuration, Timestamp};
use lab::{CSRS, Cluster, Csr, Warden, json};

use super::{MACHINES, PENDING, impostor, policy, sound, warden};

#[test]
fn a_waiting_request_is_judged_again_when_anything_changes() {
    let cluster = Cluster::start();
    let warden = warden(&cluster, "grace: 1h").start();
    let stray = cluster.submit(&Csr::bootstrap("stray"));
    assert!(
        cluster
            .expect_waiting(&stray, "UnknownMachine")
            .message
            .contains("stray")
    );

    when_the_machine_arrives(&cluster, &warden);
    when_the_policy_allows_the_name(&cluster, &warden);
    when_the_node_goes(&cluster);

    // It has now been judged several times, to the same end.
    assert_eq!(
        cluster.events(&stray).len(),
        1,
        "{:?}",
        cluster.events(&stray)
    );
    assert_eq!(
        cluster.csr(&stray)["status"],
        json!({}),
        "a wait is never a condition"
    );
    warden.wait_metric(PENDING, &[], 1.0);
    warden.wait_metric_above("csr_warden_oldest_pending_seconds", &[], 0.0);
    cluster.delete(&format!("{CSRS}/{stray}"));
    warden.wait_metric(PENDING, &[], 0.0);

    when_grace_ends(&cluster, &warden);
}

fn when_the_machine_arrives(cluster: &Cluster, warden: &Warden) {
    let name = cluster.submit(&Csr::serving("cat").ip("192.0.2.3"));
    cluster.expect_waiting(&name, "UnknownMachine");
    warden.wait_metric(PENDING, &[("reason", "UnknownMachine")], 2.0);
    warden.write("machines.yaml", &format!("{MACHINES}  - {{name: cat}}\n"));
    cluster.expect_waiting(&name, "AddressNotAllowed");
    warden.write(
        "machines.yaml",
        &format!("{MACHINES}  - {{name: cat, addresses: [192.0.2.3]}}\n"),
    );
    cluster.expect_approved(&name);
}

fn when_the_policy_allows_the_name(cluster: &Cluster, warden: &Warden) {
    let name = cluster.submit(&Csr::bootstrap("ant.netbird.cloud"));
    let hint = cluster.expect_waiting(&name, "UnknownMachine").message;
    assert!(
        hint.contains("{name}.netbird.cloud") && hint.contains("nodeNames"),
        "{hint}"
    );
    let rules = r#"rules: [{name: vpn, nodeNames: ["{name}", "{name}.netbird.cloud"]}]"#;
    warden.write("policy.yaml", &policy(&format!("grace: 1h\n{rules}")));
    cluster.expect_approved(&name);
}

fn when_the_node_goes(cluster: &Cluster) {
    cluster.post("/api/v1/nodes", &json!({"metadata": {"name": "bee"}}));
    // The Node and the CSR come by different watches, so let one more exchange pass between them.
    cluster.expect_approved(&cluster.submit(&sound()));
    let name = cluster.submit(&Csr::bootstrap("bee"));
    cluster.expect_waiting(&name, "NodeExists");
    cluster.delete("/api/v1/nodes/bee");
    cluster.expect_denied(&name, "RequestExpired");
    cluster.expect_approved(&cluster.submit(&Csr::bootstrap("bee")));
}

fn when_grace_ends(cluster: &Cluster, warden: &Warden) {
    let reloads = warden
        .metric("csr_warden_policy_reloads_total", &[("result", "success")])
        .unwrap();
    warden.write("policy.yaml", &policy("grace: 6s"));
    warden.wait_metric_above(
        "csr_warden_policy_reloads_total",
        &[("result", "success")],
        reloads,
    );
    let name = cluster.submit(&impostor());
    cluster.expect_denied(&name, "AddressNotAllowed");

    let csr = cluster.csr(&name);
    let time = |value: &lab::Value| value.as_str().unwrap().parse::<Timestamp>().unwrap();
    let created = time(&csr["metadata"]["creationTimestamp"]);
    let waited = time(&csr["status"]["conditions"][0]["lastUpdateTime"]).duration_since(created);
    assert!(
        waited >= SignedDuration::from_secs(6),
        "denied after only {waited:#}"
    );
}
