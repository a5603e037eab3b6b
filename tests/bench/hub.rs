//! One hub and 30 real control planes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use lab::{CSRS, Cluster, ClusterApi, Csr, Warden, json};

use crate::measure::Target::AtMost;
use crate::measure::{median, report, usage};
use crate::observer::Observer;
use crate::workload::{address, name, prepared, serving};

const FEW: usize = 3;
const ALL: usize = 30;
const NODES: usize = 20;
const IDLE: Duration = Duration::from_secs(30);
const TIMED_REQUESTS: usize = 50;
const POLICY: &str = "
version: 1
signers: [serving, client]
sources: {capi: {clusterApi: {}}}
rules: [{name: vpn, nodeNames: ['{infraName}', '{infraName}.{cluster}.netbird.cloud']}]
";

pub(crate) fn run() {
    let management = Cluster::start();
    let capi = ClusterApi::install(&management);
    management.apply_crds(include_str!("../../manifests/chart/files/status-crd.yaml"));
    let entries = json!([{"namespace": "default", "policy": "policy.yaml"}]);
    let hub = Warden::hub(crate::BINARY, &management, &entries)
        .policy(POLICY)
        .args(&["--log-format", "json"])
        .start();

    let mut clusters = Vec::new();
    let mut waits = Vec::new();
    let mut idle = Vec::new();
    for count in [FEW, ALL] {
        while clusters.len() < count {
            let cluster = Cluster::start();
            waits.push(add(&capi, &format!("c{}", clusters.len()), &cluster).as_secs_f64());
            clusters.push(cluster);
        }
        hub.wait_metric("csr_warden_leader", &[], count as f64);
        let before = usage(&hub).cpu_ms;
        sleep(IDLE);
        hub.get("/metrics").unwrap();
        let after = usage(&hub);
        let share = (after.cpu_ms - before) / IDLE.as_millis() as f64 * 100.0;
        let is_target = count == ALL;
        report(
            &format!("{count} clusters of {NODES} Nodes: memory"),
            after.peak_mib,
            "MiB",
            is_target.then_some(AtMost(64.0)),
        );
        report(
            "  CPU when idle, with one scrape",
            share,
            "%",
            is_target.then_some(AtMost(5.0)),
        );
        idle.push((after.peak_mib, share));
    }
    let more = (ALL - FEW) as f64;
    report(
        "each further cluster: memory",
        (idle[1].0 - idle[0].0) / more,
        "MiB",
        None,
    );
    report("  CPU", (idle[1].1 - idle[0].1) / more, "%", None);
    report(
        "from a new Cluster to enforcement, median",
        median(waits.clone()),
        "s",
        None,
    );
    report(
        "  slowest",
        waits.into_iter().fold(0.0, f64::max),
        "s",
        Some(AtMost(5.0)),
    );

    let times = time_beside_trouble(&clusters[0], &clusters[1], &clusters[2]);
    report(
        "a sound request beside a flood and a hang, median",
        median(times.clone()),
        "ms",
        Some(AtMost(100.0)),
    );
    report(
        "  slowest",
        times.into_iter().fold(0.0, f64::max),
        "ms",
        None,
    );
    let pending = hub.metric(
        "csr_warden_decisions_total",
        &[("cluster", "c1"), ("verdict", "Wait")],
    );
    report(
        "  requests of the flood that were judged",
        pending.unwrap(),
        "",
        None,
    );
    hub.get("/metrics").unwrap();
    report("  memory", usage(&hub).peak_mib, "MiB", Some(AtMost(64.0)));
}

/// Gives the time until the API server refuses another approver.
fn add(capi: &ClusterApi, called: &str, cluster: &Cluster) -> Duration {
    for n in 0..NODES {
        capi.add_machine(
            called,
            &name(n),
            Some(&address(n)),
            Some(&format!("tok{n:03}")),
        );
        cluster.post("/api/v1/nodes", &json!({"metadata": {"name": name(n)}}));
    }
    let approval = format!(
        "{CSRS}/{}/approval?dryRun=All",
        cluster.submit(&Csr::bootstrap("stranger"))
    );
    let condition = json!({"status": {"conditions": [{"type": "Approved", "status": "True", "reason": "Other"}]}});
    let start = Instant::now();
    capi.add_cluster(called, &cluster.kubeconfig());
    lab::until("enforcement", || {
        cluster.call("PATCH", &approval, Some(&condition)).status == 403
    });
    start.elapsed()
}

/// In milliseconds, from each request's creation to its approval.
fn time_beside_trouble(sound: &Cluster, flooded: &Cluster, hanging: &Cluster) -> Vec<f64> {
    let requests = prepared((0..TIMED_REQUESTS).map(|n| serving(n % NODES, n % NODES)));
    let stranger = prepared([Csr::bootstrap("stranger")].into_iter()).remove(0);
    let observer = Observer::new(sound, None);
    let is_done = AtomicBool::new(false);
    hanging.signal_api_server("STOP");
    let times = scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    flooded.submit(&stranger);
                }
            });
        }
        let time = |request| {
            sleep(Duration::from_millis(500));
            let start = Instant::now();
            sound.submit(request);
            (observer.next_approval() - start).as_secs_f64() * 1000.0
        };
        let times = requests.iter().map(time).collect();
        is_done.store(true, Ordering::Relaxed);
        times
    });
    hanging.signal_api_server("CONT");
    times
}
