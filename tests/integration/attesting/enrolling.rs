//! `enroll` and `identify`, against a real API server and signer.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn a_host_key_enrolls_its_machine_once_and_as_the_kubelet_would_store_it() {
    let site = Site::start();
    let keys = [
        "ed25519",
        "ecdsa -b 256",
        "ecdsa -b 384",
        "ecdsa -b 521",
        "rsa -b 3072",
    ]
    .map(HostKey::new);
    site.apply_crds(crate::ledger::CRDS);
    let entry = |(n, key): (usize, &HostKey)| {
        run(&[
            "identify",
            "--host-key",
            text(&key.path()),
            "--name",
            &format!("m{n}"),
        ])
        .1
    };
    let machines = format!(
        "machines:\n{}",
        keys.iter().enumerate().map(entry).collect::<String>()
    );
    assert!(
        keys.iter().all(|key| machines.contains(&key.fingerprint())),
        "{machines}"
    );
    let warden = site
        .warden(&policy("attestation: [ssh]"), &machines)
        .start();

    for (n, key) in keys.iter().enumerate() {
        site.enroll(&format!("m{n}"), &["--host-key", text(&key.path())], 0);
        key.assert_signed(&site.request("MachineVerified"));
        site.delete(CSRS);
    }
    let link = site.folder("m0").join("kubelet-client-current.pem");
    let key = keys[0].path();
    let file = fs::read_link(&link).unwrap();
    assert_eq!(
        (
            file.metadata().unwrap().permissions().mode() & 0o777,
            fs::read_dir(site.folder("m0")).unwrap().count()
        ),
        (0o600, 2)
    );
    let holder = site.as_holder(&lab::Identity {
        cert: fs::read_to_string(&file).unwrap(),
        key: String::new(),
    });
    site.expect_approved(name(&holder.post(CSRS, &Csr::renewal("m0").new_object())));
    site.delete(CSRS);
    let recorded = |node: &str| site.find(&format!("/apis/csr-warden.io/v1/nodeidentities/{node}"));
    let proof =
        lab::wait_for("the ledger", || recorded("m0"))["spec"]["certificates"][0]["proof"].take();
    assert_eq!(
        proof,
        json!({"method": "ssh", "key": keys[0].fingerprint()})
    );

    assert!(
        site.enroll("m0", &["--host-key", "/nonexistent"], 0)
            .contains("has its certificate already")
    );
    let (status, said) = run(&[
        "enroll",
        "--bootstrap-kubeconfig",
        "/nonexistent",
        "--host-key",
        "/nonexistent",
    ]);
    assert!(
        status == 0 && said.contains("nothing is to be done") && site.list(CSRS).is_empty(),
        "{said}"
    );

    // A reinstall waits neither for the minute after the last approval, nor in vain for the API
    // server.
    fs::remove_dir_all(site.folder("m0")).unwrap();
    fs::create_dir(site.folder("m0")).unwrap();
    fs::write(&link, site.ca().ending("m0", &[], -1).cert).unwrap();
    site.submit(&Csr::bootstrap("m0"));
    site.enroll("m0", &["--host-key", text(&key)], 0);
    assert!(
        link.is_symlink()
            && warden.metric("csr_warden_decisions_total", &[("reason", "NodeExists")])
                == Some(0.0)
    );
    fs::remove_dir_all(site.folder("m0")).unwrap();
    site.stop_api_server();
    let kubeconfig = site.scratch().join("kubelet.conf");
    let enroll = site.spawn(
        "m0",
        &[
            "--host-key",
            text(&key),
            "--write-kubeconfig",
            text(&kubeconfig),
        ],
    );
    enroll.wait_log("waiting for the API server");
    site.start_api_server();
    assert!(enroll.wait_exit().success());
    assert!(
        site.kubectl(&["--kubeconfig", text(&kubeconfig), "auth", "whoami"])
            .contains("system:node:m0")
    );
    fs::remove_file(&kubeconfig).unwrap();
    assert!(
        site.enroll("m0", &["--write-kubeconfig", text(&kubeconfig)], 0)
            .contains("already")
            && kubeconfig.exists()
    );
    let pair = fs::read(&link).unwrap();
    fs::write(&link, &pair[..pair.len() - 60]).unwrap();
    assert!(
        site.enroll("m0", &["--host-key", text(&key)], 0)
            .contains("enrolled as")
    );
    let asked = site.list(CSRS).len();
    site.enroll(
        "m0",
        &[
            "--host-key",
            text(&key),
            "--cert-dir",
            text(&site.token.join("pki")),
        ],
        2,
    );
    assert_eq!(site.list(CSRS).len(), asked);
    let elsewhere = [
        "--cert-dir",
        "/nonexistent",
        "--",
        "--hostname-override=m0",
        "--kubeconfig",
        text(&kubeconfig),
    ];
    assert!(
        run(&[
            &["enroll", "--bootstrap-kubeconfig", text(&site.token)][..],
            &elsewhere
        ]
        .concat())
        .1
        .contains("already")
    );

    let refusal = site.enroll("stranger", &["--host-key", text(&key)], 1);
    assert!(
        refusal
            .lines()
            .last()
            .unwrap()
            .starts_with("error: node stranger was refused: UnknownMachine: "),
        "{refusal}"
    );
    assert!(
        site.enroll("m9", &["--host-key", text(&site.token)], 2)
            .contains("no private key in OpenSSH")
    );
    assert!(
        site.enroll("m9", &["--tpm", text(&site.token)], 2)
            .contains("neither a device nor a socket")
    );
    assert_eq!(fs::read_dir(site.folder("stranger")).unwrap().count(), 0);

    warden.terminate();
    site.delete(CSRS);
    let enroll = site.spawn("stranger", &["--host-key", text(&key)]);
    site.decide(name(&site.request("")), true);
    assert!(
        enroll.wait_exit().success() && enroll.log().contains("csr-warden did not check the proof")
    );
    site.delete("/api/v1/namespaces/kube-system/secrets/bootstrap-token-abcdef");
    lab::until("the token to lapse", || {
        site.tool("kubectl")
            .args(["--kubeconfig", text(&site.token), "get", "csr"])
            .output()
            .unwrap()
            .status
            .code()
            == Some(1)
    });
    assert!(
        site.enroll("m9", &["--host-key", text(&key)], 1)
            .contains("(401)")
    );
}

#[test]
fn each_kind_of_endorsement_key_enrolls_its_machine_and_leaves_the_tpm_as_it_was() {
    let site = Site::start();
    let tpms = [
        Tpm::blank(),
        Tpm::provisioned(),
        Tpm::blank(),
        Tpm::provisioned(),
    ];
    tpms[0].tool("createek -G rsa -c ek.ctx");
    tpms[2].tool("createek -G ecc -c 0x81010002");
    tpms[3].tool("evictcontrol -C o -c 0x81010001");
    let handles = ["ek.ctx", "0x81010001", "0x81010002", "0x81010016"];
    let machines =
        (0..4).map(|n| json!({"name": format!("m{n}"), "tpmEKs": [tpms[n].public(handles[n])]}));
    let policy = policy("attestation: [tpm]") + "onRefusal: leavePending";
    let warden = site.warden(&policy, &listing(machines.collect())).start();

    for (n, tpm) in tpms.iter().enumerate() {
        let handles = || {
            ["transient", "loaded-session", "persistent"]
                .map(|kind| tpm.tool(&format!("getcap handles-{kind}")))
        };
        let before = handles();
        site.enroll(&format!("m{n}"), &["--tpm", text(&tpm.socket())], 0);
        assert_eq!(handles(), before);
        let challenged = site.request("AttestationChallenge");
        let approved = site.request("MachineVerified");
        let entry = lab::yaml(&run(&["identify", "--tpm", text(&tpm.socket())]).1);
        let note = format!(
            "; proven by tpm key {}",
            entry[0]["tpmEKs"][0].as_str().unwrap()
        );
        assert!(Verdict::of(&approved).unwrap().message.ends_with(&note));
        assert!(n > 1 || Verdict::of(&challenged).unwrap().message.len() == 550);
        assert_eq!(site.events(name(&challenged)), []);

        let policy = warden.volume().join("policy.yaml");
        let (status, said) = run(&[
            "check",
            "--policy",
            text(&policy),
            "--kubeconfig",
            text(&site.kubeconfig()),
            "--live",
            name(&approved),
        ]);
        assert!(status == 0 && said.contains("proven by tpm key"), "{said}");
        site.delete(CSRS);
    }

    tpms[0].tool("changeauth -c e secret");
    let (status, said) = run(&["identify", "--tpm", text(&tpms[0].socket())]);
    assert!(
        status == 2 && said.contains("endorsement hierarchy has a password"),
        "{said}"
    );
}

#[test]
fn auto_goes_on_to_the_host_key_when_the_tpm_is_not_wanted_or_not_listed() {
    let site = Site::start();
    let tpm = Tpm::blank();
    let keys = ["ed25519"; 2].map(HostKey::new);
    let machines = listing(
        json!([{"name": "ant", "sshHostKeys": [keys[0].public()]}, {"name": "bee", "sshHostKeys": [keys[1].public()]}]),
    );
    let rules = "rules: [{name: one, match: {name: ant}, client: {attestation: [ssh]}}, {name: two, client: {attestation: [tpm, ssh]}}]";
    let _warden = site
        .warden(&crate::controller::policy(rules), &machines)
        .start();
    let socket = tpm.socket();
    let paths = keys.each_ref().map(HostKey::path);
    let said = site.enroll(
        "ant",
        &[
            "--tpm",
            text(&socket),
            "--host-key",
            text(&paths[0]),
            "--method",
            "tpm",
        ],
        1,
    );
    assert!(
        said.contains("must prove itself by ssh") && said.contains("tried tpm"),
        "{said}"
    );
    for (node, key) in ["ant", "bee"].into_iter().zip(&paths) {
        site.enroll(node, &["--tpm", text(&socket), "--host-key", text(key)], 0);
    }
    site.expect_waiting(name(&site.request("")), "MachineKeyMismatch");
}
