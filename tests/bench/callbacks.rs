//! The proof by address: many machines that boot together, and a flood of requests for one.

use std::time::{Duration, Instant};

use lab::{Cluster, Csr, Responder, Warden, address_claim};

use crate::measure::Target::{AtLeast, AtMost};
use crate::measure::{report, usage};
use crate::observer::Observer;
use crate::workload::{name, submit_all};

const MACHINES: usize = 1000;
const FLOOD: usize = 5000;
const POLICY: &str = "
version: 1
signers: [serving, client]
sources: {rack: {file: {path: machines.yaml}}}
rules: [{name: pool, client: {attestation: [address], callback: {networks: [127.27.0.0/16]}}}]
";

fn address(n: usize) -> String {
    format!("127.27.{}.{}", n / 250, 1 + n % 250)
}

pub(crate) fn run() {
    let cluster = Cluster::builder().signer().start();
    let line = |n| format!("  - {{name: {}, addresses: [{}]}}\n", name(n), address(n));
    let machines = format!("machines:\n{}", String::from_iter((0..=MACHINES).map(line)));
    let warden = Warden::new(crate::BINARY, &cluster)
        .policy(POLICY)
        .file("machines.yaml", &machines)
        .start();
    let responders: Vec<_> = (0..=MACHINES)
        .map(|n| Responder::start(&address(n)))
        .collect();
    let claim = |n: usize| responders[n].claim(Csr::bootstrap(&name(n)));

    let requests: Vec<_> = (0..MACHINES).map(claim).collect();
    let start = Instant::now();
    submit_all(&cluster, &requests);
    let approved = [("verdict", "Approve")];
    warden.wait_metric("csr_warden_decisions_total", &approved, MACHINES as f64);
    let took = start.elapsed().as_secs_f64();
    report(
        "1,000 machines on one token, first request to last approval",
        took,
        "s",
        Some(AtMost(60.0)),
    );
    let calls = responders.iter().map(|responder| responder.calls().len());
    report("  calls", calls.sum::<usize>() as f64, "", None);

    let own = claim(MACHINES).name("own");
    let stolen: Vec<_> = (0..FLOOD)
        .map(|_| address_claim(Csr::bootstrap(&name(MACHINES))).0)
        .collect();
    let observer = Observer::new(&cluster, Some("own"));
    submit_all(&cluster, &stolen);
    std::thread::sleep(Duration::from_secs(10));
    let start = Instant::now();
    cluster.submit(&own);
    let took = (observer.next_approval() - start).as_secs_f64();
    let calls = responders[MACHINES].calls();
    let gap = calls
        .windows(2)
        .map(|pair| pair[1] - pair[0])
        .min()
        .unwrap();
    report(
        "5,000 stolen requests for one machine: calls to it",
        calls.len() as f64,
        "",
        None,
    );
    report(
        "  the least time between two",
        gap.as_secs_f64(),
        "s",
        Some(AtLeast(1.0)),
    );
    report(
        "  its own request among them, create to approved",
        took,
        "s",
        None,
    );
    report("memory", usage(&warden).peak_mib, "MiB", Some(AtMost(64.0)));
}
