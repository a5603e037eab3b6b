//! The manual's own commands, on clusters that kubeadm built.

mod hub;
mod life;
mod proofs;
mod upgrade;
mod workstation;

use lab::{CSRS, KubeadmCluster, Machine, Network, Sealed, Value, Verdict, until, wait_for};

pub(crate) use self::workstation::{Workstation, commands};
use crate::BINARY;

const OPERATIONS: &str = "docs/operations.md";
const ATTESTATION: &str = "docs/attestation.md";
const DAY_TWO: &str = "docs/day-two.md";
const RUNBOOK: &str = "docs/runbook.md";
/// The name that the manual gives the image.
const IMAGE: &str = concat!("registry.example/csr-warden:", env!("CARGO_PKG_VERSION"));

/// A network whose machines have the image.
pub(crate) fn network(sealed: &Sealed) -> Network {
    let network = Network::start(sealed);
    network.add_image(IMAGE, BINARY.as_ref());
    network
}

#[track_caller]
pub(crate) fn join(cluster: &KubeadmCluster, machine: &Machine, token_id: &str) {
    let join = cluster.start_join(machine, &cluster.join_command(token_id));
    cluster.expect_joined(machine.name(), &join);
}

fn add_binary(machine: &Machine) {
    std::fs::copy(BINARY, machine.path("/usr/bin/csr-warden")).unwrap();
}

/// The one that the operator has rendered.
fn add_drop_in(operator: &Workstation, machine: &Machine) {
    let text = operator.read("20-csr-warden.conf");
    let place = text.lines().next().unwrap().strip_prefix("# ").unwrap();
    machine.write(place, &text);
    machine.run("systemctl daemon-reload");
}

/// Waits until a request of this token has been refused for this reason, by a denial or a wait. None may be approved.
#[track_caller]
pub(crate) fn expect_refused(cluster: &KubeadmCluster, token_id: &str, reason: &str) {
    let user = format!("system:bootstrap:{token_id}");
    until(&format!("{user} to be refused as {reason}"), || {
        let mut reasons = Vec::new();
        for csr in cluster.list(CSRS) {
            if csr["spec"]["username"] != user {
                continue;
            }
            if let Some(verdict) = Verdict::of(&csr) {
                assert!(!verdict.approved, "{user} got in: {verdict:?}");
                reasons.push(verdict.reason);
            }
            let events = cluster.events(csr["metadata"]["name"].as_str().unwrap());
            reasons.extend(events.into_iter().map(|event| event.reason));
        }
        reasons.iter().any(|given| given == reason)
    });
}

/// Waits until the leader reports that the cluster is guarded, and gives that status.
#[track_caller]
pub(crate) fn wait_guarded(operator: &Workstation) -> Value {
    wait_for("the cluster to be guarded", || {
        let list = operator.run("kubectl -n csr-warden get guardedclusters -o json");
        let status = lab::yaml(&list)["items"][0]["status"].clone();
        let conditions = status["conditions"].as_array()?;
        let holds = |kind: &str| {
            conditions
                .iter()
                .any(|condition| condition["type"] == kind && condition["status"] == "True")
        };
        (holds("Ready") && holds("Enforced")).then_some(status)
    })
}

/// Waits until every replica has read the files that Helm last sent, one of which holds this text.
#[track_caller]
fn wait_mounted(cluster: &KubeadmCluster, text: &str) {
    let volumes = "/var/lib/kubelet/pods/*/volumes/*configmap/policy/..data/";
    let script = format!("for volume in {volumes}; do grep -rqF '{text}' $volume; done");
    until("the new files to reach the pods", || {
        cluster.first.command(&script).status().unwrap().success()
    });
}
