//! A real kubelet joins, rotates, is revoked, and joins again as a reinstalled machine.

use std::fs;

use lab::{
    Api, CSRS, Cluster, Identity, Kubelet, Runtime, Sealed, Value, Warden, json, run, until,
    wait_for,
};

const ADDRESS: &str = "192.0.2.21";
const NODE: &str = "/api/v1/nodes/worker-1";
const POLICY: &str =
    "version: 1\nsources: {rack: {file: {path: machines.yaml}}}\nsigners: [serving, client]";
const MACHINES: &str =
    "machines: [{name: worker-1, addresses: [192.0.2.21]}, {name: lazy, addresses: [192.0.2.22]}]";
const CLIENT_CERTIFICATE: &str = "pki/kubelet-client-current.pem";

struct Site {
    warden: Warden,
    runtime: Runtime,
    cluster: Cluster,
}

impl Site {
    fn start(sealed: &Sealed, version: &str) -> Self {
        let cluster = Cluster::builder().version(version).signer().start();
        let values = json!({"policy": POLICY, "files": {"machines.yaml": MACHINES}});
        let chart = concat!(env!("CARGO_MANIFEST_DIR"), "/manifests/chart");
        let mut helm = cluster.tool("helm");
        helm.args([
            "install",
            "csr-warden",
            chart,
            "--namespace=csr-warden",
            "--create-namespace",
            "--no-hooks",
        ]);
        run(helm.arg("--values=-"), &values.to_string());
        let warden = Warden::new(crate::BINARY, &cluster)
            .policy(POLICY)
            .file("machines.yaml", MACHINES)
            .kubeconfig(cluster.service_account_kubeconfig("csr-warden", "csr-warden"))
            .args(&["--lease-namespace", "csr-warden"])
            .start();
        Self {
            warden,
            runtime: Runtime::start(sealed),
            cluster,
        }
    }

    fn kubelet(&self, token: &str) -> Kubelet {
        let kubelet = self.runtime.kubelet(&self.cluster, "worker-1", ADDRESS);
        let kubelet = kubelet.config("nodeStatusUpdateFrequency", json!("1s"));
        kubelet
            .config("nodeStatusReportFrequency", json!("1s"))
            .bootstrap(&self.cluster.bootstrap_kubeconfig(token))
            .start()
    }

    fn run(&self, args: &[&str]) -> (bool, String) {
        let mut command = lab::isolated(crate::BINARY);
        command.env("KUBECONFIG", self.cluster.kubeconfig());
        let output = command
            .env(
                "CSR_WARDEN_POLICY",
                self.warden.volume().join("policy.yaml"),
            )
            .args(args)
            .output()
            .unwrap();
        eprint!("{}", String::from_utf8_lossy(&output.stderr));
        (
            output.status.success(),
            String::from_utf8(output.stdout).unwrap(),
        )
    }

    /// One field of each row.
    fn certs(&self, args: &[&str], pointer: &str) -> Vec<String> {
        let rows: Vec<Value> =
            serde_json::from_str(&self.run(&[&["certs", "-o", "json"], args].concat()).1).unwrap();
        rows.iter()
            .map(|row| row.pointer(pointer).unwrap().as_str().unwrap().into())
            .collect()
    }

    /// A client with a copy of the kubelet's key.
    fn thief(&self, kubelet: &Kubelet) -> Api {
        let pem = fs::read_to_string(kubelet.root().join(CLIENT_CERTIFICATE)).unwrap();
        self.cluster.as_holder(&Identity {
            cert: pem,
            key: String::new(),
        })
    }

    fn wait_status_reports(&self) {
        let status =
            || wait_for("the Node", || self.cluster.find(NODE))["status"]["conditions"].take();
        let before = status();
        until("a status report", || status() != before);
    }

    /// Gives a way to ask for a token of a pod on the Node.
    fn add_pod(&self) -> impl Fn(&Api) -> u16 + use<> {
        let account = json!({"metadata": {"name": "default"}});
        self.cluster.call(
            "POST",
            "/api/v1/namespaces/default/serviceaccounts",
            Some(&account),
        );
        let spec = json!({"nodeName": "worker-1", "containers": [{"name": "app", "image": "app", "imagePullPolicy": "Never"}]});
        let pod = self.cluster.post(
            "/api/v1/namespaces/default/pods",
            &json!({"metadata": {"name": "app"}, "spec": spec}),
        );
        let bound = json!({"apiVersion": "v1", "kind": "Pod", "name": "app", "uid": pod["metadata"]["uid"]});
        let request = json!({"spec": {"boundObjectRef": bound}});
        move |who| {
            who.call(
                "POST",
                "/api/v1/namespaces/default/serviceaccounts/default/token",
                Some(&request),
            )
            .status
        }
    }
}

/// Gives the status of a token request with the stolen key once the machine has joined again.
fn whole_life(site: &Site) -> u16 {
    let kubelet = site.kubelet("abcdef");
    until("both certificates", || {
        site.certs(&[], "/signer") == ["client", "serving"]
    });
    let (first, root) = (site.thief(&kubelet), kubelet.root().to_owned());

    // It rotates at once when its certificate is near its end.
    drop(kubelet);
    let aging = site.cluster.ca().ending("worker-1", &[], 1);
    fs::write(root.join(CLIENT_CERTIFICATE), aging.cert + &aging.key).unwrap();
    let kubelet = site.kubelet("bcdefg");
    until("the rotation", || site.certs(&[], "/state") == ["valid"; 3]);
    kubelet.wait_log("Certificate rotation detected");
    site.wait_status_reports();
    let (rotated, token) = (site.thief(&kubelet), site.add_pod());
    until("the pod to be known", || token(&rotated) == 201);

    let (is_done, said) = site.run(&["revoke", "worker-1"]);
    assert!(is_done && said.contains("2 client certificates"), "{said}");
    assert!(said.contains("deleted Node worker-1 and 1 pod"), "{said}");
    wait_for("a refused Lease", || {
        kubelet
            .log()
            .lines()
            .find(|line| line.contains("lease") && line.contains("has been revoked"))
            .map(drop)
    });
    assert_eq!([&first, &rotated].map(&token), [403; 2]);
    assert_eq!(site.cluster.find(NODE), None);

    drop(kubelet);
    fs::remove_dir_all(root.join("pki")).unwrap();
    fs::remove_file(root.join("kubeconfig")).unwrap();
    site.cluster.delete(CSRS);
    let kubelet = site.kubelet("cdefgh");
    kubelet.wait_log("so its machine may not bootstrap");
    let is_old = site.cluster.version() == lab::OLD_KUBERNETES;
    assert_eq!(site.run(&["revoke", "worker-1", "--rejoin"]).0, !is_old);
    if is_old {
        assert!(site.run(&["revoke", "worker-1", "--rejoin", "--force"]).0);
    }
    site.wait_status_reports();
    until("the new certificates", || {
        site.certs(&[], "/state") == ["revoked", "superseded", "revoked", "valid", "valid"]
    });
    let token = site.add_pod();
    until("the new pod to be known", || {
        token(&site.thief(&kubelet)) == 201
    });

    let lazy = site
        .runtime
        .kubelet(&site.cluster, "lazy", "192.0.2.22")
        .config("serverTLSBootstrap", json!(false));
    let _lazy = lazy
        .credentials(
            &site
                .cluster
                .user_kubeconfig("system:node:lazy", "system:nodes"),
        )
        .start();
    until("the probes", || {
        site.certs(&["--probe"], "/probe/result") == ["untrusted", "verified"]
    });
    assert_eq!(
        site.certs(&["--probe", "worker-1"], "/approvedBy"),
        ["csr-warden"]
    );
    assert!(site.run(&["audit"]).0 && !site.run(&["certs", "--probe"]).0);
    assert_eq!(token(&first), token(&rotated));
    assert_eq!(
        site.run(&["revoke", "worker-1", "--superseded"]).0,
        site.cluster.version() == lab::KUBERNETES
    );
    token(&rotated)
}

#[test]
fn a_revoked_kubelet_can_write_nothing_and_its_key_stays_dead_when_the_machine_is_reinstalled() {
    lab::sealed(|sealed| assert_eq!(whole_life(&Site::start(sealed, lab::KUBERNETES)), 403));
}

#[test]
fn kubernetes_1_30_bars_a_revoked_kubelet_only_until_its_machine_joins_again() {
    lab::sealed(|sealed| assert_eq!(whole_life(&Site::start(sealed, lab::OLD_KUBERNETES)), 201));
}
