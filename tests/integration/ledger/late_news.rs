//! What the ledger learns late, out of order, or after it has lost a record.

use super::*;

/// A bootstrap that an administrator approves, under a CSR name that fixes its place in a list.
fn approve_as(site: &Site, csr_name: &str, csr: Csr) -> Identity {
    next_second();
    let (pem, key) = csr.pem_and_key();
    let mut object = csr.with_pem(&pem).new_object();
    object["metadata"] = json!({"name": csr_name});
    site.post(CSRS, &object);
    site.kubectl(&["certificate", "approve", csr_name]);
    let cert = site.wait_certificate(csr_name);
    Identity { cert, key }
}

fn bootstrap_with_key(node: &str, key: &str) -> Csr {
    let mut params = rcgen::CertificateParams::default();
    params.distinguished_name = rcgen::DistinguishedName::new();
    let subject = &mut params.distinguished_name;
    subject.push(rcgen::DnType::OrganizationName, "system:nodes");
    subject.push(rcgen::DnType::CommonName, format!("system:node:{node}"));
    let request = params.serialize_request(&rcgen::KeyPair::from_pem(key).unwrap());
    Csr::bootstrap(node).with_pem(&request.unwrap().pem().unwrap())
}

fn record(node: &str) -> String {
    format!("{IDENTITIES}/{node}")
}

#[test]
fn bootstraps_made_while_no_replica_ran_count_as_they_would_have_then() {
    let site = Site::start();
    let warden = site.warden().start();
    site.join("ant");
    let bee = site.join("bee");
    site.wait_state(&bee, "valid");
    site.revoke(&["ant", "--rejoin"]);
    warden.terminate();

    let first = approve_as(&site, "z-first", Csr::bootstrap("ant"));
    let second = approve_as(&site, "a-second", Csr::bootstrap("ant"));
    site.revoke(&["bee"]);
    let under_the_bar = site.rejoin("bee");
    site.revoke(&["bee", "--undo"]);
    site.add_node("bee");

    let _warden = site.warden().start();
    site.wait_state(&second, "revoked");
    site.wait_state(&under_the_bar, "valid");
    site.wait_state(&first, "valid");
    site.renew("ant", &first);
    site.renew("bee", &bee);
}

#[test]
fn a_lost_record_frees_no_old_key_by_a_rejoin_or_an_undo() {
    let site = Site::start();
    let warden = site.warden().start();
    let (ant, bee) = (site.join("ant"), site.join("bee"));
    site.wait_state(&bee, "valid");
    site.revoke(&["ant"]);
    site.delete(&record("ant"));
    until("the record to be put back", || {
        site.find(&record("ant")).is_some()
    });
    site.revoke(&["ant", "--rejoin"]);
    let same_key = site.submit(&bootstrap_with_key("ant", &ant.key));
    let denial = site.expect_denied(&same_key, "CertificateRevoked");
    assert!(denial.message.contains("for a key that node"));

    site.revoke(&["bee"]);
    site.revoke(&["bee", "--rejoin"]);
    warden.terminate();
    site.delete(&record("bee"));
    let ran = site.run(&["revoke", "bee", "--undo"]);
    assert!(ran.code == 1 && ran.err.contains("after a loss"), "{ran:?}");
    assert!(!may_write(&site, "bee", &bee));
}

#[test]
fn a_name_that_is_a_former_node_and_a_present_machine_must_be_told_apart() {
    let site = Site::start();
    let warden = site.warden().start();
    let former = site.join("ant");
    site.wait_state(&former, "valid");
    site.delete("/api/v1/nodes/ant");
    site.list_machines(&warden, &[&ANT.replace("rack://1", "rack://2")]);
    warden.wait_metric("csr_warden_machines", &[], 1.0);
    let present = site.rejoin("ant.vpn");
    site.add_node("ant.vpn");
    site.wait_state(&present, "valid");

    let ran = site.run(&["revoke", "ant"]);
    assert!(ran.code == 1 && ran.err.contains("give ant.vpn"), "{ran:?}");
    site.revoke(&["node/ant"]);
    assert!(!may_write(&site, "ant", &former) && may_write(&site, "ant.vpn", &present));
}

#[test]
fn a_bootstrap_supersedes_though_a_record_with_no_revocation_is_damaged() {
    let site = Site::start();
    let warden = site.warden().start();
    let (ant, bee) = (site.join("ant"), site.join("bee"));
    site.wait_state(&bee, "valid");
    site.wait_state(&ant, "valid");
    let set_expiry =
        |time: Value| site.patch(&record("ant"), &json!({"spec": {"nextExpiry": time}}));
    set_expiry(json!("9999-12-31T23:59:59Z"));
    warden.wait_log("cannot be read");
    let new = site.rejoin("ant");
    warden.wait_log(&new.sha256());
    set_expiry(Value::Null);
    site.wait_state(&ant, "superseded");

    // With one key for both hosts, `--superseded` would shut out the running one too.
    let renewed = site.renew("bee", &bee);
    next_second();
    let again = site.submit(&bootstrap_with_key("bee", &renewed.key));
    site.kubectl(&["certificate", "approve", &again]);
    site.wait_state(&renewed, "superseded");
    let ran = site.run(&["revoke", "bee", "--superseded"]);
    assert!(
        ran.code == 1 && ran.err.contains("a key that it had before"),
        "{ran:?}"
    );
}
