//! A running controller comes by new credentials, and shows when it has none.

use std::time::Duration;

use jiff::Timestamp;
use lab::{Volume, json};

use super::*;

const CSRS: [(&str, &str); 1] = [("resource", "certificatesigningrequests")];

#[test]
fn credentials_are_renewed_without_a_restart() {
    let cluster = Cluster::start();
    a_plugins_certificate_is_renewed_as_it_expires(&cluster);
    a_refused_token_is_replaced(&cluster);
}

fn plugin(cluster: &Cluster, files: &Volume) -> String {
    let script =
        r#"case "$KUBERNETES_EXEC_INFO" in *'"server":"https:'*) cat "$REPLY_FILE";; esac"#;
    let exec = json!({
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "sh",
        "args": ["-c", script],
        "env": [{"name": "REPLY_FILE", "value": files.join("reply")}],
        "provideClusterInfo": true,
    });
    kubeconfig(cluster, json!({"exec": exec}))
}

/// The first certificate's user may do nothing, which is a 403, so only its expiry brings the second.
fn a_plugins_certificate_is_renewed_as_it_expires(cluster: &Cluster) {
    let files = Volume::default();
    let issue = |group, seconds| {
        let (identity, end) = (
            cluster.ca().client("warden", group),
            Timestamp::now() + Duration::from_secs(seconds),
        );
        let status = json!({"clientCertificateData": identity.cert, "clientKeyData": identity.key, "expirationTimestamp": end});
        files.update(&[("reply", &json!({"status": status}).to_string())]);
    };
    issue("nobody", 4);
    files.update(&[("kubeconfig", &plugin(cluster, &files))]);
    let warden = warden(cluster).kubeconfig(files.join("kubeconfig")).start();
    warden.wait_log("(RBAC)");
    files.update(&[("reply", "s3cret")]);
    warden.wait_log("cannot renew the credentials");
    issue("system:masters", 3600);
    cluster.expect_approved(&cluster.submit(&sound()));
    assert!(!warden.log().contains("s3cret") && !warden.log().contains("PRIVATE KEY"));
}

fn a_refused_token_is_replaced(cluster: &Cluster) {
    let files = Volume::default();
    let from_plugin = |token: &str| {
        let reply = json!({"status": {"token": token}}).to_string();
        files.update(&[("reply", &reply), ("kubeconfig", &plugin(cluster, &files))]);
    };
    let inline = |token: &str| {
        files.update(&[("kubeconfig", &kubeconfig(cluster, json!({"token": token})))])
    };
    for give in [&from_plugin as &dyn Fn(&str), &inline] {
        give("revoked");
        let warden = warden(cluster).kubeconfig(files.join("kubeconfig")).start();
        warden.wait_log("(401)");
        assert_eq!(warden.metric(WATCH_UP, &CSRS), Some(0.0));
        give(cluster.token());
        cluster.expect_approved(&cluster.submit(&sound()));
        warden.wait_metric(WATCH_UP, &CSRS, 1.0);
    }
}
