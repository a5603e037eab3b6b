//! Machines that prove themselves by answering at their addresses. Each test has its own part of loopback.

use std::time::Duration;

use lab::{Answer, Responder, address_claim, until};

use super::*;

fn calling(grace: &str, network: &str) -> String {
    let client = format!(
        "attestation: [address], callback: {{networks: ['{network}']}}, rejoinAttested: true"
    );
    policy(&client).replace("grace: 0s", &format!("grace: {grace}"))
}

/// A request that says it will be named, and is not.
fn stolen(node: &str) -> Csr {
    address_claim(Csr::bootstrap(node)).0
}

#[test]
fn only_the_request_that_the_machine_names_passes() {
    let site = Site::start();
    let machines = |bee: &str| {
        listing(json!([
            {"name": "ant", "addresses": ["127.25.1.1"]},
            {"name": "bee", "addresses": ["127.25.0.2", bee]},
            {"name": "cow", "addresses": ["127.25.1.3"]},
            {"name": "doe", "addresses": ["127.25.1.3"]},
            {"name": "elk", "addresses": ["127.25.1.5", "127.25.1.6"]},
            {"name": "fox", "addresses": ["127.25.1.7"]},
        ]))
    };
    let warden = site
        .warden(&calling("3s", "127.25.1.0/24"), &machines("127.25.0.3"))
        .start();
    site.expect_denied(&site.submit(&Csr::bootstrap("ant")), "AttestationRequired");

    // No answer waits past grace. Another line is denied, and not quoted.
    let thief = site.submit(&stolen("ant"));
    let wait = site.expect_waiting(&thief, "MachineUnreachable").message;
    assert!(
        wait.contains("127.25.1.1:977: connection refused"),
        "{wait}"
    );
    let ant = Responder::start("127.25.1.1");
    ant.answer(Answer::Text("SSH-2.0-banner\n".into()));
    site.expect_denied(&thief, "AttestationFailed");
    let own = site.submit(&ant.claim(Csr::bootstrap("ant")));
    let approval = site.expect_approved(&own).message;
    assert!(
        approval.ends_with("; proven by address 127.25.1.1"),
        "{approval}"
    );
    let written = format!(
        "{}{}{}",
        site.get(CSRS),
        site.get("/api/v1/events"),
        warden.log()
    );
    assert!(!written.contains("banner"));

    // An address outside the networks is never called, and one inside may come late.
    let (outside, inside) = (
        Responder::start("127.25.0.2"),
        Responder::start("127.25.1.2"),
    );
    let (csr, line) = address_claim(Csr::bootstrap("bee"));
    for responder in [&outside, &inside] {
        responder.answer(Answer::Text(line.clone()));
    }
    let late = site.submit(&csr);
    assert!(
        site.expect_waiting(&late, "MachineUnreachable")
            .message
            .contains("no address of its own")
    );
    warden.write("machines.yaml", &machines("127.25.1.2"));
    site.expect_approved(&late);
    assert!(outside.calls().is_empty());

    // Nor is one that two machines have, or that of a machine whose Node exists, even if it is down.
    let shared = Responder::start("127.25.1.3");
    site.expect_waiting(
        &site.submit(&shared.claim(Csr::bootstrap("cow"))),
        "MachineUnreachable",
    );
    let down = json!({"conditions": [{"type": "Ready", "status": "Unknown", "lastTransitionTime": jiff::Timestamp::now()}]});
    site.post(
        "/api/v1/nodes",
        &json!({"metadata": {"name": "fox"}, "status": down}),
    );
    let fox = Responder::start("127.25.1.7");
    site.expect_waiting(
        &site.submit(&fox.claim(Csr::bootstrap("fox"))),
        "NodeExists",
    );
    assert_eq!((shared.calls(), fox.calls()), (vec![], vec![]));

    let second = Responder::start("127.25.1.6");
    site.expect_approved(&site.submit(&second.claim(Csr::bootstrap("elk"))));
}

#[test]
fn a_slow_reply_waits_through_a_failover_and_an_endless_one_is_another_line() {
    let site = Site::start();
    let machines =
        "machines: [{name: ant, addresses: [127.25.2.1]}, {name: bee, addresses: [127.25.2.2]}]";
    let replica = || {
        let warden = site.warden(&calling("0s", "127.25.2.0/24"), machines);
        warden
            .args(&["--leader-elect", "--lease-namespace=default"])
            .start()
    };
    let leader = replica();
    leader.wait_log("leading");
    let _standby = replica();

    let bee = Responder::start("127.25.2.2");
    bee.answer(Answer::Endless);
    site.expect_denied(&site.submit(&stolen("bee")), "AttestationFailed");

    let ant = Responder::start("127.25.2.1");
    let (csr, line) = address_claim(Csr::bootstrap("ant"));
    ant.answer(Answer::Slowly(line.clone()));
    let own = site.submit(&csr);
    assert!(
        site.expect_waiting(&own, "MachineUnreachable")
            .message
            .contains("no line in 2s")
    );
    let calls = ant.calls().len();
    until("the next call", || ant.calls().len() > calls);
    leader.terminate();
    ant.answer(Answer::Text(line[..40].into()));
    until("the new leader's call", || ant.calls().len() > calls + 1);
    ant.answer(Answer::Text(line));
    site.expect_approved(&own);
}

#[test]
fn a_flood_makes_one_call_a_second_and_does_not_keep_the_machine_out() {
    let site = Site::start();
    let machines = "machines: [{name: ant, addresses: [127.25.3.1]}]";
    let _warden = site
        .warden(&calling("1h", "127.25.3.0/24"), machines)
        .start();
    let ant = Responder::start("127.25.3.1");
    let own = ant.claim(Csr::bootstrap("ant"));
    for _ in 0..100 {
        site.submit(&stolen("ant"));
    }
    until("three calls", || ant.calls().len() >= 3);
    site.expect_approved(&site.submit(&own));
    assert_eq!(site.verdicts().values().flatten().count(), 1);
    for pair in ant.calls().windows(2) {
        assert!(pair[1] - pair[0] >= Duration::from_secs(1));
    }
}

#[test]
fn no_service_takes_the_call_and_enroll_answers_it() {
    let site = Site::start();
    let policy = calling("1h", "0.0.0.0/0").replace("']}", "'], port: 925}");
    let machines = "machines: [{name: ant, addresses: [127.25.4.1]}]";
    let services = "/api/v1/namespaces/default/services";
    let service = |name: &str, port: u16| json!({"metadata": {"name": name}, "spec": {"type": "LoadBalancer", "externalIPs": ["192.0.2.1"], "ports": [{"port": port}]}});
    // Kubernetes takes a loopback address only in the status.
    site.post(services, &service("older", 925));
    let status = json!({"status": {"loadBalancer": {"ingress": [{"ip": "127.25.4.1"}]}}});
    site.patch(&format!("{services}/older/status"), &status);
    crate::manifests::install(
        &site,
        &json!({"policy": policy, "files": {"machines.yaml": machines}}),
    );
    let _warden = site
        .warden(&policy, machines)
        .kubeconfig(site.service_account_kubeconfig("csr-warden", "csr-warden"))
        .args(&["--leader-elect", "--lease-namespace=csr-warden"])
        .start();

    let may_create = |port| {
        site.call(
            "POST",
            &format!("{services}?dryRun=All"),
            Some(&service("new", port)),
        )
        .is_success()
    };
    until("admission to refuse the port", || !may_create(925));
    assert!(may_create(926));
    site.patch(
        &format!("{services}/older"),
        &json!({"metadata": {"labels": {"a": "b"}}}),
    );

    let flags = [
        "--method",
        "tpm,address",
        "--tpm",
        "/nonexistent",
        "--port",
        "925",
    ];
    let enroll = site.spawn("ant", &flags);
    let request = site.request("");
    let wait = site
        .expect_waiting(name(&request), "MachineUnreachable")
        .message;
    assert!(wait.contains("Service \"default/older\""), "{wait}");
    assert!(
        site.enroll("bee", &flags, 2)
            .contains("cannot listen on port 925")
    );
    assert!(
        site.enroll("bee", &["--port", "1024"], 2)
            .contains("1 to 1023")
    );
    site.delete(&format!("{services}/older"));
    assert!(enroll.wait_exit().success(), "{}", enroll.log());
}
