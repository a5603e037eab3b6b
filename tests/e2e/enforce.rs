//! A real `kubeadm join` under `enforce`, with kubeadm's own bindings and an approver that denies everything.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use lab::{CSRS, Process, Value, Verdict, Warden, json, run, until, wait_for};

use crate::kubeadm::{CLIENT_CERTIFICATE, Site};

const POLICY: &str = "version: 1\nsources: {rack: {file: {path: machines.yaml}}}\nsigners: [serving, client]\ngrace: 5s";
const MACHINES: &str = "machines: [{name: worker-1, addresses: [192.0.2.21]}]";

impl Site {
    /// Tries to deny each pending request, with an administrator's credentials as a provider's approver has them.
    /// Gives the signers on which it was refused, and stops when that is dropped.
    fn start_denier(&self) -> Arc<Mutex<BTreeSet<String>>> {
        let refused = Arc::<Mutex<BTreeSet<_>>>::default();
        let (api, wanted) = (lab::Api::clone(&self.cluster), Arc::downgrade(&refused));
        std::thread::spawn(move || {
            while let Some(refused) = wanted.upgrade() {
                for mut csr in api
                    .list(CSRS)
                    .into_iter()
                    .filter(|csr| Verdict::of(csr).is_none())
                {
                    csr["status"]["conditions"] =
                        json!([{"type": "Denied", "status": "True", "reason": "Rival"}]);
                    let reply = api.call(
                        "PUT",
                        &format!("{CSRS}/{}/approval", name(&csr)),
                        Some(&csr),
                    );
                    if reply.body.to_string().contains("only csr-warden decides") {
                        refused
                            .lock()
                            .unwrap()
                            .insert(csr["spec"]["signerName"].as_str().unwrap().into());
                    }
                }
                std::thread::sleep(Duration::from_millis(200));
            }
        });
        refused
    }

    fn pending(&self, signer: &str) -> String {
        wait_for(&format!("a pending request to {signer}"), || {
            let mut csrs = self.cluster.list(CSRS).into_iter();
            csrs.find(|csr| csr["spec"]["signerName"] == signer && Verdict::of(csr).is_none())
                .map(|csr| name(&csr))
        })
    }
}

fn name(object: &Value) -> String {
    object["metadata"]["name"].as_str().unwrap().into()
}

fn joins_by_the_policy_alone(site: &Site) -> (Warden, Process) {
    let cluster = &site.cluster;
    let (warden, refused) = (site.enforce(POLICY, MACHINES), site.start_denier());

    // Its request waits out `grace`, which is time enough for both of the others.
    let (kubeadm, kubelet) = site.join("stray");
    kubelet.wait_log("UnknownMachine");
    assert!(
        cluster.controller_log().contains("only csr-warden decides"),
        "kubeadm's auto-approval never tried"
    );
    assert!(refused.lock().unwrap().contains(lab::CLIENT));
    assert!(kubeadm.exit_status().is_none() && cluster.find("/api/v1/nodes/stray").is_none());
    drop((kubeadm, kubelet));
    cluster.delete(CSRS);

    // The denier gets the first go at each of a listed machine's requests.
    refused.lock().unwrap().clear();
    warden.signal("STOP");
    let (kubeadm, kubelet) = site.join("worker-1");
    for signer in [lab::CLIENT, lab::SERVING] {
        let request = site.pending(signer);
        until("the denier to be refused", || {
            refused.lock().unwrap().contains(signer)
        });
        if signer == lab::CLIENT {
            // A serving request waits while the machine lacks its address.
            warden.write("policy.yaml", &POLICY.replace("5s", "1h"));
            warden.write("machines.yaml", "machines: [{name: worker-1}]");
            warden.signal("CONT");
        } else {
            warden.write("machines.yaml", MACHINES);
        }
        cluster.expect_approved(&request);
    }
    assert!(
        kubeadm.wait_exit().success() && kubeadm.log().contains("This node has joined the cluster")
    );
    until("the serving certificate", || {
        Path::new("/var/lib/kubelet/pki/kubelet-server-current.pem").exists()
    });
    cluster.get(
        "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/kubeadm:node-autoapprove-bootstrap",
    );
    (warden, kubelet)
}

#[test]
fn kubeadm_joins_only_a_listed_machine_on_kubernetes_1_30() {
    lab::sealed(|sealed| {
        drop(joins_by_the_policy_alone(&Site::start(
            sealed,
            lab::OLD_KUBERNETES,
        )))
    });
}

#[test]
fn kubeadm_joins_only_a_listed_machine_and_the_runbook_brings_an_expired_one_back() {
    lab::sealed(|sealed| {
        let site = Site::start(sealed, lab::KUBERNETES);
        let cluster = &site.cluster;
        drop(joins_by_the_policy_alone(&site));

        let expired = cluster.ca().ending("worker-1", &[], -24);
        fs::write(
            CLIENT_CERTIFICATE,
            format!("{}{}", expired.cert, expired.key),
        )
        .unwrap();
        assert!(!site.kubelet().wait_exit().success());
        let token = run(
            site.command("kubeadm")
                .args(["token", "create", "--ttl", "15m"]),
            "",
        );
        let commands = crate::runbook("bootstrap-kubelet.conf").replace("TOKEN", token.trim());
        let mut shell = site.command("/bin/sh");
        shell
            .env("PATH", "/run/bin:/usr/bin:/bin")
            .env_remove("KUBECONFIG");
        run(
            shell.args([
                "-ec",
                commands
                    .strip_suffix("systemctl restart kubelet\n")
                    .unwrap(),
            ]),
            "",
        );
        let kubelet = site.kubelet();
        cluster.kubectl(&["certificate", "approve", &site.pending(lab::CLIENT)]);
        let whoami = [
            "--kubeconfig=/etc/kubernetes/kubelet.conf",
            "auth",
            "whoami",
        ];
        until("the kubelet to be itself again", || {
            let output = site.command("kubectl").args(whoami).output().unwrap();
            String::from_utf8_lossy(&output.stdout).contains("system:node:worker-1")
        });
        drop(kubelet);

        site.helm(&["uninstall", "csr-warden"], "");
        let (kubeadm, _kubelet) = site.join("stray");
        assert!(kubeadm.wait_exit().success());
    });
}
