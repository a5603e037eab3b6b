//! Two clusters in one process, through the library.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use csr_warden::cluster::Target;
use csr_warden::controller::{ClusterName, ClusterSpec, Options, Supervisor};
use lab::{Cluster, Scratch};
use prometheus::{Registry, TextEncoder};

use super::{MACHINES, policy, sound};

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/default/leases/csr-warden";
/// Less than the deadline of one call to an API server, so it allows for no wait on a dead one.
const AT_ONCE: Duration = Duration::from_secs(8);

fn name(name: &str) -> ClusterName {
    ClusterName {
        namespace: "prod".into(),
        name: name.into(),
    }
}

fn spec(called: &str, cluster: &Cluster, policy: &Path) -> ClusterSpec {
    ClusterSpec {
        name: Some(name(called)),
        target: Target {
            kubeconfig: Some(cluster.kubeconfig()),
            context: None,
            server: None,
        },
        policy: policy.into(),
        options: Options {
            leader_elect: true,
            namespace: Some("default".into()),
            ..Options::default()
        },
    }
}

fn page(registry: &Registry) -> String {
    let families = registry.gather();
    TextEncoder::new().encode_to_string(&families).unwrap()
}

fn wait_nodes_watched(registry: &Registry, cluster: &str, value: u8) {
    let labels = format!(r#"cluster="{cluster}",cluster_namespace="prod",resource="nodes""#);
    let line = format!("csr_warden_watch_up{{{labels}}} {value}\n");
    lab::until(&line, || page(registry).contains(&line));
}

#[track_caller]
fn expect_approval_at_once(cluster: &Cluster) {
    let request = cluster.submit(&sound());
    let verdict = lab::wait_for_within("a prompt verdict", AT_ONCE, || cluster.verdict(&request));
    assert!(verdict.approved, "{verdict:?}");
}

#[test]
fn each_has_its_own_policy_and_its_own_trouble() {
    let dog = Cluster::start();
    let cat = Cluster::start();
    let files = Scratch::new();
    files.write("machines.yaml", MACHINES);
    let dogs_policy = files.write("dog.yaml", policy(""));
    let cats_policy = files.join("cat.yaml");
    let registry = Registry::new();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .unwrap();
    let _inside = runtime.enter();
    let mut supervisor = Supervisor::new(registry.clone());

    // A policy that is a pipe blocks the thread which reads it.
    lab::run(Command::new("mkfifo").arg(&cats_policy), "");
    supervisor.start(spec("cat", &cat, &cats_policy));
    let pipe = std::fs::File::create(&cats_policy).unwrap();
    supervisor.start(spec("dog", &dog, &dogs_policy));
    dog.expect_approved(&dog.submit(&sound()));

    // That start fails on an empty policy, and the next finds a good one.
    let strict = policy("grace: 0s\nreserved: {networks: [192.0.2.1]}");
    std::fs::rename(files.write("strict.yaml", strict), &cats_policy).unwrap();
    drop(pipe);
    cat.expect_denied(&cat.submit(&sound()), "ReservedIdentity");

    cat.stop_api_server();
    wait_nodes_watched(&registry, "cat", 0);
    for _ in 0..5 {
        expect_approval_at_once(&dog);
    }
    wait_nodes_watched(&registry, "dog", 1);

    runtime.block_on(supervisor.stop(&name("cat")));
    assert!(!page(&registry).contains(r#"cluster="cat""#));
    expect_approval_at_once(&dog);

    assert!(dog.get(LEASE)["spec"]["holderIdentity"].is_string());
    runtime.block_on(supervisor.stop_all());
    assert!(dog.get(LEASE)["spec"]["holderIdentity"].is_null());
    assert_eq!(page(&registry), "");
}
