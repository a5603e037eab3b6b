//! Reaching the API server as client-go does: credentials that change, proxies and throttling.

mod naming;
mod oidc;
mod proxies;
mod renewal;
mod throttling;

use lab::{Cluster, Csr, Value, Warden, WardenBuilder};

use crate::commands::{Desk, POLICY};

const WATCH_UP: &str = "csr_warden_watch_up";
const CHECK: &str = "check --policy policy.yaml --live --kubeconfig kubeconfig";

fn warden(cluster: &Cluster) -> WardenBuilder {
    Warden::new(crate::BINARY, cluster)
        .policy(POLICY)
        .file("machines.yaml", "machines: [{name: ant}]")
}

fn sound() -> Csr {
    Csr::serving("ant").dns("ant")
}

fn read(kubeconfig: std::path::PathBuf) -> Value {
    lab::yaml(&std::fs::read_to_string(kubeconfig).unwrap())
}

/// The administrator's kubeconfig, with another user.
fn kubeconfig(cluster: &Cluster, user: Value) -> String {
    let mut config = read(cluster.kubeconfig());
    config["users"][0]["user"] = user;
    config.to_string()
}

fn desk(kubeconfig: &str) -> Desk {
    Desk::new().with("kubeconfig", kubeconfig)
}
