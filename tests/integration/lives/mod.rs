//! Machines' whole lives, and the one property of revocation: through any order of joins, renewals, revocations,
//! evictions, lost or damaged records and restarts, no key from before a revocation gets a certificate or a write,
//! and no node that was not revoked is locked out.
//!
//! [`Play`] deals the steps and checks each against [`truth`], which has no code of the product's. It runs on two
//! stages: the decision and the ledger in memory, here, and real replicas on a real API server, in `chaos`.

mod host_key;
mod in_memory;
mod play;
mod truth;

use jiff::Timestamp;
use lab::{Csr, Identity};

pub(crate) use play::Play;

pub(crate) const MACHINES: [&str; 2] = ["ant", "bee"];
/// With `maxNodes: 1`, every record that may go does.
pub(crate) const POLICY: &str = "signers: [serving, client]
ledger: {maxNodes: 1}
rules: [{name: all, nodeNames: ['{name}', '{name}.vpn'], client: {attestation: [ssh]}}]
";

pub(crate) fn node_names(machine: &str) -> [String; 2] {
    [machine.into(), format!("{machine}.vpn")]
}

/// A request for a client certificate.
#[derive(Clone)]
pub(crate) struct Ask {
    pub node: String,
    pub csr: Csr,
    pub key: String,
    /// `None` for a bootstrap.
    pub with: Option<Identity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Command {
    Revoke,
    RevokeAndRejoin,
    Undo,
}

/// What happens to the stored ledger behind the controller's back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mishap {
    LoseRecords,
    LoseSet,
    LoseBoth,
    DamageRecords,
    MendRecords,
}

/// A cluster with csr-warden. A method that expects something panics if it does not come about.
pub(crate) trait Stage {
    fn now(&self) -> Timestamp;
    /// Lets two seconds pass, since Kubernetes' times are whole seconds.
    fn tick(&mut self);
    /// Lets months pass, if it can.
    fn age(&mut self) {}

    /// The inventory, as a machine file's list.
    fn list_machines(&mut self, machines: Vec<lab::Value>);
    fn register(&mut self, node: &str, provider_id: &str);
    fn delete_nodes(&mut self, machine: &str);
    /// A certificate from before there was a ledger.
    fn old_certificate(&mut self, node: &str) -> Identity;

    fn expect_issued(&mut self, ask: &Ask) -> Identity;
    /// It is denied, or admission refuses it.
    fn expect_denied(&mut self, ask: &Ask);
    fn expect_waiting(&mut self, ask: &Ask);
    /// Another approver is quicker. `None` if admission refuses the request.
    fn approve_elsewhere(&mut self, ask: &Ask) -> Option<Identity>;
    fn expect_writes(&mut self, node: &str, with: &Identity, may_write: bool);

    fn run(&mut self, command: Command, machine: &str);
    /// With `while_down`, no replica runs meanwhile, so none remembers what was there.
    fn suffer(&mut self, mishap: Mishap, machine: &str, while_down: bool);
    /// Waits until the machine's records have had their chance to be evicted.
    fn await_eviction(&mut self, machine: &str);
    fn restart(&mut self);
    /// As Kubernetes does after an hour.
    fn delete_requests(&mut self);
}
