//! A stock `kubeadm join` and a stock kubelet, behind the drop-in that `kubelet render` gives.

use std::fs;
use std::path::Path;

use lab::{CLIENT, CSRS, HostKey, Process, Sealed, Tpm, Verdict, Warden, run, until};

use crate::kubeadm::{ADDRESS, CLIENT_CERTIFICATE, Site};

const POLICY: &str = "version: 1\nsources: {rack: {file: {path: machines.yaml}}}\nsigners: [serving, client]\ngrace: 2s\n\
                      rules: [{name: all, client: {attestation: [tpm, ssh]}}]";

/// Runs the drop-in's command as systemd would, on a machine with this key.
fn enroll(site: &Site, warden: &Warden, (variable, key): (&str, &Path)) -> Process {
    let mut render = site.command(crate::BINARY);
    render
        .args([
            "kubelet", "render", "--format", "systemd", "worker-1", "--policy",
        ])
        .arg(warden.volume().join("policy.yaml"));
    let drop_in = run(&mut render, "");
    let values = |key: &'static str| {
        drop_in
            .lines()
            .filter_map(move |line| line.strip_prefix(key))
    };
    let line = values("ExecStartPre=/usr/bin/csr-warden").next().unwrap();
    let line = line
        .replace("$KUBELET_KUBEADM_ARGS", &site.flags())
        .replace("$KUBELET_EXTRA_ARGS", "");
    let mut enroll = site.command(crate::BINARY);
    enroll
        .env_remove("KUBECONFIG")
        .envs(values("Environment=").filter_map(|pair| pair.split_once('=')));
    Process::spawn(
        "enroll",
        enroll.env(variable, key).args(line.split_whitespace()),
    )
}

/// The reasons on the client CSRs whose requesters' names start so.
fn reasons(site: &Site, requester: &str) -> Vec<String> {
    let all = site
        .cluster
        .list(CSRS)
        .into_iter()
        .filter(|csr| csr["spec"]["signerName"] == CLIENT);
    let theirs = all.filter(|csr| {
        csr["spec"]["username"]
            .as_str()
            .unwrap()
            .starts_with(requester)
    });
    let mut reasons = Vec::from_iter(theirs.filter_map(|csr| Some(Verdict::of(&csr)?.reason)));
    reasons.sort();
    reasons
}

fn only_the_machine_joins(
    sealed: &Sealed,
    variable: &str,
    [own, others]: [&Path; 2],
    wanted: &[&str],
) {
    let site = Site::start(sealed, lab::KUBERNETES);
    let entry = run(
        site.command(crate::BINARY)
            .env(variable, own)
            .args(["identify", "--name", "worker-1"]),
        "",
    );
    let warden = site.enforce(
        POLICY,
        &format!("machines:\n{entry}    addresses: [{ADDRESS}]\n"),
    );

    let (kubeadm, kubelet) = site.join("worker-1");
    assert!(
        kubelet
            .wait_log("AttestationRequired")
            .contains("csr-warden enroll")
    );
    drop(kubelet);
    let thief = enroll(&site, &warden, (variable, others));
    assert!(thief.wait_exit().code() == Some(1) && thief.log().contains("MachineKeyMismatch"));
    assert!(kubeadm.exit_status().is_none() && !Path::new(CLIENT_CERTIFICATE).exists());
    drop(kubeadm);
    site.cluster.delete(CSRS);

    let kubeadm = site.kubeadm("worker-1");
    assert!(
        enroll(&site, &warden, (variable, own))
            .wait_exit()
            .success()
    );
    let kubelet = site.kubelet();
    assert!(kubeadm.wait_exit().success());
    until("the Node", || {
        site.cluster.find("/api/v1/nodes/worker-1").is_some()
    });
    assert_eq!(reasons(&site, "system:"), wanted);

    // It rotates at once when its certificate is near its end, and needs no proof for that.
    drop(kubelet);
    let (first, aging) = (
        fs::read_link(CLIENT_CERTIFICATE).unwrap(),
        site.cluster.ca().ending("worker-1", &[], 1),
    );
    fs::write(&first, aging.cert + &aging.key).unwrap();
    assert!(
        enroll(&site, &warden, (variable, own))
            .wait_exit()
            .success()
    );
    let _kubelet = site.kubelet();
    until("the rotation", || {
        fs::read_link(CLIENT_CERTIFICATE).is_ok_and(|now| now != first)
    });
    assert_eq!(reasons(&site, "system:bootstrap:"), wanted);
    assert_eq!(reasons(&site, "system:node:"), ["MachineVerified"]);
}

#[test]
fn kubeadm_joins_only_the_machine_with_the_host_key() {
    lab::sealed(|sealed| {
        let keys = ["ed25519"; 2].map(HostKey::new);
        only_the_machine_joins(
            sealed,
            "CSR_WARDEN_HOST_KEY",
            [&keys[0].path(), &keys[1].path()],
            &["MachineVerified"],
        );
    });
}

#[test]
fn kubeadm_joins_only_the_machine_with_the_tpm() {
    lab::sealed(|sealed| {
        let (tpms, wanted) = (
            [Tpm::provisioned(), Tpm::provisioned()],
            ["AttestationChallenge", "MachineVerified"],
        );
        only_the_machine_joins(
            sealed,
            "CSR_WARDEN_TPM",
            [&tpms[0].socket(), &tpms[1].socket()],
            &wanted,
        );
    });
}
