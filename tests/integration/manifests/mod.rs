//! The Helm chart, the kustomize base, the alerts and the dashboard.

mod access;
mod defaults;
mod deployers;
mod enforce;
mod enforce_metrics;
mod git;
mod install;
pub(crate) mod monitoring;
mod own_key;
mod rendering;
mod status;

use std::process::{Command, Output};

use lab::{Cluster, Scratch, Value, json, run, tool};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub(crate) const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/manifests/chart");
/// The release, its namespace, and so the name of most of its objects.
const NAME: &str = "csr-warden";
const SERVICE_ACCOUNT: &str = "/api/v1/namespaces/csr-warden/serviceaccounts/csr-warden";

pub(crate) fn read(path: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/{path}")).unwrap()
}

fn documents(text: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(text).unwrap()
}

pub(crate) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub(crate) fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Option<&'a Value> {
    objects.iter().find(|object| object["kind"] == kind)
}

/// Values whose policy has these `sources`, then the lines of `rest`.
fn with_sources(sources: &str, rest: &str) -> Value {
    json!({"policy": format!("version: 1\nsources: {sources}\n{rest}")})
}

/// Renders the chart as the release [`NAME`]. Values are for the caller to add.
fn helm_template() -> Command {
    let mut helm = Command::new(tool("helm"));
    helm.args(["template", NAME, CHART, "--namespace", NAME]);
    helm.args(["--kube-version", lab::KUBERNETES]);
    helm
}

/// A replica with the release's own access.
fn controller(cluster: &Cluster, policy: &str) -> lab::WardenBuilder {
    lab::Warden::new(crate::BINARY, cluster)
        .policy(policy)
        .file("machines.yaml", enforce::MACHINES)
        .kubeconfig(cluster.service_account_kubeconfig(NAME, NAME))
        .args(&["--leader-elect", "--lease-namespace", NAME])
}

pub(crate) fn template(values: &Value) -> Output {
    let scratch = Scratch::new();
    let mut helm = helm_template();
    helm.env("KUBECONFIG", scratch.join("no-cluster"));
    helm.arg("--values");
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
    run(&mut upgrade(cluster, values), "")
}

/// Why Helm refuses to do so.
#[track_caller]
pub(crate) fn refusal(cluster: &Cluster, values: &Value) -> String {
    let output = upgrade(cluster, values).output().unwrap();
    assert!(!output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

fn upgrade(cluster: &Cluster, values: &Value) -> Command {
    let mut helm = cluster.tool("helm");
    helm.args(["upgrade", "--install", NAME, CHART, "--namespace", NAME]);
    helm.args([
        "--create-namespace",
        "--no-hooks",
        "--reset-values",
        "--values",
    ]);
    helm.arg(cluster.scratch().write("values.json", values.to_string()));
    helm
}

/// Does what the controller does once it is ready, for a test that runs none.
pub(crate) fn mark_ready(cluster: &Cluster, signers: &str) {
    let mark = json!({"metadata": {"annotations": {"csr-warden.io/enforces": signers}}});
    cluster.patch(SERVICE_ACCOUNT, &mark);
}
