//! Labels, taints and providerIDs, against a real API server. Nodes act under their own identities.

mod certificate;
mod label_templates;
mod ownership;
pub(crate) mod plans;
mod reconciler;
mod webhook;

use lab::{Api, Call, Cluster, Proxy, Value, Warden, WardenBuilder, json};

const JOIN: &str = "csr-warden.io/joining:NoSchedule";
const DEDICATED: &str = "dedicated=ingress:NoSchedule";
const STARTUP: &str = "cni:NoExecute";
const ROLE: &str = "node-role.kubernetes.io/ingress";
const INGRESS: &str = "labels: {node-role.kubernetes.io/ingress: '', pool: edge}, setProviderID: true, \
                       taints: ['dedicated=ingress:NoSchedule'], startupTaints: ['cni:NoExecute']";
const MACHINES: &str = "\
machines:
  - {name: ant, addresses: [192.0.2.1], providerID: 'hcloud://1'}
  - {name: bee, addresses: [192.0.2.2], providerID: 'hcloud://2'}
  - {name: cat, addresses: [192.0.2.3], providerID: 'hcloud://3'}
";
const UPDATES: &str = "csr_warden_node_updates_total";
const JOINING: &str = "csr_warden_joining_nodes";

/// One rule, with these node settings.
fn policy(settings: &str) -> String {
    format!(
        "version: 1\nsources: {{rack: {{file: {{path: machines.yaml}}}}}}\nrules: [{{name: all, node: {{{settings}}}}}]\n"
    )
}

fn warden(cluster: &Cluster, settings: &str) -> WardenBuilder {
    Warden::new(crate::BINARY, cluster)
        .policy(&policy(settings))
        .file("machines.yaml", MACHINES)
}

fn path(name: &str) -> String {
    format!("/api/v1/nodes/{name}")
}

fn taint_objects(taints: &[&str]) -> Vec<Value> {
    let object = |text: &&str| {
        let (pair, effect) = text.split_once(':').unwrap();
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        json!({"key": key, "value": value, "effect": effect})
    };
    taints.iter().map(object).collect()
}

/// Creates the Node as its kubelet, and gives it as it was admitted.
fn register(api: &Api, name: &str, taints: &[&str]) -> Value {
    let node = json!({"metadata": {"name": name}, "spec": {"taints": taint_objects(taints)}});
    api.as_node(name).post("/api/v1/nodes", &node)
}

fn set_taints(api: &Api, name: &str, taints: &[&str]) {
    api.patch(
        &path(name),
        &json!({"spec": {"taints": taint_objects(taints)}}),
    );
}

/// Sorted, and without the one that the API server gives every new Node.
fn taints(node: &Value) -> Vec<String> {
    let spell = |taint: &Value| {
        let [key, value, effect] =
            ["key", "value", "effect"].map(|field| taint[field].as_str().unwrap_or_default());
        format!(
            "{key}{}{value}:{effect}",
            if value.is_empty() { "" } else { "=" }
        )
    };
    let mut taints: Vec<_> = node["spec"]["taints"]
        .as_array()
        .into_iter()
        .flatten()
        .map(spell)
        .collect();
    taints.retain(|taint| taint != "node.kubernetes.io/not-ready:NoSchedule");
    taints.sort();
    taints
}

#[track_caller]
fn wait_taints(api: &Api, name: &str, wanted: &[&str]) -> Value {
    let what = format!("{name} to have the taints {wanted:?}");
    lab::wait_for(&what, || {
        Some(api.get(&path(name))).filter(|node| taints(node) == wanted)
    })
}

#[track_caller]
fn wait_label(api: &Api, name: &str, key: &str, value: Option<&str>) -> Value {
    let fits = |node: &Value| node["metadata"]["labels"][key].as_str() == value;
    lab::wait_for(&format!("label {key} of {name} to be {value:?}"), || {
        Some(api.get(&path(name))).filter(fits)
    })
}

fn writes_node(call: &Call) -> bool {
    call.is_write() && call.path.starts_with("/api/v1/nodes/")
}

fn writes(proxy: &Proxy, name: &str) -> Vec<Call> {
    proxy
        .calls()
        .into_iter()
        .filter(|call| writes_node(call) && call.path.starts_with(&path(name)))
        .collect()
}
