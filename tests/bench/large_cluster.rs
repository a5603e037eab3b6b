//! Memory and idle CPU with 5,000 Nodes of real size and as many Cluster API Machines.

use std::time::{Duration, Instant};

use lab::{Cluster, Value, Warden, json};

use crate::measure::Target::AtMost;
use crate::measure::{report, usage};
use crate::observer::Observer;
use crate::workload::{self, address, name};

const COUNT: usize = 5000;
const MACHINES: &str = "/apis/cluster.x-k8s.io/v1beta2/namespaces/default/machines";
/// Three times what 5,000 quiet kubelets send, at one report in five minutes each.
const UPDATES_PER_SECOND: u32 = 50;
const WINDOW: Duration = Duration::from_secs(30);
const POLICY: &str = r#"
version: 1
signers: [serving, client]
sources: {capi: {clusterApi: {cluster: prod}}}
rules:
  - name: vpn
    nodeNames: ["{name}.netbird.cloud", "{name}"]
    node: {labels: {node-role.kubernetes.io/worker: ""}}
"#;

pub(crate) fn run() {
    let cluster = Cluster::start();
    install_machines(&cluster);
    workload::in_parallel(&Vec::from_iter(0..COUNT), 8, |n| {
        cluster.post("/api/v1/nodes", &node(*n));
        cluster.post(MACHINES, &machine(*n));
    });
    let warden = Warden::new(crate::BINARY, &cluster).policy(POLICY).start();
    warden.wait_metric("csr_warden_machines", &[], COUNT as f64);
    lab::until("every Node to be labelled", || {
        std::thread::sleep(Duration::from_secs(2));
        cluster
            .list("/api/v1/nodes?limit=1&labelSelector=!node-role.kubernetes.io/worker")
            .is_empty()
    });
    cluster.expect_approved(&cluster.submit(&workload::serving(7, 7)));

    let (before, start) = (usage(&warden), Instant::now());
    for n in 0..UPDATES_PER_SECOND * WINDOW.as_secs() as u32 {
        std::thread::sleep(
            (Duration::from_secs(1) * n / UPDATES_PER_SECOND).saturating_sub(start.elapsed()),
        );
        let status =
            json!({"status": {"conditions": conditions(&jiff::Timestamp::now().to_string())}});
        cluster.patch(
            &format!("/api/v1/nodes/{}/status", name(n as usize)),
            &status,
        );
    }
    let after = usage(&warden);
    let size = cluster
        .get(&format!("/api/v1/nodes/{}", name(0)))
        .to_string()
        .len()
        / 1024;
    println!("  {COUNT} Nodes of {size} KiB, each labelled by the policy, and {COUNT} Machines");
    report("peak memory", after.peak_mib, "MiB", Some(AtMost(64.0)));
    let share = (after.cpu_ms - before.cpu_ms) / start.elapsed().as_secs_f64() / 10.0;
    report(
        &format!("CPU with {UPDATES_PER_SECOND} status updates a second"),
        share,
        "%",
        Some(AtMost(2.0)),
    );

    let slowest = (0..10)
        .map(|n| late_address(&cluster, n))
        .fold(0.0, f64::max);
    report(
        "a Machine gains an address, to approved: slowest of 10",
        slowest,
        "ms",
        Some(AtMost(1000.0)),
    );

    let (mut audit, start) = (lab::isolated(crate::BINARY), Instant::now());
    audit
        .args(["audit", "--policy"])
        .arg(warden.volume().join("policy.yaml"));
    lab::run(audit.env("KUBECONFIG", cluster.kubeconfig()), "");
    report("audit", start.elapsed().as_secs_f64(), "s", None);

    cluster.stop_api_server();
    warden.wait_metric("csr_warden_source_up", &[], 0.0);
    cluster.start_api_server();
    warden.wait_metric("csr_warden_source_up", &[], 1.0);
    warden.wait_metric("csr_warden_watch_up", &[("resource", "nodes")], 1.0);
    report(
        "peak memory after an API server restart",
        usage(&warden).peak_mib,
        "MiB",
        Some(AtMost(64.0)),
    );
}

/// Milliseconds.
fn late_address(cluster: &Cluster, n: usize) -> f64 {
    let csr = cluster.submit(&workload::serving(n, COUNT + n));
    cluster.expect_waiting(&csr, "AddressNotAllowed");
    let observer = Observer::new(cluster, Some(&csr));
    let both = [n, COUNT + n].map(|owner| json!({"type": "InternalIP", "address": address(owner)}));
    let start = Instant::now();
    cluster.patch(
        &format!("{MACHINES}/{}", name(n)),
        &json!({"status": {"addresses": both}}),
    );
    (observer.next_approval() - start).as_secs_f64() * 1000.0
}

fn install_machines(cluster: &Cluster) {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let crd = json!({
        "metadata": {"name": "machines.cluster.x-k8s.io"},
        "spec": {
            "group": "cluster.x-k8s.io", "scope": "Namespaced", "names": {"kind": "Machine", "plural": "machines"},
            "versions": [{"name": "v1beta2", "served": true, "storage": true, "schema": schema}],
        },
    });
    cluster.post(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        &crd,
    );
    lab::until("Machines to be served", || {
        cluster.call("GET", MACHINES, None).is_success()
    });
}

fn addresses(n: usize) -> Value {
    json!([{"type": "Hostname", "address": name(n)}, {"type": "InternalIP", "address": address(n)}])
}

fn conditions(heartbeat: &str) -> Value {
    let condition = |kind: &str| {
        json!({
            "type": kind, "status": if kind == "Ready" { "True" } else { "False" },
            "reason": format!("Kubelet{kind}"), "message": "kubelet is posting its status",
            "lastHeartbeatTime": heartbeat, "lastTransitionTime": "2026-01-01T00:00:00Z",
        })
    };
    json!(
        [
            "MemoryPressure",
            "DiskPressure",
            "PIDPressure",
            "NetworkUnavailable",
            "Ready"
        ]
        .map(condition)
    )
}

pub(crate) fn node(n: usize) -> Value {
    let image = |i: usize| {
        let image = format!("registry.example.com/platform/service-{i}");
        json!({"names": [format!("{image}@sha256:{:064x}", n * 50 + i), format!("{image}:v1.{i}.0")], "sizeBytes": 123_456_789})
    };
    let resources = json!({"cpu": "16", "memory": "65843212Ki", "ephemeral-storage": "314572800Ki", "pods": "110"});
    json!({
        "metadata": {
            "name": name(n),
            "labels": {
                "kubernetes.io/hostname": name(n), "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64",
                "beta.kubernetes.io/os": "linux", "beta.kubernetes.io/arch": "amd64",
                "node.kubernetes.io/instance-type": "cpx51", "beta.kubernetes.io/instance-type": "cpx51",
                "topology.kubernetes.io/region": "fsn1", "failure-domain.beta.kubernetes.io/region": "fsn1",
                "topology.kubernetes.io/zone": "fsn1-dc14", "failure-domain.beta.kubernetes.io/zone": "fsn1-dc14",
                "csi.example.com/location": "fsn1", "example.com/pool": format!("pool-{}", n % 8),
                "example.com/team": "platform", "example.com/image": "ubuntu-24.04",
            },
            "annotations": {
                "cluster.x-k8s.io/machine": name(n), "cluster.x-k8s.io/cluster-name": "prod",
                "node.alpha.kubernetes.io/ttl": "0", "volumes.kubernetes.io/controller-managed-attach-detach": "true",
            },
        },
        "spec": {"providerID": format!("hcloud://{n}")},
        "status": {
            "addresses": addresses(n), "conditions": conditions("2026-01-01T00:00:00Z"),
            "capacity": resources, "allocatable": resources, "images": Vec::from_iter((0..50).map(image)),
            "nodeInfo": {"kubeletVersion": "v1.34.3", "osImage": "Ubuntu 24.04", "machineID": format!("{n:032x}")},
        },
    })
}

fn machine(n: usize) -> Value {
    json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Machine",
        "metadata": {"name": name(n), "labels": {
            "cluster.x-k8s.io/cluster-name": "prod", "cluster.x-k8s.io/deployment-name": "prod-md-0",
            "cluster.x-k8s.io/set-name": "prod-md-0-x7k2p", "machine-template-hash": "1234567890-x7k2p",
        }},
        "spec": {
            "clusterName": "prod", "version": "v1.34.3", "providerID": format!("hcloud://{n}"),
            "bootstrap": {"dataSecretName": name(n)},
            "infrastructureRef": {"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "HCloudMachine", "name": name(n)},
        },
        "status": {
            "phase": "Running", "nodeRef": {"name": name(n)}, "addresses": addresses(n),
            "conditions": conditions("2026-01-01T00:00:00Z"),
        },
    })
}
