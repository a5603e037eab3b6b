//! Machines that prove themselves, with OpenSSH's keys and a software TPM.

mod address;
mod enrolling;
mod kubelet;
mod misuse;
mod proofs;
mod surroundings;

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;

use lab::{
    CSRS, Cluster, Csr, HostKey, Process, Scratch, Tpm, Value, Verdict, Warden, WardenBuilder, json,
};

fn policy(client: &str) -> String {
    crate::controller::policy(&format!(
        "grace: 0s\nrules: [{{name: all, client: {{{client}}}}}]"
    ))
}

fn listing(machines: Value) -> String {
    json!({"machines": machines}).to_string()
}

/// A bootstrap that OpenSSH has signed.
fn signed(node: &str, key: &HostKey) -> Csr {
    let pem = Csr::bootstrap(node).pem();
    Csr::bootstrap(node)
        .with_pem(&pem)
        .proof(key.prove(&pem, 0, &[]))
}

/// The exit status, and all that it printed.
fn run(args: &[&str]) -> (i32, String) {
    let output = lab::isolated(crate::BINARY).args(args).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// A cluster with a signer, and the token that every machine and every thief has.
struct Site {
    cluster: Cluster,
    token: PathBuf,
}

impl Deref for Site {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

impl Site {
    fn start() -> Self {
        let cluster = Cluster::builder().signer().start();
        Self {
            token: cluster.bootstrap_kubeconfig("abcdef"),
            cluster,
        }
    }

    fn warden(&self, policy: &str, machines: &str) -> WardenBuilder {
        Warden::new(crate::BINARY, self)
            .policy(policy)
            .file("machines.yaml", machines)
    }

    fn folder(&self, node: &str) -> PathBuf {
        self.scratch().join(node).join("pki")
    }

    fn command(&self, node: &str, flags: &[&str]) -> Command {
        let mut enroll = lab::isolated(crate::BINARY);
        enroll
            .arg("enroll")
            .arg("--bootstrap-kubeconfig")
            .arg(&self.token)
            .args(flags);
        enroll.args([
            "--",
            "--hostname-override=overridden",
            "--hostname_override",
            &node.to_uppercase(),
        ]);
        enroll
            .arg("--cert-dir")
            .arg(self.folder(node))
            .arg("--kubeconfig")
            .arg(self.scratch().join("none"));
        enroll
    }

    fn spawn(&self, node: &str, flags: &[&str]) -> Process {
        Process::spawn("enroll", &mut self.command(node, flags))
    }

    /// Asserts its exit status, and gives what it printed.
    #[track_caller]
    fn enroll(&self, node: &str, flags: &[&str], status: i32) -> String {
        let enroll = self.spawn(node, flags);
        assert_eq!(enroll.wait_exit().code(), Some(status), "{}", enroll.log());
        enroll.log()
    }

    /// The one CSR with this reason, which is empty while it is pending.
    #[track_caller]
    fn request(&self, reason: &str) -> Value {
        let has_reason = |csr: &Value| {
            Verdict::of(csr)
                .map(|verdict| verdict.reason)
                .unwrap_or_default()
                == reason
        };
        let mut requests = lab::wait_for(&format!("a request with the reason {reason:?}"), || {
            Some(Vec::from_iter(
                self.list(CSRS).into_iter().filter(has_reason),
            ))
            .filter(|requests| !requests.is_empty())
        });
        assert_eq!(requests.len(), 1, "{requests:?}");
        requests.remove(0)
    }
}

fn name(csr: &Value) -> &str {
    csr["metadata"]["name"].as_str().unwrap()
}

fn proof_of(csr: &Value) -> Value {
    serde_json::from_str(
        csr["metadata"]["annotations"]["csr-warden.io/attestation"]
            .as_str()
            .unwrap(),
    )
    .unwrap()
}

fn pem_of(csr: &Value) -> String {
    let encoded = csr["spec"]["request"].as_str().unwrap();
    String::from_utf8(base64::Engine::decode(&base64::prelude::BASE64_STANDARD, encoded).unwrap())
        .unwrap()
}
