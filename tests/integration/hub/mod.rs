//! One hub and many clusters, on real API servers. The hub has only the access that the chart gives it.

mod chart;
mod commands;
mod entries;
mod installs;
mod moves;
mod secrets;
mod trouble;

use lab::{CSRS, Cluster, ClusterApi, Csr, Value, Warden, WardenBuilder, json, until};

use crate::manifests::install;

pub(crate) const POLICY: &str = "
version: 1
signers: [serving, client]
grace: 1s
sources: {capi: {clusterApi: {}}}
rules: [{name: vpn, nodeNames: ['{infraName}', '{infraName}.{cluster}.vpn']}]
";
const BINDING: &str =
    "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/csr-warden";
const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/csr-warden/leases/csr-warden";

pub(crate) struct Fleet {
    pub management: Cluster,
    pub capi: ClusterApi,
    entries: Value,
    policy: String,
}

pub(crate) fn by_label() -> Value {
    json!([{"namespace": "default", "selector": "guarded=yes", "policy": "policy.yaml"}])
}

impl Fleet {
    pub(crate) fn start(entries: Value, policy: &str) -> Self {
        let management = Cluster::start();
        let capi = ClusterApi::install(&management);
        let fleet = Self {
            management,
            capi,
            entries,
            policy: policy.into(),
        };
        fleet.install_chart();
        fleet
    }

    fn install_chart(&self) {
        let values =
            json!({"hub": {"clusters": self.entries}, "files": {"policy.yaml": self.policy}});
        install(&self.management, &values);
    }

    pub(crate) fn hub(&self) -> WardenBuilder {
        let account = self
            .management
            .service_account_kubeconfig("csr-warden", "csr-warden-hub");
        let mut kubeconfig = lab::yaml(&std::fs::read_to_string(&account).unwrap());
        kubeconfig["contexts"][0]["context"]["namespace"] = json!("csr-warden");
        let in_namespace = self
            .management
            .scratch()
            .write("hub.kubeconfig", kubeconfig.to_string());
        Warden::hub(crate::BINARY, &self.management, &self.entries)
            .policy(&self.policy)
            .kubeconfig(in_namespace)
    }

    /// A Cluster whose machine `w1` has this address.
    pub(crate) fn add(&self, name: &str, address: &str) -> Cluster {
        let cluster = Cluster::start();
        self.capi.add_machine(name, "w1", Some(address), None);
        self.capi.add_cluster(name, &cluster.kubeconfig());
        cluster
    }
}

fn hub_file(entries: &Value) -> String {
    json!({"version": 1, "clusters": entries}).to_string()
}

fn serving(address: &str) -> Csr {
    Csr::serving("w1").ip(address)
}

#[track_caller]
fn expect_served(cluster: &Cluster, address: &str) {
    cluster.expect_approved(&cluster.submit(&serving(address)));
}

/// Whether an administrator's program, such as a provider's approver, is kept from deciding this pending request.
fn is_enforced(cluster: &Cluster, request: &str) -> bool {
    let approval = json!({"status": {"conditions": [{"type": "Approved", "status": "True", "reason": "Other"}]}});
    let path = format!("{CSRS}/{request}/approval?dryRun=All");
    let reply = cluster.call("PATCH", &path, Some(&approval));
    reply.body["message"]
        .to_string()
        .contains("only csr-warden decides")
}

/// A stranger's request, which stays pending under [`patient`].
fn stranger(cluster: &Cluster) -> String {
    cluster.submit(&Csr::bootstrap("stranger"))
}

fn patient() -> String {
    POLICY.replace("grace: 1s", "grace: 1h")
}

#[track_caller]
fn wait_state(hub: &Warden, cluster: &str, state: &str) {
    hub.wait_metric(
        "csr_warden_hub_cluster",
        &[("cluster", cluster), ("state", state)],
        1.0,
    );
}

#[test]
fn clusters_come_and_go_and_none_is_decided_by_anothers_machines() {
    let mut entries = by_label();
    let in_other = json!({"namespace": "other", "name": "dog", "policy": "policy.yaml"});
    let mut fleet = Fleet::start(entries.clone(), POLICY);
    let other = fleet.capi.new_namespace("other");
    entries.as_array_mut().unwrap().push(in_other);
    fleet.entries = entries;
    fleet.install_chart();
    let hub = fleet.hub().start();

    // Cluster API writes the Secret before there is an API server.
    let dog = Cluster::start();
    dog.stop_api_server();
    fleet
        .capi
        .add_machine("dog", "w1", Some("192.0.2.1"), Some("dogdog"));
    fleet.capi.add_cluster("dog", &dog.kubeconfig());
    assert!(
        fleet
            .capi
            .wait_reason("dog", "Unreachable")
            .contains(&dog.port().to_string())
    );
    dog.start_api_server();
    let cat = fleet.add("cat", "192.0.2.2");
    let namesake = Cluster::start();
    other.add_machine("dog", "w1", Some("192.0.2.3"), None);
    other.add_cluster("dog", &namesake.kubeconfig());
    fleet
        .capi
        .add_machine("cat", "only-cats", Some("192.0.2.9"), None);
    for (capi, name) in [(&fleet.capi, "dog"), (&fleet.capi, "cat"), (&other, "dog")] {
        capi.wait_reason(name, "Guarding");
    }

    let clusters = [
        (&dog, "192.0.2.1"),
        (&cat, "192.0.2.2"),
        (&namesake, "192.0.2.3"),
    ];
    let mut wrong = Vec::new();
    for (cluster, own) in clusters {
        expect_served(cluster, own);
        let others = clusters.iter().filter(|(_, address)| *address != own);
        wrong.extend(others.map(|(_, address)| {
            (
                cluster,
                cluster.submit(&serving(address)),
                "AddressNotAllowed",
            )
        }));
    }
    wrong.push((
        &dog,
        dog.submit(&Csr::bootstrap("only-cats")),
        "UnknownMachine",
    ));
    wrong.push((
        &dog,
        dog.submit(&Csr::bootstrap("w1.cat.vpn").by_token("dogdog")),
        "UnknownMachine",
    ));
    wrong.push((
        &dog,
        dog.submit(&Csr::bootstrap("w1.dog.vpn")),
        "BootstrapNotAllowed",
    ));
    for (cluster, request, reason) in wrong {
        cluster.expect_denied(&request, reason);
    }
    dog.expect_approved(&dog.submit(&Csr::bootstrap("w1.dog.vpn").by_token("dogdog")));
    cat.expect_approved(&cat.submit(&Csr::bootstrap("only-cats.cat.vpn")));
    assert!(
        hub.wait_log("only-cats.cat.vpn")
            .contains(r#"cluster="cat" cluster_namespace="default""#)
    );
    let table = fleet
        .management
        .kubectl(&["get", "guardedclusters", "-A", "--no-headers"]);
    assert_eq!(table.matches("True").count(), 6, "{table}");

    fleet.management.delete(&fleet.capi.path("Cluster", "cat"));
    until("cat's status to go", || {
        fleet.capi.readiness("cat").is_none()
    });
    until("its series to go", || {
        !hub.get("/metrics").unwrap().1.contains("\"cat\"")
    });
    assert!(cat.get(LEASE)["spec"]["holderIdentity"].is_null());
    expect_served(&dog, "192.0.2.1");
    assert!(hub.terminate().success());
    assert!(dog.get(LEASE)["spec"]["holderIdentity"].is_null());
}
