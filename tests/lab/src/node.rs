//! A real container runtime and kubelet, sealed in private namespaces. Needs root.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::process::{LastWill, Process, Scratch, local, run};
use crate::tools::{KUBERNETES, OLD_KUBERNETES, kube_tool, tool};

const SEALED: &str = "CSR_WARDEN_LAB_SEALED";
const SOCKET: &str = "/run/containerd/containerd.sock";
/// The kubelet writes these settings, which no namespace covers. Files mounted over them protect the host's.
pub(crate) const KUBELET_SYSCTLS: [(&str, u32); 6] = [
    ("vm/overcommit_memory", 1),
    ("vm/panic_on_oom", 0),
    ("kernel/panic", 10),
    ("kernel/panic_on_oops", 1),
    ("kernel/keys/root_maxkeys", 1_000_000),
    ("kernel/keys/root_maxbytes", 25_000_000),
];

/// Proof that the test runs in its own namespaces.
pub struct Sealed(());

/// Runs the calling test again, alone, in new network, mount and process namespaces, and calls `test` there.
///
/// No packet can leave, and every process dies with the test. Call it first thing in a `#[test]`.
pub fn sealed(test: impl FnOnce(&Sealed)) {
    if let Some(passed) = env::var_os(SEALED) {
        run(Command::new("ip").args(["link", "set", "lo", "up"]), "");
        test(&Sealed(()));
        return fs::write(passed, "").unwrap();
    }
    assert_eq!(
        run(Command::new("id").arg("-u"), "").trim(),
        "0",
        "a real kubelet needs root"
    );
    // Nothing can be downloaded inside.
    for name in [
        "etcd",
        "kube-apiserver",
        "kube-controller-manager",
        "kube-scheduler",
        "kubelet",
        "kubeadm",
    ] {
        kube_tool(KUBERNETES, name);
        kube_tool(OLD_KUBERNETES, name);
    }
    for name in [
        "kubectl",
        "kube-proxy",
        "helm",
        "containerd",
        "ctr",
        "runc",
        "ip",
    ] {
        tool(name);
    }

    let scratch = Scratch::new();
    let name = std::thread::current()
        .name()
        .expect("not a test's thread")
        .to_owned();
    let log = fs::File::create(scratch.join("log")).unwrap();
    let mut child = local(tool("unshare"))
        .args([
            "--net",
            "--mount",
            "--pid",
            "--fork",
            "--mount-proc",
            "--kill-child",
        ])
        .arg(env::current_exe().unwrap())
        .args([&name, "--exact", "--nocapture", "--include-ignored"])
        .env(SEALED, scratch.join("passed"))
        .env("TMPDIR", scratch.path())
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .spawn()
        .unwrap();
    let will = LastWill::new(r#"kill -9 "$1""#, child.id().to_string());
    let status = child.wait().unwrap();
    drop(will);
    print!(
        "{}",
        String::from_utf8_lossy(&fs::read(scratch.join("log")).unwrap())
    );
    assert!(
        status.success() && scratch.join("passed").exists(),
        "{name} failed in its namespaces"
    );
}

/// containerd, with empty `/var/lib`, `/var/log` and `/run` of its own. One for each sealed test.
///
/// There is no CNI, so pods need `hostNetwork: true`. They also need an imported image named
/// [`Runtime::SANDBOX_IMAGE`], whose entry point runs until it is killed.
pub struct Runtime {
    process: Process,
    _scratch: Scratch,
}

impl Runtime {
    pub const SANDBOX_IMAGE: &str = "docker.io/lab/pause:1";

    pub fn start(_: &Sealed) -> Self {
        let scratch = Scratch::new();
        for (key, value) in KUBELET_SYSCTLS {
            let cover = scratch.write(key, format!("{value}\n"));
            run(
                Command::new("mount")
                    .arg("--bind")
                    .arg(cover)
                    .arg(format!("/proc/sys/{key}")),
                "",
            );
        }
        for folder in ["/var/lib", "/var/log", "/run"] {
            run(
                Command::new("mount").args(["-t", "tmpfs", "tmpfs", folder]),
                "",
            );
        }
        let config = format!(
            r#"version = 2
[plugins."io.containerd.internal.v1.opt"]
path = "/run/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{}"
restrict_oom_score_adj = true
cni.conf_dir = "/run/cni"
containerd.snapshotter = "native"
"#,
            Self::SANDBOX_IMAGE
        );
        let config = scratch.write("containerd.toml", config);
        let process = Process::spawn(
            "containerd",
            local(tool("containerd")).arg("--config").arg(config),
        );
        process.wait_log("containerd successfully booted");
        Self {
            process,
            _scratch: scratch,
        }
    }

    /// Hides `/etc` under a nearly empty folder, so that kubeadm can write there.
    pub fn cover_etc(&self) {
        fs::create_dir("/run/etc").unwrap();
        for name in ["passwd", "group", "ld.so.cache", "os-release"] {
            _ = fs::copy(format!("/etc/{name}"), format!("/run/etc/{name}"));
        }
        run(
            Command::new("mount").args(["--bind", "/run/etc", "/etc"]),
            "",
        );
    }

    /// What a kubelet needs in its KubeletConfiguration to run here.
    pub fn kubelet_config() -> Value {
        json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "serverTLSBootstrap": true,
            "rotateCertificates": true,
            "containerRuntimeEndpoint": format!("unix://{SOCKET}"),
            "volumePluginDir": "/var/lib/volume-plugins",
            "cgroupsPerQOS": false,
            "enforceNodeAllocatable": [],
            "evictionHard": {},
            "failSwapOn": false,
            "localStorageCapacityIsolation": false,
            "makeIPTablesUtilChains": false,
            "resolvConf": "",
        })
    }

    /// Loads an OCI or Docker archive.
    #[track_caller]
    pub fn import_image(&self, archive: &Path) {
        self.ctr(&[
            "images",
            "import",
            "--snapshotter",
            "native",
            archive.to_str().unwrap(),
        ]);
    }

    /// Runs `ctr` on the kubelet's images and containers.
    #[track_caller]
    pub fn ctr(&self, args: &[&str]) -> String {
        run(
            local(tool("ctr"))
                .args(["--address", SOCKET, "--namespace", "k8s.io"])
                .args(args),
            "",
        )
    }

    /// Prepares a kubelet with this `--hostname-override` and `--node-ip`. The address is added to loopback.
    pub fn kubelet(&self, cluster: &Cluster, name: &str, ip: &str) -> KubeletBuilder {
        run(
            Command::new("ip").args(["address", "replace", ip, "dev", "lo"]),
            "",
        );
        let root = PathBuf::from(format!("/var/lib/kubelet-{ip}"));
        fs::create_dir_all(&root).unwrap();
        let mut command = local(kube_tool(cluster.version(), "kubelet"));
        command.args([
            format!("--hostname-override={name}"),
            format!("--node-ip={ip}"),
        ]);
        for (flag, file) in [
            ("--config", "config.json"),
            ("--cert-dir", "pki"),
            ("--kubeconfig", "kubeconfig"),
        ] {
            command.arg(flag).arg(root.join(file));
        }
        command.arg("--root-dir").arg(&root);
        KubeletBuilder {
            command,
            config: Self::kubelet_config(),
            root,
        }
        .config("address", json!(ip))
        .config(
            "authentication",
            json!({"x509": {"clientCAFile": cluster.scratch().join("ca.crt")}}),
        )
        .config("healthzPort", json!(0))
    }
}

impl Deref for Runtime {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

pub struct KubeletBuilder {
    command: Command,
    config: Value,
    root: PathBuf,
}

impl KubeletBuilder {
    /// Joins with a kubeconfig from [`Cluster::bootstrap_kubeconfig`].
    pub fn bootstrap(mut self, kubeconfig: &Path) -> Self {
        self.command.arg("--bootstrap-kubeconfig").arg(kubeconfig);
        self
    }

    /// Starts with a client certificate from [`Cluster::user_kubeconfig`], as after `kubeadm init`.
    pub fn credentials(self, kubeconfig: &Path) -> Self {
        fs::copy(kubeconfig, self.root.join("kubeconfig")).unwrap();
        self
    }

    pub fn args(mut self, args: &[impl AsRef<std::ffi::OsStr>]) -> Self {
        self.command.args(args);
        self
    }

    /// Sets one field of the KubeletConfiguration.
    pub fn config(mut self, field: &str, value: Value) -> Self {
        self.config[field] = value;
        self
    }

    pub fn start(mut self) -> Kubelet {
        fs::write(self.root.join("config.json"), self.config.to_string()).unwrap();
        Kubelet {
            process: Process::spawn("kubelet", &mut self.command),
            root: self.root,
        }
    }
}

/// A running kubelet. It dereferences to its [`Process`], and serves on port 10250 of its address.
pub struct Kubelet {
    process: Process,
    root: PathBuf,
}

impl Kubelet {
    /// Its `--root-dir`, with certificates under `pki`.
    pub fn root(&self) -> &Path {
        &self.root
    }
}

impl Deref for Kubelet {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}
