//! A ledger that cannot be written, cannot be read, or is not there.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use lab::{Action, Proxy};

use super::*;

#[test]
fn a_ledger_that_cannot_be_written_delays_no_verdict_and_catches_up() {
    let site = Site::start();
    site.remove_admission();
    let proxy = Proxy::start(&site);
    let warden = site.warden().kubeconfig(proxy.kubeconfig()).start();
    let old = site.join("ant");
    site.wait_state(&old, "valid");
    site.revoke_for_verdicts(&["ant", "--rejoin"]);

    let has_stalled = Arc::new(AtomicBool::new(false));
    proxy.intercept(
        move |call| match call.is_write() && call.path.contains("csr-warden.io") {
            true if has_stalled.swap(true, Ordering::Relaxed) => Action::Fail(500),
            true => Action::Stall,
            false => Action::Forward,
        },
    );
    let new = site.rejoin("ant");
    let renewed = site.renew("ant", &new);
    site.expect_revoked("ant", &old);
    warden.wait_log(&renewed.sha256());
    warden.wait_metric_above(
        "csr_warden_api_errors_total",
        &[("operation", "ledger")],
        0.0,
    );
    assert_eq!(site.certs(&[]).1.len(), 1);

    site.delete(CSRS);
    proxy.intercept(|_| Action::Forward);
    site.wait_state(&renewed, "valid");

    // Objects that can never be written hold up no other.
    proxy.intercept(|call| {
        if call.body.to_string().contains("zombie") && call.path.contains("csr-warden.io") {
            Action::Fail(422)
        } else {
            Action::Forward
        }
    });
    for n in 0..8 {
        site.obtain(None, Csr::bootstrap(&format!("zombie-{n}")), |name| {
            site.decide(name, true)
        });
    }
    until("several to fail", || {
        warden.metric("csr_warden_api_errors_total", &[("operation", "ledger")]) > Some(10.0)
    });
    site.wait_state(&site.join("bee"), "valid");
}

#[test]
fn a_ledger_that_cannot_be_read_holds_every_request_and_denies_no_one() {
    let site = Site::start();
    site.remove_admission();
    let warden = site.warden().start();
    let (ant, bee) = (site.join("ant"), site.join("bee"));
    site.revoke_for_verdicts(&["ant"]);
    warden.terminate();

    let proxy = Proxy::start(&site);
    for (part, status) in [
        ("nodeidentities", 403),
        ("nodeidentities", 500),
        ("revocationsets", 500),
    ] {
        proxy.intercept(move |call| {
            if call.path.contains(part) {
                Action::Fail(status)
            } else {
                Action::Forward
            }
        });
        let warden = site.warden().kubeconfig(proxy.kubeconfig()).start();
        let revoked = ask(&site.as_holder(&ant), &Csr::renewal("ant"));
        let sound = ask(&site.as_holder(&bee), &Csr::renewal("bee"));
        let joining = site.submit(&Csr::bootstrap("ant.vpn"));
        for name in [&revoked, &sound, &joining] {
            site.expect_waiting(name, "SourceUnavailable");
        }
        warden.wait_metric(
            "csr_warden_watch_up",
            &[("resource", "nodeidentities")],
            0.0,
        );
        if part == "nodeidentities" {
            let kubeconfig = proxy.kubeconfig();
            for command in [["check", "--live"].as_slice(), &["audit"]] {
                let ran =
                    site.run(&[command, &["--kubeconfig", kubeconfig.to_str().unwrap()]].concat());
                assert!(
                    ran.code == 2 && ran.err.contains("cannot tell which nodes are revoked"),
                    "{ran:?}"
                );
            }
        }
        proxy.intercept(|_| Action::Forward);
        site.expect_approved(&sound);
        site.expect_denied(&revoked, "CertificateRevoked");
        site.expect_denied(&joining, "CertificateRevoked");
        warden.terminate();
    }

    // A watch that is behind does not deny what has been taken back.
    let warden = site.warden().kubeconfig(proxy.kubeconfig()).start();
    site.expect_revoked("ant", &ant);
    let calls = proxy.calls().len();
    proxy.intercept(|call| {
        if call.path.contains("nodeidentities") {
            Action::Stall
        } else {
            Action::Forward
        }
    });
    proxy.end_watches();
    until("the watch to be asked for", || {
        proxy.calls()[calls..]
            .iter()
            .any(|call| call.path.contains("nodeidentities"))
    });
    site.revoke(&["ant", "--undo"]);
    let forgiven = ask(&site.as_holder(&ant), &Csr::renewal("ant"));
    warden.wait_metric(
        "csr_warden_pending_requests",
        &[("reason", "SourceUnavailable")],
        1.0,
    );
    proxy.intercept(|_| Action::Forward);
    site.expect_approved(&forgiven);
}

#[test]
fn only_a_missing_crd_means_that_none_is_revoked_and_recording_resumes_with_it() {
    let site = Site::start();
    let warden = site.warden().start();
    let (ant, bee) = (site.join("ant"), site.join("bee"));
    site.wait_state(&bee, "valid");
    site.revoke(&["ant"]);
    let delete_crds = || {
        site.kubectl(&[
            "delete",
            "crd",
            "nodeidentities.csr-warden.io",
            "revocationsets.csr-warden.io",
        ])
    };

    delete_crds();
    warden.wait_metric(
        "csr_warden_watch_up",
        &[("resource", "nodeidentities")],
        0.0,
    );
    let meanwhile = site.renew("bee", &bee);
    for command in [["revoke", "ant"], ["certs", "ant"]] {
        let ran = site.run(&command);
        assert!(
            ran.code == 2 && ran.err.contains("the cluster has no ledger"),
            "{ran:?}"
        );
    }
    site.install_crds();
    site.wait_state(&bee, "valid");
    site.wait_state(&meanwhile, "valid");
    site.wait_state(&ant, "revoked");
    warden.terminate();

    // RBAC answers before the API server looks for the CRD.
    delete_crds();
    let proxy = Proxy::start(&site);
    proxy.intercept(|call| {
        if call.path.contains("nodeidentities") {
            Action::Fail(403)
        } else {
            Action::Forward
        }
    });
    let _warden = site.warden().kubeconfig(proxy.kubeconfig()).start();
    site.expect_approved(&site.submit(&Csr::renewal("ant")));
}

#[test]
fn a_revocation_that_vanishes_is_put_back_and_reported_and_one_that_is_undone_is_not() {
    const LOST: &str = "csr_warden_lost_revocations_total";
    let site = Site::start();
    let warden = site.warden().start();
    let ant = site.join("ant");
    site.wait_state(&ant, "valid");
    site.revoke(&["ant"]);
    site.revoke(&["ant", "--undo"]);
    site.revoke(&["ant", "--reason", "stolen"]);
    assert_eq!(warden.metric(LOST, &[]), Some(0.0));

    let path = format!("{IDENTITIES}/ant");
    let reason = || {
        site.find(&path)
            .map(|record| record["spec"]["revocations"][0]["reason"].clone())
    };
    site.patch(&path, &json!({"spec": {"revocations": null}}));
    until("it to be put back", || reason() == Some(json!("stolen")));
    assert!(
        site.wait_event("ant", "RevocationLost")
            .message
            .contains("csr-warden revoke ant --undo")
    );
    warden.wait_log("a revocation was lost");
    assert_eq!(warden.metric(LOST, &[]), Some(1.0));
    warden.terminate();

    site.delete(&path);
    let warden = site.warden().start();
    until("it to be put back from the set", || {
        site.find(&path)
            .is_some_and(|record| record["spec"]["state"] == "revoked")
    });
    assert!(warden.metric(LOST, &[]) == Some(1.0) && !may_write(&site, "ant", &ant));
}

#[test]
fn a_leader_whose_watch_is_behind_undoes_no_revocation_and_brings_none_back() {
    let site = Site::start();
    let proxy = Proxy::start(&site);
    let warden = site.warden().kubeconfig(proxy.kubeconfig()).start();
    let (ant, bee) = (site.join("ant"), site.join("bee"));
    site.wait_state(&bee, "valid");
    site.revoke(&["bee"]);
    proxy.freeze_watches();
    let await_two_looks_at_the_set = || {
        let looks = || {
            proxy
                .calls()
                .iter()
                .filter(|call| call.path.contains("revocationsets/"))
                .count()
        };
        let before = looks();
        until("the leader to look at the set", || looks() >= before + 2);
    };

    site.revoke(&["ant"]);
    await_two_looks_at_the_set();
    assert!(!may_write(&site, "ant", &ant));
    site.revoke(&["bee", "--undo"]);
    await_two_looks_at_the_set();
    assert!(may_write(&site, "bee", &bee));
    assert_eq!(
        warden.metric("csr_warden_lost_revocations_total", &[]),
        Some(0.0)
    );
}
