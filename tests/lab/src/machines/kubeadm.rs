//! A cluster that `kubeadm init` builds on a machine, and that others join.

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;

use base64::prelude::*;
use serde_json::{Value, json};

use super::{Machine, images};
use crate::api::Api;
use crate::pki::Identity;
use crate::process::Process;
use crate::tools::KUBERNETES;
use crate::wait::until;

/// The machines have the host's kernel, whose configuration they cannot read.
const FLAGS: &str = "--ignore-preflight-errors=SystemVerification";
const PATCHES: &str = "/root/patches";

/// It dereferences to an administrator's [`Api`]. It has kube-proxy, and no cluster DNS.
pub struct KubeadmCluster {
    api: Api,
    /// The first control-plane machine, which is also the cluster's endpoint.
    pub first: Machine,
}

impl KubeadmCluster {
    pub fn init(first: Machine) -> Self {
        let endpoint = format!("{}:6443", first.address());
        prepare_control_plane(&first);
        first.write("/root/kubeadm.yaml", &configuration(&endpoint));
        first.run(&format!("kubeadm init --config /root/kubeadm.yaml {FLAGS}"));

        let kubeconfig = crate::yaml(&first.run("cat /etc/kubernetes/admin.conf"));
        let pem = |data: &Value| {
            String::from_utf8(BASE64_STANDARD.decode(data.as_str().unwrap()).unwrap()).unwrap()
        };
        let user = &kubeconfig["users"][0]["user"];
        let administrator = Identity {
            cert: pem(&user["client-certificate-data"]),
            key: pem(&user["client-key-data"]),
        };
        let ca = pem(&kubeconfig["clusters"][0]["cluster"]["certificate-authority-data"]);
        let api = Api::with_certificate(&format!("https://{endpoint}"), &ca, &administrator);
        let cluster = Self { api, first };
        cluster.wait_ready(cluster.first.name());
        until("kube-proxy to route the API server's Service", || {
            cluster.first.run("nft list ruleset").contains("10.96.0.1")
        });
        cluster
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.first.path("/etc/kubernetes/admin.conf")
    }

    /// The `kubeadm join` line of a new token, which has this ID.
    pub fn join_command(&self, token_id: &str) -> String {
        let create =
            format!("kubeadm token create {token_id}.0123456789abcdef --print-join-command");
        format!("{} {FLAGS}", self.first.run(&create).trim())
    }

    /// The same for a control-plane machine, which is given its images and the cluster's keys.
    pub fn control_plane_join_command(&self, machine: &Machine, token_id: &str) -> String {
        prepare_control_plane(machine);
        let pairs = ["ca", "front-proxy-ca", "etcd/ca"]
            .map(|name| [format!("{name}.crt"), format!("{name}.key")]);
        for file in pairs
            .concat()
            .iter()
            .map(String::as_str)
            .chain(["sa.pub", "sa.key"])
        {
            let file = format!("/etc/kubernetes/pki/{file}");
            machine.write(&file, &fs::read_to_string(self.first.path(&file)).unwrap());
        }
        format!(
            "{} --control-plane --patches {PATCHES}",
            self.join_command(token_id)
        )
    }

    /// Starts a `kubeadm join` line on a machine.
    pub fn start_join(&self, machine: &Machine, line: &str) -> Process {
        Process::spawn("kubeadm join", &mut machine.command(line))
    }

    /// Waits until `kubeadm join` has succeeded, and the Node is Ready.
    #[track_caller]
    pub fn expect_joined(&self, node: &str, join: &Process) {
        assert!(join.wait_exit().success(), "{}", join.log());
        self.wait_ready(node);
    }

    #[track_caller]
    fn wait_ready(&self, node: &str) {
        until(&format!("Node {node} to be Ready"), || {
            let node = self
                .find(&format!("/api/v1/nodes/{node}"))
                .unwrap_or_default();
            let mut conditions = node["status"]["conditions"]
                .as_array()
                .into_iter()
                .flatten();
            conditions
                .any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
        });
    }
}

impl Deref for KubeadmCluster {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

fn prepare_control_plane(machine: &Machine) {
    machine.import_images("control-plane");
    // The paths that kubeadm probes are newer than conda-forge's etcd.
    let probe = json!({"httpGet": {"path": "/health"}});
    let etcd = json!({"name": "etcd", "startupProbe": probe, "livenessProbe": probe, "readinessProbe": probe});
    let patch = json!({"spec": {"containers": [etcd]}});
    machine.write(&format!("{PATCHES}/etcd.json"), &patch.to_string());
}

fn configuration(endpoint: &str) -> String {
    let etcd = images::etcd_version();
    format!(
        "
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
patches: {{directory: {PATCHES}}}
skipPhases: [addon/coredns]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v{KUBERNETES}
controlPlaneEndpoint: '{endpoint}'
dns: {{disabled: true}}
etcd: {{local: {{imageTag: {etcd}}}}}
networking: {{podSubnet: 10.244.0.0/16}}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
failSwapOn: false
makeIPTablesUtilChains: false
# A changed ConfigMap reaches a pod within seconds.
syncFrequency: 3s
# The disk is memory, whose use the kubelet cannot measure.
localStorageCapacityIsolation: false
imageGCHighThresholdPercent: 100
evictionHard: {{memory.available: 0%}}
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: nftables
# These settings are the host's.
conntrack: {{maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}}
"
    )
}
