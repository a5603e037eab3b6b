//! `join.waitForServingCertificate`, with the real signer.

use lab::{CSRS, Csr};

use super::*;

fn replica(cluster: &Cluster, proxy: &Proxy) -> Warden {
    let policy =
        policy("startupTaints: ['cni:NoExecute']") + "join: {waitForServingCertificate: true}";
    let flags = ["--leader-elect", "--lease-namespace", "default"];
    warden(cluster, "")
        .policy(&policy)
        .kubeconfig(proxy.kubeconfig())
        .args(&flags)
        .start()
}

fn wait_issued(cluster: &Cluster, csr: &str) {
    lab::until("the certificate", || {
        cluster.csr(csr)["status"]["certificate"].is_string()
    });
}

#[test]
fn the_join_taint_stays_until_this_node_has_a_certificate_across_failover_and_restarts() {
    let cluster = Cluster::builder().signer().start();
    let (first_proxy, second_proxy) = (Proxy::start(&cluster), Proxy::start(&cluster));
    let first = replica(&cluster, &first_proxy);
    first.wait_metric("csr_warden_leader", &[], 1.0);
    let second = replica(&cluster, &second_proxy);
    for name in ["ant", "bee", "cat", "stray"] {
        register(&cluster, name, &[JOIN]);
    }
    for name in ["ant", "bee", "cat"] {
        wait_taints(&cluster, name, &[STARTUP, JOIN]);
        set_taints(&cluster, name, &[JOIN]);
    }

    // Neither a client certificate nor a request that waits will do.
    let renewal = cluster.submit(&Csr::renewal("bee"));
    cluster.decide(&renewal, true);
    wait_issued(&cluster, &renewal);
    cluster.submit(&Csr::serving("bee").ip("192.0.2.99"));
    cluster.submit(&Csr::serving("ant").ip("192.0.2.1"));
    wait_taints(&cluster, "ant", &[]);
    assert_eq!(
        cluster.wait_event("bee", "AwaitingCertificate").kind,
        "Normal"
    );

    cluster.delete(&path("ant"));
    lab::until("the next second", {
        let now = jiff::Timestamp::now().as_second();
        move || jiff::Timestamp::now().as_second() > now
    });
    register(&cluster, "ant", &[JOIN]);
    wait_taints(&cluster, "ant", &[STARTUP, JOIN]);

    // stray's certificate is issued and cleaned away before it has a machine, and before the failover.
    let early = cluster.submit(&Csr::serving("stray").ip("192.0.2.4"));
    cluster.decide(&early, true);
    wait_issued(&cluster, &early);
    cluster.delete(&format!("{CSRS}/{early}"));
    assert!(
        !second_proxy.calls().iter().any(writes_node),
        "the standby wrote"
    );
    assert_eq!(second.metric(JOINING, &[]), Some(0.0));
    first.terminate();
    second.write("machines.yaml", &format!("{MACHINES}  - {{name: stray}}\n"));
    wait_taints(&cluster, "stray", &[STARTUP]);

    // cat's is issued while no controller runs.
    second.terminate();
    let unseen = cluster.submit(&Csr::serving("cat").ip("192.0.2.3"));
    cluster.decide(&unseen, true);
    wait_issued(&cluster, &unseen);
    let third = replica(&cluster, &first_proxy);
    wait_taints(&cluster, "cat", &[]);
    third.wait_metric(JOINING, &[], 2.0);
    assert_eq!(taints(&cluster.get(&path("ant"))), [STARTUP, JOIN]);
    assert_eq!(taints(&cluster.get(&path("bee"))), [JOIN]);
}
