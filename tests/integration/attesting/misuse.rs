//! What a thief can do with the token and with every CSR that it lets them read, and what an outage
//! can.

use lab::{Action, Proxy};

use super::*;

#[test]
fn the_token_and_all_that_it_can_read_get_no_answer_out_of_a_tpm() {
    let site = Site::start();
    let tpm = Tpm::blank();
    let other = Tpm::blank();
    let machines = format!(
        "machines:\n{}",
        run(&["identify", "--tpm", text(&tpm.socket()), "--name", "ant"]).1
    );
    let start = |policy: &str| {
        site.warden(policy, &machines)
            .args(&["--leader-elect"])
            .start()
    };
    let policy = policy("attestation: [tpm]");

    // One leader challenges, and another takes the answer.
    let enroll = site.spawn("ant", &["--tpm", text(&tpm.socket())]);
    site.request("");
    enroll.signal("STOP");
    let first = start(&policy);
    let challenged = site.request("AttestationChallenge");
    first.terminate();
    enroll.signal("CONT");
    let answered = site.request("");
    let proxy = Proxy::start(&site);
    let path = format!("{CSRS}/{}", name(&challenged));
    proxy.intercept(move |call| {
        if call.path == path {
            Action::Fail(500)
        } else {
            Action::Forward
        }
    });
    let warden = site
        .warden(&policy, &machines)
        .kubeconfig(proxy.kubeconfig())
        .start();
    site.expect_waiting(name(&answered), "SourceUnavailable");
    proxy.intercept(|_| Action::Forward);
    assert!(enroll.wait_exit().success());

    let deny = |csr: Csr, reason: &str| site.expect_denied(&site.submit(&csr), reason).message;
    let announcement = proof_of(&challenged);
    let answer = proof_of(&answered);
    deny(Csr::bootstrap("ant"), "AttestationRequired");
    assert!(
        deny(Csr::bootstrap("ant").proof(&answer), "AttestationFailed").contains("not the answer")
    );
    std::fs::remove_dir_all(site.folder("ant")).unwrap();
    assert!(
        site.enroll("ant", &["--tpm", text(&other.socket())], 1)
            .contains("MachineKeyMismatch")
    );

    // The key is public, so the thief gets a challenge of their own.
    let thief = Csr::bootstrap("ant").with_pem(&Csr::bootstrap("ant").pem());
    let own = site.submit(&thief.clone().proof(&announcement));
    let challenge = site.expect_denied(&own, "AttestationChallenge").message;
    let answering = |name: &str| {
        let mut proof = answer.clone();
        proof["challenge"] = json!(name);
        proof
    };
    deny(thief.clone().proof(answering(&own)), "AttestationFailed");

    // Only a denial by an approver counts as one, and only for five minutes.
    let same = || Csr::bootstrap("ant").with_pem(&pem_of(&answered));
    let stage = |csr: Csr, kind: &str, seconds_ago| {
        let mut condition = challenged["status"]["conditions"][0].clone();
        condition["type"] = json!(kind);
        condition["lastUpdateTime"] =
            json!(jiff::Timestamp::now() - jiff::SignedDuration::from_secs(seconds_ago));
        let name = site.submit(&csr.by("ignored", &[]));
        site.patch(
            &format!("{CSRS}/{name}/approval"),
            &json!({"status": {"conditions": [condition]}}),
        );
        same().proof(answering(&name))
    };
    site.expect_approved(&site.submit(&stage(same(), "Denied", 200)));
    let padded = same().with_pem(&(pem_of(&answered) + &"x".repeat(100_000)));
    for csr in [
        stage(same(), "Denied", 400),
        stage(same(), "Approved", 0),
        stage(same().signer("example.com/mine"), "Denied", 0),
        stage(padded, "Denied", 0),
        same().proof(answering("no-such-csr")),
        same().proof(answering("../../../../api/v1/secrets")),
    ] {
        deny(csr, "AttestationFailed");
    }

    // Relayed to the real machine, the thief's challenge stays shut.
    warden.terminate();
    site.delete(CSRS);
    let enroll = site.spawn("ant", &["--tpm", text(&tpm.socket())]);
    let condition = json!({"type": "Denied", "status": "True", "reason": "AttestationChallenge", "message": challenge});
    site.patch(
        &format!("{CSRS}/{}/approval", name(&site.request(""))),
        &json!({"status": {"conditions": [condition]}}),
    );
    assert!(
        enroll.wait_exit().code() == Some(2)
            && enroll.log().contains("code 0x1df")
            && site.list(CSRS).len() == 1
    );
}

#[test]
fn a_copied_proof_neither_supersedes_nor_lifts_a_revocation_nor_rejoins() {
    let site = Site::start();
    let key = HostKey::new("ed25519");
    site.apply_crds(crate::ledger::CRDS);
    let machines = listing(json!(
        ["ant", "bee", "cat"].map(|name| json!({"name": name}))
    ));
    let machines = |owner: &str| {
        machines.replace(
            &format!("{owner}\""),
            &format!("{owner}\", \"sshHostKeys\": [{}]", json!(key.public())),
        )
    };
    let made = |node: &str, seconds_ago| {
        let pem = Csr::bootstrap(node).pem();
        site.submit(
            &Csr::bootstrap(node)
                .with_pem(&pem)
                .proof(key.prove(&pem, seconds_ago, &[])),
        )
    };
    let spent = |name: String| {
        assert!(
            site.expect_denied(&name, "AttestationFailed")
                .message
                .contains("is older than")
        )
    };
    let policy = policy("attestation: [ssh], rejoinAttested: true");

    let warden = site.warden(&policy, &machines("ant")).start();
    site.expect_approved(&made("ant", 0));
    spent(made("ant", 60));
    // A new controller has only the ledger to go by.
    lab::until("the record", || {
        site.find("/apis/csr-warden.io/v1/nodeidentities/ant")
            .is_some()
    });
    warden.terminate();
    site.delete(CSRS);
    let warden = site.warden(&policy, &machines("ant")).start();
    spent(made("ant", 60));
    site.expect_approved(&made("ant", 0));
    warden.terminate();

    let revocations = json!([{"at": jiff::Timestamp::now() - jiff::SignedDuration::from_secs(30), "rejoin": true}]);
    let spec = json!({"revocations": revocations, "certificates": []});
    let revoked = json!({"apiVersion": "csr-warden.io/v1", "kind": "NodeIdentity", "metadata": {"name": "bee"}, "spec": spec});
    site.post("/apis/csr-warden.io/v1/nodeidentities", &revoked);
    let warden = site.warden(&policy, &machines("bee")).start();
    spent(made("bee", 60));
    site.expect_approved(&made("bee", 0));
    warden.terminate();

    let down =
        json!({"type": "Ready", "status": "Unknown", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    site.post(
        "/api/v1/nodes",
        &json!({"metadata": {"name": "cat"}, "status": {"conditions": [down]}}),
    );
    let _warden = site.warden(&policy, &machines("cat")).start();
    site.expect_waiting(&made("cat", 60), "NodeExists");
    site.expect_approved(&made("cat", 0));
}

#[test]
fn a_proof_that_is_dated_ahead_is_as_old_as_its_first_request() {
    let site = Site::start();
    let key = HostKey::new("ed25519");
    site.apply_crds(crate::ledger::CRDS);
    let machines = listing(json!([{"name": "ant", "sshHostKeys": [key.public()]}]));
    let start = || {
        site.warden(&policy("attestation: [ssh]"), &machines)
            .start()
    };
    let [approved, never_approved] = [0, 1].map(|_| {
        let pem = Csr::bootstrap("ant").pem();
        Csr::bootstrap("ant")
            .with_pem(&pem)
            .proof(key.prove(&pem, -250, &[]))
    });
    let spent = |copy: &Csr| {
        assert!(
            site.expect_denied(&site.submit(copy), "AttestationFailed")
                .message
                .contains("is older than")
        )
    };
    site.decide(&site.submit(&never_approved), false);
    let warden = start();
    site.wait_certificate(&site.submit(&approved));
    std::thread::sleep(std::time::Duration::from_secs(2));
    site.wait_certificate(&site.submit(&signed("ant", &key)));
    spent(&approved);
    spent(&never_approved);

    // With the CSRs gone, the ledger knows the key.
    let record = || site.get("/apis/csr-warden.io/v1/nodeidentities/ant");
    lab::until("both records", || {
        record()["spec"]["certificates"][1].is_object()
    });
    warden.terminate();
    site.delete(CSRS);
    let _warden = start();
    spent(&approved);
}

#[test]
fn a_silent_source_of_keys_approves_and_denies_no_proof_and_audit_knows_what_is_open() {
    let site = Site::start();
    let key = HostKey::new("ed25519");
    let machines =
        listing(json!([{"name": "ant", "sshHostKeys": [key.public()]}, {"name": "open"}]));
    let sound = crate::controller::policy(
        "rules: [{name: one, match: {name: ant}, client: {attestation: [ssh]}}, {name: two}]",
    );
    let source = "sources: {more: {resource: {apiVersion: example.com/v1, kind: Server, selector: '*', fields: {sshHostKeys: .spec.keys}}}, ";
    let warden = site
        .warden(&sound.replace("sources: {", source), &machines)
        .start();
    site.expect_approved(&site.submit(&Csr::bootstrap("open")));
    let [proven, unproven] =
        [signed("ant", &key), Csr::bootstrap("ant")].map(|csr| site.submit(&csr));
    [&proven, &unproven]
        .into_iter()
        .for_each(|name| drop(site.expect_waiting(name, "SourceUnavailable")));
    warden.write("policy.yaml", &sound);
    site.expect_approved(&proven);
    site.expect_denied(&unproven, "AttestationRequired");

    site.bind(
        "system:certificates.k8s.io:certificatesigningrequests:nodeclient",
        "Group",
        "system:bootstrappers",
    );
    let policy = warden.volume().join("policy.yaml");
    let (_, audit) = run(&[
        "audit",
        "--policy",
        text(&policy),
        "--kubeconfig",
        text(&site.kubeconfig()),
        "-o",
        "json",
    ]);
    let audit: Value = serde_json::from_str(&audit).unwrap();
    let claimable = audit["notes"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|note| note["kind"] == "Claimable");
    assert_eq!(
        Vec::from_iter(claimable.map(|note| &note["subject"])),
        ["*", "open"]
    );
    assert!(
        audit["findings"][0]["message"]
            .as_str()
            .unwrap()
            .contains("client.attestation stops no one until then")
    );
}

#[test]
fn a_flood_of_proofs_is_only_its_requesters_turn() {
    const FLOOD: usize = 300;
    let site = Cluster::start();
    let key = HostKey::new("ed25519");
    let forged = Csr::bootstrap("ant").proof(key.prove(&Csr::bootstrap("ant").pem(), 0, &[]));
    (0..FLOOD).for_each(|_| drop(site.submit(&forged)));
    let sound = site.submit(
        &signed("ant", &key)
            .name("sound")
            .by("system:bootstrap:others", &["system:bootstrappers"]),
    );
    let machines = listing(json!([{"name": "ant", "sshHostKeys": [key.public()]}]));
    let proxy = Proxy::start(&site);
    // No denial is ever written, so none can be what the sound one waits behind.
    proxy.intercept(|call| {
        if call.decides().is_some_and(|name| name != "sound") {
            Action::Stall
        } else {
            Action::Forward
        }
    });
    let warden = Warden::new(crate::BINARY, &site)
        .policy(&policy("attestation: [ssh]"))
        .file("machines.yaml", &machines);
    let _warden = warden.kubeconfig(proxy.kubeconfig()).start();
    site.expect_approved(&sound);
    assert!(
        proxy
            .calls()
            .iter()
            .filter(|call| call.decides().is_some())
            .count()
            < FLOOD / 3
    );
}
