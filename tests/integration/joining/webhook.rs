//! The webhook, registered in a real API server.

use base64::prelude::{BASE64_STANDARD, Engine};
use lab::{Action, Ca, Port, Volume};

use super::*;

const REQUESTS: &str = "csr_warden_webhook_requests_total";

/// A mounted Secret, and where the webhook listens.
struct Site {
    secret: Volume,
    port: Port,
}

impl Site {
    fn new(ca: &Ca) -> Self {
        let site = Self {
            secret: Volume::default(),
            port: Port::claim(),
        };
        site.issue(ca);
        site
    }

    fn issue(&self, ca: &Ca) {
        let identity = ca.server(&["127.0.0.1"]);
        self.secret
            .update(&[("tls.crt", &identity.cert), ("tls.key", &identity.key)]);
    }

    fn serve(&self, warden: WardenBuilder) -> WardenBuilder {
        (warden.args(&["--webhook-listen", &self.port.address()]))
            .env("CSR_WARDEN_WEBHOOK_CERT", self.secret.join("tls.crt"))
            .env("CSR_WARDEN_WEBHOOK_KEY", self.secret.join("tls.key"))
    }

    fn url(&self) -> String {
        format!("https://{}/nodes", self.port.address())
    }

    /// One call on a new connection that trusts `ca` alone.
    fn call(&self, ca: &Ca, body: String) -> reqwest::Result<(u16, String)> {
        let ca = reqwest::Certificate::from_pem(ca.cert().as_bytes())?;
        let client = reqwest::blocking::Client::builder()
            .no_proxy()
            .tls_certs_only([ca])
            .build()?;
        let reply = client.post(self.url()).body(body).send()?;
        Ok((reply.status().as_u16(), reply.text()?))
    }

    /// The patch in the answer, which must allow.
    fn patch(&self, ca: &Ca, operation: &str, kind: &str) -> Option<Value> {
        let object = json!({"metadata": {"name": "ant"}, "spec": {}});
        let request =
            json!({"uid": "7", "operation": operation, "kind": {"kind": kind}, "object": object});
        let (_, answer) = self
            .call(ca, json!({"request": request}).to_string())
            .unwrap();
        let response = &serde_json::from_str::<Value>(&answer).unwrap()["response"];
        assert_eq!(
            (&response["uid"], &response["allowed"]),
            (&json!("7"), &json!(true))
        );
        Some(
            serde_json::from_slice(&BASE64_STANDARD.decode(response["patch"].as_str()?).unwrap())
                .unwrap(),
        )
    }
}

#[test]
fn a_node_is_created_with_its_taints_and_they_go_when_the_policy_drops_them() {
    let cluster = Cluster::start();
    let (site, proxy) = (Site::new(cluster.ca()), Proxy::start(&cluster));
    proxy.intercept(|call| {
        if writes_node(call) {
            Action::Fail(500)
        } else {
            Action::Forward
        }
    });
    let warden = site
        .serve(warden(&cluster, INGRESS))
        .kubeconfig(proxy.kubeconfig())
        .start();
    assert!(
        warden
            .wait_log("webhook listening")
            .contains(&site.port.address())
    );
    let hook = json!({
        "name": "nodes.csr-warden.io",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Fail",
        "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["nodes"]}],
        "clientConfig": {"url": site.url(), "caBundle": BASE64_STANDARD.encode(cluster.ca().cert())},
    });
    let hooks = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
    cluster.post(
        hooks,
        &json!({"metadata": {"name": "csr-warden"}, "webhooks": [hook]}),
    );
    let probe = json!({"metadata": {"name": "probe"}});
    lab::until("the webhook to be called", || {
        taints(&cluster.post("/api/v1/nodes?dryRun=All", &probe)) == [JOIN]
    });

    assert_eq!(
        taints(&register(&cluster, "ant", &[])),
        [STARTUP, JOIN, DEDICATED]
    );
    assert_eq!(
        taints(&register(
            &cluster,
            "bee",
            &[JOIN, DEDICATED, "own:NoSchedule"]
        )),
        [STARTUP, JOIN, DEDICATED, "own:NoSchedule"]
    );
    assert_eq!(taints(&register(&cluster, "stray", &[])), [JOIN]);
    let large = json!({"metadata": {"name": "cat", "annotations": {"note": "x".repeat(200_000)}}});
    assert_eq!(
        taints(&cluster.as_node("cat").post("/api/v1/nodes", &large)),
        [STARTUP, JOIN, DEDICATED]
    );

    // ant's agent lifts the startup taint before the controller has written anything.
    set_taints(&cluster, "ant", &[JOIN, DEDICATED]);
    proxy.intercept(|_| Action::Forward);
    assert_eq!(
        wait_taints(&cluster, "ant", &[DEDICATED])["metadata"]["labels"][ROLE],
        ""
    );
    wait_taints(&cluster, "bee", &[STARTUP, DEDICATED, "own:NoSchedule"]);

    warden.write("policy.yaml", &policy(""));
    wait_taints(&cluster, "ant", &[]);
    wait_taints(&cluster, "bee", &[STARTUP, "own:NoSchedule"]);
    cluster.delete(&path("bee"));
    assert_eq!(taints(&register(&cluster, "bee", &[])), [JOIN]);
    wait_taints(&cluster, "bee", &[]);
}

#[test]
fn the_webhook_answers_only_node_creation_bounds_its_input_and_reloads_its_certificate() {
    let (cluster, old, new) = (Cluster::start(), Ca::new(), Ca::new());
    let site = Site::new(&old);
    let running = site.serve(warden(&cluster, INGRESS)).start();
    let added = |patch: Value| taints(&json!({"spec": {"taints": patch[0]["value"]}}));
    assert_eq!(
        added(site.patch(&old, "CREATE", "Node").unwrap()),
        [STARTUP, JOIN, DEDICATED]
    );
    assert_eq!(
        (
            site.patch(&old, "UPDATE", "Node"),
            site.patch(&old, "CREATE", "Pod")
        ),
        (None, None)
    );
    for body in ["", "{}", "not JSON", &"[".repeat(100_000)] {
        assert_eq!(site.call(&old, body.into()).unwrap().0, 400);
    }
    // The server may close the connection before the client has sent it all.
    let oversized = site.call(
        &old,
        " ".repeat(csr_warden::text::limits::WEBHOOK_BODY_BYTES + 1),
    );
    assert!(
        oversized
            .as_ref()
            .map_or(true, |(status, _)| *status == 413),
        "{oversized:?}"
    );
    for (result, count) in [("tainted", 1.0), ("unchanged", 2.0), ("invalid", 5.0)] {
        running.wait_metric(REQUESTS, &[("result", result)], count);
    }
    let mut silent = std::net::TcpStream::connect(site.port.address()).unwrap();
    silent.set_read_timeout(Some(lab::PATIENCE)).unwrap();

    site.secret
        .update(&[("tls.crt", &new.server(&["127.0.0.1"]).cert)]);
    running.wait_log("bad webhook certificate");
    assert!(site.patch(&old, "CREATE", "Node").is_some());
    let refused = site.serve(warden(&cluster, INGRESS)).spawn();
    assert_eq!(refused.wait_exit().code(), Some(2));
    assert!(
        refused.log().contains("are not a certificate and its key"),
        "{}",
        refused.log()
    );
    site.issue(&new);
    running.wait_log("webhook certificate reloaded");
    assert!(site.patch(&new, "CREATE", "Node").is_some() && site.call(&old, "{}".into()).is_err());
    assert_eq!(std::io::Read::read(&mut silent, &mut [0]).unwrap(), 0);

    let site = Site::new(&old);
    let _dry = site
        .serve(warden(&cluster, INGRESS))
        .args(&["--dry-run"])
        .start();
    assert_eq!(site.patch(&old, "CREATE", "Node"), None);

    let (site, proxy) = (Site::new(&old), Proxy::start(&cluster));
    proxy.stall();
    let from_nodes =
        crate::unbounded(&policy(INGRESS).replace("file: {path: machines.yaml}", "nodes: {}"));
    let unready = site
        .serve(warden(&cluster, "").policy(&from_nodes))
        .kubeconfig(proxy.kubeconfig())
        .spawn();
    unready.wait_log("webhook listening");
    assert_eq!(added(site.patch(&old, "CREATE", "Node").unwrap()), [JOIN]);
}
