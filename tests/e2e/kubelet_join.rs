//! Real kubelets get their certificates, or are told why not.

use std::net::SocketAddr;

use lab::{CLIENT, CSRS, Cluster, Runtime, SERVING, Verdict, Warden};

const POLICY: &str = include_str!("../../policies/netbird-names.yaml");
const MACHINES: &str = include_str!("../../policies/netbird-names.machines.yaml");
const NAME: &str = "dog-cp-1.netbird.cloud";
const ADDRESS: &str = "203.0.113.10";

fn warden(cluster: &Cluster, policy: &str) -> Warden {
    Warden::new(crate::BINARY, cluster)
        .policy(policy)
        .file("netbird-names.machines.yaml", MACHINES)
        .start()
}

/// The verdicts on the CSRs that `user` sent to `signer`.
fn verdicts(cluster: &Cluster, user: &str, signer: &str) -> Vec<Verdict> {
    let csrs = cluster.list(CSRS);
    let theirs = csrs
        .iter()
        .filter(|csr| csr["spec"]["username"] == user && csr["spec"]["signerName"] == signer);
    theirs.filter_map(Verdict::of).collect()
}

#[track_caller]
fn assert_approved(cluster: &Cluster, user: &str, signer: &str) {
    let verdicts = verdicts(cluster, user, signer);
    assert!(!verdicts.is_empty(), "{user} got no verdict on {signer}");
    assert!(
        verdicts
            .iter()
            .all(|v| v.approved && v.reason == "MachineVerified"),
        "{verdicts:?}"
    );
}

/// Calls the kubelet at `ADDRESS` as `host`, trusting the cluster's CA alone.
fn call_kubelet(cluster: &Cluster, host: &str) -> reqwest::Result<String> {
    let admin = cluster.ca().client("admin", "system:masters");
    let client = reqwest::blocking::Client::builder()
        .no_proxy()
        .tls_certs_only([reqwest::Certificate::from_pem(
            cluster.ca().cert().as_bytes(),
        )?])
        .identity(reqwest::Identity::from_pem(
            (admin.cert + &admin.key).as_bytes(),
        )?)
        .resolve(host, SocketAddr::new(ADDRESS.parse().unwrap(), 10250))
        .build()?;
    client
        .get(format!("https://{host}:10250/healthz"))
        .send()?
        .error_for_status()?
        .text()
}

fn wait_for_node(cluster: &Cluster, name: &str) {
    lab::wait_for(&format!("Node {name}"), || {
        cluster.find(&format!("/api/v1/nodes/{name}"))
    });
}

#[test]
fn a_known_kubelet_joins_under_its_vpn_name_and_serves_tls_that_the_cluster_ca_verifies() {
    lab::sealed(|sealed| {
        let cluster = Cluster::builder().signer().start();
        let _warden = warden(&cluster, POLICY);
        let runtime = Runtime::start(sealed);
        let token = cluster.bootstrap_kubeconfig("abcdef");
        let _kubelet = runtime
            .kubelet(&cluster, NAME, ADDRESS)
            .bootstrap(&token)
            .start();

        wait_for_node(&cluster, NAME);
        assert_eq!(
            lab::wait_for("the kubelet's TLS", || call_kubelet(&cluster, NAME).ok()),
            "ok"
        );
        assert_eq!(call_kubelet(&cluster, ADDRESS).unwrap(), "ok");
        let error = call_kubelet(&cluster, "dog-worker-1.netbird.cloud").unwrap_err();
        assert!(
            format!("{error:?}").contains("NotValidForName"),
            "{error:?}"
        );
        assert_approved(&cluster, "system:bootstrap:abcdef", CLIENT);
        assert_approved(&cluster, &format!("system:node:{NAME}"), SERVING);
    });
}

#[test]
fn an_unknown_kubelet_is_denied_logs_why_and_joins_once_it_is_listed() {
    lab::sealed(|sealed| {
        let cluster = Cluster::builder().signer().start();
        let warden = warden(&cluster, &POLICY.replace("grace: 5m", "grace: 2s"));
        let runtime = Runtime::start(sealed);
        let token = cluster.bootstrap_kubeconfig("abcdef");
        let kubelet = runtime
            .kubelet(&cluster, "stray", "203.0.113.99")
            .bootstrap(&token)
            .start();

        let line = kubelet.wait_log("UnknownMachine");
        assert!(
            line.contains("denied")
                && line.contains("stray")
                && line.contains("matches no machine"),
            "{line}"
        );
        assert!(cluster.list("/api/v1/nodes").is_empty());
        assert!(
            verdicts(&cluster, "system:bootstrap:abcdef", CLIENT)
                .iter()
                .all(|verdict| !verdict.approved)
        );

        warden.write(
            "netbird-names.machines.yaml",
            &format!("{MACHINES}  - name: stray\n"),
        );
        wait_for_node(&cluster, "stray");
    });
}

/// The override is set where kubeadm does not see it, so the kubelet starts with a short-name certificate.
#[test]
fn a_kubelet_with_a_short_name_certificate_takes_its_fqdn_on_kubernetes_1_30_only_if_the_rule_allows()
 {
    lab::sealed(|sealed| {
        let cluster = Cluster::builder()
            .version(lab::OLD_KUBERNETES)
            .signer()
            .start();
        let warden = warden(&cluster, &POLICY.replace("rename: true", "rename: false"));
        let runtime = Runtime::start(sealed);
        let short = cluster.user_kubeconfig("system:node:dog-cp-1", "system:nodes");
        let _kubelet = runtime
            .kubelet(&cluster, NAME, ADDRESS)
            .credentials(&short)
            .start();

        warden.wait_metric_above(
            "csr_warden_pending_requests",
            &[("reason", "RenameNotAllowed")],
            0.0,
        );
        assert!(cluster.list("/api/v1/nodes").is_empty());

        warden.write("policy.yaml", POLICY);
        wait_for_node(&cluster, NAME);
        assert_approved(&cluster, "system:node:dog-cp-1", CLIENT);
        assert_eq!(
            lab::wait_for("the kubelet's TLS", || call_kubelet(&cluster, NAME).ok()),
            "ok"
        );
    });
}
