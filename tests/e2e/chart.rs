//! Helm installs the chart, and a real kubelet runs the image.

use std::path::{Path, PathBuf};
use std::process::Command;

use lab::{
    Cluster, Csr, Kubelet, Runtime, Scratch, Sealed, Value, json, run, sealed, until, wait_for,
};

use crate::ROOT;

const NODE_IP: &str = "192.0.2.10";
const JOIN_TAINT: &str = "csr-warden.io/joining";
const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
const MACHINES: &str = "machines:\n  - {name: cp, addresses: [192.0.2.10]}\n";

/// One tainted control-plane node with no CNI, cluster DNS or Service routing.
struct Site {
    _kubelet: Kubelet,
    _runtime: Runtime,
    cluster: Cluster,
}

fn assemble(binary: &Path, name: &str, scratch: &Scratch) -> PathBuf {
    let archive = scratch.join("image.tar");
    run(
        Command::new(format!("{ROOT}/manifests/image/archive.sh"))
            .arg(binary)
            .arg(name)
            .arg(&archive),
        "",
    );
    archive
}

/// Imports the product's image, and a sandbox image: the same recipe around a program that only waits.
fn import_images(runtime: &Runtime) {
    let scratch = Scratch::new();
    let source = scratch.write("pause.rs", "fn main() { loop { std::thread::park() } }");
    run(
        Command::new("rustc")
            .arg(source)
            .arg("--out-dir")
            .arg(scratch.path()),
        "",
    );
    let product = concat!("localhost/csr-warden:", env!("CARGO_PKG_VERSION"));
    for (binary, name) in [
        (crate::BINARY.into(), product),
        (scratch.join("pause"), Runtime::SANDBOX_IMAGE),
    ] {
        runtime.import_image(&assemble(&binary, name, &scratch));
    }
}

impl Site {
    fn start(sealed: &Sealed) -> Self {
        let runtime = Runtime::start(sealed);
        import_images(&runtime);
        let cluster = Cluster::builder()
            .controllers(&[
                "deployment",
                "replicaset",
                "daemonset",
                "job",
                "garbagecollector",
                "endpointslice",
            ])
            .controllers(&["root-ca-cert-publisher"])
            .signer()
            .scheduler()
            // The API server then calls a Service's pods itself, in place of kube-proxy.
            .flag("--enable-aggregator-routing")
            // For `kubectl exec`, it calls the kubelet as the user lab-ca.
            .flag("--kubelet-client-certificate=ca.crt")
            .flag("--kubelet-client-key=ca.key")
            .flag("--kubelet-preferred-address-types=InternalIP")
            .start();
        cluster.bind("system:kubelet-api-admin", "User", "lab-ca");
        let taints = "--register-with-taints=node-role.kubernetes.io/control-plane:NoSchedule,\
                      node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule,csr-warden.io/joining:NoSchedule";
        let kubelet = runtime
            .kubelet(&cluster, "cp", NODE_IP)
            .credentials(&cluster.user_kubeconfig("system:node:cp", "system:nodes"))
            .config("syncFrequency", json!("2s"))
            .args(&[taints])
            .start();
        wait_for("the Node", || cluster.find("/api/v1/nodes/cp"));
        cluster.patch(
            "/api/v1/nodes/cp",
            &json!({"metadata": {"labels": {CONTROL_PLANE: ""}}}),
        );
        Self {
            _kubelet: kubelet,
            _runtime: runtime,
            cluster,
        }
    }

    #[track_caller]
    fn install(&self, values: Value) {
        run(&mut self.installing(values), "");
    }

    /// With the values that the manual gives for a cluster that is not up yet.
    fn installing(&self, mut values: Value) -> Command {
        values["hostNetwork"] = json!(true);
        values["apiServer"] = json!({"host": "127.0.0.1", "port": self.cluster.port()});
        let chart = format!("{ROOT}/manifests/chart");
        let mut helm = self.cluster.tool("helm");
        helm.args([
            "upgrade",
            "--install",
            "--create-namespace",
            "csr-warden",
            &chart,
        ]);
        helm.args(["--namespace=csr-warden", "--timeout=3m", "--values"]);
        helm.arg(
            self.cluster
                .scratch()
                .write("values.json", values.to_string()),
        );
        helm
    }

    /// Waits for a ready pod that has this argument, and has never restarted.
    #[track_caller]
    fn ready_pod(&self, argument: &str) -> Value {
        wait_for(&format!("a ready pod with {argument}"), || {
            self.cluster
                .list("/api/v1/namespaces/csr-warden/pods")
                .into_iter()
                .find(|pod| {
                    let (container, status) = (
                        &pod["spec"]["containers"][0],
                        &pod["status"]["containerStatuses"][0],
                    );
                    assert_eq!(
                        status["restartCount"].as_u64().unwrap_or(0),
                        0,
                        "the container ended"
                    );
                    status["ready"] == true
                        && container["args"]
                            .as_array()
                            .unwrap()
                            .contains(&json!(argument))
                })
        })
    }

    fn taints(node: &Value) -> Vec<String> {
        let taints = node["spec"]["taints"].as_array().into_iter().flatten();
        taints
            .map(|taint| taint["key"].as_str().unwrap().into())
            .collect()
    }

    fn has_taint(&self, node: &str, key: &str) -> bool {
        Self::taints(&self.cluster.get(&format!("/api/v1/nodes/{node}"))).contains(&key.into())
    }

    /// Waits until the API server reaches the webhook, then registers a Node and returns its first taints.
    #[track_caller]
    fn register(&self, name: &str) -> Vec<String> {
        let (kubelet, node) = (
            self.cluster.as_node(name),
            json!({"metadata": {"name": name}}),
        );
        until("the webhook to answer", || {
            Self::taints(&kubelet.post("/api/v1/nodes?dryRun=All", &node))
                .contains(&JOIN_TAINT.into())
        });
        Self::taints(&kubelet.post("/api/v1/nodes", &node))
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self
                .cluster
                .tool("kubectl")
                .args(["--namespace=csr-warden", "describe", "pods"])
                .status();
            let _ = Command::new("sh")
                .args(["-c", "tail -n 40 /var/log/pods/*/*/*.log"])
                .status();
        }
    }
}

#[test]
fn the_image_is_one_whole_layer_with_no_other_program() {
    let scratch = Scratch::new();
    let tar = |args: &[&str]| {
        run(
            Command::new("tar").current_dir(scratch.path()).args(args),
            "",
        )
    };
    tar(&[
        "-xf",
        assemble(crate::BINARY.as_ref(), "image:1", &scratch)
            .to_str()
            .unwrap(),
    ]);
    let blob = |entry: &Value| {
        format!(
            "blobs/{}",
            entry["digest"].as_str().unwrap().replace(':', "/")
        )
    };
    let read = |path: &str| lab::yaml(&std::fs::read_to_string(scratch.join(path)).unwrap());
    let manifest = read(&blob(&read("index.json")["manifests"][0]));
    assert_eq!(manifest["layers"].as_array().unwrap().len(), 1);
    assert_eq!(
        read(&blob(&manifest["config"]))["config"]["User"],
        "65532:65532"
    );

    let listing = tar(&["-tzf", &blob(&manifest["layers"][0])]);
    let files: Vec<_> = listing
        .lines()
        .filter(|path| !path.ends_with('/') && !path.contains(".so."))
        .collect();
    let wanted = [
        "./etc/ssl/certs/ca-certificates.crt",
        "./usr/bin/csr-warden",
        "./usr/share/doc/csr-warden/LICENSE",
    ];
    assert_eq!(files, wanted);
}

#[test]
fn the_pod_approves_its_own_node_reloads_its_policy_and_rolls_on_one_node() {
    sealed(|sealed| {
        let site = Site::start(sealed);
        let cluster = &site.cluster;
        site.install(json!({"files": {"machines.yaml": MACHINES}}));
        let pod = site.ready_pod("--log-level=info");
        let own = wait_for("the kubelet's serving request", || {
            cluster
                .list(lab::CSRS)
                .into_iter()
                .find(|csr| csr["spec"]["signerName"] == lab::SERVING)
        });
        cluster.expect_approved(own["metadata"]["name"].as_str().unwrap());

        let dog = cluster.submit(&Csr::serving("dog").ip("192.0.2.11"));
        cluster.expect_waiting(&dog, "UnknownMachine");
        let machines = format!("{MACHINES}  - {{name: dog, addresses: [192.0.2.11]}}\n");
        let mut values = json!({"files": {"machines.yaml": machines}});
        site.install(values.clone());
        cluster.expect_approved(&dog);
        assert_eq!(
            site.ready_pod("--log-level=info")["metadata"]["uid"],
            pod["metadata"]["uid"]
        );

        values["policy"] = json!("version: 1\nsources: {rack: {file: {path: machines.yaml}}}\n");
        let forged = cluster.submit(&Csr::serving("dog").dns("kubernetes.default"));
        cluster.expect_waiting(&forged, "ReservedIdentity");
        site.install(values.clone());
        cluster.expect_denied(&forged, "ReservedIdentity");

        // The second replica is pending for want of the node's ports, and must not hold up the rollout.
        values["log"] = json!({"level": "debug"});
        site.install(values);
        site.ready_pod("--log-level=debug");
        cluster.expect_approved(&cluster.submit(&Csr::serving("dog").ip("192.0.2.11")));
    });
}

#[test]
fn a_typo_fails_the_install_and_the_upgrade_and_the_runbook_needs_no_local_binary() {
    sealed(|sealed| {
        let site = Site::start(sealed);
        let cluster = &site.cluster;
        let values = |key: &str| {
            let policy = json!({"version": 1, "sources": {"rack": {"file": {"path": "machines.yaml"}}}, key: ["serving", "client"]});
            json!({"policy": policy, "files": {"machines.yaml": MACHINES}, "replicas": 1})
        };
        let installed = || cluster.find("/api/v1/namespaces/csr-warden/configmaps/csr-warden");
        let assert_typo_changes_nothing = || {
            let before = installed();
            let output = site.installing(values("singers")).output().unwrap();
            assert!(!output.status.success(), "{output:?}");
            assert_eq!(installed(), before);
            let pods = [
                "-n",
                "csr-warden",
                "describe",
                "pods",
                "-l",
                "app.kubernetes.io/component=validate",
            ];
            assert!(cluster.kubectl(&pods).contains("singers"));
        };
        assert_typo_changes_nothing();
        let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
        cluster.post(
            "/api/v1/nodes",
            &json!({"metadata": {"name": "forgotten"}, "status": status}),
        );
        let output = site.installing(values("signers")).output().unwrap();
        assert!(
            !output.status.success() && installed().is_none(),
            "{output:?}"
        );
        let said = cluster.kubectl(&["-n", "csr-warden", "describe", "pods"]);
        assert!(
            said.contains("without certificates: \"forgotten\""),
            "{said}"
        );
        cluster.delete("/api/v1/nodes/forgotten");
        site.install(values("signers"));
        site.ready_pod("--log-level=info");
        assert_typo_changes_nothing();

        let waiting = cluster.submit(&Csr::serving("dog").ip("192.0.2.11"));
        let commands = crate::runbook("kubectl -n csr-warden exec");
        let printed = |word: &str| {
            let line = commands.lines().find(|line| line.contains(word)).unwrap();
            let output = cluster
                .tool("kubectl")
                .args(line.split_whitespace().skip(1))
                .output()
                .unwrap();
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
        };
        until("exec to work", || printed(" check ").contains(&waiting));
        let audit = printed(" audit ");
        assert!(
            audit.contains("enforced: no other approver can decide serving or client"),
            "{audit}"
        );
        cluster.kubectl(&[
            "delete",
            "validatingadmissionpolicy,validatingadmissionpolicybinding",
            "csr-warden",
        ]);
        assert!(printed(" audit ").contains("enforcement is not in force for client requests"));
    });
}

#[test]
fn joining_taints_new_nodes_and_uninstalling_leaves_none_stuck() {
    sealed(|sealed| {
        let site = Site::start(sealed);
        let policy = "
version: 1
sources: {rack: {file: {path: machines.yaml}}}
rules:
  - {name: edge, match: {name: edge}, node: {taints: ['dedicated=ingress:NoSchedule']}}
  - {name: rest}
";
        let files = json!({"machines.yaml": format!("{MACHINES}  - {{name: edge}}\n")});
        let mut values = json!({"policy": policy, "files": files, "replicas": 1});
        site.install(values.clone());
        until("the pod's own node to be released", || {
            !site.has_taint("cp", JOIN_TAINT)
        });
        assert!(site.register("edge").contains(&"dedicated".into()));
        until("a known machine to be released", || {
            !site.has_taint("edge", JOIN_TAINT)
        });

        values["join"] = json!({"webhookHost": "127.0.0.1"});
        site.install(values);
        assert!(site.register("stranger").contains(&JOIN_TAINT.into()));
        site.cluster.wait_event("stranger", "UnknownMachine");
        assert!(site.has_taint("stranger", JOIN_TAINT));

        run(
            site.cluster.tool("helm").args([
                "uninstall",
                "csr-warden",
                "--namespace=csr-warden",
                "--timeout=3m",
            ]),
            "",
        );
        assert!(!site.has_taint("stranger", JOIN_TAINT));
        assert!(site.has_taint("edge", "dedicated"));
        let kinds = "clusterroles,clusterrolebindings,roles,rolebindings,mutatingwebhookconfigurations,jobs";
        until("nothing of the chart to be left", || {
            let selector = "--selector=app.kubernetes.io/name=csr-warden";
            site.cluster
                .kubectl(&["get", kinds, "--all-namespaces", selector, "--output=name"])
                .is_empty()
        });
    });
}
