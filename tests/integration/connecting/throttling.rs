//! An API server that asks for patience, or never answers.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use lab::{Action, Call, Proxy};

use super::*;

/// Answers 429 to so many of the calls that fit, and notes when each call that fits came.
fn throttle(
    proxy: &Proxy,
    count: usize,
    fits: fn(&Call) -> bool,
) -> impl Fn() -> Vec<Duration> + use<> {
    let times = Arc::new(Mutex::new(Vec::new()));
    let seen = times.clone();
    proxy.intercept(move |call| {
        let mut seen = seen.lock().unwrap();
        seen.extend(fits(call).then(Instant::now));
        if fits(call) && seen.len() <= count {
            Action::Fail(429)
        } else {
            Action::Forward
        }
    });
    move || {
        times
            .lock()
            .unwrap()
            .windows(2)
            .map(|pair| pair[1] - pair[0])
            .collect()
    }
}

#[track_caller]
fn expect_pauses(pauses: &[Duration], count: usize) {
    assert!(
        pauses.len() == count && pauses.iter().all(|pause| pause.as_secs() >= 1),
        "{pauses:?}"
    );
}

#[test]
fn retry_after_is_waited_out_and_a_list_that_never_ends_shows() {
    let cluster = Cluster::start();
    let (proxy, request) = (Proxy::start(&cluster), cluster.submit(&sound()));
    let desk = desk(&read(proxy.kubeconfig()).to_string());

    // Ten waits are longer than the call's own deadline.
    let pauses = throttle(&proxy, 10, |call| call.path == "/version");
    desk.run(CHECK).expect(0, &["Approve"]);
    expect_pauses(&pauses(), 10);
    let pauses = throttle(&proxy, usize::MAX, |call| {
        call.path.contains("certificatesigningrequests?")
    });
    desk.run(CHECK).expect(2, &["(429)"]);
    expect_pauses(&pauses(), 10);

    // A write's failure reaches the controller, which judges again before it retries.
    let pauses = throttle(&proxy, 2, |call| call.decides().is_some());
    let running = warden(&cluster).kubeconfig(proxy.kubeconfig()).start();
    cluster.expect_approved(&request);
    expect_pauses(&pauses(), 2);
    running.wait_metric(
        "csr_warden_api_errors_total",
        &[("operation", "approval")],
        2.0,
    );
    drop(running);

    proxy.stall();
    let policy =
        &crate::unbounded("version: 1\nsigners: [serving, client]\nsources: {all: {nodes: {}}}");
    let stalled = warden(&cluster)
        .policy(policy)
        .kubeconfig(proxy.kubeconfig())
        .spawn();
    let down = || {
        let (_, page) = stalled.get("/metrics")?;
        let is_down = |line: &&str| line.contains("_up{") && line.ends_with(" 0");
        let failed = !page.contains("csr_warden_api_errors_total{operation=\"watch\"} 0\n");
        assert!(!failed, "the watches showed only once they had failed");
        (page.lines().filter(is_down).count() == 7).then_some(())
    };
    stalled.wait_while_running("six watches and a source to be down", down);
    proxy.intercept(|_| Action::Fail(503));
    stalled.wait_metric_above(
        "csr_warden_source_failures_total",
        &[("source", "all")],
        1.0,
    );
    proxy.heal();
    // All but the ledger's, whose CRD is missing.
    stalled.wait_metric(WATCH_UP, &[], 7.0);
}
