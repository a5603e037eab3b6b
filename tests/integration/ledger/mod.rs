//! The ledger, `certs` and `revoke`, against a real API server and signer.

mod late_news;
mod outages;
mod probing;
mod recording;
mod rejoining;
mod retention;
mod revoking;
mod room;
mod stored;
mod workloads;

use std::ops::Deref;
use std::path::PathBuf;

use lab::{Api, CSRS, Cluster, Csr, Identity, Value, Warden, WardenBuilder, json, until};

const IDENTITIES: &str = "/apis/csr-warden.io/v1/nodeidentities";
const SET: &str = "/apis/csr-warden.io/v1/namespaces/csr-warden/revocationsets/csr-warden";
const CERTIFICATES: &str = "csr_warden_certificates";
pub(crate) const CRDS: &str = include_str!("../../../manifests/chart/files/crds.yaml");
const ANT: &str = "  - {name: ant, addresses: [192.0.2.1], providerID: 'rack://1'}\n";
const BEE: &str = "  - {name: bee, addresses: [192.0.2.2]}\n";

fn machines(lines: &[&str]) -> String {
    format!("machines:\n{}", lines.concat())
}

fn policy(ledger: &str) -> String {
    crate::controller::policy(&format!(
        "ledger: {ledger}\nrules: [{{name: all, nodeNames: ['{{name}}', '{{name}}.vpn']}}]"
    ))
}

/// A cluster with a signer and the chart.
struct Site {
    cluster: Cluster,
    policy: PathBuf,
}

impl Deref for Site {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

/// What a command printed.
#[derive(Debug)]
struct Ran {
    code: i32,
    out: String,
    err: String,
}

impl Site {
    fn start() -> Self {
        Self::on(Cluster::builder().signer().start())
    }

    fn on(cluster: Cluster) -> Self {
        let site = Self {
            policy: cluster.scratch().write("policy.yaml", policy("{}")),
            cluster,
        };
        site.scratch().write("machines.yaml", machines(&[ANT, BEE]));
        site.install_crds();
        site.install(json!({}));
        until("the ledger to be served", || {
            site.call("GET", IDENTITIES, None).is_success()
        });
        site
    }

    /// Admission finds a new CRD within 30 s, and at once if it was there before the first admission policy.
    fn install_crds(&self) {
        self.apply_crds(CRDS);
        self.kubectl(&["label", "crd", "--all", "app.kubernetes.io/managed-by=Helm"]);
        let owner = [
            "meta.helm.sh/release-name=csr-warden",
            "meta.helm.sh/release-namespace=csr-warden",
        ];
        self.kubectl(&["annotate", "crd", "--all", owner[0], owner[1]]);
    }

    /// With the chart's defaults for all but these values, and with other approvers let in.
    fn install(&self, mut values: Value) {
        values["files"] = json!({"machines.yaml": machines(&[ANT])});
        if values["enforce"].is_null() {
            values["enforce"] = json!({"enabled": false});
        }
        if values["policy"].is_null() {
            values["policy"] = json!(crate::controller::policy(""));
        }
        crate::manifests::install(self, &values);
    }

    /// For a test of the decision, which sees no request that admission refuses.
    fn remove_admission(&self) {
        self.kubectl(&[
            "delete",
            "validatingadmissionpolicybinding",
            "csr-warden-revoked",
        ]);
    }

    /// Under the chart's access.
    fn warden(&self) -> WardenBuilder {
        Warden::new(crate::BINARY, self)
            .policy(&policy("{}"))
            .file("machines.yaml", &machines(&[ANT, BEE]))
            .kubeconfig(self.service_account_kubeconfig("csr-warden", "csr-warden"))
            .args(&[
                "--leader-elect",
                "--lease-namespace",
                "csr-warden",
                "--log-format",
                "json",
            ])
    }

    /// For the controller and the commands alike.
    fn list_machines(&self, warden: &Warden, lines: &[&str]) {
        self.scratch().write("machines.yaml", machines(lines));
        warden.write("machines.yaml", &machines(lines));
    }

    fn run(&self, args: &[&str]) -> Ran {
        let mut command = lab::isolated(crate::BINARY);
        command
            .env("KUBECONFIG", self.kubeconfig())
            .env("CSR_WARDEN_POLICY", &self.policy);
        let output = command.args(args).output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran {
            code: output.status.code().unwrap(),
            out,
            err,
        }
    }

    #[track_caller]
    fn revoke(&self, args: &[&str]) -> String {
        let ran = self.run(&[&["revoke"], args].concat());
        assert_eq!(ran.code, 0, "{ran:?}");
        ran.out
    }

    /// With no admission policy, `revoke` says that the node can still write.
    #[track_caller]
    fn revoke_for_verdicts(&self, args: &[&str]) -> String {
        let ran = self.run(&[&["revoke", "--keep-node"], args].concat());
        assert!(
            ran.code == 1 && ran.err.contains("still takes that node's writes"),
            "{ran:?}"
        );
        ran.out
    }

    #[track_caller]
    fn certs(&self, args: &[&str]) -> (i32, Vec<Value>) {
        let ran = self.run(&[&["certs", "-o", "json"], args].concat());
        (
            ran.code,
            serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{ran:?}")),
        )
    }

    /// Waits until the ledger has the certificate in this state.
    #[track_caller]
    fn wait_state(&self, identity: &Identity, state: &str) {
        let is_it = |row: &Value| row["sha256"] == identity.sha256() && row["state"] == state;
        until(&format!("a certificate to be {state}"), || {
            self.certs(&[]).1.iter().any(is_it)
        });
    }

    fn add_node(&self, name: &str) {
        self.post("/api/v1/nodes", &json!({"metadata": {"name": name}}));
    }

    /// Sends the request with a real certificate, or else as its requester, and waits for its own.
    #[track_caller]
    fn obtain(&self, with: Option<&Identity>, csr: Csr, approve: impl Fn(&str)) -> Identity {
        let (pem, key) = csr.pem_and_key();
        let csr = csr.with_pem(&pem);
        let name = with.map_or_else(
            || self.submit(&csr),
            |identity| ask(&self.as_holder(identity), &csr),
        );
        approve(&name);
        Identity {
            cert: self.wait_certificate(&name),
            key,
        }
    }

    #[track_caller]
    fn join(&self, node: &str) -> Identity {
        let identity = self.obtain(None, Csr::bootstrap(node), |_| {});
        self.add_node(node);
        identity
    }

    /// An administrator lets it in, since the controller would wait a minute after the last.
    #[track_caller]
    fn rejoin(&self, node: &str) -> Identity {
        next_second();
        self.obtain(None, Csr::bootstrap(node), |name| {
            drop(self.kubectl(&["certificate", "approve", name]))
        })
    }

    #[track_caller]
    fn renew(&self, node: &str, with: &Identity) -> Identity {
        self.obtain(Some(with), Csr::renewal(node), |_| {})
    }

    #[track_caller]
    fn expect_revoked(&self, node: &str, with: &Identity) -> String {
        self.expect_denied(
            &ask(&self.as_holder(with), &Csr::renewal(node)),
            "CertificateRevoked",
        )
        .message
    }
}

#[track_caller]
fn ask(who: &Api, csr: &Csr) -> String {
    who.post(CSRS, &csr.new_object())["metadata"]["name"]
        .as_str()
        .unwrap()
        .into()
}

/// Kubernetes' times are whole seconds.
fn next_second() {
    let second = jiff::Timestamp::now().as_second();
    until("the next second", || {
        jiff::Timestamp::now().as_second() > second
    });
}

/// Whether admission lets the holder write.
#[track_caller]
pub(crate) fn may_write(cluster: &Cluster, node: &str, with: &Identity) -> bool {
    let event = json!({"metadata": {"generateName": "e-"}, "involvedObject": {"kind": "Node", "name": node}});
    let reply = cluster.as_holder(with).call(
        "POST",
        "/api/v1/namespaces/default/events?dryRun=All",
        Some(&event),
    );
    assert!(
        reply.is_success() || reply.body.to_string().contains("has been revoked"),
        "{reply:?}"
    );
    reply.is_success()
}

/// Puts a certificate of the test's choice into an approved CSR.
fn sign(cluster: &Cluster, path: &str, identity: &Identity) {
    let encoded = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, &identity.cert);
    cluster.patch(
        &format!("{path}/status"),
        &json!({"status": {"certificate": encoded}}),
    );
}
