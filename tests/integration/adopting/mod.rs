//! `audit`, `init`, completions, and the way over from kubelet-csr-approver.

mod audit;
mod completions;
mod crowd;
mod init;
mod migrating;

use std::path::{Path, PathBuf};

use lab::{Cluster, Value, json};

use crate::BINARY;

const NODES: &str = "/api/v1/nodes";

/// What one run of the binary did.
#[derive(Debug)]
struct Ran {
    status: i32,
    out: String,
    err: String,
}

impl Ran {
    fn of(kubeconfig: &Path, folder: &Path, args: &[&str]) -> Self {
        let mut command = lab::isolated(BINARY);
        let output = command
            .env("KUBECONFIG", kubeconfig)
            .current_dir(folder)
            .args(args)
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code().unwrap(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    #[track_caller]
    fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    fn says(self, phrases: &[&str]) -> Self {
        let all = format!("{}{}", self.out, self.err);
        phrases
            .iter()
            .for_each(|phrase| assert!(all.contains(phrase), "{phrase} is not in:\n{all}"));
        self
    }

    /// These fields of each item of one of a JSON report's lists, with spaces between them.
    fn rows(&self, list: &str, fields: &[&str]) -> Vec<String> {
        let report: Value = serde_json::from_str(&self.out).unwrap();
        let row = |item: &Value| {
            fields
                .iter()
                .map(|f| item[f].as_str().unwrap())
                .collect::<Vec<_>>()
                .join(" ")
        };
        report[list].as_array().unwrap().iter().map(row).collect()
    }

    fn failures(&self) -> Vec<String> {
        self.rows("failures", &["node", "signer", "verdict", "reason"])
    }

    fn items(&self, list: &str) -> Vec<String> {
        self.rows(list, &["kind", "subject"])
    }
}

/// A user with the read-only role that docs/adopting.md gives, and no other.
struct Reader<'a> {
    cluster: &'a Cluster,
    kubeconfig: PathBuf,
}

impl<'a> Reader<'a> {
    fn new(cluster: &'a Cluster) -> Self {
        let page = include_str!("../../../docs/adopting.md");
        cluster.apply(
            page.split("```yaml")
                .find(|block| block.contains("kind: ClusterRole"))
                .unwrap()
                .split("```")
                .next()
                .unwrap(),
        );
        cluster.bind("csr-warden-audit", "User", "auditor");
        let user = cluster.as_user("auditor", &["auditors"]);
        lab::until("the role to take effect", || {
            user.call("GET", NODES, None).is_success()
        });
        Self {
            cluster,
            kubeconfig: cluster.user_kubeconfig("auditor", "auditors"),
        }
    }

    /// Runs in the cluster's folder.
    fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&self.kubeconfig, self.cluster.scratch().path(), args)
    }

    /// `settings` follows a source of these machines.
    fn write(&self, machines: &str, settings: &str) {
        self.cluster
            .scratch()
            .write("machines.yaml", format!("machines: {machines}"));
        let policy =
            format!("version: 1\nsources:\n  rack: {{file: {{path: machines.yaml}}}}\n{settings}");
        self.cluster.scratch().write("policy.yaml", policy);
    }

    fn audit(&self, flags: &[&str]) -> Ran {
        self.run(&[&["audit", "--policy", "policy.yaml"], flags].concat())
    }

    fn report(&self) -> Ran {
        self.audit(&["-o", "json"])
    }
}

/// A Node that reports these: `TYPE=TEXT`, or else an `InternalIP` or a `Hostname` by its looks.
fn node(name: &str, reports: &[&str]) -> Value {
    let entry = |text: &&str| {
        let by_looks = if text.parse::<std::net::IpAddr>().is_ok() {
            "InternalIP"
        } else {
            "Hostname"
        };
        let (kind, address) = text.split_once('=').unwrap_or((by_looks, text));
        json!({"type": kind, "address": address})
    };
    let addresses: Vec<_> = reports.iter().map(entry).collect();
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": {"addresses": addresses}})
}

/// Makes these the cluster's only Nodes.
fn set_nodes(cluster: &Cluster, nodes: &[Value]) {
    cluster.delete(NODES);
    nodes.iter().for_each(|node| _ = cluster.post(NODES, node));
}
