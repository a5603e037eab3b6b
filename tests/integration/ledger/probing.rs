//! `certs --probe`, against TLS servers on loopback. tests/e2e has real kubelets.

use std::net::TcpListener;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::*;

/// Gives its port.
fn serve(address: &str, identity: &Identity) -> u16 {
    let (chain, key) = (
        CertificateDer::from_pem_slice(identity.cert.as_bytes()),
        PrivateKeyDer::from_pem_slice(identity.key.as_bytes()),
    );
    let config = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    )
    .with_safe_default_protocol_versions()
    .unwrap()
    .with_no_client_auth()
    .with_single_cert(vec![chain.unwrap()], key.unwrap());
    let (config, listener) = (
        Arc::new(config.unwrap()),
        TcpListener::bind((address, 0)).unwrap(),
    );
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            _ = rustls::ServerConnection::new(config.clone())
                .unwrap()
                .complete_io(&mut stream);
        }
    });
    port
}

#[test]
fn a_probe_says_what_each_kubelet_serves_and_calls_only_its_machines_addresses() {
    let cluster = Cluster::start();
    let site = Site {
        policy: cluster
            .scratch()
            .write("policy.yaml", crate::controller::policy("")),
        cluster,
    };
    let (ca, other_ca) = (site.ca(), lab::Ca::new());
    let (silent, bystander) = (
        TcpListener::bind("127.0.0.16:0").unwrap(),
        TcpListener::bind("127.0.0.99:0").unwrap(),
    );
    let port = |listener: &TcpListener| listener.local_addr().unwrap().port();
    let good = ca.ending("good", &["127.0.0.11"], 48);
    let nodes = [
        ("good", 11, serve("127.0.0.11", &good), "verified"),
        (
            "lapsed",
            12,
            serve("127.0.0.12", &ca.ending("lapsed", &["lapsed"], -1)),
            "expired",
        ),
        ("liar", 13, port(&bystander), "unreachable"),
        ("other", 14, serve("127.0.0.14", &good), "wrong-name"),
        (
            "self",
            15,
            serve("127.0.0.15", &other_ca.server(&["self"])),
            "untrusted",
        ),
        ("silent", 16, port(&silent), "unreachable"),
        ("stranger", 99, port(&bystander), "no-address"),
    ];
    let mut lines = Vec::new();
    for (name, host, port, _) in nodes {
        let addresses = [99, host]
            .map(|host| json!({"type": "InternalIP", "address": format!("127.0.0.{host}")}));
        let status =
            json!({"addresses": addresses, "daemonEndpoints": {"kubeletEndpoint": {"Port": port}}});
        site.post(
            "/api/v1/nodes",
            &json!({"metadata": {"name": name}, "status": status}),
        );
        // A machine's first address may be one on which nothing listens.
        lines.extend((host != 99).then(|| {
            format!("  - {{name: {name}, addresses: [127.0.1.{host}, 127.0.0.{host}]}}\n")
        }));
    }
    site.scratch()
        .write("machines.yaml", format!("machines:\n{}", lines.concat()));

    let (code, rows) = site.certs(&["--probe"]);
    let found = Vec::from_iter(
        rows.iter()
            .map(|row| [row["node"].clone(), row["probe"]["result"].clone()]),
    );
    assert_eq!(
        (code, found),
        (
            1,
            Vec::from(nodes.map(|(name, .., result)| [json!(name), json!(result)]))
        )
    );
    assert_eq!(rows[0]["sha256"], good.sha256());
    bystander.set_nonblocking(true).unwrap();
    assert!(
        bystander.accept().is_err(),
        "an address that only a kubelet reports was called"
    );

    let ran = site.run(&["certs", "--probe", "good"]);
    assert!(
        ran.code == 0 && ran.out.ends_with("ok: 1 of 1 kubelet verified\n"),
        "{ran:?}"
    );
    assert_eq!(
        site.certs(&["--probe", "good", "--expiring", "3d"]).1[0]["probe"]["result"],
        "expiring"
    );
    let ca_file = site.scratch().write("other.crt", other_ca.cert());
    assert_eq!(
        site.certs(&["--probe", "self", "--ca-file", ca_file.to_str().unwrap()])
            .0,
        0
    );
}
