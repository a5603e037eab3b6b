//! One machine gets one identity, whichever replica is asked.

use lab::{Action, Cluster, Csr, Proxy, json};

use super::{cluster, warden};
use crate::controller::policy;

#[test]
fn bootstraps_for_one_machine_take_turns_and_expire_with_the_node_they_waited_on() {
    let cluster = cluster();
    let [lost, newest] = [(); 2].map(|()| cluster.submit(&Csr::bootstrap("m0")));
    let unsound = cluster.submit(&Csr::bootstrap("m0").usages(&["digital signature"]));
    let waited = cluster.submit(&Csr::bootstrap("joined"));
    let first = warden(&cluster).start();
    cluster.expect_approved(&newest);
    cluster.expect_denied(&unsound, "InvalidUsages");
    cluster.expect_waiting(&lost, "NodeExists");
    lab::until("the wait to be recorded", || {
        cluster.csr(&waited)["metadata"]["annotations"].is_object()
    });
    first.kill();

    // The next leader has only the CSRs to go by.
    cluster.delete("/api/v1/nodes/joined");
    let second_key = cluster.submit(&Csr::bootstrap("m0"));
    let second = warden(&cluster).start();
    cluster.expect_denied(&waited, "RequestExpired");
    let event = cluster.expect_waiting(&second_key, "NodeExists");
    assert!(
        event.message.contains("under a minute ago"),
        "{}",
        event.message
    );
    cluster.expect_approved(&cluster.submit(&Csr::bootstrap("joined")));
    assert_eq!(
        (cluster.verdict(&lost), cluster.verdict(&second_key)),
        (None, None)
    );

    a_requester_cannot_choose_the_node_that_it_waits_on(&cluster);
    drop(second);
    a_silent_source_does_not_end_the_hold(&cluster);
}

fn a_requester_cannot_choose_the_node_that_it_waits_on(cluster: &Cluster) {
    let [_, lasting] = ["m1", "lasting"]
        .map(|name| cluster.post("/api/v1/nodes", &json!({"metadata": {"name": name}})));
    let mut request = Csr::bootstrap("m1").name("forged").new_object();
    let forged = json!({"csr-warden.io/waited-on": format!("lasting/{}", lasting["metadata"]["uid"].as_str().unwrap())});
    request["metadata"]["annotations"] = forged;
    cluster
        .as_user(
            "system:bootstrap:abcdef",
            &["system:bootstrappers", "system:masters"],
        )
        .post(lab::CSRS, &request);
    cluster.expect_waiting("forged", "NodeExists");
    cluster.delete("/api/v1/nodes/m1");
    cluster.expect_denied("forged", "RequestExpired");
}

/// The approval was under a name that only the silent source knows.
fn a_silent_source_does_not_end_the_hold(cluster: &Cluster) {
    let enriched = |source: &str| {
        warden(cluster)
            .policy(&policy(&format!("enrich: {{vpn: {source}}}")).replace(".yaml", ".csv"))
    };
    let first = enriched("{file: {path: vpn.yml}}")
        .file("vpn.yml", "machines: [{name: m2, hostnames: [m2.vpn]}]")
        .start();
    cluster.expect_approved(&cluster.submit(&Csr::bootstrap("m2.vpn")));
    first.kill();
    cluster.delete("/api/v1/nodes/lasting");
    let _second = enriched("{clusterApi: {cluster: zoo, tokens: false}}").start();
    let event = cluster.expect_waiting(&cluster.submit(&Csr::bootstrap("m2")), "NodeExists");
    assert!(event.message.contains("m2.vpn"), "{}", event.message);
}

#[test]
fn a_rejoin_is_confirmed_against_a_node_that_has_come_back() {
    let cluster = cluster();
    let ready = |status: &str| {
        let conditions = json!([{"type": "Ready", "status": status, "lastTransitionTime": "2020-01-01T00:00:00Z"}]);
        cluster.patch(
            "/api/v1/nodes/joined/status",
            &json!({"status": {"conditions": conditions}}),
        );
    };
    ready("Unknown");
    let proxy = Proxy::start(&cluster);
    let policy = "version: 1\nsigners: [client]\nsources: {rack: {file: {path: machines.csv}}}\n\
                  rules: [{name: all, client: {rejoinAfter: 1s}, node: {startupTaints: ['cni:NoExecute']}}]";
    // The watch on Nodes never starts, so it shows the Node down for good.
    proxy.intercept(|call| {
        if call.is_watch() && call.path.starts_with("/api/v1/nodes") {
            Action::Stall
        } else {
            Action::Forward
        }
    });
    let stale = warden(&cluster)
        .policy(policy)
        .kubeconfig(proxy.kubeconfig())
        .start();
    ready("True");
    let early = cluster.submit(&Csr::bootstrap("joined"));
    cluster.expect_waiting(&early, "NodeExists");
    lab::holds_for("the token waits", std::time::Duration::from_secs(3), || {
        cluster.verdict(&early).is_none()
    });
    drop(stale);

    let _current = warden(&cluster).policy(policy).start();
    ready("Unknown");
    cluster.expect_approved(&early);
    lab::until("the startup taint", || {
        cluster.get("/api/v1/nodes/joined")["spec"]["taints"]
            .to_string()
            .contains("cni")
    });
}
