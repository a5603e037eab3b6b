//! What docs/threat-model.md says is not stopped.

use base64::prelude::*;
use lab::{Cluster, Csr, json};

use super::{MACHINES, warden};

const SELF_NODE_CLIENT: &str =
    "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient";

#[test]
fn what_kubernetes_leaves_open() {
    let cluster = Cluster::builder().signer().approver().start();
    let warden = warden(&cluster, "grace: 1h\nmaxLifetime: 1h").start();
    let file = |name: &str| cluster.scratch().join(name).to_str().unwrap().to_owned();

    let token = cluster.bootstrap_kubeconfig("stolen");
    let subject = [
        "-subj",
        "/O=system:nodes/CN=system:node:cat",
        "-keyout",
        &file("cat.key"),
    ];
    let openssl = "req -new -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(' ');
    let pem = lab::run(
        std::process::Command::new(lab::tool("openssl"))
            .args(openssl)
            .args(subject),
        "",
    );
    cluster.scratch().write(
        "csr.json",
        Csr::bootstrap("cat")
            .name("cat")
            .with_pem(&pem)
            .new_object()
            .to_string(),
    );
    let create = [
        "create",
        "--validate=false",
        "-f",
        &file("csr.json"),
        "--kubeconfig",
        token.to_str().unwrap(),
    ];
    lab::until("the token to work", || {
        cluster
            .tool("kubectl")
            .args(create)
            .output()
            .unwrap()
            .status
            .success()
    });
    cluster.expect_waiting("cat", "UnknownMachine");
    cluster.delete("/api/v1/namespaces/kube-system/secrets/bootstrap-token-stolen");
    warden.write("machines.yaml", &format!("{MACHINES}  - {{name: cat}}\n"));
    cluster.expect_approved("cat");

    let issued = lab::wait_for("a certificate", || {
        cluster.csr("cat")["status"]["certificate"]
            .as_str()
            .map(String::from)
    });
    let issued = BASE64_STANDARD.decode(issued).unwrap();
    let (_, pem) = x509_parser::pem::parse_x509_pem(&issued).unwrap();
    assert_eq!(
        pem.parse_x509()
            .unwrap()
            .validity()
            .time_to_expiration()
            .unwrap()
            .whole_days(),
        364
    );

    warden.write("machines.yaml", MACHINES);
    warden.wait_metric("csr_warden_machines", &[], 2.0);
    let ca = cluster.scratch().join("ca.crt");
    let mut kubectl = cluster.tool("kubectl");
    kubectl
        .args([
            "auth",
            "whoami",
            "--kubeconfig=/dev/null",
            "--server",
            cluster.url(),
            "--certificate-authority",
        ])
        .arg(ca);
    kubectl
        .args(["--client-key", &file("cat.key"), "--client-certificate"])
        .arg(cluster.scratch().write("cat.crt", issued));
    assert!(lab::run(&mut kubectl, "").contains("system:node:cat"));

    cluster.expect_waiting(&cluster.submit(&Csr::renewal("cat")), "UnknownMachine");
    cluster.bind(SELF_NODE_CLIENT, "Group", "system:nodes");
    assert_eq!(
        cluster
            .wait_verdict(&cluster.submit(&Csr::renewal("cat")))
            .reason,
        "AutoApproved"
    );
}

#[test]
fn without_node_restriction_a_kubelet_gives_itself_the_api_servers_address() {
    let cluster = Cluster::builder().without_node_restriction().start();
    let server = "clusters: [{name: '', cluster: {server: 'https://198.51.100.1:6443'}}]";
    let info = json!({"metadata": {"name": "cluster-info"}, "data": {"kubeconfig": server}});
    cluster.patch(
        "/api/v1/namespaces/kube-public/configmaps/cluster-info",
        &info,
    );
    let _warden = warden(
        &cluster,
        "grace: 1h\nrules: [{name: all, serving: {extraNetworks: [198.51.100.0/24]}}]",
    )
    .start();
    let request = cluster.submit(&Csr::serving("ant").ip("198.51.100.1"));
    cluster.expect_waiting(&request, "AddressNotAllowed");

    let labels = json!({"node-role.kubernetes.io/control-plane": "", "csr-warden.node-restriction.kubernetes.io/record": "v1"});
    cluster.as_node("ant").post(
        "/api/v1/nodes",
        &json!({"metadata": {"name": "ant", "labels": labels}}),
    );
    cluster.expect_approved(&request);
}
