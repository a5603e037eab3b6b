//! `make demo`: the controller judges a few requests on a throw-away control plane.

use lab::{Cluster, ClusterApi, Csr, HostKey, Warden, json};

const POLICY: &str = include_str!("../../policies/netbird-names.yaml");
const MACHINES: &str = include_str!("../../policies/netbird-names.machines.yaml");
const MACHINES_FILE: &str = "netbird-names.machines.yaml";
const INDENT: &str = "     ";
const WIDTH: usize = 100;

fn main() {
    println!(
        "Starting etcd, kube-apiserver {} and csr-warden with policies/netbird-names.yaml",
        lab::KUBERNETES
    );
    let cluster = Cluster::start();
    let warden = Warden::new(env!("CARGO_BIN_EXE_csr-warden"), &cluster)
        .policy(POLICY)
        .file(MACHINES_FILE, MACHINES)
        .start();

    println!(
        "\n1. Machine dog-cp-1 joins as dog-cp-1.netbird.cloud, then asks for a serving certificate."
    );
    let node = "dog-cp-1.netbird.cloud";
    let serving = Csr::serving(node)
        .dns(node)
        .ip("203.0.113.10")
        .ip("100.64.0.10");
    for (kind, csr) in [("client", Csr::bootstrap(node)), ("serving", serving)] {
        let verdict = cluster.expect_approved(&cluster.submit(&csr));
        show(kind, "approved", &verdict.reason, &verdict.message);
    }

    println!("\n2. dog-worker-2 asks to join before it is in the machine file.");
    let late = cluster.submit(&Csr::bootstrap("dog-worker-2.netbird.cloud"));
    let event = cluster.expect_waiting(&late, "UnknownMachine");
    show("client", "waiting", &event.reason, &event.message);
    println!("   The machine is added to the file.");
    warden.write(
        MACHINES_FILE,
        &format!("{MACHINES}  - name: dog-worker-2\n"),
    );
    let verdict = cluster.expect_approved(&late);
    show("client", "approved", &verdict.reason, &verdict.message);

    println!("\n3. dog-worker-1 asks for dog-cp-1's address. (The demo cuts grace from 5m to 1s.)");
    warden.write("policy.yaml", &POLICY.replace("grace: 5m", "grace: 1s"));
    let impostor = cluster.submit(
        &Csr::serving("dog-worker-1")
            .dns("dog-worker-1")
            .ip("203.0.113.10"),
    );
    let verdict = cluster.expect_denied(&impostor, "AddressNotAllowed");
    show("serving", "denied", &verdict.reason, &verdict.message);

    println!(
        "\n4. dog-worker-3 must prove itself with its SSH host key. A thief has the bootstrap token."
    );
    let (key, rule) = (
        HostKey::new("ed25519"),
        "rules:\n  - {name: proven, match: {name: dog-worker-3}, client: {attestation: [ssh]}}\n",
    );
    let machines = format!(
        "{MACHINES}  - {{name: dog-worker-3, sshHostKeys: [\"{}\"]}}\n",
        key.fingerprint()
    );
    warden.volume().update(&[
        ("policy.yaml", &POLICY.replace("rules:\n", rule)),
        (MACHINES_FILE, &machines),
    ]);
    let verdict = cluster.expect_denied(
        &cluster.submit(&Csr::bootstrap("dog-worker-3")),
        "AttestationRequired",
    );
    show("client", "denied", &verdict.reason, &verdict.message);
    println!("   The machine itself sends a proof, with the same token.");
    let pem = Csr::bootstrap("dog-worker-3").pem();
    let proven = Csr::bootstrap("dog-worker-3")
        .with_pem(&pem)
        .proof(key.prove(&pem, 0, &[]));
    let verdict = cluster.expect_approved(&cluster.submit(&proven));
    show("client", "approved", &verdict.reason, &verdict.message);

    assert!(warden.terminate().success());

    guard_from_a_hub(&cluster);
    drop((warden, cluster));
    println!("\nEverything is stopped and removed.");
}

fn guard_from_a_hub(cluster: &Cluster) {
    println!(
        "\n5. A hub in a management cluster takes over. It finds the Cluster cat, and its Machine."
    );
    let management = Cluster::start();
    management.apply_crds(include_str!("../../manifests/chart/files/status-crd.yaml"));
    let capi = ClusterApi::install(&management);
    let entries = json!([{"namespace": "default", "policy": "policy.yaml"}]);
    let _hub = Warden::hub(env!("CARGO_BIN_EXE_csr-warden"), &management, &entries)
        .policy("version: 1\nsigners: [serving, client]\nsources: {capi: {clusterApi: {}}}")
        .start();
    capi.add_machine("cat", "worker-1", None, Some("abcdef"));
    capi.add_cluster("cat", &cluster.kubeconfig());
    let verdict = cluster.expect_approved(&cluster.submit(&Csr::bootstrap("cat-worker-1")));
    show("client", "approved", &verdict.reason, &verdict.message);
    capi.wait_reason("cat", "Guarding");
    for line in management.kubectl(&["get", "guardedclusters"]).lines() {
        println!("   {line}");
    }
}

/// Prints a verdict, with its message wrapped below it.
fn show(signer: &str, verdict: &str, reason: &str, message: &str) {
    println!("   {signer} CSR {verdict}: {reason}");
    let mut line = String::from(INDENT);
    for word in message.split_whitespace() {
        if line.len() + word.len() > WIDTH {
            println!("{}", line.trim_end());
            line = INDENT.into();
        }
        line = format!("{line}{word} ");
    }
    println!("{}", line.trim_end());
}
