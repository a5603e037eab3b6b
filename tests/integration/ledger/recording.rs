//! What is recorded, and what an auditor can ask of it.

use super::*;

/// What OpenSSL reads in a certificate.
fn openssl(identity: &Identity, flags: &[&str]) -> String {
    let mut command = std::process::Command::new(lab::tool("openssl"));
    let printed = lab::run(command.args(["x509", "-noout"]).args(flags), &identity.cert);
    printed.trim().split_once('=').unwrap().1.into()
}

fn issued_lines(warden: &Warden) -> Vec<Value> {
    let log = warden.log();
    let lines = log
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    lines
        .filter(|line| line["message"] == "certificate issued")
        .collect()
}

#[test]
fn every_certificate_is_recorded_once_whoever_approved_it_and_outlives_its_csr() {
    let site = Site::start();
    let first = site.warden().policy(&policy("false")).start();
    let client = site.join("ant");
    let stray = site.obtain(None, Csr::serving("cat").dns("cat"), |name| {
        site.decide(name, true)
    });
    assert!(site.list(IDENTITIES).is_empty());

    first.write("policy.yaml", &policy("{}"));
    site.wait_state(&client, "valid");
    site.wait_state(&stray, "retired");
    let serving = Csr::serving("ant")
        .dns("ant")
        .ip("192.0.2.1")
        .expiration_seconds(3600);
    let serving = site.obtain(Some(&client), serving, |_| {});
    site.wait_state(&serving, "valid");

    let (code, mut rows) = site.certs(&["ant"]);
    assert_eq!(
        (code, rows.len(), &rows[0]["requester"]),
        (0, 2, &json!("system:bootstrap:abcdef"))
    );
    let date = |flag| openssl(&serving, &[flag, "-dateopt", "iso_8601"]).replace(' ', "T");
    let serial = openssl(&serving, &["-serial"])
        .trim_start_matches('0')
        .to_lowercase();
    rows[1].as_object_mut().unwrap().remove("issuedAt").unwrap();
    let wanted = json!({
        "node": "ant", "machine": "ant", "signer": "serving", "serial": serial, "sha256": serving.sha256(),
        "notBefore": date("-startdate"), "notAfter": date("-enddate"), "dnsNames": ["ant"], "addresses": ["192.0.2.1"],
        "requester": "system:node:ant", "approvedBy": "csr-warden", "state": "valid", "proof": null,
    });
    assert_eq!(rows[1], wanted);
    let stray_row = &site.certs(&["cat"]).1[0];
    assert_eq!(
        (&stray_row["approvedBy"], &stray_row["machine"]),
        (&json!("ByHand"), &Value::Null)
    );
    let lines = issued_lines(&first);
    assert_eq!(lines.len(), 3);
    for (logged, field) in [
        ("serial", "serial"),
        ("sha256", "sha256"),
        ("not_after", "notAfter"),
        ("machine", "machine"),
    ] {
        assert_eq!(lines[2][logged], wanted[field]);
    }

    let table = site.kubectl(&["get", "nodeidentities", "ant"]);
    let words: Vec<_> = table.split_whitespace().collect();
    assert_eq!(
        words[..6],
        ["NAME", "MACHINE", "NEXT", "EXPIRY", "STATE", "AGE"]
    );
    assert_eq!(words[6..10], ["ant", "ant", &date("-enddate"), "valid"]);
    let text = site.run(&["certs"]).out;
    assert!(
        text.starts_with("NODE  MACHINE  SIGNER")
            && text.contains("(in 59m)")
            && text.contains("ant and 192.0.2.1"),
        "{text}"
    );
    let kubelet = site.as_holder(&client);
    for (method, path) in [
        ("PATCH", format!("{IDENTITIES}/ant")),
        ("DELETE", format!("{IDENTITIES}/ant")),
        ("POST", IDENTITIES.into()),
        ("PUT", SET.into()),
    ] {
        assert_eq!(kubelet.call(method, &path, Some(&json!({}))).status, 403);
    }

    first.wait_metric(CERTIFICATES, &[("state", "valid")], 2.0);
    let soonest = || {
        first.metric(
            "csr_warden_soonest_expiry_seconds",
            &[("signer", "serving")],
        )
    };
    assert!(soonest().is_some_and(|seconds| (3000.0..=3600.0).contains(&seconds)));
    let shas = |args: &[&str]| {
        let (code, rows) = site.certs(args);
        (
            code,
            Vec::from_iter(
                rows.iter()
                    .map(|row| row["sha256"].as_str().unwrap().to_owned()),
            ),
        )
    };
    assert_eq!(shas(&["--expiring", "2h"]), (1, vec![serving.sha256()]));
    assert_eq!(shas(&["--expiring", "10m"]), (0, vec![]));
    assert_eq!(shas(&["--since", "1h"]).1.len(), 3);
    assert_eq!(shas(&["--since", "0s"]), (0, vec![]));
    let typo = site.run(&["certs", "ant-"]);
    assert!(
        typo.code == 2 && typo.err.contains("did you mean \"ant\""),
        "{typo:?}"
    );

    // What the standby saw before it led is recorded once, and what was there is not logged again.
    let second = site.warden().start();
    first.signal("STOP");
    let renewed = site.obtain(Some(&client), Csr::serving("ant").dns("ant"), |name| {
        site.decide(name, true)
    });
    site.delete(CSRS);
    site.wait_state(&renewed, "valid");
    assert_eq!(
        Vec::from_iter(issued_lines(&second).iter().map(|line| &line["sha256"])),
        [&json!(renewed.sha256())]
    );
    assert_eq!(
        shas(&["--expiring", "2h"]),
        (0, vec![]),
        "the short one has been renewed"
    );
    assert_eq!(shas(&[]).1.len(), 4);
    assert_eq!(
        second.metric("csr_warden_api_errors_total", &[("operation", "ledger")]),
        Some(0.0)
    );
}

#[test]
fn a_machine_that_leaves_or_is_replaced_is_reported_and_never_revoked() {
    let site = Site::start();
    let warden = site.warden().start();
    let (ant, bee) = (site.join("ant"), site.join("bee"));
    site.add_node("never-listed");
    site.wait_state(&bee, "valid");
    for question in [["--retired"].as_slice(), &["--expiring", "1d"]] {
        let (code, rows) = site.certs(question);
        assert_eq!((code, rows.len()), (1, 1));
        assert_eq!(
            (&rows[0]["node"], &rows[0]["state"]),
            (&json!("never-listed"), &json!("unrecorded"))
        );
    }

    site.list_machines(&warden, &[&ANT.replace("rack://1", "rack://9")]);
    let event = site.wait_event("bee", "MachineRetired");
    assert!(
        event.kind == "Warning" && event.message.contains("left the inventory"),
        "{event:?}"
    );
    assert!(
        event.message.contains("`csr-warden revoke bee`"),
        "{event:?}"
    );
    assert!(
        site.wait_event("ant", "MachineRetired")
            .message
            .contains("been replaced")
    );
    warden.wait_metric(
        CERTIFICATES,
        &[("signer", "client"), ("state", "retired")],
        2.0,
    );
    warden.wait_metric("csr_warden_retired_nodes", &[], 2.0);
    assert_eq!(site.events("never-listed"), []);
    let (code, rows) = site.certs(&["--retired", "ant", "bee"]);
    assert_eq!(
        (code, rows.len(), &rows[1]["machine"]),
        (1, 2, &json!("bee"))
    );
    let audit: Value = serde_json::from_str(&site.run(&["audit", "-o", "json"]).out).unwrap();
    let subjects = Vec::from_iter(
        audit["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["subject"]),
    );
    assert_eq!(subjects, ["ant", "bee"]);
    until("the column", || {
        site.get(&format!("{IDENTITIES}/bee"))["spec"]["state"] == "retired"
    });
    assert_eq!(site.find(SET), None);

    // Nor does the old key renew as the successor, or get its address, once the old Node has gone.
    site.delete("/api/v1/nodes/ant");
    for key in [&ant, &ant.reencoded()] {
        assert!(site.expect_revoked("ant", key).contains("rack://9"));
        site.expect_denied(
            &ask(&site.as_holder(key), &Csr::serving("ant").ip("192.0.2.1")),
            "CertificateRevoked",
        );
    }

    site.list_machines(&warden, &[ANT, BEE]);
    warden.wait_metric(CERTIFICATES, &[("state", "valid")], 2.0);
    site.renew("ant", &ant);

    // A silent source shows no one's departure.
    let silent = policy("{}").replace(
        "sources: {",
        "sources: {capi: {clusterApi: {cluster: dog}}, ",
    );
    site.scratch().write("policy.yaml", &silent);
    warden.volume().update(&[
        ("policy.yaml", &silent),
        ("machines.yaml", &machines(&[ANT])),
    ]);
    site.scratch().write("machines.yaml", machines(&[ANT]));
    warden.wait_metric("csr_warden_machines", &[("source", "rack")], 1.0);
    assert_eq!(site.run(&["certs", "--retired"]).code, 2);
    assert_eq!(site.certs(&["bee"]).1[0]["state"], "valid");
    lab::holds_for("nothing retired", std::time::Duration::from_secs(1), || {
        warden.metric(CERTIFICATES, &[("state", "retired")]) == Some(0.0)
    });
}

#[test]
fn a_machine_that_joins_ahead_of_the_inventory_is_not_taken_for_its_predecessor() {
    let site = Site::start();
    let warden = site.warden().start();
    let successor = site.obtain(None, Csr::bootstrap("ant"), |_| {});
    site.add_node("ant");
    site.wait_state(&successor, "valid");
    site.list_machines(&warden, &[&ANT.replace("rack://1", "rack://9")]);
    warden.wait_metric("csr_warden_machines", &[], 1.0);
    let early = ask(&site.as_holder(&successor), &Csr::serving("ant").dns("ant"));
    site.expect_waiting(&early, "NodeExists");
    site.patch(
        "/api/v1/nodes/ant",
        &json!({"spec": {"providerID": "rack://9"}}),
    );
    site.expect_approved(&early);
    site.wait_state(&site.renew("ant", &successor), "valid");
    site.wait_state(&successor, "valid");
}

#[test]
fn whatever_another_approver_passes_is_shown_as_text_in_a_table_and_in_csv() {
    let site = Site::start();
    let csr = Csr::serving("cat").dns("=1+1").dns(&"a".repeat(66_000));
    let passed = site.obtain(None, csr, |name| site.decide(name, true));
    let _warden = site.warden().start();
    site.wait_state(&passed, "retired");
    let table = site.run(&["certs"]);
    assert!(table.code == 0 && table.out.len() < 2000, "{table:?}");

    let text = site.run(&["certs", "-o", "csv"]).out;
    let rows: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_reader(text.as_bytes())
            .deserialize()
            .map(Result::unwrap)
            .collect();
    assert_eq!(
        (
            rows.len(),
            rows[0]["node"].as_str(),
            rows[0]["state"].as_str()
        ),
        (1, "cat", "retired")
    );
    assert!(rows[0]["dnsNames"].starts_with("'=1+1 aaa"), "{text}");
}

#[test]
fn a_request_that_no_signer_answers_is_counted_after_a_minute() {
    const UNISSUED: &str = "csr_warden_unissued_requests";
    let cluster = Cluster::start();
    let approved = |csr: Csr, seconds_ago| {
        let (name, at) = (
            cluster.submit(&csr),
            jiff::Timestamp::now() - jiff::SignedDuration::from_secs(seconds_ago),
        );
        let condition = json!({"type": "Approved", "status": "True", "lastUpdateTime": at});
        cluster.patch(
            &format!("{CSRS}/{name}/approval"),
            &json!({"status": {"conditions": [condition]}}),
        );
        format!("{CSRS}/{name}")
    };
    let [signed, deleted] = [90, 600].map(|ago| approved(Csr::renewal("ant"), ago));
    approved(Csr::renewal("ant"), -600);
    approved(Csr::renewal("ant").signer("example.com/other"), 600);
    let warden = Warden::new(crate::BINARY, &cluster)
        .policy(&crate::unbounded("version: 1\nsources: {all: {nodes: {}}}"))
        .start();
    warden.wait_metric(UNISSUED, &[], 2.0);
    sign(&cluster, &signed, &cluster.ca().ending("ant", &[], 1));
    warden.wait_metric(UNISSUED, &[], 1.0);
    cluster.delete(&deleted);
    warden.wait_metric(UNISSUED, &[], 0.0);
}
