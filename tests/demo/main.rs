//! `make demo`: the controller judges a few requests on a throw-away control plane.

use lab::{Cluster, Csr, Warden};

const POLICY: &str = include_str!("../../policies/netbird-names.yaml");
const MACHINES: &str = include_str!("../../policies/netbird-names.machines.yaml");
const MACHINES_FILE: &str = "netbird-names.machines.yaml";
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

    println!("\n1. Machine dog-cp-1 joins as dog-cp-1.netbird.cloud, then asks for a serving certificate.");
    let node = "dog-cp-1.netbird.cloud";
    for csr in [Csr::bootstrap(node), Csr::serving(node).dns(node).ip("203.0.113.10").ip("100.64.0.10")] {
        let verdict = cluster.expect_approved(&cluster.submit(&csr));
        show("Approved", &verdict.reason, &verdict.message);
    }

    println!("\n2. dog-worker-2 asks to join before it is in the machine file.");
    let late = cluster.submit(&Csr::bootstrap("dog-worker-2.netbird.cloud"));
    let event = cluster.expect_waiting(&late, "UnknownMachine");
    show("Waiting", &event.reason, &event.message);
    println!("   The machine is added to the file.");
    warden.write(MACHINES_FILE, &format!("{MACHINES}  - name: dog-worker-2\n"));
    let verdict = cluster.expect_approved(&late);
    show("Approved", &verdict.reason, &verdict.message);

    println!(
        "\n3. dog-worker-1 asks for dog-cp-1's address. (grace is cut from 5m to 1s, to spare you the wait.)"
    );
    warden.write("policy.yaml", &POLICY.replace("grace: 5m", "grace: 1s"));
    let impostor = cluster.submit(&Csr::serving("dog-worker-1").dns("dog-worker-1").ip("203.0.113.10"));
    let verdict = cluster.expect_denied(&impostor, "AddressNotAllowed");
    show("Denied", &verdict.reason, &verdict.message);

    assert!(warden.terminate().success());
    drop((warden, cluster));
    println!("\nEverything is stopped and removed.");
}

/// Prints a verdict, wrapped under its own label.
fn show(verdict: &str, reason: &str, message: &str) {
    let mut line = format!("   {verdict:<9}{reason}:");
    let indent = " ".repeat(11);
    for word in message.split_whitespace() {
        if line.len() + 1 + word.len() > WIDTH {
            println!("{line}");
            line.clone_from(&indent);
        }
        line = format!("{line} {word}");
    }
    println!("{line}");
}
