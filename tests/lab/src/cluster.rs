//! A real control plane on loopback.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::api::Api;
use crate::pki::{Ca, Identity};
use crate::port::Port;
use crate::process::{Process, Scratch, local, run};
use crate::tools::{KUBERNETES, kube_tool, tool};

pub struct ClusterBuilder {
    version: String,
    flags: Vec<String>,
    controllers: Vec<String>,
    scheduler: bool,
    unrestricted: bool,
}

/// etcd and kube-apiserver, with RBAC, NodeRestriction and bootstrap tokens.
///
/// It dereferences to an administrator's [`Api`].
pub struct Cluster {
    api: Api,
    ca: Ca,
    options: ClusterBuilder,
    api_server: Mutex<Option<Process>>,
    others: Vec<Process>,
    /// The API server's, then etcd's client and peer ports.
    ports: [Port; 3],
    scratch: Scratch,
}

impl ClusterBuilder {
    pub fn version(self, version: &str) -> Self {
        Self {
            version: version.into(),
            ..self
        }
    }

    /// One more flag for kube-apiserver. It wins over the lab's own.
    pub fn flag(mut self, flag: &str) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Runs these controllers of kube-controller-manager, such as `deployment` and `replicaset`.
    pub fn controllers(mut self, names: &[&str]) -> Self {
        self.controllers
            .extend(names.iter().map(ToString::to_string));
        self
    }

    /// Issues a certificate for each approved CSR.
    pub fn signer(self) -> Self {
        self.controllers(&["csrsigning"])
    }

    /// Runs the built-in approver, which acts once a binding grants `nodeclient` or `selfnodeclient`.
    pub fn approver(self) -> Self {
        self.controllers(&["csrapproving"])
    }

    pub fn scheduler(self) -> Self {
        Self {
            scheduler: true,
            ..self
        }
    }

    pub fn without_node_restriction(self) -> Self {
        Self {
            unrestricted: true,
            ..self
        }
    }

    pub fn start(self) -> Cluster {
        let (scratch, ca) = (Scratch::new(), Ca::new());
        let ports = [Port::claim(), Port::claim(), Port::claim()];
        let server = ca.server(&[
            "localhost",
            "127.0.0.1",
            "10.96.0.1",
            "kubernetes.default.svc",
        ]);
        let token = random_hex(16);
        scratch.write("ca.crt", ca.cert());
        scratch.write("ca.key", ca.key());
        scratch.write("api.crt", &server.cert);
        scratch.write("api.key", &server.key);
        let accounts = rcgen::KeyPair::generate().unwrap();
        scratch.write("accounts.key", accounts.serialize_pem());
        scratch.write("accounts.pub", accounts.public_key_pem());
        scratch.write("tokens.csv", format!("{token},admin,1,system:masters\n"));

        let api = Api::new(
            &format!("https://{}", ports[0].address()),
            &ca.cert(),
            &token,
        );
        let mut cluster = Cluster {
            api,
            ca,
            options: self,
            api_server: Mutex::default(),
            others: vec![],
            ports,
            scratch,
        };
        cluster.kubeconfig_for("admin", &token);
        cluster.start_etcd();
        cluster.start_api_server();
        cluster.bind("system:node-bootstrapper", "Group", "system:bootstrappers");
        // As Kubernetes shows that the token of `Csr::bootstrap` exists.
        let signed =
            json!({"metadata": {"name": "cluster-info"}, "data": {"jws-kubeconfig-abcdef": ""}});
        cluster.post("/api/v1/namespaces/kube-public/configmaps", &signed);
        cluster.start_controllers();
        cluster
    }
}

impl Cluster {
    pub fn builder() -> ClusterBuilder {
        ClusterBuilder {
            version: KUBERNETES.into(),
            flags: vec![],
            controllers: vec![],
            scheduler: false,
            unrestricted: false,
        }
    }

    /// Starts etcd and kube-apiserver alone.
    pub fn start() -> Self {
        Self::builder().start()
    }

    fn command(&self, program: &str) -> Command {
        let mut command = local(kube_tool(&self.options.version, program));
        // Collecting garbage less often takes a quarter off the CPU time of a start.
        command.current_dir(self.scratch.path()).env("GOGC", "400");
        // Or gigabytes of hostile CSRs would take five times their size, here and in etcd.
        command.env("GOMEMLIMIT", "7GiB");
        command
    }

    fn start_etcd(&mut self) {
        let [_, client, peer] = &self.ports;
        let mut etcd = self.command("etcd");
        etcd.args([
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            "--quota-backend-bytes=8589934592",
        ])
        .args([
            format!("--listen-client-urls=http://{}", client.address()),
            format!("--advertise-client-urls=http://{}", client.address()),
            format!("--listen-peer-urls=http://{}", peer.address()),
        ]);
        self.others.push(Process::spawn("etcd", &mut etcd));
    }

    fn start_controllers(&mut self) {
        let common = [
            "--kubeconfig=admin.kubeconfig",
            "--leader-elect=false",
            "--secure-port=0",
        ];
        if !self.options.controllers.is_empty() {
            let mut manager = self.command("kube-controller-manager");
            manager
                .args(common)
                .arg(format!(
                    "--controllers={}",
                    self.options.controllers.join(",")
                ))
                .args([
                    "--cluster-signing-cert-file=ca.crt",
                    "--cluster-signing-key-file=ca.key",
                    "--root-ca-file=ca.crt",
                    "--service-account-private-key-file=accounts.key",
                    "--flex-volume-plugin-dir=volume-plugins",
                ]);
            self.others
                .push(Process::spawn("kube-controller-manager", &mut manager));
        }
        if self.options.scheduler {
            self.others.push(Process::spawn(
                "kube-scheduler",
                self.command("kube-scheduler").args(common),
            ));
        }
    }

    /// Starts the API server, on the same port each time, and waits until it is ready.
    pub fn start_api_server(&self) {
        let mut command = self.command("kube-apiserver");
        command.arg(format!("--secure-port={}", self.port()));
        command
            .arg(format!("--etcd-servers=http://{}", self.ports[1].address()))
            .args([
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                "--service-cluster-ip-range=10.96.0.0/24",
                "--tls-cert-file=api.crt",
                "--tls-private-key-file=api.key",
                "--client-ca-file=ca.crt",
                "--token-auth-file=tokens.csv",
                "--enable-bootstrap-token-auth",
                "--authorization-mode=Node,RBAC",
                "--service-account-key-file=accounts.pub",
                "--service-account-signing-key-file=accounts.key",
                "--service-account-issuer=https://kubernetes.default.svc",
            ]);
        command.args(
            (!self.options.unrestricted).then_some("--enable-admission-plugins=NodeRestriction"),
        );
        let process = Process::spawn("kube-apiserver", command.args(&self.options.flags));
        let paths = [
            "/readyz",
            "/api/v1/namespaces/kube-public",
            "/api/v1/namespaces/default/services/kubernetes",
        ];
        process.wait_while_running("readiness", || {
            paths
                .iter()
                .all(|path| self.call("GET", path, None).is_success())
                .then_some(())
        });
        *self.api_server.lock().unwrap() = Some(process);
    }

    /// Kills the API server. etcd keeps its data.
    pub fn stop_api_server(&self) {
        self.api_server.lock().unwrap().take();
    }

    /// `STOP` makes the API server hang, and `CONT` ends that.
    pub fn signal_api_server(&self, signal: &str) {
        self.api_server
            .lock()
            .unwrap()
            .as_ref()
            .unwrap()
            .signal(signal);
    }

    /// What kube-controller-manager has logged, in a cluster that runs one. It is started right after etcd.
    pub fn controller_log(&self) -> String {
        self.others[1].log()
    }

    pub fn version(&self) -> &str {
        &self.options.version
    }

    pub fn port(&self) -> u16 {
        self.ports[0].number()
    }

    pub fn ca(&self) -> &Ca {
        &self.ca
    }

    /// The cluster's folder, for any file that should go when it does. The CA is `ca.crt` there.
    pub fn scratch(&self) -> &Scratch {
        &self.scratch
    }

    /// A client that shows this certificate.
    pub fn as_holder(&self, identity: &Identity) -> Api {
        Api::with_certificate(self.url(), &self.ca.cert(), identity)
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.scratch.join("admin.kubeconfig")
    }

    /// A kubeconfig with a bearer token.
    pub fn kubeconfig_for(&self, name: &str, token: &str) -> PathBuf {
        self.write_kubeconfig(name, json!({"token": token}))
    }

    /// A kubeconfig with a client certificate for this user and group.
    pub fn user_kubeconfig(&self, user: &str, group: &str) -> PathBuf {
        let identity = self.ca.client(user, group);
        let credentials = json!({
            "client-certificate-data": BASE64_STANDARD.encode(identity.cert),
            "client-key-data": BASE64_STANDARD.encode(identity.key),
        });
        self.write_kubeconfig(&user.replace(':', "-"), credentials)
    }

    /// A kubeconfig for a service account, which is created if need be.
    pub fn service_account_kubeconfig(&self, namespace: &str, name: &str) -> PathBuf {
        let accounts = format!("/api/v1/namespaces/{namespace}/serviceaccounts");
        if self.find(&format!("{accounts}/{name}")).is_none() {
            self.post(&accounts, &json!({"metadata": {"name": name}}));
        }
        let reply = self.post(&format!("{accounts}/{name}/token"), &json!({"spec": {}}));
        self.kubeconfig_for(
            &format!("{namespace}-{name}"),
            reply["status"]["token"].as_str().unwrap(),
        )
    }

    /// A kubeconfig with a new bootstrap token, as `kubeadm token create` makes it. `id` is six letters or digits.
    pub fn bootstrap_kubeconfig(&self, id: &str) -> PathBuf {
        let secret = random_hex(8);
        let token = json!({
            "metadata": {"name": format!("bootstrap-token-{id}")},
            "type": "bootstrap.kubernetes.io/token",
            "stringData": {
                "token-id": id,
                "token-secret": secret,
                "usage-bootstrap-authentication": "true",
                "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
            },
        });
        self.post("/api/v1/namespaces/kube-system/secrets", &token);
        self.kubeconfig_for(&format!("bootstrap-{id}"), &format!("{id}.{secret}"))
    }

    fn write_kubeconfig(&self, name: &str, user: Value) -> PathBuf {
        let ca = BASE64_STANDARD.encode(self.ca.cert());
        let server = json!({"server": self.url(), "certificate-authority-data": ca});
        self.scratch
            .write(&format!("{name}.kubeconfig"), kubeconfig(server, user))
    }

    /// A command for `kubectl`, `helm` or `kubeadm` that knows this cluster alone, as its administrator.
    pub fn tool(&self, name: &str) -> Command {
        let mut command = local(tool(name));
        command
            .env("KUBECONFIG", self.kubeconfig())
            .env("HOME", self.scratch.path());
        for variable in [
            "XDG_CACHE_HOME",
            "XDG_CONFIG_HOME",
            "XDG_DATA_HOME",
            "KUBERNETES_SERVICE_HOST",
        ] {
            command.env_remove(variable);
        }
        command
    }

    /// Runs kubectl, which must succeed, and returns what it printed.
    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        run(self.tool("kubectl").args(args), "")
    }

    /// Applies YAML or JSON documents.
    #[track_caller]
    pub fn apply(&self, manifests: &str) {
        run(
            self.tool("kubectl")
                .args(["apply", "--server-side", "--force-conflicts", "-f", "-"]),
            manifests,
        );
    }

    /// Applies files of CRDs, and waits until they are served.
    #[track_caller]
    pub fn install_crds(&self, files: &[impl AsRef<Path>]) {
        let texts: Vec<_> = files
            .iter()
            .map(|file| std::fs::read_to_string(file).unwrap())
            .collect();
        self.apply_crds(&texts.join("\n---\n"));
    }

    /// Applies the text of CRDs, and waits until they are served.
    #[track_caller]
    pub fn apply_crds(&self, manifests: &str) {
        self.apply(manifests);
        let established = |crd: &Value| {
            let mut conditions = crd["status"]["conditions"].as_array().into_iter().flatten();
            conditions.any(|condition| {
                condition["type"] == "Established" && condition["status"] == "True"
            })
        };
        crate::until("the CRDs to be established", || {
            self.list("/apis/apiextensions.k8s.io/v1/customresourcedefinitions")
                .iter()
                .all(established)
        });
    }
}

impl Deref for Cluster {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

pub(crate) fn kubeconfig(cluster: Value, user: Value) -> String {
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "lab", "user": user}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
    });
    config.to_string()
}

fn random_hex(bytes: usize) -> String {
    let mut random = vec![0; bytes];
    aws_lc_rs::rand::fill(&mut random).unwrap();
    random.iter().map(|byte| format!("{byte:02x}")).collect()
}
