//! A flood of bad requests, and a long run.

use std::time::{Duration, Instant};

use lab::Cluster;

use crate::measure::Target::AtMost;
use crate::measure::{median, report, usage};
use crate::observer::Observer;
use crate::workload;

const FLOOD: usize = 10_000;
const SOAK_ROUNDS: usize = 50;
const EACH_ROUND: usize = 1000;

/// The flood first waits out its grace, and is then denied all at once. Sound requests come throughout.
pub(crate) fn flood() {
    let cluster = Cluster::start();
    let warden =
        workload::warden(&cluster, &format!("{}grace: 1h", workload::POLICY), 1000).start();
    let bad = vec![workload::prepared([workload::serving(0, 1)].into_iter()).remove(0); FLOOD];
    let mut sent = 0;
    let mut sound_until = |is_over: &dyn Fn() -> bool| {
        let mut times = Vec::new();
        while !is_over() {
            sent += 1;
            let name = format!("sound-{sent}");
            let (observer, csr) = (
                Observer::new(&cluster, Some(&name)),
                workload::serving(sent, sent).name(&name),
            );
            let start = Instant::now();
            cluster.submit(&csr);
            times.push((observer.next_approval() - start).as_secs_f64() * 1000.0);
            std::thread::sleep(Duration::from_millis(200));
        }
        times
    };
    let mut times = std::thread::scope(|scope| {
        let flooding =
            scope.spawn(|| workload::in_parallel(&bad, 16, |csr| _ = cluster.submit(csr)));
        sound_until(&|| flooding.is_finished())
    });
    warden.wait_metric("csr_warden_pending_requests", &[], FLOOD as f64);
    warden.write("policy.yaml", &format!("{}grace: 0s", workload::POLICY));
    let denied = || warden.metric("csr_warden_decisions_total", &[("verdict", "Deny")]);
    times.extend(sound_until(&|| denied() == Some(FLOOD as f64)));

    println!(
        "  one node sends {FLOOD} bad CSRs, which wait and are then denied; others send {} sound ones",
        times.len()
    );
    report(
        "a sound CSR, create to approved: median",
        median(times.clone()),
        "ms",
        None,
    );
    report(
        "a sound CSR, create to approved: slowest",
        times.iter().copied().fold(0.0, f64::max),
        "ms",
        Some(AtMost(1000.0)),
    );
    report("peak memory", usage(&warden).peak_mib, "MiB", None);
    report(
        "Events",
        cluster.list("/api/v1/namespaces/default/events").len() as f64,
        "",
        None,
    );
    report(
        "log lines, approvals aside",
        (warden.log().lines().count() - times.len()) as f64,
        "",
        None,
    );
}

pub(crate) fn soak() {
    let cluster = Cluster::start();
    let warden = workload::warden(
        &cluster,
        &format!("{}grace: 0s", workload::POLICY),
        EACH_ROUND + 1,
    )
    .start();
    let requests = workload::prepared(
        (0..EACH_ROUND).map(|n| workload::serving(n, n + usize::from(n % 10 == 0))),
    );
    let usages = Vec::from_iter((1..=SOAK_ROUNDS).map(|round| {
        warden.write(
            "machines.yaml",
            &workload::machines(EACH_ROUND + 1 + round % 2),
        );
        workload::submit_all(&cluster, &requests);
        workload::wait_decided(&warden, round * EACH_ROUND);
        warden.wait_metric(
            "csr_warden_policy_reloads_total",
            &[("result", "success")],
            round as f64,
        );
        workload::clear(&cluster, EACH_ROUND * 9 / 10);
        usage(&warden)
    }));
    let part = |n: usize| usages.chunks(SOAK_ROUNDS / 5).nth(n).unwrap().iter();
    let fifth = |n| median(part(n).map(|used| used.resident_mib));
    println!(
        "  {} CSRs, a tenth of them denied, with {SOAK_ROUNDS} reloads",
        SOAK_ROUNDS * EACH_ROUND
    );
    (0..5).for_each(|n| {
        report(
            &format!("memory in fifth {} of the run", n + 1),
            fifth(n),
            "MiB",
            None,
        )
    });
    for n in 0..5 {
        report(
            &format!("heap in fifth {} of the run", n + 1),
            median(part(n).map(|used| used.heap_mib)),
            "MiB",
            None,
        );
    }
    report(
        "memory in the last as a multiple of the second",
        fifth(4) / fifth(1),
        "",
        Some(AtMost(1.05)),
    );
}
