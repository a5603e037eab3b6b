//! The controller follows Machines and their KubeadmConfigs, with the chart's access.

use lab::{CSRS, Cluster, Csr, Warden, json};

use super::*;
use crate::manifests::install;
use crate::sources::crds::*;

const POLICY: &str = "
version: 1
signers: [serving, client]
sources: {capi: {clusterApi: {cluster: dog, namespace: default}}}
";

fn run(cluster: &Cluster, warden: &Warden, command: &str) -> String {
    let mut binary = lab::isolated(crate::BINARY);
    binary
        .args(command.split(' '))
        .arg("--policy")
        .arg(warden.volume().join("policy.yaml"));
    let output = binary
        .env("KUBECONFIG", cluster.kubeconfig())
        .output()
        .unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

fn only_its_own_token_joins_a_machine(machines: Kind, configs: Kind) {
    let cluster = Cluster::builder().signer().start();
    let upstream = lab::upstream_crds();
    machines.install(&cluster, upstream.as_deref());
    install(&cluster, &json!({"policy": POLICY}));
    let warden = Warden::new(crate::BINARY, &cluster)
        .policy(POLICY)
        .kubeconfig(cluster.service_account_kubeconfig("csr-warden", "csr-warden"))
        .args(&[
            "--leader-elect",
            "--lease-namespace=csr-warden",
            "--log-level=trace",
        ])
        .start();
    let ask = |id: &str, node: &str| cluster.submit(&Csr::bootstrap(node).by_token(id));

    // KubeadmConfigs are not served, which matters only once a Machine refers to one.
    machines.create(
        &cluster,
        &capi_machine(machines, "talos", "dog", json!(null)),
    );
    cluster.expect_approved(&ask("anyone", "talos"));
    let ant = machines.create(&cluster, &kubeadm_machine(machines, "ant"));
    let thief = ask("bbbbbb", "ant");
    let outage = cluster.expect_waiting(&thief, "SourceUnavailable").message;
    assert!(outage.contains("does not serve KubeadmConfig"), "{outage}");
    configs.install(&cluster, upstream.as_deref());
    cluster.expect_waiting(&thief, "TokenUnknown");

    let own = ask("aaaaaa", "ant");
    configs.create(&cluster, &kubeadm_config(configs, &ant, &token("aaaaaa")));
    cluster.wait_certificate(&own);
    cluster.expect_waiting(&thief, "BootstrapNotAllowed");
    let bee = machines.create(&cluster, &kubeadm_machine(machines, "bee"));
    configs.create(&cluster, &kubeadm_config(configs, &bee, "{{ s3cret }}"));
    cluster.expect_waiting(&ask("aaaaaa", "bee"), "TokenUnknown");

    for name in ["ant", "talos", "older"] {
        cluster.post("/api/v1/nodes", &json!({"metadata": {"name": name}}));
    }
    lab::until("the ledger to have the proof", || {
        let rows = run(&cluster, &warden, "certs ant -o csv");
        rows.contains(r#""token","aaaaaa""#)
    });
    let audit = run(&cluster, &warden, "audit");
    for line in [
        "proven by token: ant",
        "joined with no proof: talos",
        "no join in the ledger: older",
    ] {
        assert!(audit.contains(line), "{audit}");
    }
    // The token turns out to be a template's, after its first Machine has gone.
    cluster.delete(&machines.path("ant"));
    let cow = machines.create(&cluster, &kubeadm_machine(machines, "cow"));
    configs.create(&cluster, &kubeadm_config(configs, &cow, &token("aaaaaa")));
    cluster.wait_certificate(&ask("aaaaaa", "cow"));
    lab::until("audit to doubt the token", || {
        run(&cluster, &warden, "audit").contains("joined with no proof: ant and talos")
    });
    let check = run(&cluster, &warden, "check --live");
    assert!(check.contains("TokenUnknown"), "{check}");
    let written = [
        "/api/v1/events",
        CSRS,
        "/apis/csr-warden.io/v1/nodeidentities",
        "/apis/csr-warden.io/v1/guardedclusters",
    ];
    for text in written
        .map(|path| cluster.get(path).to_string())
        .into_iter()
        .chain([audit, check, warden.log()])
    {
        assert_no_secret(&text);
    }
}

#[test]
fn in_v1beta1() {
    only_its_own_token_joins_a_machine(CAPI_V1BETA1, CONFIG_V1BETA1);
}

#[test]
fn in_v1beta2() {
    only_its_own_token_joins_a_machine(CAPI_V1BETA2, CONFIG_V1BETA2);
}

#[test]
fn the_chart_grants_kubeadm_configs_only_where_they_are_read() {
    for (policy, is_granted) in [
        (POLICY.into(), true),
        (POLICY.replace("serving, client", "serving"), false),
        (POLICY.replace("dog,", "dog, tokens: false,"), false),
        (
            POLICY.replace("dog,", "dog, tokens: true, kubeconfig: /k,"),
            false,
        ),
    ] {
        let objects = crate::manifests::render(&json!({"policy": policy}));
        let granting = objects
            .iter()
            .filter(|object| object["rules"].to_string().contains("kubeadmconfigs"));
        let namespaces: Vec<_> = granting
            .map(|role| &role["metadata"]["namespace"])
            .collect();
        // The controller's role, and that of the check before an upgrade.
        assert_eq!(
            namespaces,
            ["default"].repeat(if is_granted { 2 } else { 0 }),
            "{policy}"
        );
    }
}
