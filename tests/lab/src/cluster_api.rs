//! Cluster API's objects in one namespace. There is no controller, so the caller makes them.

use std::path::Path;

use serde_json::{Value, json};

use crate::api::Api;
use crate::wait::until;

const KINDS: [(&str, &str); 4] = [
    ("cluster.x-k8s.io", "Cluster"),
    ("cluster.x-k8s.io", "Machine"),
    ("bootstrap.cluster.x-k8s.io", "KubeadmConfig"),
    ("infrastructure.cluster.x-k8s.io", "HetznerBareMetalHost"),
];
const VERSION: &str = "v1beta2";

#[derive(Clone)]
pub struct ClusterApi {
    api: Api,
    namespace: String,
}

impl ClusterApi {
    /// Serves the kinds with no schema, and gives the namespace `default`.
    pub fn install(api: &Api) -> Self {
        let this = Self {
            api: api.clone(),
            namespace: "default".into(),
        };
        for (group, kind) in KINDS {
            let plural = format!("{}s", kind.to_lowercase());
            let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
            let versions =
                json!([{"name": VERSION, "served": true, "storage": true, "schema": schema}]);
            let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions});
            let crd = json!({"metadata": {"name": format!("{plural}.{group}")}, "spec": spec});
            api.post(
                "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
                &crd,
            );
        }
        until("the CRDs", || {
            KINDS
                .iter()
                .all(|(_, kind)| api.find(&this.path(kind, "")).is_some())
        });
        this
    }

    pub fn new_namespace(&self, namespace: &str) -> Self {
        self.api.post(
            "/api/v1/namespaces",
            &json!({"metadata": {"name": namespace}}),
        );
        Self {
            namespace: namespace.into(),
            ..self.clone()
        }
    }

    /// Of an object or, with no name, of them all.
    pub fn path(&self, kind: &str, name: &str) -> String {
        let (namespace, plural) = (&self.namespace, format!("{}s", kind.to_lowercase()));
        let path = format!(
            "/apis/{}/namespaces/{namespace}/{plural}/{name}",
            api_version(kind)
        );
        path.trim_end_matches('/').into()
    }

    fn create(&self, kind: &str, mut object: Value) -> Value {
        object["apiVersion"] = json!(api_version(kind));
        object["kind"] = json!(kind);
        self.api.post(&self.path(kind, ""), &object)
    }

    /// A Cluster with the label `guarded=yes`, and its Secret.
    pub fn add_cluster(&self, name: &str, kubeconfig: &Path) {
        self.set_kubeconfig(name, &std::fs::read_to_string(kubeconfig).unwrap());
        self.add_bare_cluster(name, json!({"guarded": "yes"}));
    }

    pub fn add_bare_cluster(&self, name: &str, labels: Value) {
        self.create(
            "Cluster",
            json!({"metadata": {"name": name, "labels": labels}, "spec": {}}),
        );
    }

    pub fn set_kubeconfig(&self, cluster: &str, text: &str) {
        let secrets = format!("/api/v1/namespaces/{}/secrets", self.namespace);
        let name = format!("{cluster}-kubeconfig");
        let secret = json!({"metadata": {"name": name}, "type": "cluster.x-k8s.io/secret", "stringData": {"value": text}});
        if !self.api.call("POST", &secrets, Some(&secret)).is_success() {
            self.api.put(&format!("{secrets}/{name}"), &secret);
        }
    }

    pub fn set_paused(&self, cluster: &str, is_paused: bool) {
        self.api.patch(
            &self.path("Cluster", cluster),
            &json!({"spec": {"paused": is_paused}}),
        );
    }

    /// The Machine `CLUSTER-NAME`, whose infrastructure machine is `NAME`. With a token it has a KubeadmConfig, as one of a
    /// MachineDeployment does.
    pub fn add_machine(
        &self,
        cluster: &str,
        name: &str,
        address: Option<&str>,
        token_id: Option<&str>,
    ) {
        let own_name = format!("{cluster}-{name}");
        let labels = json!({"cluster.x-k8s.io/cluster-name": cluster});
        let reference = json!({"apiGroup": "bootstrap.cluster.x-k8s.io", "kind": "KubeadmConfig", "name": own_name});
        let spec = json!({
            "clusterName": cluster, "providerID": format!("lab://{own_name}"),
            "bootstrap": {"configRef": token_id.map(|_| reference)}, "infrastructureRef": {"name": name},
        });
        let metadata = json!({"name": own_name, "labels": labels});
        let machine = self.create(
            "Machine",
            json!({"metadata": metadata, "spec": spec, "status": address.map(status)}),
        );
        if let Some(id) = token_id {
            let owner = json!({"apiVersion": api_version("Machine"), "kind": "Machine", "name": own_name, "uid": machine["metadata"]["uid"]});
            let discovery = json!({"bootstrapToken": {"token": format!("{id}.0123456789abcdef")}});
            let metadata = json!({"name": own_name, "labels": labels, "ownerReferences": [owner]});
            self.create("KubeadmConfig", json!({"metadata": metadata, "spec": {"joinConfiguration": {"discovery": discovery}}}));
        }
    }

    pub fn give_address(&self, machine: &str, address: &str) {
        self.api.patch(
            &self.path("Machine", machine),
            &json!({"status": status(address)}),
        );
    }

    /// The `Ready` condition of a hub's GuardedCluster.
    pub fn readiness(&self, cluster: &str) -> Option<Value> {
        let path = format!(
            "/apis/csr-warden.io/v1/namespaces/{}/guardedclusters/{cluster}",
            self.namespace
        );
        Some(self.api.find(&path)?["status"]["conditions"][0].clone())
    }

    /// Waits until that has this reason, and gives its message.
    #[track_caller]
    pub fn wait_reason(&self, cluster: &str, reason: &str) -> String {
        let what = format!("{cluster} to be {reason}");
        let ready = crate::wait_for(&what, || {
            self.readiness(cluster)
                .filter(|ready| ready["reason"] == reason)
        });
        ready["message"].as_str().unwrap().into()
    }
}

fn api_version(kind: &str) -> String {
    let (group, _) = KINDS.iter().find(|(_, known)| *known == kind).unwrap();
    format!("{group}/{VERSION}")
}

fn status(address: &str) -> Value {
    json!({"addresses": [{"type": "InternalIP", "address": address}]})
}
