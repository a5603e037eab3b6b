//! What the controller writes, counts and leaves alone.

use lab::{Cluster, Csr, Key, Warden};

use super::{DECISIONS, impostor, sound, warden};

#[test]
fn requests_are_decided_once_and_others_are_left_alone() {
    let cluster = Cluster::builder().signer().start();
    let denied_by_hand = cluster.submit(&sound());
    cluster.decide(&denied_by_hand, false);
    let approved_by_hand = cluster.submit(&impostor());
    cluster.decide(&approved_by_hand, true);
    wait_for_certificate(&cluster, &approved_by_hand);
    let other_signer = cluster.submit(&sound().signer("example.com/other"));
    let foreign = cluster.submit(&sound().by("mallory", &["developers"]));
    let untouched = [denied_by_hand, approved_by_hand, other_signer, foreign]
        .map(|name| (cluster.csr(&name), name));
    let backlog = cluster.submit(&sound());

    let warden = warden(&cluster, "grace: 0s").start();
    cluster.expect_approved(&backlog);
    let approved = 1.0 + sound_requests_get_certificates(&cluster);
    let denied = unsound_requests_are_denied_with_an_event(&cluster, &warden);

    warden.wait_metric(
        DECISIONS,
        &[("verdict", "Approve"), ("reason", "MachineVerified")],
        approved,
    );
    warden.wait_metric(
        DECISIONS,
        &[("verdict", "Approve"), ("signer", "client")],
        2.0,
    );
    warden.wait_metric(DECISIONS, &[("verdict", "Deny")], denied);
    warden.wait_metric(
        "csr_warden_decision_latency_seconds_count",
        &[],
        approved + denied,
    );
    warden.wait_metric("csr_warden_machines", &[("source", "rack")], 2.0);
    warden.wait_metric("csr_warden_source_up", &[("source", "rack")], 1.0);
    warden.wait_metric("csr_warden_leader", &[], 1.0);
    let (_, metrics) = warden.get("/metrics").unwrap();
    assert!(
        !metrics.contains("\"ant\"") && !metrics.contains(&backlog),
        "a label holds a name:\n{metrics}"
    );
    assert_eq!(warden.get("/healthz").unwrap().0, 200);
    assert!(warden.wait_log(&backlog).contains("MachineVerified"));

    assert_eq!(warden.terminate().code(), Some(0));
    for (before, name) in untouched {
        assert_eq!(cluster.csr(&name), before);
        assert_eq!(cluster.events(&name), []);
    }
    assert!(!warden.log().contains(cluster.token()));
}

fn wait_for_certificate(cluster: &Cluster, name: &str) {
    lab::until("a certificate", || {
        cluster.csr(name)["status"]["certificate"].is_string()
    });
}

fn sound_requests_get_certificates(cluster: &Cluster) -> f64 {
    let with_rsa =
        sound()
            .key(Key::Rsa2048)
            .usages(&["key encipherment", "digital signature", "server auth"]);
    let mut requests = vec![Csr::bootstrap("bee"), Csr::renewal("ant"), with_rsa];
    requests.extend([Key::P256, Key::P384, Key::P521, Key::Ed25519].map(|key| sound().key(key)));
    for request in &requests {
        let name = cluster.submit(request);
        cluster.expect_approved(&name);
        wait_for_certificate(cluster, &name);
    }
    requests.len() as f64
}

fn unsound_requests_are_denied_with_an_event(cluster: &Cluster, warden: &Warden) -> f64 {
    let crowded = (0..500).fold(sound(), |csr, n| csr.dns(&format!("host-{n}.example.com")));
    let cases = [
        (impostor(), "AddressNotAllowed", "192.0.2.1"),
        (Csr::bootstrap("stray"), "UnknownMachine", "stray"),
        (
            sound().dns("kubernetes.default.svc"),
            "ReservedIdentity",
            "kubernetes.default.svc",
        ),
        (sound().ip("10.96.0.1"), "ReservedIdentity", "10.96.0.1"),
        (
            sound().organizations(&["system:nodes", "system:masters"]),
            "InvalidSubject",
            "system:masters",
        ),
        (
            sound().usages(&["digital signature", "server auth", "client auth"]),
            "InvalidUsages",
            "client auth",
        ),
        (sound().dns("two\nlines\u{1b}[31m"), "InvalidSAN", "lines"),
        (crowded, "DNSNameNotAllowed", "host-0.example.com"),
    ];
    for (request, reason, says) in &cases {
        let name = cluster.submit(request);
        let message = cluster.expect_denied(&name, reason).message;
        assert!(message.contains(says) && message.len() < 4096, "{message}");
        assert!(!message.contains(char::is_control), "{message:?}");
        let event = cluster.wait_event(&name, reason);
        assert!(
            event.kind == "Warning" && event.message.contains(says),
            "{event:?}"
        );
        assert!(warden.wait_log(&name).contains(reason));
    }
    assert!(
        !warden.log().contains('\u{1b}'),
        "a request wrote an escape code into the log"
    );

    // A CSR's name need not be a DNS name, but its path must be escaped and an Event's name must be one.
    let odd = cluster.submit(&impostor().name("Odd name?#_"));
    let decided = lab::wait_for("a verdict on the oddly named CSR", || {
        cluster.verdicts().remove(&odd)?
    });
    assert_eq!(
        (decided.approved, decided.reason.as_str()),
        (false, "AddressNotAllowed")
    );
    cluster.wait_event("Odd%20name%3F%23_", "AddressNotAllowed");
    cases.len() as f64 + 1.0
}
