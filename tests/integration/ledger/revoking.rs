//! `revoke`, and bootstraps that supersede.

use super::*;

#[test]
fn a_revoked_node_is_denied_until_it_joins_again_and_its_old_certificates_for_good() {
    let site = Site::start();
    site.remove_admission();
    let warden = site.warden().start();
    let (first, bee) = (site.join("ant"), site.join("bee"));
    let renewed = site.renew("ant", &first);
    let unseen = site.ca().client("system:node:ant", "system:nodes");
    site.renew("ant", &first);
    site.wait_state(&renewed, "valid");

    assert!(
        site.revoke(&["ant", "--dry-run"])
            .starts_with("would revoke ant (machine ant)")
    );
    site.renew("ant", &renewed);
    let waiting = ask(
        &site.as_holder(&renewed),
        &Csr::serving("ant").ip("192.0.2.77"),
    );
    site.expect_waiting(&waiting, "AddressNotAllowed");

    let said = site.revoke_for_verdicts(&["node/ant"]);
    for part in [
        &first.sha256(),
        &renewed.sha256(),
        "its writes to the API server",
        "rotate those Secrets",
    ] {
        assert!(said.contains(part), "{said}");
    }
    site.expect_denied(&waiting, "CertificateRevoked");
    for identity in [&first, &renewed, &unseen] {
        assert!(
            site.expect_revoked("ant", identity)
                .contains("csr-warden revoke ant --undo")
        );
    }
    warden.wait_metric(
        "csr_warden_decisions_total",
        &[("reason", "CertificateRevoked"), ("verdict", "Deny")],
        4.0,
    );
    let checked = site.run(&["check", "--live", &waiting, "-o", "json"]).out;
    assert_eq!(
        checked.matches(r#""reason": "CertificateRevoked""#).count(),
        2,
        "{checked}"
    );
    let audit: Value = serde_json::from_str(&site.run(&["audit", "-o", "json"]).out).unwrap();
    assert_eq!(
        (
            &audit["failures"][0]["node"],
            &audit["failures"][0]["reason"]
        ),
        (&json!("ant"), &json!("CertificateRevoked"))
    );
    site.renew("bee", &bee);
    assert!(
        site.revoke_for_verdicts(&["ant"])
            .contains("already revoked")
    );

    site.revoke(&["ant", "--undo"]);
    site.renew("ant", &renewed);
    assert!(site.revoke(&["ant", "--undo"]).contains("is not revoked"));

    // What another approver renews for it meanwhile is revoked with it.
    site.revoke_for_verdicts(&["ant", "--rejoin"]);
    warden.terminate();
    let slipped = site.obtain(Some(&renewed), Csr::renewal("ant"), |name| {
        site.decide(name, true)
    });
    let reinstalled = site.rejoin("ant");
    let late = site.obtain(Some(&slipped), Csr::renewal("ant"), |name| {
        site.decide(name, true)
    });
    let pending = ask(
        &site.as_holder(&reinstalled),
        &Csr::serving("ant").dns("ant"),
    );
    let _warden = site.warden().start();
    site.expect_approved(&pending);
    for identity in [&unseen, &first.reencoded()] {
        assert!(
            site.expect_revoked("ant", identity)
                .contains("not from its rejoin")
        );
    }
    for identity in [&first, &slipped, &late] {
        assert!(
            site.expect_revoked("ant", identity)
                .contains("was revoked at")
        );
        site.wait_state(identity, "revoked");
    }

    // A second revocation is taken back by itself.
    site.revoke_for_verdicts(&["ant"]);
    site.expect_revoked("ant", &reinstalled);
    site.revoke(&["ant", "--undo"]);
    site.renew("ant", &reinstalled);
    site.expect_revoked("ant", &first);

    assert_eq!(site.run(&["revoke", "../nodes"]).code, 2);
}

#[test]
fn a_bootstrap_supersedes_under_every_name_unless_it_took_a_running_nodes() {
    let site = Site::start();
    site.remove_admission();
    let warden = site.warden().start();
    let old = site.join("ant");
    let renewed = site.renew("ant", &old);

    next_second();
    let thief = site.obtain(None, Csr::bootstrap("ant"), |name| site.decide(name, true));
    site.wait_state(&thief, "valid");
    site.renew("ant", &old);

    let new = site.rejoin("ant.vpn");
    for identity in [&old, &renewed, &thief] {
        assert!(site.expect_revoked("ant", identity).contains("superseded"));
        site.wait_state(identity, "superseded");
    }
    site.delete("/api/v1/nodes/ant");
    site.wait_state(&site.renew("ant.vpn", &new), "valid");
    assert_eq!(
        site.find(SET),
        None,
        "only a person's command reaches admission"
    );
    assert!(
        site.expect_revoked("ant", &renewed.reencoded())
            .contains("superseded")
    );

    assert!(
        site.revoke_for_verdicts(&["ant", "--superseded"])
            .contains(&renewed.sha256())
    );
    site.renew("ant.vpn", &new);
    site.wait_state(&renewed, "revoked");
    assert!(
        site.revoke(&["ant", "--superseded"])
            .contains("no superseded certificate")
    );
    site.revoke(&["ant", "--undo"]);

    drop(warden);
    site.delete(CSRS);
    let _warden = site.warden().start();
    assert!(site.expect_revoked("ant", &renewed).contains("superseded"));
}

#[test]
fn neither_a_copied_request_nor_an_inherited_name_supersedes_anything() {
    let site = Site::start();
    site.remove_admission();
    let warden = site.warden().start();
    let (pem, key) = Csr::bootstrap("ant").pem_and_key();
    let send = || Identity {
        cert: site.wait_certificate(&site.submit(&Csr::bootstrap("ant").with_pem(&pem))),
        key: key.clone(),
    };
    let ant = send();
    next_second();
    site.wait_state(&send(), "valid");
    site.renew("ant", &ant);

    next_second();
    site.wait_state(&site.obtain(None, Csr::bootstrap("bee"), |_| {}), "valid");
    warden.write(
        "policy.yaml",
        &policy("{}").replace("{name}.vpn", "{hostname}"),
    );
    site.list_machines(&warden, &[&ANT.replace("ant,", "ant, hostnames: [bee],")]);
    warden.wait_metric("csr_warden_machines", &[], 1.0);
    site.wait_state(&site.renew("ant", &site.renew("ant", &ant)), "valid");

    // Only an API server before 1.31 lets a node ask for another name.
    let mut barred = site.get(&format!("{IDENTITIES}/ant"));
    barred["metadata"] = json!({"name": "ant.vpn"});
    barred["spec"] = json!({"revocations": [{"at": "2026-01-01T00:00:00Z"}]});
    site.post(IDENTITIES, &barred);
    let dump = format!(
        "{}\n{}",
        site.get(IDENTITIES),
        Csr::renewal("ant")
            .common_name("system:node:ant.vpn")
            .object()
    );
    let out = site
        .run(&[
            "check",
            site.scratch().write("dump.json", dump).to_str().unwrap(),
        ])
        .out;
    assert!(
        out.contains("CertificateRevoked: node \"ant.vpn\" was revoked"),
        "{out}"
    );
}

#[test]
fn as_installed_a_revoked_certificate_writes_nothing_and_no_upgrade_takes_that_away() {
    let site = Site::start();
    let warden = site.warden().policy(&crate::controller::policy("")).start();
    let (old, bee) = (site.join("ant"), site.join("bee"));
    let unseen = site.ca().client("system:node:ant", "system:nodes");
    site.wait_state(&bee, "valid");
    warden.terminate();

    assert!(
        site.revoke(&["ant", "--reason", "stolen"])
            .contains("deleted Node ant")
    );
    let record = &site.get(&format!("{IDENTITIES}/ant"))["spec"]["revocations"][0];
    assert_eq!(
        (&record["by"], &record["reason"]),
        (&json!("admin"), &json!("stolen"))
    );
    assert!(
        !may_write(&site, "ant", &old)
            && !may_write(&site, "ant", &unseen)
            && may_write(&site, "bee", &bee)
    );
    assert_eq!(
        site.as_holder(&old)
            .call("POST", CSRS, Some(&Csr::renewal("ant").new_object()))
            .status,
        403
    );
    assert!(
        site.revoke(&["ant", "--undo"])
            .contains("Restart its kubelet")
    );
    assert!(may_write(&site, "ant", &old));
    site.revoke(&["ant"]);

    let off = json!({"policy": policy("false")});
    for values in [
        json!({"dryRun": true}),
        json!({"enforce": {"enabled": true}}),
        off.clone(),
    ] {
        site.install(values.clone());
        let binding = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/csr-warden-revoked";
        assert!(
            site.find(binding).is_some() && !may_write(&site, "ant", &old),
            "{values}"
        );
    }

    // With the ledger off, the revoked name is still kept up, and so are the renewals of a recorded one.
    let _warden = site.warden().policy(&policy("false")).start();
    site.expect_denied(&site.submit(&Csr::bootstrap("ant")), "CertificateRevoked");
    site.revoke(&["ant", "--rejoin"]);
    let unrecorded = site.obtain(Some(&bee), Csr::serving("bee").dns("bee"), |_| {});
    site.wait_state(&site.renew("bee", &bee), "valid");
    let new = site.join("ant");
    until("the bar to lift", || may_write(&site, "ant", &new));
    let renewed = site.renew("ant", &new);
    until("the renewal to be accepted", || {
        may_write(&site, "ant", &renewed)
    });
    assert!(!may_write(&site, "ant", &old) && !may_write(&site, "ant", &unseen));
    assert!(
        !site
            .get(IDENTITIES)
            .to_string()
            .contains(&unrecorded.sha256())
    );

    let mut helm = site.tool("helm");
    helm.args([
        "upgrade",
        "csr-warden",
        crate::manifests::CHART,
        "--namespace=csr-warden",
        "--no-hooks",
    ]);
    let refused = helm
        .args(["--reuse-values", "--set=dryRun=true"])
        .output()
        .unwrap();
    assert!(
        String::from_utf8_lossy(&refused.stderr)
            .contains("node ant was revoked and has joined again")
    );
}

#[test]
fn every_name_of_a_machine_is_barred_with_no_policy_at_hand_and_a_typo_bars_nothing() {
    let site = Site::start();
    let keys = ["ant", "ant.vpn"].map(|node| {
        (
            node,
            site.ca()
                .client(&format!("system:node:{node}"), "system:nodes"),
        )
    });
    site.add_node("ant.vpn");
    let warden = site.warden().start();
    until("the Node's record", || {
        site.find(&format!("{IDENTITIES}/ant.vpn")).is_some()
    });
    warden.terminate();
    let revoke = |args: &[&str]| {
        let mut command = lab::isolated(crate::BINARY);
        command
            .env("KUBECONFIG", site.kubeconfig())
            .arg("revoke")
            .args(args)
            .output()
            .unwrap()
    };

    let typo = revoke(&["anr.vpn"]);
    assert!(
        typo.status.code() == Some(1)
            && String::from_utf8_lossy(&typo.stderr).contains("did you mean")
    );
    assert_eq!((site.list(IDENTITIES).len(), site.find(SET)), (1, None));

    for name in ["ANT", "ant.vpn"] {
        assert!(revoke(&[name]).status.success());
        assert!(
            keys.iter().all(|(node, key)| !may_write(&site, node, key)),
            "{name}"
        );
        assert!(revoke(&[name, "--undo"]).status.success());
        assert!(
            keys.iter().all(|(node, key)| may_write(&site, node, key)),
            "{name}"
        );
    }
    assert!(revoke(&["cat", "--force"]).status.success());
    assert_eq!(site.get(SET)["spec"]["nodes"]["cat"]["refuse"], "all");
}

#[test]
fn superseded_revokes_nothing_unless_it_is_sure_which_host_to_keep() {
    let site = Site::start();
    let warden = site.warden().start();
    let refusal = || {
        let ran = site.run(&["revoke", "ant", "--superseded"]);
        assert_eq!((ran.code, site.find(SET)), (1, None), "{ran:?}");
        ran.err
    };
    let first = site.join("ant");
    site.wait_state(&first, "valid");
    assert!(refusal().contains("no superseded certificate"));

    // Another approver lets a host in while the Node is up.
    next_second();
    site.wait_state(
        &site.obtain(None, Csr::bootstrap("ant"), |name| site.decide(name, true)),
        "valid",
    );
    site.delete(CSRS);
    assert!(refusal().contains("which host to keep"));

    let second = site.rejoin("ant");
    site.wait_state(&first, "superseded");
    warden.terminate();
    let third = site.rejoin("ant");
    assert!(refusal().contains("which host to keep"));
    let _warden = site.warden().start();
    site.wait_state(&second, "superseded");
    assert!(
        site.revoke(&["ant", "--superseded"])
            .contains(&format!("keeps the host with sha256 {}", third.sha256()))
    );
    assert_eq!(
        [&first, &second, &third].map(|key| may_write(&site, "ant", key)),
        [false, false, true]
    );
}

#[test]
fn revoking_a_retired_node_leaves_the_successor_that_has_its_machines_name() {
    let site = Site::start();
    let warden = site.warden().start();
    let retired = site.join("ant.vpn");
    site.wait_state(&retired, "valid");
    site.delete("/api/v1/nodes/ant.vpn");
    site.list_machines(&warden, &[&ANT.replace("rack://1", "rack://2")]);
    warden.wait_metric("csr_warden_machines", &[], 1.0);
    let successor = site.rejoin("ant");
    site.add_node("ant");
    site.wait_state(&successor, "valid");

    site.revoke(&["ant.vpn"]);
    assert!(!may_write(&site, "ant.vpn", &retired) && may_write(&site, "ant", &successor));
    assert!(site.find("/api/v1/nodes/ant").is_some());
    site.renew("ant", &successor);
}
