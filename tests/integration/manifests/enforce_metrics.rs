//! What the controller does and reports under `enforce`.

use lab::{Action, Cluster, Csr, Proxy, Warden, json, until};

use super::enforce::{
    BINDING, GUARD, MACHINES, NODE_CLIENT, enforcing, policy, restore, wait_shut,
};
use super::*;

const COMPETING: &str = "csr_warden_competing_approvers";
const BYPASSED: &str = "csr_warden_bypassed_total";
const OVERRIDES: &str = "csr_warden_overrides_total";

fn warden(cluster: &Cluster) -> lab::WardenBuilder {
    Warden::new(crate::BINARY, cluster)
        .policy(&policy("serving, client"))
        .file("machines.yaml", MACHINES)
}

/// Waits for so many signers in each state.
#[track_caller]
fn wait_state(warden: &Warden, enforced: f64, not_in_force: f64, no_approver: f64) {
    warden.wait_metric("csr_warden_enforced", &[], enforced);
    warden.wait_metric(
        "csr_warden_enforcement_faults",
        &[("fault", "not_in_force")],
        not_in_force,
    );
    warden.wait_metric(
        "csr_warden_enforcement_faults",
        &[("fault", "no_approver")],
        no_approver,
    );
}

#[test]
fn the_controller_decides_under_enforcement_and_knows_whether_it_is_in_force() {
    let cluster = Cluster::start();
    cluster.bind(NODE_CLIENT, "Group", "system:bootstrappers");
    install(&cluster, &enforcing("serving, client"));
    mark_ready(&cluster, "serving,client");
    let impostor = || cluster.submit(&Csr::serving("ant").ip("192.0.2.2"));
    let early = impostor();
    wait_shut(&cluster, &early, true);

    // The way back in: an administrator approves just before the controller returns.
    cluster.kubectl(&["certificate", "approve", &early]);
    let account = cluster.service_account_kubeconfig(NAME, NAME);
    let warden = warden(&cluster)
        .kubeconfig(account)
        .args(&["--expect-enforcement", "--lease-namespace", NAME])
        .start();
    wait_state(&warden, 2.0, 0.0, 0.0);
    warden.wait_metric(OVERRIDES, &[("signer", "serving")], 1.0);
    warden.wait_log("an administrator approved a request that the policy refuses");

    cluster.expect_approved(&cluster.submit(&Csr::serving("ant").ip("192.0.2.1")));
    cluster.expect_denied(
        &cluster.submit(&Csr::serving("ant").dns("localhost")),
        "ReservedIdentity",
    );
    cluster.post("/api/v1/nodes", &json!({"metadata": {"name": "ant"}}));
    let second = cluster.submit(&Csr::bootstrap("ant"));
    until("the annotation", || {
        cluster.csr(&second)["metadata"]["annotations"]["csr-warden.io/waited-on"].is_string()
    });
    for metric in [COMPETING, BYPASSED, "csr_warden_api_errors_total"] {
        assert_eq!(warden.metric(metric, &[]), Some(0.0), "{metric}");
    }
    assert!(!warden.log().contains("competing approver"));

    warden.write("policy.yaml", &policy("serving"));
    wait_state(&warden, 1.0, 0.0, 0.0);
    wait_shut(&cluster, &second, false);
    warden.write("policy.yaml", &policy("serving, client"));
    wait_state(&warden, 2.0, 0.0, 0.0);
    cluster.delete(GUARD);
    cluster.delete(BINDING);
    wait_state(&warden, 0.0, 2.0, 0.0);
    warden.wait_metric(COMPETING, &[], 1.0);
    assert!(
        warden
            .wait_log("enforcement is not in force for client requests")
            .contains("WARN")
    );

    // Now nothing vouches for kubectl's reason.
    cluster.kubectl(&["certificate", "approve", &impostor()]);
    warden.wait_metric(BYPASSED, &[], 1.0);
    assert_eq!(warden.metric(OVERRIDES, &[]), Some(1.0));

    restore(&cluster, &render(&enforcing("serving, client")));
    wait_state(&warden, 2.0, 0.0, 0.0);
    warden.wait_metric(COMPETING, &[], 0.0);
    drop(warden);
    what_is_left_behind_or_unreadable_is_reported(&cluster);
}

fn what_is_left_behind_or_unreadable_is_reported(cluster: &Cluster) {
    let account = cluster.service_account_kubeconfig(NAME, NAME);
    wait_state(
        &warden(cluster)
            .kubeconfig(account)
            .args(&["--dry-run"])
            .start(),
        2.0,
        0.0,
        2.0,
    );
    // The rest run as an administrator: harmless in a dry run beside the approver, and shut out otherwise.
    wait_state(&warden(cluster).args(&["--dry-run"]).start(), 2.0, 0.0, 0.0);

    let proxy = Proxy::start(cluster);
    let expecting = warden(cluster)
        .kubeconfig(proxy.kubeconfig())
        .args(&["--expect-enforcement"])
        .start();
    wait_state(&expecting, 2.0, 0.0, 2.0);
    expecting.wait_log("this controller is another user");
    proxy.cut_off();
    wait_state(&expecting, 0.0, 2.0, 0.0);
    proxy.heal();
    wait_state(&expecting, 2.0, 0.0, 2.0);
    drop(expecting);

    // Under the access that the last release granted, nothing is amiss.
    proxy.intercept(|call| {
        if call.path.contains("validatingadmission") {
            Action::Fail(403)
        } else {
            Action::Forward
        }
    });
    let unaware = warden(cluster).kubeconfig(proxy.kubeconfig()).start();
    wait_state(&unaware, 0.0, 0.0, 0.0);
    unaware.wait_metric(COMPETING, &[], 1.0);
    assert_eq!(
        unaware.metric("csr_warden_api_errors_total", &[]),
        Some(0.0)
    );
    assert!(
        !unaware
            .get("/metrics")
            .unwrap()
            .1
            .contains("validatingadmission")
    );
}
