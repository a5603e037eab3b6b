//! The running controller with machines from the cluster's own objects.

use std::path::Path;

use lab::{Cluster, Csr, Warden, json};

use super::crds::*;
use super::{clear_requests, serving, wait_machines, wait_up};
use crate::BINARY;

/// Runs a scenario with schemaless CRDs, and again with upstream's when a folder of them is given.
fn with_each_set_of_crds(scenario: fn(&Cluster, Option<&Path>)) {
    let cluster = Cluster::start();
    scenario(&cluster, None);
    if let Some(folder) = lab::upstream_crds() {
        clear_requests(&cluster);
        scenario(&cluster, Some(&folder));
    }
}

#[test]
fn cluster_api_machines_are_watched_in_whichever_version_is_served() {
    with_each_set_of_crds(|cluster, upstream| {
        let policy = "version: 1\nsigners: [serving, client]
sources: {capi: {clusterApi: {cluster: dog, namespace: default}}}
rules: [{name: all, nodeNames: ['{name}', '{infraName}']}]";
        let warden = Warden::new(BINARY, cluster).policy(policy).spawn();
        let line = warden.wait_log("machines.cluster.x-k8s.io");
        assert!(line.contains("install"), "{line}");

        for (kind, name) in [(CAPI_V1BETA1, "old"), (CAPI_V1BETA2, "new")] {
            wait_up(&warden, "capi", false);
            let early = cluster.submit(&Csr::bootstrap(name));
            cluster.expect_waiting(&early, "SourceUnavailable");
            kind.install(cluster, upstream);
            kind.create(cluster, &capi_machine(kind, name, "dog", json!(null)));
            cluster.expect_approved(&early);
            follow_machines(cluster, &warden, kind, name);
            clear_requests(cluster);
            kind.uninstall(cluster);
        }
    });
}

fn follow_machines(cluster: &Cluster, warden: &Warden, kind: Kind, name: &str) {
    kind.create(
        cluster,
        &capi_machine(kind, "cat", "cat", addresses("10.0.0.2")),
    );
    let mut elsewhere = capi_machine(kind, "elsewhere", "dog", addresses("10.0.0.3"));
    elsewhere["metadata"]["namespace"] = json!("kube-public");
    kind.create(cluster, &elsewhere);
    // Deeper than a JSON reader goes. Upstream's schemas drop the field.
    let mut deep = capi_machine(kind, "deep", "cat", json!(null));
    deep["spec"]["extra"] = (0..200).fold(json!(1), |inner, _| json!([inner]));
    assert!(
        cluster
            .call("POST", kind.path("").trim_end_matches('/'), Some(&deep))
            .is_success()
    );

    let request = cluster.submit(&serving(&format!("infra-{name}"), "10.0.0.1"));
    cluster.expect_waiting(&request, "AddressNotAllowed");
    let status = json!({"addresses": [
        {"type": "ExternalIP", "address": "<nil>"},
        {"type": "InternalIP", "address": "10.0.0.1"},
    ]});
    cluster.patch(
        &format!("{}/status", kind.path(name)),
        &json!({"status": status}),
    );
    cluster.expect_approved(&request);
    cluster.expect_waiting(
        &cluster.submit(&serving("cat", "10.0.0.2")),
        "UnknownMachine",
    );
    cluster.expect_waiting(
        &cluster.submit(&serving("elsewhere", "10.0.0.3")),
        "UnknownMachine",
    );

    cluster.patch(
        &kind.path(name),
        &json!({"metadata": {"finalizers": ["example.com/drain"]}}),
    );
    cluster.delete(&kind.path(name));
    // Changes arrive in order, so once this one is counted the deletion has been seen.
    kind.create(cluster, &capi_machine(kind, "marker", "dog", json!(null)));
    wait_machines(warden, "capi", 2);
    cluster.expect_waiting(&cluster.submit(&Csr::bootstrap(name)), "MachineDeleting");
    cluster.patch(&kind.path(name), &json!({"metadata": {"finalizers": null}}));
    wait_machines(warden, "capi", 1);
}

const EVERY_KIND: &str = r#"
version: 1
grace: 0s
sources:
  openshift: {openshift: {namespace: default, selector: "pool in (a, b)"}}
  metal3: {metal3: {}}
  robot: {hetznerBareMetal: {}}
  karpenter: {karpenter: {}}
  racks:
    resource:
      apiVersion: racks.example.com/v1
      kind: Server
      fields:
        name: .spec.host
        hostnames: .spec.aliases[*]
        addresses: '{.status.ports[?(@.role=="data")].ip}'
        networks: .status.prefix
enrich:
  hosts: {hetznerHosts: {}}
  extra: {file: {path: extra.yaml}}
rules:
  - {name: robot, match: {source: robot}, nodeNames: ["bm-{name}", "bm-dog-{id}"]}
  - {name: karpenter, match: {source: karpenter}, nodeNames: ["{id}"]}
  - {name: rest}
"#;

const EXTRA: &str = r#"
machines:
  - {name: by-provider-id, providerID: "aws:///eu-west-1a/i-0abc", addresses: [10.0.4.1]}
  - {name: shift-1, addresses: [10.0.1.100]}
  - {name: laptop, addresses: [10.0.9.9]}
"#;

#[test]
fn each_other_kind_of_object_carries_a_request_to_approval() {
    with_each_set_of_crds(|cluster, upstream| {
        let kinds = [
            OPENSHIFT,
            METAL3,
            HETZNER_METAL,
            HETZNER_HOST,
            KARPENTER,
            SERVER,
        ];
        kinds
            .iter()
            .for_each(|kind| kind.install(cluster, upstream));
        create_one_of_each(cluster);
        HETZNER_HOST.create(cluster, &hetzner_host(7, "none"));
        let warden = Warden::new(BINARY, cluster)
            .policy(EVERY_KIND)
            .file("extra.yaml", EXTRA)
            .start();

        for csr in [
            serving("shift-1", "10.0.1.1").ip("10.0.1.100"),
            serving("host-1.rack.example", "10.0.2.1").dns("host-1"),
            serving("bm-dog-9000001", "10.0.3.1").dns("robot-1"),
            serving("i-0abc", "10.0.4.1"),
            serving("db-1", "10.0.5.1")
                .dns("db.rack.example")
                .ip("2001:db8:5::9"),
        ] {
            cluster.expect_approved(&cluster.submit(&csr));
        }
        for (csr, reason) in [
            (serving("shift-2", "10.0.1.2"), "UnknownMachine"),
            (serving("host-2", "10.0.2.2"), "UnknownMachine"),
            (serving("host-7", "10.0.2.7"), "UnknownMachine"),
            (serving("laptop", "10.0.9.9"), "UnknownMachine"),
            (serving("bm-robot-1", "10.0.3.2"), "AddressNotAllowed"),
            (serving("db-1", "10.0.5.2"), "AddressNotAllowed"),
        ] {
            cluster.expect_denied(&cluster.submit(&csr), reason);
        }

        let state = json!({"status": {"provisioning": {"state": "provisioning"}}});
        cluster.patch(&format!("{}/status", METAL3.path("host-2")), &state);
        wait_machines(&warden, "metal3", 2);
        let state = json!({"status": {"provisioning": {"state": "available"}}});
        cluster.patch(&format!("{}/status", METAL3.path("host-1")), &state);
        wait_machines(&warden, "metal3", 1);
        kinds.iter().for_each(|kind| kind.uninstall(cluster));
    });
}

fn create_one_of_each(cluster: &Cluster) {
    for (name, pool, address) in [("shift-1", "a", "10.0.1.1"), ("shift-2", "c", "10.0.1.2")] {
        let mut machine = OPENSHIFT.object(name, json!({}), addresses(address));
        machine["metadata"]["labels"] = json!({"pool": pool});
        OPENSHIFT.create(cluster, &machine);
    }
    METAL3.create(cluster, &metal3_host("host-1", "provisioned", "10.0.2.1"));
    METAL3.create(cluster, &metal3_host("host-2", "available", "10.0.2.2"));

    let spec = json!({"providerID": "hcloud://bm-9000001", "installImage": {"image": {}, "partitions": []}});
    HETZNER_METAL.create(
        cluster,
        &HETZNER_METAL.object("robot-1", spec, addresses("10.0.3.1/28")),
    );
    KARPENTER.create(cluster, &node_claim("default-x7k2p", "i-0abc"));

    let ports = json!([{"role": "data", "ip": "10.0.5.1"}, {"role": "bmc", "ip": "10.0.5.2"}]);
    let spec = json!({"host": "db-1", "aliases": ["db.rack.example", "not a name"]});
    SERVER.create(
        cluster,
        &SERVER.object(
            "slot-1",
            spec,
            json!({"ports": ports, "prefix": "2001:db8:5::/64"}),
        ),
    );
    SERVER.create(
        cluster,
        &SERVER.object(
            "slot-2",
            json!({"host": {"not": "text"}}),
            json!({"ports": 7}),
        ),
    );
}

#[test]
fn nodes_vouch_for_themselves_but_not_for_each_other() {
    let cluster = Cluster::start();
    let policy = "version: 1\nsigners: [serving, client]\nsources: {cluster: {nodes: {}}}
rules: [{name: home, serving: {withinNetworks: [192.168.1.0/24]}}]";
    let warden = Warden::new(BINARY, &cluster).policy(policy).start();
    let register = |name: &str, status| {
        cluster.as_node(name).post(
            "/api/v1/nodes",
            &json!({"metadata": {"name": name}, "status": status}),
        )
    };

    let request = cluster.submit(&serving("pi-1", "192.168.1.11"));
    cluster.expect_waiting(&request, "UnknownMachine");
    register("pi-1", addresses("192.168.1.11"));
    cluster.expect_approved(&request);

    let claims = json!({"addresses": [
        {"type": "InternalDNS", "address": "vault.home.lan"},
        {"type": "InternalIP", "address": "192.168.1.11"},
        {"type": "InternalIP", "address": "192.168.1.13"},
        {"type": "ExternalIP", "address": "203.0.113.5"},
    ]});
    register("liar", claims);
    wait_machines(&warden, "cluster", 2);
    for (csr, reason) in [
        (
            serving("liar", "192.168.1.13").dns("vault.home.lan"),
            "DNSNameNotAllowed",
        ),
        (serving("liar", "192.168.1.11"), "AddressNotAllowed"),
        (serving("liar", "203.0.113.5"), "AddressNotAllowed"),
        (Csr::bootstrap("pi-1"), "BootstrapNotAllowed"),
    ] {
        cluster.expect_waiting(&cluster.submit(&csr), reason);
    }
}
