//! The running controller, against a real API server.

mod decisions;
mod dry_run;
mod late_bootstraps;
mod leader;
mod node_events;
mod other_approvers;
mod reload;
mod threats;
mod waiting;

use lab::{Cluster, Csr, Warden, WardenBuilder};

pub(crate) const DECISIONS: &str = "csr_warden_decisions_total";
pub(crate) const PENDING: &str = "csr_warden_pending_requests";

const MACHINES: &str = "\
machines:
  - {name: ant, addresses: [192.0.2.1]}
  - {name: bee, addresses: [192.0.2.2]}
";

/// A policy for both signers over `machines.yaml`, with more top-level keys.
pub(crate) fn policy(more: &str) -> String {
    format!(
        "version: 1\nsources: {{rack: {{file: {{path: machines.yaml}}}}}}\nsigners: [serving, client]\n{more}\n"
    )
}

/// A controller that knows the machines `ant` and `bee`.
fn warden(cluster: &Cluster, more_policy: &str) -> WardenBuilder {
    Warden::new(crate::BINARY, cluster)
        .policy(&policy(more_policy))
        .file("machines.yaml", MACHINES)
}

/// A request that passes.
fn sound() -> Csr {
    Csr::serving("ant").dns("ant").ip("192.0.2.1")
}

/// A request for another machine's address.
fn impostor() -> Csr {
    Csr::serving("bee").dns("bee").ip("192.0.2.1")
}
