//! What the ledger costs with 5,000 Nodes, and how long it takes to probe them.

use std::net::{Ipv4Addr, TcpListener};
use std::process::Command;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use lab::{CSRS, Cluster, Csr, Process, Value, json};

use crate::drain::Rates;
use crate::measure::Target::{AtLeast, AtMost};
use crate::measure::{median, report, usage};
use crate::workload::{self, name};

const NODES: usize = 5000;
const BACKLOG: usize = 1000;
const ROUNDS: usize = 8;
const WITHOUT: &str = "version: 1\nsigners: [serving, client]\nsources: {rack: {file: {path: machines.yaml}}}\nledger: false";

/// With no rate limit to speak of, so that certificates come as fast as approvals.
fn signer(cluster: &Cluster) -> Process {
    let mut manager = Command::new(lab::kube_tool(lab::KUBERNETES, "kube-controller-manager"));
    manager.current_dir(cluster.scratch().path()).args([
        "--controllers=csrsigning",
        "--leader-elect=false",
        "--secure-port=0",
        "--kubeconfig=admin.kubeconfig",
        "--cluster-signing-cert-file=ca.crt",
        "--cluster-signing-key-file=ca.key",
        "--kube-api-qps=5000",
        "--kube-api-burst=5000",
    ]);
    Process::spawn("kube-controller-manager", &mut manager)
}

fn wait_recorded(cluster: &Cluster, certificates: usize) {
    lab::until("the ledger to be written", || {
        std::thread::sleep(Duration::from_secs(3));
        let all = cluster.list("/apis/csr-warden.io/v1/nodeidentities");
        all.iter()
            .map(|it| it["spec"]["certificates"].as_array().unwrap().len())
            .sum::<usize>()
            >= certificates
    });
}

pub(crate) fn cost() {
    let (cluster, with) = (Cluster::start(), WITHOUT.replace("ledger: false", ""));
    let _signer = signer(&cluster);
    cluster.apply_crds(include_str!("../../manifests/chart/files/crds.yaml"));
    workload::in_parallel(&Vec::from_iter(0..NODES), 8, |n| {
        _ = cluster.post("/api/v1/nodes", &crate::large_cluster::node(*n))
    });
    let start = |policy: &str| workload::warden(&cluster, policy, NODES).start();
    let approver = start(WITHOUT);
    let both = (0..NODES).flat_map(|n| [Csr::renewal(&name(n)), workload::serving(n, n)]);
    workload::submit_all(&cluster, &workload::prepared(both));
    workload::wait_decided(&approver, 2 * NODES);
    drop(approver);

    let peak = |policy: &str| {
        let (warden, began) = (start(policy), Instant::now());
        warden.wait_metric(
            "csr_warden_watch_up",
            &[("resource", "certificatesigningrequests")],
            1.0,
        );
        if policy == with {
            wait_recorded(&cluster, 2 * NODES);
        }
        (usage(&warden).peak_mib, began.elapsed().as_secs_f64())
    };
    let [(base, _), (first, seconds), (again, _)] = [WITHOUT, &with, &with].map(peak);
    println!("  {NODES} Nodes with two certificates each, whose CSRs are still there");
    report("peak memory without the ledger", base, "MiB", None);
    report(
        "more with it, as it picks them all up",
        first - base,
        "MiB",
        Some(AtMost(16.0)),
    );
    report("  which takes", seconds, "s", None);
    report(
        "more with it, after a restart",
        again - base,
        "MiB",
        Some(AtMost(16.0)),
    );
    cluster.delete(CSRS);

    let requests = workload::prepared((0..BACKLOG).map(|n| workload::serving(n, n)));
    let drain = |policy: &str| {
        workload::submit_all(&cluster, &requests);
        let (began, warden) = (Timestamp::now(), start(policy));
        workload::wait_decided(&warden, BACKLOG);
        let log = warden.log();
        drop(warden);
        workload::clear(&cluster, BACKLOG);
        Rates::logged(&log, began)
    };
    let round = |n| {
        let early = (n % 2 == 1).then(|| drain(&with));
        (drain(WITHOUT), early.unwrap_or_else(|| drain(&with)))
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    let over = |figure: &dyn Fn(&Rates, &Rates) -> f64| {
        median(rounds.iter().map(|(off, on)| figure(off, on)))
    };
    println!(
        "  a backlog of {BACKLOG} serving CSRs, each signed at once; medians of {ROUNDS} rounds"
    );
    report(
        "approvals without the ledger, first to last",
        over(&|off, _| off.steady),
        "/s",
        None,
    );
    report(
        "with it, as a share of that",
        over(&|off, on| on.steady / off.steady),
        "",
        Some(AtLeast(0.9)),
    );
    report(
        "the same from the start, with the lists",
        over(&|off, on| on.whole / off.whole),
        "",
        None,
    );
}

/// The worst case: every kubelet takes the connection, and says nothing.
pub(crate) fn probe() {
    let cluster = Cluster::start();
    let address = |n: usize| Ipv4Addr::from_bits(Ipv4Addr::new(127, 1, 0, 1).to_bits() + n as u32);
    let kubelets =
        Vec::from_iter((0..NODES).map(|n| (n, TcpListener::bind((address(n), 0)).unwrap())));
    workload::in_parallel(&kubelets, 8, |(n, listener)| {
        let mut node = crate::large_cluster::node(*n);
        node["status"]["addresses"] = json!([{"type": "InternalIP", "address": address(*n)}]);
        node["status"]["daemonEndpoints"] =
            json!({"kubeletEndpoint": {"Port": listener.local_addr().unwrap().port()}});
        cluster.post("/api/v1/nodes", &node);
    });
    let machines =
        Vec::from_iter((0..NODES).map(|n| json!({"name": name(n), "addresses": [address(n)]})));
    cluster
        .scratch()
        .write("machines.yaml", json!({"machines": machines}).to_string());
    let (mut certs, began) = (lab::isolated(crate::BINARY), Instant::now());
    certs
        .args(["certs", "--probe", "-o", "json", "--policy"])
        .arg(cluster.scratch().write("policy.yaml", WITHOUT));
    let output = certs
        .env("KUBECONFIG", cluster.kubeconfig())
        .output()
        .unwrap();
    let (seconds, rows) = (
        began.elapsed().as_secs_f64(),
        serde_json::from_slice::<Vec<Value>>(&output.stdout).unwrap(),
    );
    assert_eq!(
        rows.iter()
            .filter(|row| row["probe"]["detail"] == "timed out")
            .count(),
        NODES
    );
    report(
        &format!("certs --probe of {NODES} kubelets that never answer"),
        seconds,
        "s",
        Some(AtMost(60.0)),
    );
}
