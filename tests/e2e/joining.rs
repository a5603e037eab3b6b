//! A real kubelet joins, and the real scheduler finds no moment to put an ordinary pod on it.

use base64::prelude::{BASE64_STANDARD, Engine};
use lab::{Action, Cluster, Port, Proxy, Runtime, Value, Warden, WardenBuilder, json};

const NODE: &str = "/api/v1/nodes/edge";
const PODS: &str = "/api/v1/namespaces/default/pods";
const ADDRESS: &str = "203.0.113.10";
const JOIN: &str = "csr-warden.io/joining";
const POLICY: &str = "\
version: 1
sources: {rack: {file: {path: machines.yaml}}}
signers: [serving, client]
rules:
  - name: ingress
    node: {labels: {node-role.kubernetes.io/ingress: ''}, taints: ['dedicated=ingress:NoSchedule']}
";

fn warden(cluster: &Cluster, policy: &str, proxy: &Proxy) -> WardenBuilder {
    let machines = format!("machines: [{{name: edge, addresses: [{ADDRESS}]}}]");
    Warden::new(crate::BINARY, cluster)
        .policy(policy)
        .file("machines.yaml", &machines)
        .kubeconfig(proxy.kubeconfig())
}

fn has_taint(node: &Value, key: &str) -> bool {
    node["spec"]["taints"]
        .as_array()
        .into_iter()
        .flatten()
        .any(|taint| taint["key"] == key)
}

/// Starts the controller with its webhook, registered as the chart does it.
fn with_webhook(cluster: &Cluster, warden: WardenBuilder, port: &Port) -> Warden {
    let identity = cluster.ca().server(&["127.0.0.1"]);
    let warden = (warden.args(&["--webhook-listen", &port.address()]))
        .env(
            "CSR_WARDEN_WEBHOOK_CERT",
            cluster.scratch().write("tls.crt", identity.cert),
        )
        .env(
            "CSR_WARDEN_WEBHOOK_KEY",
            cluster.scratch().write("tls.key", identity.key),
        )
        .start();
    let hook = json!({
        "name": "nodes.csr-warden.io",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
        "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["nodes"]}],
        "clientConfig": {"url": format!("https://{}/nodes", port.address()), "caBundle": BASE64_STANDARD.encode(cluster.ca().cert())},
    });
    let hooks = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
    cluster.post(
        hooks,
        &json!({"metadata": {"name": "csr-warden"}, "webhooks": [hook]}),
    );
    let probe = json!({"metadata": {"name": "probe"}});
    lab::until("the webhook to be called", || {
        has_taint(&cluster.post("/api/v1/nodes?dryRun=All", &probe), JOIN)
    });
    warden
}

/// With no CNI the Node never becomes Ready, so every pod here tolerates that.
fn create_pod(cluster: &Cluster, name: &str, tolerated: &[&str]) {
    let keys = tolerated.iter().chain(&["node.kubernetes.io/not-ready"]);
    let tolerations: Vec<_> = keys
        .map(|key| json!({"key": key, "operator": "Exists"}))
        .collect();
    let spec = json!({"tolerations": tolerations, "containers": [{"name": "app", "image": Runtime::SANDBOX_IMAGE}]});
    cluster.post(PODS, &json!({"metadata": {"name": name}, "spec": spec}));
}

fn is_bound(cluster: &Cluster, pod: &str) -> bool {
    cluster.get(&format!("{PODS}/{pod}"))["spec"]["nodeName"] == "edge"
}

/// Whether a new ordinary pod is bound, once the scheduler has judged it against the Node.
fn takes_ordinary_pod(cluster: &Cluster, name: &str) -> bool {
    create_pod(cluster, name, &[]);
    lab::wait_for("the scheduler's verdict", || {
        let pod = cluster.get(&format!("{PODS}/{name}"));
        let refused = pod["status"]["conditions"]
            .to_string()
            .contains("untolerated taint");
        Some(pod["spec"]["nodeName"] == "edge").filter(|bound| *bound || refused)
    })
}

/// The controller's writes to Nodes fail at first, so the gap that the webhook closes is as wide as need be.
fn an_ordinary_pod_reaches_a_joining_node(sealed: &lab::Sealed, webhook: bool) -> bool {
    let cluster = Cluster::builder()
        .signer()
        .scheduler()
        .flag("--disable-admission-plugins=ServiceAccount")
        .start();
    let (proxy, port) = (Proxy::start(&cluster), Port::claim());
    proxy.intercept(|call| {
        if call.path.starts_with(NODE) {
            Action::Fail(500)
        } else {
            Action::Forward
        }
    });
    let warden = warden(&cluster, POLICY, &proxy);
    let _warden = if webhook {
        with_webhook(&cluster, warden, &port)
    } else {
        warden.start()
    };
    create_pod(&cluster, "waiting", &[]);
    create_pod(&cluster, "tolerates-all", &["dedicated", JOIN]);

    let runtime = Runtime::start(sealed);
    let _kubelet = runtime
        .kubelet(&cluster, "edge", ADDRESS)
        .bootstrap(&cluster.bootstrap_kubeconfig("abcdef"))
        .start();
    lab::until("the scheduler to see the Node", || {
        is_bound(&cluster, "tolerates-all")
    });
    let during = takes_ordinary_pod(&cluster, "during");

    create_pod(&cluster, "ingress", &["dedicated"]);
    proxy.intercept(|_| Action::Forward);
    lab::until("the role label", || {
        cluster.get(NODE)["metadata"]["labels"]["node-role.kubernetes.io/ingress"] == ""
    });
    lab::until("the ingress pod to be bound", || {
        is_bound(&cluster, "ingress")
    });
    during || takes_ordinary_pod(&cluster, "after") || is_bound(&cluster, "waiting")
}

#[test]
fn with_the_webhook_no_ordinary_pod_reaches_a_dedicated_node() {
    lab::sealed(|sealed| assert!(!an_ordinary_pod_reaches_a_joining_node(sealed, true)));
}

#[test]
fn without_the_webhook_an_ordinary_pod_does() {
    lab::sealed(|sealed| assert!(an_ordinary_pod_reaches_a_joining_node(sealed, false)));
}

#[test]
fn the_join_taint_is_lifted_when_a_real_kubelet_has_its_serving_certificate() {
    lab::sealed(|sealed| {
        let cluster = Cluster::builder().signer().start();
        let (proxy, port) = (Proxy::start(&cluster), Port::claim());
        let policy = format!("{POLICY}join: {{waitForServingCertificate: true}}");
        let warden =
            warden(&cluster, &policy, &proxy).file("machines.yaml", "machines: [{name: edge}]");
        let warden = with_webhook(&cluster, warden, &port);
        let runtime = Runtime::start(sealed);
        let kubelet = runtime
            .kubelet(&cluster, "edge", ADDRESS)
            .bootstrap(&cluster.bootstrap_kubeconfig("abcdef"))
            .start();

        // The machine lacks its address, so the request waits.
        warden.wait_metric_above(
            "csr_warden_pending_requests",
            &[("reason", "AddressNotAllowed")],
            0.0,
        );
        cluster.wait_event("edge", "AwaitingCertificate");
        let certificate = kubelet.root().join("pki/kubelet-server-current.pem");
        assert!(has_taint(&cluster.get(NODE), JOIN) && !certificate.exists());

        warden.write(
            "machines.yaml",
            &format!("machines: [{{name: edge, addresses: [{ADDRESS}]}}]"),
        );
        lab::until("the join taint to go", || {
            !has_taint(&cluster.get(NODE), JOIN)
        });
        let is_issued = |csr: &Value| {
            csr["spec"]["signerName"] == lab::SERVING && csr["status"]["certificate"].is_string()
        };
        assert!(cluster.list(lab::CSRS).iter().any(is_issued));
        lab::until("the kubelet to store it", || certificate.exists());
        assert!(has_taint(&cluster.get(NODE), "dedicated"));
    });
}

/// It takes the two minutes that the controller gives a kubelet to ask.
#[test]
fn a_node_made_again_whose_kubelet_still_has_its_certificate_is_not_held_for_ever() {
    lab::sealed(|sealed| {
        let cluster = Cluster::builder().signer().start();
        let (proxy, port) = (Proxy::start(&cluster), Port::claim());
        let policy = format!("{POLICY}join: {{waitForServingCertificate: true}}");
        let _warden = with_webhook(&cluster, warden(&cluster, &policy, &proxy), &port);
        let runtime = Runtime::start(sealed);
        // Any network configuration makes the Node Ready.
        std::fs::create_dir_all("/run/cni").unwrap();
        let network =
            json!({"cniVersion": "0.3.1", "name": "lab", "plugins": [{"type": "loopback"}]});
        std::fs::write("/run/cni/lab.conflist", network.to_string()).unwrap();
        let token = cluster.bootstrap_kubeconfig("abcdef");
        let start = || {
            runtime
                .kubelet(&cluster, "edge", ADDRESS)
                .bootstrap(&token)
                .start()
        };

        let kubelet = start();
        lab::until("the certificate", || {
            kubelet
                .root()
                .join("pki/kubelet-server-current.pem")
                .exists()
        });
        drop(kubelet);
        let requests = cluster.list(lab::CSRS).len();
        cluster.delete(NODE);
        let _kubelet = start();

        cluster.wait_event("edge", "AwaitingCertificate");
        let is_lifted = || cluster.find(NODE).filter(|node| !has_taint(node, JOIN));
        lab::wait_for_within("the join taint to go", lab::PATIENCE * 3, is_lifted);
        cluster.wait_event("edge", "NoCertificateRequested");
        assert_eq!(cluster.list(lab::CSRS).len(), requests);
    });
}
