//! The chart grants what the policy needs, and no more.

use std::collections::BTreeSet;

use lab::{Cluster, Csr, Port, Value, Warden, json, until};

use super::*;

const READS: [&str; 7] = [
    "csr-warden: list,watch /serviceaccounts csr-warden",
    "*: list,watch admissionregistration.k8s.io/validatingadmissionpolicies,validatingadmissionpolicybindings",
    "*: get,list,watch certificates.k8s.io/certificatesigningrequests",
    "*: list,watch /nodes",
    "default: list,watch /services kubernetes",
    "default: list,watch discovery.k8s.io/endpointslices kubernetes",
    "kube-public: list,watch /configmaps cluster-info",
];
const WRITES: [&str; 9] = [
    "*: update certificates.k8s.io/certificatesigningrequests/approval",
    "*: approve certificates.k8s.io/signers kubernetes.io/kubelet-serving",
    "default: create /events",
    "csr-warden: get,create csr-warden.io/guardedclusters",
    "csr-warden: update csr-warden.io/guardedclusters/status",
    "csr-warden: create coordination.k8s.io/leases",
    "csr-warden: get,update coordination.k8s.io/leases csr-warden",
    "*: get,list,watch,create,update,delete csr-warden.io/nodeidentities",
    "csr-warden: get,create,update csr-warden.io/revocationsets",
];
const ENFORCING: [&str; 1] = ["csr-warden: patch /serviceaccounts csr-warden"];
const BINDINGS: [&str; 1] =
    ["*: list,watch rbac.authorization.k8s.io/clusterroles,clusterrolebindings"];
const JOINING: [&str; 2] = [
    "*: patch /nodes",
    "*: list,watch,patch admissionregistration.k8s.io/mutatingwebhookconfigurations csr-warden",
];
const DRY_RUN: [&str; 2] = [
    "*: get,list,watch csr-warden.io/nodeidentities",
    "csr-warden: get csr-warden.io/revocationsets",
];

/// The controller's whole access, as `namespace: verbs group/resource name`.
pub(super) fn grants(objects: &[Value]) -> BTreeSet<String> {
    let mut granted = BTreeSet::new();
    for role in objects
        .iter()
        .filter(|object| object["metadata"]["name"] == NAME)
    {
        let namespace = role["metadata"]["namespace"].as_str().unwrap_or("*");
        for rule in items(&role["rules"]) {
            let [verbs, groups, resources, names] =
                ["verbs", "apiGroups", "resources", "resourceNames"].map(|key| {
                    items(&rule[key])
                        .filter_map(Value::as_str)
                        .collect::<Vec<_>>()
                        .join(",")
                });
            let line = |name| {
                format!("{namespace}: {verbs} {groups}/{resources} {name}")
                    .trim_end()
                    .to_owned()
            };
            granted.extend(names.split(',').map(line));
        }
    }
    granted
}

#[track_caller]
fn assert_grants(values: &Value, wanted: &[&[&str]]) {
    assert_eq!(
        grants(&render(values)),
        wanted.concat().into_iter().map(String::from).collect()
    );
}

#[test]
fn writes_follow_the_signers_the_dry_run_and_joining() {
    assert_grants(&json!({}), &[&READS, &WRITES]);
    assert_grants(
        &json!({"join": {"enabled": true}}),
        &[&READS, &WRITES, &JOINING],
    );
    assert_grants(
        &json!({"join": {"enabled": true}, "dryRun": true}),
        &[&READS, &DRY_RUN],
    );

    let client =
        ["*: approve certificates.k8s.io/signers kubernetes.io/kube-apiserver-client-kubelet"];
    let values = with_sources("{a: {nodes: {}}}", "signers: [client]");
    assert_grants(
        &values,
        &[
            &READS,
            &WRITES[..1],
            &WRITES[2..],
            &client,
            &BINDINGS,
            &ENFORCING,
        ],
    );

    // A revocation from before stays in force.
    let without_ledger = with_sources(
        "{a: {nodes: {}}}",
        "ledger: false\nsigners: [serving]\nonRefusal: leavePending",
    );
    assert_grants(&without_ledger, &[&READS, &WRITES]);
    for name in ["nodeidentities.csr-warden.io", "csr-warden-revoked"] {
        let has = |values: &Value| {
            render(values)
                .iter()
                .any(|object| object["metadata"]["name"] == name)
        };
        assert!(has(&json!({})) && !has(&without_ledger));
    }
}

#[test]
fn each_source_may_read_its_own_kind_in_its_own_namespace() {
    let sources = "
  a: {clusterApi: {cluster: dog, namespace: prod}}
  b: {openshift: {namespace: default}}
  c: {metal3: {}}
  d: {karpenter: {namespace: prod}}
  e: {resource: {apiVersion: example.com/v1, kind: Gateway, namespace: prod}}
  f: {resource: {apiVersion: example.com/v1, kind: Box}}
  g: {resource: {apiVersion: example.com/v1, kind: Inventory}}
  h: {resource: {apiVersion: example.com/v1, kind: Chassis}}
  i: {clusterApi: {cluster: dog, kubeconfig: /etc/management/value}}
  j: {hetzner: {tokenFile: /etc/hetzner/token}}
  k: {nodes: {}}";
    let mut values = with_sources(sources, "enrich: {l: {hetznerBareMetal: {namespace: '7'}}}");
    values["rbac"] = json!({"plurals": {"Chassis": "chassis"}});
    let wanted = [
        "prod: list,watch cluster.x-k8s.io/machines",
        "default: list,watch machine.openshift.io/machines",
        "*: list,watch metal3.io/baremetalhosts",
        "*: list,watch karpenter.sh/nodeclaims",
        "prod: list,watch example.com/gateways",
        "*: list,watch example.com/boxes",
        "*: list,watch example.com/inventories",
        "*: list,watch example.com/chassis",
        "7: list,watch infrastructure.cluster.x-k8s.io/hetznerbaremetalmachines",
    ];
    assert_grants(&values, &[&READS, &WRITES, &BINDINGS, &ENFORCING, &wanted]);
}

const SERVERS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: servers.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Server, plural: servers}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
";

const POLICY: &str = "
version: 1
signers: [serving, client]
sources:
  servers:
    resource: {apiVersion: example.com/v1, kind: Server, namespace: prod, fields: {addresses: $.spec.ip}}
rules:
  - {name: all, node: {labels: {node-role.kubernetes.io/ingress: ''}}}
";

/// Whether the API server lets the chart's service account do this, as `kubectl auth can-i` takes it.
fn can(cluster: &Cluster, action: &str) -> bool {
    let mut kubectl = cluster.tool("kubectl");
    kubectl.args([
        "auth",
        "can-i",
        "--as=system:serviceaccount:csr-warden:csr-warden",
    ]);
    let output = kubectl.args(action.split(' ')).output().unwrap();
    assert!(
        output.stdout.starts_with(b"yes") || output.stdout.starts_with(b"no"),
        "{output:?}"
    );
    output.status.success()
}

#[track_caller]
fn assert_never_refused(warden: &Warden) {
    assert_eq!(warden.metric("csr_warden_api_errors_total", &[]), Some(0.0));
    until("every watch to be up", || {
        let (_, page) = warden.get("/metrics").unwrap();
        page.lines()
            .filter(|line| line.starts_with("csr_warden_watch_up"))
            .all(|line| line.ends_with(" 1"))
    });
    assert!(!warden.log().to_lowercase().contains("forbidden"));
}

#[test]
fn the_controller_does_all_its_work_under_the_charts_access() {
    let cluster = Cluster::start();
    cluster.apply_crds(SERVERS);
    cluster.kubectl(&["create", "namespace", "prod"]);
    let server = |name: &str, ip: &str| {
        let server = json!({"apiVersion": "example.com/v1", "kind": "Server", "metadata": {"name": name}, "spec": {"ip": ip}});
        cluster.post("/apis/example.com/v1/namespaces/prod/servers", &server);
    };
    let start = |args: &[&str]| {
        let account = cluster.service_account_kubeconfig(NAME, NAME);
        Warden::new(crate::BINARY, &cluster)
            .policy(POLICY)
            .kubeconfig(account)
            .args(args)
            .start()
    };
    server("dog", "192.0.2.1");

    install(&cluster, &json!({"policy": POLICY, "dryRun": true}));
    until("the access to apply", || {
        can(&cluster, "watch servers.example.com -n prod")
    });
    let warden = start(&["--dry-run"]);
    let serving = cluster.submit(&Csr::serving("dog").ip("192.0.2.1"));
    warden.wait_metric("csr_warden_decisions_total", &[("verdict", "Approve")], 1.0);
    assert_never_refused(&warden);
    assert!(!can(
        &cluster,
        "update certificatesigningrequests --subresource=approval"
    ));
    drop(warden);

    // Nothing answers at the webhook's port, which must not keep a Node from registering.
    let silent = Port::claim();
    let (join, ports) = (
        json!({"enabled": true, "webhookHost": "127.0.0.1"}),
        json!({"webhook": silent.number()}),
    );
    install(
        &cluster,
        &json!({"policy": POLICY, "join": join, "hostNetwork": true, "ports": ports}),
    );
    until("the access to apply", || {
        can(&cluster, "patch nodes") && can(&cluster, "create leases -n csr-warden")
    });
    let warden = start(&["--leader-elect", "--lease-namespace", NAME]);
    cluster.expect_approved(&serving);
    cluster.expect_denied(
        &cluster.submit(&Csr::serving("dog").ip("10.96.0.1")),
        "ReservedIdentity",
    );
    let joining = cluster.submit(&Csr::bootstrap("cat"));
    cluster.expect_waiting(&joining, "UnknownMachine");
    server("cat", "192.0.2.2");
    cluster.expect_approved(&joining);
    cluster.post("/api/v1/nodes", &json!({"metadata": {"name": "cat"}}));
    until("the Node's label", || {
        cluster.get("/api/v1/nodes/cat")["metadata"]["labels"]["node-role.kubernetes.io/ingress"]
            == ""
    });
    cluster.bind(
        "system:certificates.k8s.io:certificatesigningrequests:nodeclient",
        "Group",
        "system:bootstrappers",
    );
    warden.wait_metric("csr_warden_enforced", &[], 2.0);
    cluster.delete(enforce::BINDING);
    warden.wait_metric("csr_warden_competing_approvers", &[], 1.0);
    let lease =
        || cluster.get("/apis/coordination.k8s.io/v1/namespaces/csr-warden/leases/csr-warden");
    let first = lease();
    until("the Lease to be renewed", || lease() != first);
    assert_never_refused(&warden);

    for action in [
        "get secrets -n csr-warden",
        "list secrets -n kube-system",
        "list configmaps -n kube-public",
        "list servers.example.com -n default",
        "update leases/other -n csr-warden",
        "create certificatesigningrequests",
        "update certificatesigningrequests --subresource=status",
        "approve signers.certificates.k8s.io/kubernetes.io/kube-apiserver-client",
        "delete nodes",
    ] {
        assert!(!can(&cluster, action), "{action}");
    }
}
