//! Real Kubernetes parts on loopback, for tests, the demo and benchmarks.
//!
//! Every call blocks, and panics with an explanation when it fails. Whatever is started stops when its
//! value is dropped or the calling process dies, and prints the end of its log if a test is failing.
//!
//! ```no_run
//! use lab::{Cluster, Csr, Warden};
//!
//! let cluster = Cluster::start();
//! let warden = Warden::new("target/debug/csr-warden", &cluster)
//!     .policy("version: 1\nsources: {rack: {file: {path: machines.yaml}}}")
//!     .file("machines.yaml", "machines: [{name: dog, addresses: [192.0.2.1]}]")
//!     .start();
//! let csr = cluster.submit(&Csr::serving("dog").ip("192.0.2.1"));
//! cluster.expect_approved(&csr);
//! warden.wait_metric("csr_warden_decisions_total", &[("verdict", "Approve")], 1.0);
//! ```

mod api;
mod clock;
mod cluster;
mod cluster_api;
mod csr;
mod dns;
mod machine_keys;
mod machines;
mod netbox;
mod node;
mod pki;
mod port;
mod process;
mod proxy;
pub mod release;
mod released;
mod responder;
mod tools;
mod verdict;
mod volume;
mod wait;
mod warden;

pub use api::{Api, Reply};
pub use clock::WallClock;
pub use cluster::{Cluster, ClusterBuilder};
pub use cluster_api::ClusterApi;
pub use csr::{CLIENT, Csr, Key, SERVING};
pub use dns::Dns;
pub use machine_keys::{HostKey, Tpm};
pub use machines::{KubeadmCluster, Machine, Network};
pub use netbox::NetBox;
pub use node::{Kubelet, KubeletBuilder, Runtime, Sealed, sealed};
pub use pki::{Ca, Identity};
pub use port::Port;
pub use process::{Process, Scratch, run};
pub use proxy::{Action, Call, Proxy};
pub use released::last_release;
pub use responder::{Answer, Responder, address_claim};
pub use serde_json::{Value, json};
pub use tools::{KUBERNETES, OLD_KUBERNETES, inventory_tool, kube_tool, tool};
pub use verdict::{CSRS, Event, Verdict};
pub use volume::Volume;
pub use wait::{PATIENCE, holds_for, until, wait_for, wait_for_within};
pub use warden::{Warden, WardenBuilder, isolated};

const PROJECT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// An HTTP client for servers on loopback: it uses no proxy and trusts no certificate.
pub fn http() -> reqwest::blocking::Client {
    reqwest::blocking::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .timeout(PATIENCE)
        .build()
        .unwrap()
}

/// Parses one YAML document.
#[track_caller]
pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("not YAML: {error}\n{text}"))
}

/// The folder of other projects' CRDs that `CSR_WARDEN_TEST_UPSTREAM_CRDS` names, if it is set.
pub fn upstream_crds() -> Option<std::path::PathBuf> {
    std::env::var_os("CSR_WARDEN_TEST_UPSTREAM_CRDS").map(Into::into)
}
