//! The stored format.

use super::*;

const V1: &str = include_str!("node-identity-v1.yaml");

#[test]
fn a_stored_identity_opens_whole_and_is_written_back_whole() {
    let site = Site::on(Cluster::start());
    site.apply(V1);
    let path = format!("{IDENTITIES}/ant");
    site.patch(&path, &json!({"metadata": {"labels": {"team": "red"}}}));
    let states = Vec::from_iter(
        site.certs(&[])
            .1
            .into_iter()
            .map(|mut row| row["state"].take()),
    );
    assert_eq!(states, ["revoked", "valid"]);
    site.revoke(&["ant"]);
    assert_eq!(site.get(&path)["spec"]["state"], "revoked");
    site.revoke(&["ant", "--undo"]);
    let mut object = site.get(&path);
    object["spec"]
        .as_object_mut()
        .unwrap()
        .remove("undone")
        .unwrap();
    object["spec"]["revocations"][0]
        .as_object_mut()
        .unwrap()
        .remove("until")
        .unwrap();
    assert_eq!(
        (&object["spec"], &object["metadata"]["labels"]),
        (&lab::yaml(V1)["spec"], &json!({"team": "red"}))
    );

    // `check` reads it from a dump too. None of these is known to be of the bootstrap that lifted the bar.
    for letter in ["a", "c", "d"] {
        let mut csr = Csr::renewal("ant").object();
        let id = format!("X509SHA256={}", letter.repeat(64));
        csr["spec"]["extra"] = json!({"authentication.kubernetes.io/credential-id": [id]});
        let dump = site
            .scratch()
            .write("dump.yaml", format!("{V1}---\n{csr}\n"));
        let out = site.run(&["check", dump.to_str().unwrap()]).out;
        assert!(
            out.lines()
                .next()
                .is_some_and(|line| line.ends_with("CertificateRevoked")),
            "{out}"
        );
    }

    // One that cannot be read spoils no other.
    site.apply(
        &V1.replace("{name: ant}", "{name: bee}")
            .replace("2026-02-01T00:00:00Z", "9999-12-31T23:59:59Z"),
    );
    let ran = site.run(&["certs"]);
    assert!(
        ran.code == 0 && ran.out.lines().count() == 3 && ran.err.contains("bee cannot be read"),
        "{ran:?}"
    );
    let warden = site.warden().start();
    warden.wait_metric(CERTIFICATES, &[], 2.0);
    site.list_machines(&warden, &[ANT, BEE, "  - {name: cat}\n"]);
    site.expect_approved(&site.submit(&Csr::renewal("cat")));

    // Its own node waits, and stays revoked.
    site.revoke(&["bee"]);
    site.remove_admission();
    let name = lab::wait_for("admission to let go", || {
        let reply = site
            .as_node("bee")
            .call("POST", CSRS, Some(&Csr::renewal("bee").new_object()));
        reply.body["metadata"]["name"].as_str().map(String::from)
    });
    assert!(
        site.expect_waiting(&name, "SourceUnavailable")
            .message
            .contains("cannot be read")
    );
    for command in [
        ["check", "--live"].as_slice(),
        &["audit"],
        &["certs", "--retired"],
    ] {
        assert_eq!(site.run(command).code, 2, "{command:?}");
    }
    assert_eq!(site.get(SET)["spec"]["nodes"]["bee"]["refuse"], "all");
    site.delete(&format!("{IDENTITIES}/bee"));
    site.expect_denied(&name, "CertificateRevoked");
}

/// The objects are as release 0.1.0 writes them.
#[test]
fn a_revocation_that_was_stored_as_a_list_of_what_to_refuse_stays_in_force() {
    let site = Site::start();
    let [old, new, renewed, unseen, laundered] =
        [0; 5].map(|_| site.ca().client("system:node:ant", "system:nodes"));
    let month = |month: u8| format!("2026-{month:02}-01T00:00:00Z");
    let record = |key: &Identity, issued, origin, asked_with: Option<&Identity>| {
        let mut record = lab::yaml(V1)["spec"]["certificates"][0].take();
        let changes = json!({
            "sha256": key.sha256(), "requestedAt": month(issued), "issuedAt": month(issued), "origin": month(origin),
            "requestedWith": asked_with.map(Identity::sha256), "bootstrapKey": asked_with.is_none().then(|| key.sha256()),
            "providerID": "rack://1", "retired": null,
        });
        record
            .as_object_mut()
            .unwrap()
            .extend(changes.as_object().unwrap().clone());
        record
    };
    let mut object = lab::yaml(V1);
    object["spec"]["certificates"] = json!([
        record(&old, 1, 1, None),
        record(&new, 3, 3, None),
        record(&renewed, 4, 3, Some(&new)),
        record(&laundered, 5, 5, Some(&unseen)),
    ]);
    object["spec"]["certificates"][3]["orphan"] = json!(true);
    site.post(IDENTITIES, &object);
    object["metadata"]["name"] = json!("bee");
    object["spec"] =
        json!({"state": "revoked", "revocations": [{"at": month(2)}], "certificates": []});
    site.post(IDENTITIES, &object);
    let nodes = json!({"ant": {"refuse": "listed", "certificates": [old.sha256()]}, "bee": {"refuse": "all"}});
    let set = json!({"apiVersion": "csr-warden.io/v1", "kind": "RevocationSet", "metadata": {"name": "csr-warden"}, "spec": {"nodes": nodes}});
    site.post(SET.strip_suffix("/csr-warden").unwrap(), &set);
    until("the old set to be read", || !may_write(&site, "ant", &old));
    assert!(may_write(&site, "ant", &unseen));

    let warden = site.warden().start();
    until("the set to be turned round", || {
        !may_write(&site, "ant", &unseen)
    });
    let writes = [&old, &old.reencoded(), &laundered, &new, &renewed]
        .map(|key| may_write(&site, "ant", key));
    assert_eq!(writes, [false, false, false, true, true]);
    let next = site.renew("ant", &renewed);
    until("the renewal to be accepted", || {
        may_write(&site, "ant", &next)
    });
    site.expect_denied(&site.submit(&Csr::bootstrap("bee")), "CertificateRevoked");
    assert_eq!(
        warden.metric("csr_warden_lost_revocations_total", &[]),
        Some(0.0)
    );
}
