//! Leader election on a Lease.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use lab::{Action, Api, Cluster, Proxy, Value, Warden};

use super::{sound, warden};

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/default/leases/csr-warden";
const LEADER: &str = "csr_warden_leader";

/// A replica, and the proxy that it reaches the API server through.
fn replica(cluster: &Cluster) -> (Warden, Proxy) {
    let proxy = Proxy::start(cluster);
    let flags = ["--leader-elect", "--lease-namespace", "default"];
    (
        warden(cluster, "")
            .kubeconfig(proxy.kubeconfig())
            .args(&flags)
            .start(),
        proxy,
    )
}

fn lease(api: &Api) -> Value {
    api.get(LEASE)["spec"].take()
}

fn duration(lease: &Value) -> Duration {
    Duration::from_secs(lease["leaseDurationSeconds"].as_u64().unwrap())
}

fn decisions(proxy: &Proxy) -> usize {
    proxy
        .calls()
        .iter()
        .filter(|call| call.decides().is_some())
        .count()
}

#[test]
fn only_the_leader_writes_and_a_standby_takes_over_after_a_stop_or_a_kill() {
    let cluster = Cluster::start();
    let (first, first_proxy) = replica(&cluster);
    first.wait_metric(LEADER, &[], 1.0);
    let (second, second_proxy) = replica(&cluster);
    for _ in 0..5 {
        cluster.expect_approved(&cluster.submit(&sound()));
    }
    assert_eq!(second.metric(LEADER, &[]), Some(0.0));
    assert_eq!(decisions(&first_proxy), 5);
    assert!(
        second_proxy.calls().iter().all(|call| !call.is_write()),
        "the standby wrote"
    );
    let held = lease(&cluster);
    assert!(
        duration(&held) <= Duration::from_secs(15),
        "too long to take over within 20 s: {held}"
    );

    let stopped = Instant::now();
    assert_eq!(first.terminate().code(), Some(0));
    assert_ne!(
        lease(&cluster)["holderIdentity"],
        held["holderIdentity"],
        "the Lease was not given up"
    );
    cluster.expect_approved(&cluster.submit(&sound()));
    println!("took over {:?} after a clean stop", stopped.elapsed());
    assert!(
        stopped.elapsed() < duration(&held) * 2 / 3,
        "the standby waited for the Lease to end"
    );
    assert_eq!(second.metric(LEADER, &[]), Some(1.0));

    let (third, _third_proxy) = replica(&cluster);
    let killed = Instant::now();
    second.kill();
    let abandoned = lease(&cluster);
    cluster.expect_approved(&cluster.submit(&sound()));
    println!("took over {:?} after a kill", killed.elapsed());
    assert!(killed.elapsed() < duration(&held) * 2);
    assert_eq!(third.metric(LEADER, &[]), Some(1.0));
    let time = |value: &Value| value.as_str().unwrap().parse::<Timestamp>().unwrap();
    let gap = time(&lease(&cluster)["acquireTime"]).duration_since(time(&abandoned["renewTime"]));
    assert!(
        gap.unsigned_abs() >= duration(&abandoned),
        "the Lease was taken after only {gap:#}"
    );
}

/// Only its calls on the Lease hang, which is the worst case: it still sees requests and could decide them.
#[test]
fn a_leader_that_cannot_renew_stops_writing_before_its_lease_ends_and_can_lead_again() {
    let cluster = Cluster::start();
    let (leader, proxy) = replica(&cluster);
    leader.wait_metric(LEADER, &[], 1.0);
    let (standby, _standby_proxy) = replica(&cluster);

    let writes = Arc::new(Mutex::new(Vec::new()));
    let seen = writes.clone();
    proxy.intercept(move |call| {
        if call.path.contains("/leases") {
            return Action::Stall;
        }
        if call.is_write() {
            seen.lock().unwrap().push(Timestamp::now());
        }
        Action::Forward
    });
    let mut names = vec![cluster.submit(&sound())];
    cluster.expect_approved(&names[0]);
    let held = lease(&cluster);
    lab::until("the standby to lead", || {
        names.push(cluster.submit(&sound()));
        standby.metric(LEADER, &[]) == Some(1.0)
    });
    assert_eq!(leader.metric(LEADER, &[]), Some(0.0));
    for name in &names {
        cluster.expect_approved(name);
    }
    let end = held["renewTime"]
        .as_str()
        .unwrap()
        .parse::<Timestamp>()
        .unwrap()
        + duration(&held);
    let last_write = *writes
        .lock()
        .unwrap()
        .last()
        .expect("it never wrote while it still led");
    assert!(
        last_write < end,
        "it wrote at {last_write}, and its lease ended at {end}"
    );
    assert_eq!(leader.get("/healthz").unwrap().0, 200);

    proxy.heal();
    standby.terminate();
    cluster.expect_approved(&cluster.submit(&sound()));
    assert_eq!(leader.metric(LEADER, &[]), Some(1.0));
}
