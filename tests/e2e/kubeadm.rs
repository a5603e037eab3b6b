//! A real `kubeadm join`, with kubeadm's own bindings.

use std::fs;
use std::path::Path;
use std::process::Command;

use lab::{CSRS, Cluster, Csr, Process, Runtime, Sealed, Warden, json, kube_tool, run, until};

pub(crate) const ADDRESS: &str = "192.0.2.21";
pub(crate) const CLIENT_CERTIFICATE: &str = "/var/lib/kubelet/pki/kubelet-client-current.pem";

/// A control plane that kubeadm has prepared for joins, and one machine.
pub(crate) struct Site {
    _runtime: Runtime,
    pub cluster: Cluster,
}

impl Site {
    pub(crate) fn start(sealed: &Sealed, version: &str) -> Self {
        let runtime = Runtime::start(sealed);
        runtime.cover_etc();
        run(
            Command::new("ip").args(["address", "add", ADDRESS, "dev", "lo"]),
            "",
        );
        let cluster = Cluster::builder()
            .version(version)
            .signer()
            .approver()
            .controllers(&["bootstrapsigner"])
            .start();
        // With these alone on its PATH, kubeadm finds no init system, and leaves it to us to start the kubelet.
        fs::create_dir("/run/bin").unwrap();
        for (version, name) in [
            (version, "kubeadm"),
            (version, "kubelet"),
            (lab::KUBERNETES, "kubectl"),
        ] {
            std::os::unix::fs::symlink(kube_tool(version, name), Path::new("/run/bin").join(name))
                .unwrap();
        }
        let site = Self {
            _runtime: runtime,
            cluster,
        };

        let mut kubelet = Runtime::kubelet_config();
        kubelet["cgroupDriver"] = json!("cgroupfs");
        let api = "kubeadm.k8s.io/v1beta3";
        let config = [
            json!({"apiVersion": api, "kind": "ClusterConfiguration", "kubernetesVersion": version}),
            json!({
                "apiVersion": api,
                "kind": "InitConfiguration",
                "localAPIEndpoint": {"advertiseAddress": ADDRESS},
                "nodeRegistration": {"name": "cp"},
            }),
            kubelet,
        ];
        let config = site.cluster.scratch().write(
            "kubeadm.yaml",
            config.map(|part| format!("---\n{part}\n")).concat(),
        );
        let node = json!({"metadata": {"name": "cp", "labels": {"kubernetes.io/hostname": "cp"}}});
        site.cluster.post("/api/v1/nodes", &node);
        for phase in [["upload-config", "all"].as_slice(), &["bootstrap-token"]] {
            let mut kubeadm = site.command("kubeadm");
            kubeadm
                .args(["init", "phase"])
                .args(phase)
                .arg("--config")
                .arg(&config);
            run(
                kubeadm.arg("--kubeconfig").arg(site.cluster.kubeconfig()),
                "",
            );
        }
        site
    }

    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = lab::isolated(program);
        command
            .env("PATH", "/run/bin")
            .env("KUBECONFIG", self.cluster.kubeconfig())
            .env("HOME", "/run");
        command
    }

    /// Starts `kubeadm join` on a clean machine, and then its kubelet.
    pub(crate) fn join(&self, name: &str) -> (Process, Process) {
        (self.kubeadm(name), self.kubelet())
    }

    /// Returns when systemd would start the kubelet.
    pub(crate) fn kubeadm(&self, name: &str) -> Process {
        for folder in ["/etc/kubernetes", "/var/lib/kubelet"] {
            _ = fs::remove_dir_all(folder);
        }
        let line = run(
            self.command("kubeadm")
                .args(["token", "create", "--print-join-command"]),
            "",
        );
        let mut join = self.command("kubeadm");
        join.env_remove("KUBECONFIG")
            .args(line.split_whitespace().skip(1));
        let kubeadm = Process::spawn(
            "kubeadm",
            join.args(["--node-name", name, "--skip-phases=preflight"]),
        );
        kubeadm.wait_log("Starting the kubelet");
        kubeadm
    }

    /// `$KUBELET_KUBEADM_ARGS`.
    pub(crate) fn flags(&self) -> String {
        fs::read_to_string("/var/lib/kubelet/kubeadm-flags.env")
            .unwrap()
            .split('"')
            .nth(1)
            .unwrap()
            .into()
    }

    /// As kubeadm's systemd unit starts it.
    pub(crate) fn kubelet(&self) -> Process {
        let mut kubelet = self.command("kubelet");
        kubelet.args(self.flags().split_whitespace()).args([
            "--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf",
            "--kubeconfig=/etc/kubernetes/kubelet.conf",
            "--config=/var/lib/kubelet/config.yaml",
            // kubeadm drops an empty list from the configuration.
            "--enforce-node-allocatable=",
            &format!("--node-ip={ADDRESS}"),
        ]);
        Process::spawn("kubelet", &mut kubelet)
    }

    pub(crate) fn helm(&self, args: &[&str], input: &str) {
        run(
            self.cluster
                .tool("helm")
                .args(args)
                .args(["--namespace=csr-warden", "--no-hooks"]),
            input,
        );
    }

    /// Installs the chart with its defaults, and runs the controller under its account.
    pub(crate) fn enforce(&self, policy: &str, machines: &str) -> Warden {
        let values = json!({"policy": policy, "files": {"machines.yaml": machines}});
        let chart = concat!(env!("CARGO_MANIFEST_DIR"), "/manifests/chart");
        self.helm(
            &[
                "install",
                "csr-warden",
                chart,
                "--create-namespace",
                "--values=-",
            ],
            &values.to_string(),
        );
        let probe = Csr::bootstrap("probe").name(&"a".repeat(254)).new_object();
        until("admission to begin", || {
            !self
                .cluster
                .call("POST", &format!("{CSRS}?dryRun=All"), Some(&probe))
                .is_success()
        });
        let account = self
            .cluster
            .service_account_kubeconfig("csr-warden", "csr-warden");
        let warden = Warden::new(crate::BINARY, &self.cluster)
            .policy(policy)
            .file("machines.yaml", machines)
            .kubeconfig(account)
            .start();
        warden.wait_metric("csr_warden_enforced", &[], 2.0);
        warden
    }
}
