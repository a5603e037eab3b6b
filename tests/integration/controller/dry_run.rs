//! `--dry-run`, and its use as a shadow of the approver in place.

use lab::{Call, Cluster, Csr, Proxy, Value, json};

use super::{DECISIONS, PENDING, impostor, sound, warden};

#[test]
fn a_dry_run_judges_and_reports_disagreements_but_writes_nothing() {
    let cluster = Cluster::start();
    cluster.post("/api/v1/nodes", &json!({"metadata": {"name": "ant"}}));
    let proxy = Proxy::start(&cluster);
    let warden = warden(
        &cluster,
        "grace: 0s\nrules: [{name: all, node: {labels: {pool: a}}}]",
    )
    .kubeconfig(proxy.kubeconfig())
    .args(&["--leader-elect", "--lease-namespace", "default"])
    .env("CSR_WARDEN_DRY_RUN", "true")
    .env("CSR_WARDEN_LOG_FORMAT", "json")
    .start();

    let [good, bad, rejoin] =
        [sound(), impostor(), Csr::bootstrap("ant")].map(|csr| cluster.submit(&csr));
    warden.wait_metric(DECISIONS, &[("verdict", "Approve")], 1.0);
    warden.wait_metric(
        DECISIONS,
        &[("verdict", "Deny"), ("reason", "AddressNotAllowed")],
        1.0,
    );
    warden.wait_metric(PENDING, &[("reason", "NodeExists")], 1.0);
    warden.wait_metric("csr_warden_dry_run", &[], 1.0);
    warden.wait_metric("csr_warden_leader", &[], 1.0);
    for (name, reason) in [
        (&good, "MachineVerified"),
        (&bad, "AddressNotAllowed"),
        (&rejoin, "NodeExists"),
    ] {
        assert!(warden.wait_log(name).contains(reason));
    }

    // The requests stay pending, so a change makes it look at them again. It counts each once.
    warden.write(
        "machines.yaml",
        &format!("{}  - {{name: cat}}\n", super::MACHINES),
    );
    warden.wait_metric("csr_warden_machines", &[], 3.0);
    cluster.submit(&Csr::renewal("cat"));
    warden.wait_metric(
        DECISIONS,
        &[("verdict", "Approve"), ("signer", "client")],
        1.0,
    );
    assert!(cluster.verdicts().values().all(Option::is_none));

    cluster.decide(&good, true);
    cluster.decide(&bad, true);
    warden.wait_metric(
        "csr_warden_bypassed_total",
        &[("reason", "AddressNotAllowed")],
        1.0,
    );
    assert_eq!(warden.metric("csr_warden_bypassed_total", &[]), Some(1.0));
    assert_eq!(
        warden.metric(DECISIONS, &[("verdict", "Approve")]),
        Some(2.0)
    );
    assert_eq!(warden.metric(DECISIONS, &[("verdict", "Deny")]), Some(1.0));

    assert_eq!(warden.terminate().code(), Some(0));
    let (writes, reads): (Vec<_>, Vec<_>) = proxy.calls().into_iter().partition(Call::is_write);
    assert!(writes.is_empty() && !reads.is_empty(), "{writes:?}");
    let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
    let log = warden.log();
    let lines: Vec<Value> = log.lines().map(parse).collect();
    assert!(
        lines
            .iter()
            .all(|line| line["level"].is_string() && line["timestamp"].is_string())
    );
}
