//! The custom resources that sources read, and objects of them that upstream's schemas accept too.

use std::path::Path;

use lab::{Cluster, Value, json};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

#[derive(Clone, Copy)]
pub(crate) struct Kind {
    group: &'static str,
    version: &'static str,
    kind: &'static str,
    /// Its file in the folder of upstream's CRDs.
    file: Option<&'static str>,
}

pub(crate) const CAPI_V1BETA1: Kind = Kind {
    group: "cluster.x-k8s.io",
    version: "v1beta1",
    kind: "Machine",
    file: Some("cluster.x-k8s.io_machines.yaml"),
};
pub(crate) const CAPI_V1BETA2: Kind = Kind {
    version: "v1beta2",
    ..CAPI_V1BETA1
};
pub(crate) const CONFIG_V1BETA1: Kind = Kind {
    group: "bootstrap.cluster.x-k8s.io",
    version: "v1beta1",
    kind: "KubeadmConfig",
    file: Some("bootstrap.cluster.x-k8s.io_kubeadmconfigs.yaml"),
};
pub(crate) const CONFIG_V1BETA2: Kind = Kind {
    version: "v1beta2",
    ..CONFIG_V1BETA1
};
pub(crate) const OPENSHIFT: Kind = Kind {
    group: "machine.openshift.io",
    version: "v1beta1",
    kind: "Machine",
    file: Some("0000_10_machine-api_01_machines-Default.crd.yaml"),
};
pub(crate) const METAL3: Kind = Kind {
    group: "metal3.io",
    version: "v1alpha1",
    kind: "BareMetalHost",
    file: Some("metal3.io_baremetalhosts.yaml"),
};
pub(crate) const HETZNER_METAL: Kind = Kind {
    group: "infrastructure.cluster.x-k8s.io",
    version: "v1beta1",
    kind: "HetznerBareMetalMachine",
    file: Some("infrastructure.cluster.x-k8s.io_hetznerbaremetalmachines.yaml"),
};
pub(crate) const HETZNER_HOST: Kind = Kind {
    kind: "HetznerBareMetalHost",
    file: Some("infrastructure.cluster.x-k8s.io_hetznerbaremetalhosts.yaml"),
    ..HETZNER_METAL
};
pub(crate) const KARPENTER: Kind = Kind {
    group: "karpenter.sh",
    version: "v1",
    kind: "NodeClaim",
    file: Some("karpenter.sh_nodeclaims.yaml"),
};
pub(crate) const SERVER: Kind = Kind {
    group: "racks.example.com",
    version: "v1",
    kind: "Server",
    file: None,
};

impl Kind {
    fn plural(self) -> String {
        format!("{}s", self.kind.to_lowercase())
    }

    fn is_namespaced(self) -> bool {
        self.kind != "NodeClaim"
    }

    fn collection(self, namespace: &str) -> String {
        let scope = if self.is_namespaced() {
            format!("namespaces/{namespace}/")
        } else {
            String::new()
        };
        format!(
            "/apis/{}/{}/{scope}{}",
            self.group,
            self.version,
            self.plural()
        )
    }

    /// The path of an object in namespace `default`.
    pub(crate) fn path(self, name: &str) -> String {
        format!("{}/{name}", self.collection("default"))
    }

    /// Serves this version alone: from upstream's CRD if there is a folder of them, else with no schema.
    pub(crate) fn install(self, cluster: &Cluster, upstream: Option<&Path>) {
        let mut crd = match upstream.zip(self.file) {
            Some((folder, file)) => lab::yaml(&std::fs::read_to_string(folder.join(file)).unwrap()),
            None => self.bare_crd(),
        };
        let versions = crd["spec"]["versions"].as_array_mut().unwrap();
        versions.retain(|version| version["name"] == self.version);
        versions[0]["storage"] = json!(true);
        cluster.post(CRDS, &crd);
        lab::until("the CRD to be served", || {
            cluster
                .call("GET", &self.collection("default"), None)
                .is_success()
        });
    }

    pub(crate) fn uninstall(self, cluster: &Cluster) {
        let path = format!("{CRDS}/{}.{}", self.plural(), self.group);
        cluster.delete(&path);
        lab::until("the CRD to go", || cluster.find(&path).is_none());
    }

    fn bare_crd(self) -> Value {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        json!({
            "metadata": {"name": format!("{}.{}", self.plural(), self.group)},
            "spec": {
                "group": self.group,
                "scope": if self.is_namespaced() { "Namespaced" } else { "Cluster" },
                "names": {"kind": self.kind, "plural": self.plural()},
                "versions": [{"name": self.version, "served": true, "schema": schema, "subresources": {"status": {}}}],
            },
        })
    }

    /// An object in namespace `default`.
    pub(crate) fn object(self, name: &str, spec: Value, status: Value) -> Value {
        let namespace = self.is_namespaced().then_some("default");
        json!({
            "apiVersion": format!("{}/{}", self.group, self.version), "kind": self.kind,
            "metadata": {"name": name, "namespace": namespace, "creationTimestamp": jiff::Timestamp::now()},
            "spec": spec, "status": status,
        })
    }

    /// Creates the object, then sets its status as its controller would.
    pub(crate) fn create(self, cluster: &Cluster, object: &Value) -> Value {
        let collection =
            self.collection(object["metadata"]["namespace"].as_str().unwrap_or_default());
        let created = cluster.post(&collection, object);
        if !object["status"].is_null() {
            let path = format!(
                "{collection}/{}/status",
                object["metadata"]["name"].as_str().unwrap()
            );
            cluster.patch(&path, &json!({"status": object["status"]}));
        }
        created
    }
}

pub(crate) fn addresses(address: &str) -> Value {
    json!({"addresses": [{"type": "InternalIP", "address": address}]})
}

/// A Cluster API Machine whose infrastructure machine is `infra-NAME`.
pub(crate) fn capi_machine(kind: Kind, name: &str, cluster: &str, status: Value) -> Value {
    let mut reference = json!({"kind": "HCloudMachine", "name": format!("infra-{name}")});
    match kind.version {
        "v1beta1" => reference["apiVersion"] = json!("infrastructure.cluster.x-k8s.io/v1beta1"),
        _ => reference["apiGroup"] = json!("infrastructure.cluster.x-k8s.io"),
    }
    let spec = json!({"clusterName": cluster, "bootstrap": {"dataSecretName": name}, "infrastructureRef": reference});
    let mut machine = kind.object(name, spec, status);
    machine["metadata"]["labels"] = json!({"cluster.x-k8s.io/cluster-name": cluster});
    machine
}

/// A Machine of the cluster `dog` that refers to the KubeadmConfig `config-NAME`.
pub(crate) fn kubeadm_machine(kind: Kind, name: &str) -> Value {
    let mut reference = json!({"kind": "KubeadmConfig", "name": format!("config-{name}")});
    match kind.version {
        "v1beta1" => reference["apiVersion"] = json!("bootstrap.cluster.x-k8s.io/v1beta1"),
        _ => reference["apiGroup"] = json!("bootstrap.cluster.x-k8s.io"),
    }
    let mut machine = capi_machine(kind, name, "dog", Value::Null);
    machine["spec"]["bootstrap"] = json!({"configRef": reference});
    machine
}

/// That config, with this token, as Cluster API leaves it for a Machine that is in the cluster.
pub(crate) fn kubeadm_config(kind: Kind, machine: &Value, token: &str) -> Value {
    let name = machine["metadata"]["name"].as_str().unwrap();
    let discovery =
        json!({"bootstrapToken": {"token": token, "apiServerEndpoint": "192.0.2.1:6443"}});
    let files = json!([{"path": "/etc/secret", "content": "inline-s3cret"}]);
    let spec = json!({"files": files, "joinConfiguration": {"discovery": discovery}});
    let mut config = kind.object(&format!("config-{name}"), spec, Value::Null);
    config["metadata"]["ownerReferences"] = json!([{
        "apiVersion": machine["apiVersion"], "kind": "Machine", "name": name, "uid": machine["metadata"]["uid"],
    }]);
    config
}

pub(crate) fn metal3_host(name: &str, state: &str, address: &str) -> Value {
    let status = json!({
        "errorCount": 0, "errorMessage": "", "operationalStatus": "OK", "poweredOn": true,
        "provisioningFailCount": 0, "provisioning": {"ID": name, "state": state},
        "hardware": {"hostname": format!("{name}.rack.example"), "nics": [{"name": "eth1"}, {"name": "eth0", "ip": address}]},
    });
    METAL3.object(name, json!({"online": true}), status)
}

/// The host of Machine `machine`.
pub(crate) fn hetzner_host(number: u32, machine: &str) -> Value {
    let spec = json!({"serverID": number, "consumerRef": {"name": format!("infra-{machine}")}});
    HETZNER_HOST.object(&format!("host-{number}"), spec, Value::Null)
}

pub(crate) fn node_claim(name: &str, instance: &str) -> Value {
    let class = json!({"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"});
    let status = json!({"providerID": format!("aws:///eu-west-1a/{instance}")});
    KARPENTER.object(
        name,
        json!({"nodeClassRef": class, "requirements": []}),
        status,
    )
}
