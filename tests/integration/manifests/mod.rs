//! The Helm chart, the kustomize base, the alerts and the dashboard.

mod access;
mod enforce;
mod enforce_metrics;
mod git;
mod install;
mod monitoring;
mod rendering;

use std::process::{Command, Output};

use lab::{Cluster, Scratch, Value, json, run, tool};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub(crate) const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/manifests/chart");
/// The release, its namespace, and so the name of most of its objects.
const NAME: &str = "csr-warden";

fn read(path: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/{path}")).unwrap()
}

fn documents(text: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(text).unwrap()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Option<&'a Value> {
    objects.iter().find(|object| object["kind"] == kind)
}

/// Values whose policy has these `sources`, then the lines of `rest`.
fn with_sources(sources: &str, rest: &str) -> Value {
    json!({"policy": format!("version: 1\nsources: {sources}\n{rest}")})
}

fn template(values: &Value) -> Output {
    let scratch = Scratch::new();
    let mut helm = Command::new(tool("helm"));
    helm.env("KUBECONFIG", scratch.join("no-cluster"));
    helm.args([
        "template",
        NAME,
        CHART,
        "--namespace",
        NAME,
        "--kube-version",
        lab::KUBERNETES,
        "--values",
    ]);
    helm.arg(scratch.write("values.json", values.to_string()))
        .output()
        .unwrap()
}

#[track_caller]
pub(crate) fn render(values: &Value) -> Vec<Value> {
    let output = template(values);
    assert!(
        output.status.success(),
        "{values}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    documents(&String::from_utf8(output.stdout).unwrap())
}

/// Installs or upgrades the release, and returns Helm's notes. There is no kubelet to run a hook.
#[track_caller]
pub(crate) fn install(cluster: &Cluster, values: &Value) -> String {
    let mut helm = cluster.tool("helm");
    helm.args([
        "upgrade",
        "--install",
        NAME,
        CHART,
        "--namespace",
        NAME,
        "--create-namespace",
        "--no-hooks",
    ]);
    run(
        helm.args(["--reset-values", "--values", "-"]),
        &values.to_string(),
    )
}
