//! Machines that live in a separate management cluster.

use std::fs::read_to_string;
use std::thread::sleep;
use std::time::Duration;

use lab::{Cluster, Proxy, Warden, json};

use super::crds::{CAPI_V1BETA2 as CAPI, addresses, capi_machine};
use super::{clear_requests, serving, wait_machines, wait_up};
use crate::BINARY;

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1/namespaces/default";

fn start(workload: &Cluster, kubeconfig: &str, max_stale: &str) -> Warden {
    let source = "{clusterApi: {cluster: dog, namespace: default, kubeconfig: management}}";
    let policy = format!("version: 1\nmaxStale: {max_stale}\nsources: {{capi: {source}}}");
    Warden::new(BINARY, workload)
        .policy(&policy)
        .file("management", kubeconfig)
        .spawn()
}

fn add_machine(management: &Cluster, name: &str, address: &str) {
    CAPI.create(
        management,
        &capi_machine(CAPI, name, "dog", addresses(address)),
    );
}

#[test]
fn a_management_cluster_heals_after_refusals_rotation_and_outages() {
    let (workload, management) = (Cluster::start(), Cluster::start());
    CAPI.install(&management, None);
    add_machine(&management, "dog-1", "10.0.0.1");
    access_is_granted_then_rotated(&workload, &management);
    clear_requests(&workload);
    a_broken_watch_counts_towards_max_stale(&workload, &management);
}

fn access_is_granted_then_rotated(workload: &Cluster, management: &Cluster) {
    let account =
        |name| read_to_string(management.service_account_kubeconfig("default", name)).unwrap();
    let warden = start(workload, &account("first"), "1h");
    let request = workload.submit(&serving("dog-1", "10.0.0.1"));
    workload.expect_waiting(&request, "SourceUnavailable");
    let line = warden.wait_log("grant");
    assert!(
        ["list", "watch", "machines.cluster.x-k8s.io"]
            .iter()
            .all(|word| line.contains(word)),
        "{line}"
    );

    let rule = json!({"apiGroups": ["cluster.x-k8s.io"], "resources": ["machines"], "verbs": ["list", "watch"]});
    management.post(
        &format!("{RBAC}/roles"),
        &json!({"metadata": {"name": "reader"}, "rules": [rule]}),
    );
    let grant = |name: &str| {
        let binding = json!({
            "metadata": {"name": name},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "reader"},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "default"}],
        });
        management.post(&format!("{RBAC}/rolebindings"), &binding);
    };
    grant("first");
    workload.expect_approved(&request);

    // An open watch outlives its credentials, so the restart is what makes the new ones necessary.
    grant("second");
    let second = account("second");
    management.delete("/api/v1/namespaces/default/serviceaccounts/first");
    management.stop_api_server();
    wait_up(&warden, "capi", false);
    management.start_api_server();
    add_machine(management, "dog-2", "10.0.0.2");
    let request = workload.submit(&serving("dog-2", "10.0.0.2"));
    workload.expect_waiting(&request, "SourceUnavailable");
    warden.write("management", &second);
    workload.expect_approved(&request);
}

fn a_broken_watch_counts_towards_max_stale(workload: &Cluster, management: &Cluster) {
    let proxy = Proxy::start(management);
    let warden = start(workload, &read_to_string(proxy.kubeconfig()).unwrap(), "1s");
    wait_machines(&warden, "capi", 2);
    let past_max_stale = || sleep(Duration::from_secs(2));
    past_max_stale();
    // A quiet watch is not a broken one.
    workload.expect_approved(&workload.submit(&serving("dog-1", "10.0.0.1")));

    proxy.cut_off();
    wait_up(&warden, "capi", false);
    past_max_stale();
    management.delete(&CAPI.path("dog-2"));
    let kept = workload.submit(&serving("dog-1", "10.0.0.1"));
    let deleted = workload.submit(&serving("dog-2", "10.0.0.2"));
    workload.expect_waiting(&kept, "SourceUnavailable");
    workload.expect_waiting(&deleted, "SourceUnavailable");
    proxy.heal();
    workload.expect_approved(&kept);
    workload.expect_waiting(&deleted, "UnknownMachine");
}
