//! Runs the csr-warden binary.

use std::ffi::OsStr;
use std::ops::Deref;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::clock::WallClock;
use crate::cluster::Cluster;
use crate::port::Port;
use crate::process::{Process, local};
use crate::volume::Volume;

/// A command for csr-warden that can find no cluster, cloud credentials, proxy or metadata service by itself.
pub fn isolated(binary: impl AsRef<OsStr>) -> Command {
    let mut command = local(binary);
    for (name, _) in std::env::vars_os() {
        if ["CSR_WARDEN_", "KUBERNETES_", "AWS_"]
            .iter()
            .any(|p| name.to_string_lossy().starts_with(p))
        {
            command.env_remove(name);
        }
    }
    command.env("AWS_EC2_METADATA_DISABLED", "true");
    command
        .env("HOME", "/nonexistent")
        .env("KUBECONFIG", "/nonexistent/kubeconfig");
    command
}

pub struct WardenBuilder {
    command: Command,
    volume: Volume,
    /// The flag for its file, and that file's name.
    main_file: [&'static str; 2],
}

/// A running `csr-warden run` or `hub`. It dereferences to its [`Process`], for the log and signals.
pub struct Warden {
    process: Process,
    volume: Volume,
    port: Port,
    client: reqwest::blocking::Client,
}

impl WardenBuilder {
    /// The text of `policy.yaml`.
    pub fn policy(self, text: &str) -> Self {
        self.file("policy.yaml", text)
    }

    /// A file beside the policy.
    pub fn file(self, name: &str, text: &str) -> Self {
        self.volume.update(&[(name, text)]);
        self
    }

    pub fn args(mut self, args: &[&str]) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn clock(mut self, clock: &WallClock) -> Self {
        clock.give_to(&mut self.command);
        self
    }

    /// Another kubeconfig than the administrator's.
    pub fn kubeconfig(self, path: impl AsRef<Path>) -> Self {
        self.env("KUBECONFIG", path.as_ref())
    }

    /// Starts it and waits for `/readyz`.
    #[track_caller]
    pub fn start(self) -> Warden {
        let warden = self.spawn();
        warden.wait_ready();
        warden
    }

    /// Starts it and does not wait.
    pub fn spawn(mut self) -> Warden {
        let port = Port::claim();
        let [flag, name] = self.main_file;
        self.command
            .arg(flag)
            .arg(self.volume.join(name))
            .args(["--listen", &port.address()]);
        let process = Process::spawn("csr-warden", &mut self.command);
        Warden {
            process,
            volume: self.volume,
            port,
            client: crate::http(),
        }
    }
}

impl Warden {
    /// Prepares a controller that reaches `cluster` as its administrator.
    #[expect(
        clippy::new_ret_no_self,
        reason = "`Warden::new(..).policy(..).start()` reads best"
    )]
    pub fn new(binary: impl AsRef<OsStr>, cluster: &Cluster) -> WardenBuilder {
        let mut command = isolated(binary);
        command.arg("run");
        WardenBuilder {
            command,
            volume: Volume::default(),
            main_file: ["--policy", "policy.yaml"],
        }
        .kubeconfig(cluster.kubeconfig())
    }

    /// Prepares a hub with these entries, which reaches `management` as its administrator.
    pub fn hub(binary: impl AsRef<OsStr>, management: &Cluster, clusters: &Value) -> WardenBuilder {
        let mut command = isolated(binary);
        command.arg("hub");
        WardenBuilder {
            command,
            volume: Volume::default(),
            main_file: ["--config", "hub.yaml"],
        }
        .kubeconfig(management.kubeconfig())
        .file(
            "hub.yaml",
            &json!({"version": 1, "clusters": clusters}).to_string(),
        )
    }

    /// The folder of `policy.yaml`.
    pub fn volume(&self) -> &Volume {
        &self.volume
    }

    /// Adds or replaces a file, as the kubelet does when a ConfigMap changes.
    pub fn write(&self, name: &str, text: &str) {
        self.volume.update(&[(name, text)]);
    }

    /// The `--listen` address.
    pub fn address(&self) -> String {
        self.port.address()
    }

    /// The status and body of a path, or `None` if nothing answers.
    pub fn get(&self, path: &str) -> Option<(u16, String)> {
        let reply = self
            .client
            .get(format!("http://{}{path}", self.address()))
            .send()
            .ok()?;
        Some((reply.status().as_u16(), reply.text().ok()?))
    }

    #[track_caller]
    pub fn wait_ready(&self) {
        self.wait_while_running("readiness", || {
            self.get("/readyz").filter(|(status, _)| *status == 200)
        });
    }

    /// The sum of the series of this name that have these labels, or `None` if there is none.
    pub fn metric(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let (_, page) = self.get("/metrics")?;
        let value = |line: &str| {
            let (series, value) = line.rsplit_once(' ')?;
            let (found, pairs) = series
                .trim_end_matches('}')
                .split_once('{')
                .unwrap_or((series, ""));
            let has = |(key, value): &(&str, &str)| {
                pairs.split(',').any(|p| p == format!("{key}={value:?}"))
            };
            (found == name && labels.iter().all(has)).then(|| value.parse::<f64>().unwrap())
        };
        page.lines().filter_map(value).reduce(|a, b| a + b)
    }

    /// Waits until [`Self::metric`] equals `wanted`.
    #[track_caller]
    pub fn wait_metric(&self, name: &str, labels: &[(&str, &str)], wanted: f64) {
        self.wait_while_running(&format!("{name}{labels:?} = {wanted}"), || {
            self.metric(name, labels).filter(|value| *value == wanted)
        });
    }

    /// Waits until [`Self::metric`] is above `floor`.
    #[track_caller]
    pub fn wait_metric_above(&self, name: &str, labels: &[(&str, &str)], floor: f64) {
        self.wait_while_running(&format!("{name}{labels:?} > {floor}"), || {
            self.metric(name, labels).filter(|value| *value > floor)
        });
    }
}

impl Deref for Warden {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}
