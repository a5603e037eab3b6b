//! policies/kubelet-csr-approver.yaml, with each of that approver's settings on and off.

use lab::{Cluster, Csr, Dns, Value, Warden, json};

use super::{Reader, node, set_nodes};
use crate::BINARY;
use crate::sources::offline::Check;

const RECORDS: &[(&str, &str)] = &[
    ("node-1.int.example.com", "192.168.8.1"),
    ("node-1.int.example.com", "fd00::1"),
    ("node-10.int.example.com", "192.168.8.1"),
    ("node-2.int.example.com", "192.168.8.2"),
    ("node-2.int.example.com", "2001:db8::2"),
];

/// The shipped policy with these changes, at its top and in its rule's `serving`.
fn shipped(dns: &Dns, top: Value, serving: Value) -> String {
    let mut policy = lab::yaml(include_str!("../../../policies/kubelet-csr-approver.yaml"));
    policy["dns"] = json!({"servers": [dns.address()], "timeout": "30s"});
    policy
        .as_object_mut()
        .unwrap()
        .extend(top.as_object().unwrap().clone());
    policy["rules"][0]["serving"]
        .as_object_mut()
        .unwrap()
        .extend(serving.as_object().unwrap().clone());
    policy.to_string()
}

fn policy(dns: &Dns, top: Value, serving: Value) -> Check {
    let reported = [
        "node-1",
        "node-1.int.example.com",
        "node-10",
        "bank.example",
        "node-1.int.example.com.evil",
    ];
    let addresses = ["192.168.8.1", "fd00::1", "192.168.8.99", "203.0.113.1"];
    Check::new(&shipped(dns, top, serving)).objects([
        node("node-1", &[&reported[..], &addresses].concat()),
        node("node-2", &["node-2", "192.168.8.2"]),
        node("node-3", &["node-3", "192.168.8.3"]),
    ])
}

fn asks(name: &str) -> Csr {
    Csr::serving("node-1").dns(name).ip("192.168.8.1")
}

#[test]
fn each_setting_has_its_counterpart() {
    let mut dns = Dns::start(RECORDS);
    let two_names = || asks("node-1").dns("node-1.int.example.com");
    let unpublished = || Csr::serving("node-3").dns("node-3").ip("192.168.8.3");
    let by_a_person = || asks("node-1").by("alice", &["system:authenticated"]);
    let printed = policy(&dns, json!({}), json!({})).expect(&[
        (asks("node-1").ip("fd00::1"), "MachineVerified"),
        (asks("node-1.int.example.com"), "MachineVerified"),
        (asks("bank.example"), "DNSNameNotAllowed"),
        (asks("node-1.int.example.com.evil"), "DNSNameNotAllowed"),
        (asks("node-10"), "DNSNameNotAllowed"),
        (two_names(), "DNSNameNotAllowed"),
        (asks("node-1").ip("203.0.113.1"), "AddressNotAllowed"),
        (asks("node-1").ip("192.168.8.99"), "DNSMismatch"),
        (Csr::serving("node-1").ip("192.168.8.1"), "DNSMismatch"),
        (
            Csr::serving("node-2").dns("node-2").ip("192.168.8.2"),
            "DNSMismatch",
        ),
        (unpublished(), "DNSMismatch"),
        (
            asks("node-1").expiration_seconds(367 * 86400),
            "MachineVerified",
        ),
        (
            asks("node-1").expiration_seconds(367 * 86400 + 1),
            "LifetimeTooLong",
        ),
        (by_a_person(), "ForeignRequester"),
    ]);
    for phrase in [
        "\"node-10\" does not start with the node's name",
        "the request has 2 DNS names",
        "address 192.168.8.99 is not confirmed: DNS gives 192.168.8.1 for \"node-1.int.example.com\"",
        "\"node-2\" resolves to 2001:db8::2, outside withinNetworks",
        "\"node-3\" does not resolve",
    ] {
        assert!(printed.contains(phrase), "{phrase} is not in:\n{printed}");
    }

    for (serving, csr) in [
        (json!({"maxDNSNames": 2}), two_names()),
        (json!({"requireNodeNamePrefix": false}), asks("node-10")),
        (json!({"resolveAll": false}), unpublished()),
    ] {
        policy(&dns, json!({}), serving).expect(&[(csr, "MachineVerified")]);
    }
    policy(&dns, json!({}), json!({"searchDomains": []}))
        .expect(&[(asks("node-1"), "DNSMismatch")]);
    policy(&dns, json!({"maxLifetime": "3600s"}), json!({}))
        .expect(&[(asks("node-1").expiration_seconds(3601), "LifetimeTooLong")]);

    dns.fail();
    policy(&dns, json!({}), json!({})).expect(&[(asks("node-1"), "DNSUnavailable")]);
}

#[test]
fn a_cluster_moves_over_by_audit_shadow_and_switch() {
    let (cluster, dns) = (Cluster::start(), Dns::start(RECORDS));
    set_nodes(&cluster, &[node("node-1", &["node-1", "192.168.8.1"])]);
    let policy = shipped(&dns, json!({"grace": "0s"}), json!({}));
    cluster.scratch().write("policy.yaml", &policy);
    Reader::new(&cluster).audit(&[]).exits(0);

    // An administrator stands in for the old approver, whose hostname check lets this name through.
    let shadow = Warden::new(BINARY, &cluster)
        .policy(&policy)
        .args(&["--dry-run"])
        .start();
    let sound = cluster.submit(&asks("node-1"));
    shadow.wait_metric("csr_warden_decisions_total", &[("verdict", "Approve")], 1.0);
    cluster.decide(&cluster.submit(&asks("node-10")), true);
    shadow.wait_metric(
        "csr_warden_bypassed_total",
        &[("reason", "DNSNameNotAllowed")],
        1.0,
    );
    assert_eq!(cluster.verdict(&sound), None);
    drop(shadow);

    let _warden = Warden::new(BINARY, &cluster).policy(&policy).start();
    cluster.expect_approved(&sound);
    cluster.expect_denied(&cluster.submit(&asks("node-10")), "DNSNameNotAllowed");
    cluster.expect_denied(
        &cluster.submit(&asks("node-1").by("alice", &["people"])),
        "ForeignRequester",
    );
}
