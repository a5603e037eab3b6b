//! `init`, on tidy and awkward clusters.

use std::fs::{read_dir, read_to_string};

use lab::{Cluster, Csr, Value, json};

use super::{Ran, Reader, node, set_nodes};
use crate::sources::crds::{CAPI_V1BETA2, capi_machine};
use crate::sources::offline::Check;
use crate::sources::serving;

/// The files in one folder that `init` wrote.
struct Written {
    ran: Ran,
    audit: Ran,
    policy: String,
    machines: String,
}

impl Written {
    /// `status` is that of `init`, and of the `audit` after it.
    #[track_caller]
    fn from(reader: &Reader, dir: &str, nodes: &[Value], status: i32) -> Self {
        set_nodes(reader.cluster, nodes);
        let ran = reader.run(&["init", dir]).exits(status);
        let path = format!("{dir}/policy.yaml");
        assert_eq!(reader.run(&["validate", &path]).exits(0).err, "");
        assert_eq!(
            reader
                .run(&["test", &format!("{dir}/cases.yaml")])
                .exits(0)
                .err,
            ""
        );
        let audit = reader
            .run(&["audit", "--policy", &path, "-o", "json"])
            .exits(status);
        let read =
            |name: &str| read_to_string(reader.cluster.scratch().join(dir).join(name)).unwrap();
        Self {
            ran,
            audit,
            policy: read("policy.yaml"),
            machines: read("machines.yaml"),
        }
    }

    #[track_caller]
    fn decides(&self, cases: &[(Csr, &str)]) {
        Check::new(&self.policy)
            .file("machines.yaml", &self.machines)
            .expect(cases);
    }
}

fn control_plane(mut node: Value) -> Value {
    node["metadata"]["labels"] = json!({"node-role.kubernetes.io/control-plane": ""});
    node
}

#[test]
fn init_writes_files_that_pass_the_audit_and_grant_no_more() {
    let cluster = Cluster::start();
    let reader = Reader::new(&cluster);
    no_nodes_give_an_empty_inventory(&reader);
    a_common_suffix_becomes_a_rule(&reader);
    the_first_cases_notice_a_wider_policy_and_a_narrower_one(&reader);
    awkward_names_pass(&reader);
    shared_values_are_shared_narrowly_and_aloud(&reader);
    what_no_node_may_have_is_left_out_and_named(&reader);
    nothing_is_overwritten_or_left_half_written(&reader);
    joins_are_decided_unless_something_else_makes_machines(&reader);
    a_better_source_is_offered(&reader);
}

fn no_nodes_give_an_empty_inventory(reader: &Reader) {
    let written = Written::from(reader, "new/empty", &[], 0);
    assert_eq!(lab::yaml(&written.machines), json!({"machines": []}));
    written.ran.says(&["no Node yet"]);
}

fn the_first_cases_notice_a_wider_policy_and_a_narrower_one(reader: &Reader) {
    let nodes = [
        node("a", &["a", "192.0.2.1"]),
        node("b", &["b", "192.0.2.2"]),
    ];
    let written = Written::from(reader, "cases", &nodes, 0);
    for (serving, failing) in [
        (
            "extraNetworks: [0.0.0.0/0]",
            "an address in no inventory: Approve",
        ),
        ("withinNetworks: [10.0.0.0/8]", "what it reports: Deny"),
    ] {
        let policy = format!("{}    serving: {{{serving}}}\n", written.policy);
        std::fs::write(reader.cluster.scratch().join("cases/policy.yaml"), policy).unwrap();
        reader
            .run(&["test", "cases/cases.yaml"])
            .exits(1)
            .says(&[failing, "FAIL, 1 of 5 cases"]);
    }
}

fn a_common_suffix_becomes_a_rule(reader: &Reader) {
    let nodes = [
        node("a.netbird.cloud", &["a", "InternalDNS=a.corp", "192.0.2.1"]),
        node(
            "b.netbird.cloud",
            &[
                "b.netbird.cloud",
                "InternalDNS=b.corp",
                "ExternalDNS=www.corp",
                "192.0.2.2",
            ],
        ),
    ];
    let written = Written::from(reader, "suffix", &nodes, 0);
    let rule = json!({"name": "default", "nodeNames": ["{name}.netbird.cloud"], "serving": {"dnsNames": ["{name}.corp"]}});
    assert_eq!(lab::yaml(&written.policy)["rules"], json!([rule]));
    let machines = json!([
        {"name": "a", "addresses": ["192.0.2.1"]},
        {"name": "b", "hostnames": ["www.corp"], "addresses": ["192.0.2.2"]},
    ]);
    assert_eq!(lab::yaml(&written.machines)["machines"], machines);
    written.decides(&[
        (serving("a.netbird.cloud", "192.0.2.2"), "AddressNotAllowed"),
        (serving("www.corp", "192.0.2.2"), "UnknownMachine"),
        (serving("c.netbird.cloud", "192.0.2.3"), "UnknownMachine"),
    ]);
    written.ran.says(&[
        "\".netbird.cloud\"",
        "came from the Nodes",
        "Add each new machine",
    ]);
}

fn awkward_names_pass(reader: &Reader) {
    let names = [
        "no",
        "1e3",
        "null",
        "0x1f",
        "2026-01-01",
        "10.0.0.50",
        "10.1.0.50",
        "true.eu.corp",
        "on.eu.corp",
        "db.eu.corp",
        "db.us.corp",
        "web",
        "web.us.corp",
        "x.us.corp",
        "y.us.corp",
        "lone.other",
    ];
    let reporting = |(n, name): (usize, &&str)| {
        node(
            name,
            &[
                &name.to_uppercase(),
                &format!("192.0.2.{n}"),
                &format!("InternalDNS=Host_{n}.Corp."),
            ],
        )
    };
    let mut nodes: Vec<_> = names.iter().enumerate().map(reporting).collect();
    nodes.extend([
        node("silent", &[]),
        node("padded", &["InternalIP=10.0.0.051", "ExternalIP=<nil>"]),
    ]);
    let written = Written::from(reader, "awkward", &nodes, 0);
    assert_eq!(written.ran.err, "");
    assert!(written.policy.contains("{name}.eu.corp") && written.policy.contains("{name}.us.corp"));
    written.decides(&[
        (Csr::serving("true.us.corp").dns("true"), "UnknownMachine"),
        (Csr::serving("no.eu.corp").dns("no"), "UnknownMachine"),
        (Csr::serving("db.eu.corp").dns("db"), "DNSNameNotAllowed"),
        (Csr::serving("web.us.corp").dns("web"), "DNSNameNotAllowed"),
    ]);
}

fn shared_values_are_shared_narrowly_and_aloud(reader: &Reader) {
    let nodes = [
        node("cp-1.lan", &["192.0.2.1", "192.0.2.100", "169.254.20.10"]),
        node("cp-2.lan", &["192.0.2.2", "192.0.2.100", "169.254.20.10"]),
        node("db.eu", &["db", "192.0.2.3", "169.254.20.10"]),
        node("db.us", &["db", "192.0.2.4"]),
        node("worker.lan", &["192.0.2.5", "169.254.20.10"]),
    ];
    let written = Written::from(reader, "shared", &nodes, 0);
    written.decides(&[
        (serving("worker.lan", "192.0.2.100"), "AddressNotAllowed"),
        (serving("db.eu", "192.0.2.100"), "AddressNotAllowed"),
        (serving("db.us", "169.254.20.10"), "AddressNotAllowed"),
        (Csr::serving("cp-1.lan").dns("db"), "DNSNameNotAllowed"),
    ]);
    let warnings = [
        r#"Nodes "cp-1.lan" and "cp-2.lan" all report the address 192.0.2.100"#,
        r#"Nodes "db.eu" and "db.us" all report the name "db""#,
    ];
    assert_eq!(written.ran.says(&warnings).err.lines().count(), 2);
}

fn what_no_node_may_have_is_left_out_and_named(reader: &Reader) {
    let kubeconfig = "clusters: [{cluster: {server: 'https://192.0.2.100:6443'}}]";
    let info = json!({"metadata": {"name": "cluster-info"}, "data": {"kubeconfig": kubeconfig}});
    reader.cluster.patch(
        "/api/v1/namespaces/kube-public/configmaps/cluster-info",
        &info,
    );
    let injection = "x\"]\n  - name: intruder\u{85}  - name: intruder\u{2028}\u{1b}[2J";
    let too_long = "a".repeat(64);
    let nodes = [
        control_plane(node("cp", &["192.0.2.1", "192.0.2.100"])),
        node("poser", &["192.0.2.2", "192.0.2.100"]),
        node(
            "loop",
            &["localhost", "127.0.0.1", "10.96.0.1", "192.0.2.3"],
        ),
        node("noisy", &[injection, "192.0.2.4"]),
        node("cp.lan", &["cp", "192.0.2.5"]),
        node(&too_long, &["192.0.2.6"]),
    ];
    let written = Written::from(reader, "faulty", &nodes, 1);
    let failures = [
        &format!("{too_long} serving Deny UnknownMachine"),
        &format!("{too_long} client Deny UnknownMachine"),
        "cp.lan serving Deny DNSNameNotAllowed",
        "loop serving Deny ReservedIdentity",
        "noisy serving Deny InvalidSAN",
        "poser serving Deny AddressNotAllowed",
    ];
    assert_eq!(written.audit.failures(), failures);
    let machines = json!([
        {"name": "cp", "addresses": ["192.0.2.1", "192.0.2.100"]},
        {"name": "cp.lan", "addresses": ["192.0.2.5"]},
        {"name": "loop", "addresses": ["192.0.2.3"]},
        {"name": "noisy", "addresses": ["192.0.2.4"]},
        {"name": "poser", "addresses": ["192.0.2.2"]},
    ]);
    assert_eq!(lab::yaml(&written.machines)["machines"], machines);
    let ran = written.ran.says(&[
        r#""localhost" (reserved), 10.96.0.1 (reserved) or 127.0.0.1 (reserved)"#,
        "192.0.2.100 (the API server's",
        r#""cp" (another Node's name)"#,
        "(not a host name)",
        "a Node is left out",
        "These do not pass yet",
    ]);
    assert!(
        [ran.out, ran.err, written.machines]
            .concat()
            .chars()
            .all(|c| c == '\n' || (' '..='~').contains(&c))
    );
}

fn nothing_is_overwritten_or_left_half_written(reader: &Reader) {
    let scratch = reader.cluster.scratch();
    for name in ["policy.yaml", "machines.yaml"] {
        let dir = scratch.join(&format!("has-{name}"));
        std::fs::create_dir(&dir).unwrap();
        std::fs::write(dir.join(name), "mine").unwrap();
        reader
            .run(&["init", dir.to_str().unwrap()])
            .exits(2)
            .says(&[name, "overwrites nothing"]);
        assert_eq!(read_to_string(dir.join(name)).unwrap(), "mine");
        assert_eq!(read_dir(dir).unwrap().count(), 1);
    }
    let nobody = reader.cluster.user_kubeconfig("nobody", "nobodies");
    Ran::of(&nobody, scratch.path(), &["init", "forbidden"]).exits(2);
    assert!(!scratch.join("forbidden").exists());
}

/// The policy with the commented sources in place of the file.
fn taking_the_advice(written: &Written) -> Value {
    let lines = written
        .policy
        .lines()
        .filter_map(|line| line.strip_prefix("  # "));
    let sources = lab::yaml(
        &lines
            .filter(|line| line.ends_with('}'))
            .collect::<Vec<_>>()
            .join("\n"),
    );
    json!({"version": 1, "sources": sources})
}

fn a_better_source_is_offered(reader: &Reader) {
    let mut managed = node("a", &["192.0.2.1"]);
    managed["metadata"]["annotations"] = json!({"cluster.x-k8s.io/cluster-name": "no", "cluster.x-k8s.io/cluster-namespace": "default"});
    let mut claimed = node("b", &["192.0.2.2"]);
    claimed["metadata"]["labels"] = json!({"karpenter.sh/nodepool": "default"});
    let written = Written::from(reader, "workload", &[managed.clone(), claimed], 0);
    let advised = taking_the_advice(&written);
    let source = json!({"cluster": "no", "namespace": "default", "kubeconfig": "/etc/management/kubeconfig"});
    assert_eq!(advised["sources"]["capi"]["clusterApi"], source);
    reader
        .cluster
        .scratch()
        .write("advised.yaml", advised.to_string());
    reader
        .run(&["validate", "advised.yaml"])
        .exits(0)
        .says(&["3 sources"]);
    written
        .ran
        .says(&["Cluster API is in use", "Karpenter is in use"]);

    CAPI_V1BETA2.install(reader.cluster, None);
    for cluster in ["another", "no"] {
        let machine = capi_machine(CAPI_V1BETA2, cluster, cluster, json!({}));
        reader.cluster.post(
            "/apis/cluster.x-k8s.io/v1beta2/namespaces/default/machines",
            &machine,
        );
    }
    let advised = taking_the_advice(&Written::from(reader, "management", &[managed], 0));
    assert_eq!(
        advised["sources"],
        json!({"capi": {"clusterApi": {"cluster": "no", "namespace": "default"}}})
    );
}

fn joins_are_decided_unless_something_else_makes_machines(reader: &Reader) {
    let written = Written::from(reader, "by-hand", &[node("a", &["192.0.2.1"])], 0);
    written.decides(&[(Csr::bootstrap("stranger"), "UnknownMachine")]);
    written
        .ran
        .says(&["signers: [serving, client], so it decides who joins"]);

    for (maker, metadata) in [
        (
            "EKS",
            json!({"labels": {"eks.amazonaws.com/nodegroup": "a"}}),
        ),
        (
            "GKE",
            json!({"labels": {"cloud.google.com/gke-nodepool": "a"}}),
        ),
        (
            "Karpenter",
            json!({"labels": {"karpenter.sh/nodepool": "a"}}),
        ),
        (
            "Cluster API",
            json!({"annotations": {"cluster.x-k8s.io/cluster-name": "a", "cluster.x-k8s.io/cluster-namespace": "a"}}),
        ),
    ] {
        let mut made = node("a", &["192.0.2.1"]);
        made["metadata"] = metadata;
        made["metadata"]["name"] = json!("a");
        let written = Written::from(reader, &maker.replace(' ', "-"), &[made], 0);
        assert_eq!(lab::yaml(&written.policy)["onRefusal"], "leavePending");
        written.decides(&[
            (Csr::bootstrap("next"), "OtherSigner"),
            (serving("a", "192.0.2.1"), "MachineVerified"),
        ]);
        written
            .ran
            .says(&[&format!("{maker} makes this cluster's machines")]);
    }
}
