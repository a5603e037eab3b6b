//! How fast a backlog that is waiting at start is approved, as the chart installs the controller.

use std::process::Command;
use std::time::Instant;

use jiff::Timestamp;
use lab::{Cluster, Csr, Process, Value, json};

use crate::measure::Target::{AtLeast, AtMost};
use crate::measure::{median, report, usage};
use crate::observer::Observer;
use crate::{ceiling, workload};

const RELEASE: &str = "csr-warden";
const COUNT: usize = 1000;
const ROUNDS: usize = 40;
const APPROVED: &str = r#""message":"approved""#;
/// The built-in approver is slow enough for fewer to do.
const CLIENT_COUNT: usize = 200;

/// Approvals a second.
pub(crate) struct Rates {
    /// From the start, so with start-up and the list.
    pub whole: f64,
    /// From the first approval to the last.
    pub steady: f64,
}

impl Rates {
    /// From the log of a controller that was started then.
    pub(crate) fn logged(log: &str, start: Timestamp) -> Self {
        let lines = log.lines().filter(|line| line.contains(APPROVED));
        let lines = lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
        let times = lines.map(|line| {
            line["timestamp"]
                .as_str()
                .unwrap()
                .parse::<Timestamp>()
                .unwrap()
        });
        Self::of(&Vec::from_iter(
            times.map(|at| at.duration_since(start).as_secs_f64()),
        ))
    }

    fn of(seconds: &[f64]) -> Self {
        let (first, last, count) = (seconds[0], seconds[seconds.len() - 1], seconds.len() as f64);
        Self {
            whole: count / last,
            steady: (count - 1.0) / (last - first),
        }
    }
}

/// With its defaults: the ledger, enforcement, and its own RBAC.
fn install_chart(cluster: &Cluster, policy: &str) {
    let chart = concat!(env!("CARGO_MANIFEST_DIR"), "/manifests/chart");
    let values = json!({"policy": policy, "files": {"machines.yaml": workload::machines(COUNT)}});
    let mut helm = cluster.tool("helm");
    helm.args(["install", RELEASE, chart, "--namespace", RELEASE]);
    helm.args(["--create-namespace", "--no-hooks", "--values"]);
    helm.arg(cluster.scratch().write("values.json", values.to_string()));
    lab::run(&mut helm, "");
}

/// A garbage collection takes the API server half as long as a round, so each round starts after one.
fn fill_backlog(cluster: &Cluster, requests: &[Csr]) {
    workload::submit_all(cluster, requests);
    cluster.get("/debug/pprof/heap?gc=1");
}

pub(crate) fn serving() {
    let cluster = Cluster::builder().signer().start();
    let policy = workload::POLICY.replace("[serving]", "[serving, client]");
    install_chart(&cluster, &policy);
    // Enforcement lets only the controller's account approve, so the ceiling uses that too.
    let path = format!("/api/v1/namespaces/{RELEASE}/serviceaccounts/{RELEASE}/token");
    let issued = cluster.post(&path, &json!({"spec": {}}));
    let token = issued["status"]["token"].as_str().unwrap();
    let account = cluster.kubeconfig_for(RELEASE, token);
    let requests = workload::prepared((0..COUNT).map(|n| workload::serving(n, n)));
    let blind = || {
        fill_backlog(&cluster, &requests);
        let seconds: Vec<_> = ceiling::approve_all(&cluster, token)
            .iter()
            .map(|at| at.as_secs_f64())
            .collect();
        workload::clear(&cluster, COUNT);
        Rates::of(&seconds)
    };
    let ours = || {
        fill_backlog(&cluster, &requests);
        // The last round's replica was killed, and so has not given its Lease up.
        cluster.delete(&format!(
            "/apis/coordination.k8s.io/v1/namespaces/{RELEASE}/leases"
        ));
        let warden = workload::warden(&cluster, &policy, COUNT)
            .kubeconfig(&account)
            .args(&["--leader-elect", "--lease-namespace", RELEASE])
            .args(&["--expect-enforcement"]);
        let start = Timestamp::now();
        let warden = warden.spawn();
        // Scraping ten times a second would take CPU that the ceiling does not pay for.
        lab::until("every approval", || {
            warden.log().matches(APPROVED).count() == COUNT
        });
        workload::wait_decided(&warden, COUNT);
        let (used, log) = (usage(&warden), warden.log());
        drop(warden);
        workload::clear(&cluster, COUNT);
        (Rates::logged(&log, start), used)
    };

    // The first replica turns enforcement on, which the ceiling then pays for too.
    ours();
    blind();
    // Each ratio is of neighbours, and they take turns to go first, so that a slow spell of the machine or of the
    // API server hits both.
    let round = |n| {
        let early = (n % 2 == 1).then(ours);
        (blind(), early.unwrap_or_else(ours))
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    let over = |figure: &dyn Fn(&Rates, &Rates, &crate::measure::Usage) -> f64| {
        median(
            rounds
                .iter()
                .map(|(blind, (ours, used))| figure(blind, ours, used)),
        )
    };
    println!("  {COUNT} serving CSRs and {COUNT} machines; medians of {ROUNDS} rounds");
    report(
        "ceiling, start to last approval",
        over(&|blind, _, _| blind.whole),
        "/s",
        None,
    );
    report(
        "csr-warden, start to last approval",
        over(&|_, ours, _| ours.whole),
        "/s",
        None,
    );
    report(
        "  as a share of the ceiling",
        over(&|blind, ours, _| ours.whole / blind.whole),
        "",
        Some(AtLeast(0.9)),
    );
    report(
        "ceiling, first to last approval",
        over(&|blind, _, _| blind.steady),
        "/s",
        None,
    );
    report(
        "csr-warden, first to last approval",
        over(&|_, ours, _| ours.steady),
        "/s",
        None,
    );
    report(
        "  as a share of the ceiling",
        over(&|blind, ours, _| ours.steady / blind.steady),
        "",
        Some(AtLeast(0.9)),
    );
    report(
        "CPU for each CSR, start-up included",
        over(&|_, _, used| used.cpu_ms / COUNT as f64),
        "ms",
        None,
    );
    report(
        "peak memory",
        over(&|_, _, used| used.peak_mib),
        "MiB",
        Some(AtMost(22.0)),
    );
}

pub(crate) fn clients() {
    let cluster = Cluster::start();
    cluster.bind(
        "system:certificates.k8s.io:certificatesigningrequests:nodeclient",
        "Group",
        "system:bootstrappers",
    );
    let requests =
        workload::prepared((0..CLIENT_COUNT).map(|n| Csr::bootstrap(&workload::name(n))));
    let observer = Observer::new(&cluster, None);
    let rate = |start: &dyn Fn() -> Box<dyn std::any::Any>| {
        workload::submit_all(&cluster, &requests);
        let (began, approver) = (Instant::now(), start());
        let seconds: Vec<_> = (0..CLIENT_COUNT)
            .map(|_| (observer.next_approval() - began).as_secs_f64())
            .collect();
        drop(approver);
        workload::clear(&cluster, CLIENT_COUNT);
        Rates::of(&seconds).steady
    };
    let built_in = || -> Box<dyn std::any::Any> {
        let mut manager = Command::new(lab::kube_tool(lab::KUBERNETES, "kube-controller-manager"));
        manager.args([
            "--controllers=csrapproving",
            "--leader-elect=false",
            "--secure-port=0",
            "--kubeconfig",
        ]);
        Box::new(Process::spawn(
            "kube-controller-manager",
            manager.arg(cluster.kubeconfig()),
        ))
    };
    let policy = workload::POLICY.replace("[serving]", "[client]");
    let ours = || -> Box<dyn std::any::Any> {
        Box::new(workload::warden(&cluster, &policy, COUNT).spawn())
    };

    let (theirs, ours) = (
        median((0..3).map(|_| rate(&built_in))),
        median((0..3).map(|_| rate(&ours))),
    );
    println!("  {CLIENT_COUNT} bootstrap CSRs, first to last approval; medians of 3 rounds");
    report(
        "kube-controller-manager, with its default rate limit",
        theirs,
        "/s",
        None,
    );
    report("csr-warden", ours, "/s", None);
    report("  as a multiple of it", ours / theirs, "", None);
}
