//! What users' programs rest on, against the records beside this file. After a change that is meant, run
//! `UPDATE_RECORDS=1 cargo test --test integration promises::` and read the diff.

use std::collections::BTreeMap;
use std::fmt::Write;

use aws_lc_rs::digest::{SHA256, digest};
use lab::{Cluster, Csr, Warden, json};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use crate::commands::Desk;
use crate::deciding::laws::generate::{ailing, questions, zoo};
use crate::deciding::laws::zoo::State;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[track_caller]
fn assert_recorded(name: &str, text: &str) {
    let path = format!("{ROOT}/tests/integration/promises/records/{name}");
    if std::env::var_os("UPDATE_RECORDS").is_some() {
        std::fs::write(&path, text).unwrap();
    }
    let recorded = std::fs::read_to_string(&path).unwrap();
    for (number, (was, is)) in (1..).zip(recorded.lines().zip(text.lines())) {
        assert_eq!(was, is, "{name}:{number}");
    }
    assert_eq!(
        recorded.lines().count(),
        text.lines().count(),
        "the lines of {name}"
    );
}

fn transcript(desk: &Desk, commands: &[&str]) -> String {
    let mut text = String::new();
    for command in commands {
        let ran = desk.run(command);
        writeln!(
            text,
            "$ csr-warden {command}\n{}{}[exit {:?}]\n",
            ran.out, ran.err, ran.status
        )
        .unwrap();
    }
    text
}

#[test]
fn each_commands_help() {
    let commands = "init audit run check validate test diff certs revoke kubelet enroll identify release schema completions";
    let mut lines = vec!["--help".to_owned()];
    lines.extend(
        commands
            .split(' ')
            .chain(["kubelet render", "kubelet lint"])
            .map(|name| format!("{name} --help")),
    );
    assert_recorded(
        "help.txt",
        &transcript(
            &Desk::new(),
            &Vec::from_iter(lines.iter().map(String::as_str)),
        ),
    );
}

#[test]
fn the_schema() {
    assert_recorded("schema.json", &Desk::new().run("schema").out);
}

#[test]
fn each_commands_json() {
    let shipped = |name: &str| std::fs::read_to_string(format!("{ROOT}/policies/{name}")).unwrap();
    let node = |name: &str, address: &str| {
        let metadata = json!({"name": name, "creationTimestamp": "2026-01-01T00:00:00Z"});
        let status = json!({"addresses": [{"type": "InternalIP", "address": address}]});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status})
    };
    let objects = json!({"apiVersion": "v1", "kind": "List", "items": [
        node("cp-1", "192.0.2.11"),
        node("worker-1", "192.0.2.99"),
        node("stranger", "192.0.2.98"),
        Csr::serving("cp-1").ip("192.0.2.11").name("sound").object(),
        Csr::serving("cp-1").dns("localhost").ip("192.0.2.21").name("greedy").object(),
        Csr::bootstrap("cp-1").name("taken").object(),
        Csr::renewal("cp-1").signer("example.com/other").name("foreign").object(),
    ]});
    let policy = shipped("kubeadm-csv.yaml");
    let desk = Desk::new()
        .with("kubeadm-csv.yaml", &policy)
        .with(
            "wider.yaml",
            format!("{policy}\nmaxLifetime: 400d\nledger: false\n"),
        )
        .with(
            "kubeadm-csv.machines.csv",
            shipped("kubeadm-csv.machines.csv"),
        )
        .with("cases.yaml", shipped("kubeadm-csv.cases.yaml"))
        .with("objects.json", objects.to_string())
        .with(
            "kubelet",
            "KUBELET_EXTRA_ARGS=--node-labels=node-role.kubernetes.io/worker= --max-pod=9\n",
        );
    let commands = [
        "check --policy kubeadm-csv.yaml -o json objects.json",
        "audit --policy kubeadm-csv.yaml -o json objects.json",
        "test -o json cases.yaml",
        "diff -o json kubeadm-csv.yaml wider.yaml",
        "kubelet lint -o json kubelet",
        "kubelet render --policy kubeadm-csv.yaml --format kubeadm worker-1",
        "validate kubeadm-csv.yaml",
    ];
    assert_recorded("commands.txt", &transcript(&desk, &commands));
}

#[test]
fn the_metrics_and_the_json_of_certs() {
    let cluster = Cluster::start();
    cluster.apply_crds(crate::ledger::CRDS);
    cluster.apply(include_str!("../ledger/node-identity-v1.yaml"));
    cluster.post("/api/v1/nodes", &json!({"metadata": {"name": "ant"}}));
    let desk = Desk::new();
    let kubeconfig = cluster.kubeconfig();
    let certs = desk.run(&format!(
        "certs --policy policy.yaml -o json --kubeconfig {}",
        kubeconfig.display()
    ));
    assert_recorded("certs.json", &certs.out);

    let warden = Warden::new(crate::BINARY, &cluster).policy(&crate::controller::policy(""));
    let warden = warden
        .file("machines.yaml", "machines: [{name: ant}]")
        .start();
    warden.wait_metric("csr_warden_certificates", &[], 2.0);
    warden.wait_metric("csr_warden_watch_up", &[], 8.0);
    let (_, page) = warden.get("/metrics").unwrap();
    let mut series = String::new();
    for line in page.lines().filter(|line| line.contains("csr_warden_")) {
        let without_value = if line.starts_with('#') {
            line
        } else {
            line.rsplit_once(' ').unwrap().0
        };
        writeln!(series, "{without_value}").unwrap();
    }
    assert_recorded("metrics.txt", &series);
}

/// The chart with no values is `manifests/kustomize/csr-warden.yaml`, which has a test of its own.
#[test]
fn the_chart_with_everything_on() {
    let values = json!({
        "policy": std::fs::read_to_string(format!("{ROOT}/policies/cluster-api-hetzner.yaml")).unwrap(),
        "enforce": {"enabled": true},
        "join": {"enabled": true, "certManager": true},
        "monitoring": {"serviceMonitor": true},
    });
    let mut objects = crate::manifests::render(&values);
    objects.retain(|object| {
        !["CustomResourceDefinition", "ConfigMap"].contains(&object["kind"].as_str().unwrap())
    });
    assert_recorded(
        "chart.yaml",
        &serde_saphyr::to_string_multiple(&objects).unwrap(),
    );
}

/// A line for each world: how many requests got each verdict, and a hash of every reason and message.
#[test]
fn the_verdicts_on_seeded_worlds() {
    let mut runner = TestRunner::deterministic();
    let mut text = String::new();
    for number in 0..120 {
        let zoo = if number % 2 == 0 {
            zoo().new_tree(&mut runner).unwrap().current()
        } else {
            ailing(&[State::Shaky, State::Stale, State::Gone])
                .new_tree(&mut runner)
                .unwrap()
                .current()
        };
        let world = zoo.world();
        let mut said = String::new();
        let mut counts = BTreeMap::<_, usize>::new();
        for question in questions() {
            let decision = world.decide(&question.ask());
            writeln!(
                said,
                "{} {} {}",
                decision.verdict, decision.reason, decision.message
            )
            .unwrap();
            *counts.entry(decision.verdict.to_string()).or_default() += 1;
        }
        let hash = hex::encode(&digest(&SHA256, said.as_bytes()).as_ref()[..8]);
        writeln!(text, "{number} {hash} {counts:?}").unwrap();
    }
    assert_recorded("verdicts.txt", &text);
}
