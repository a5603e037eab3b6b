//! Writes a revocation, or its undo, to the NodeIdentity of each of a machine's names.

use jiff::Timestamp;
use kube::Client;

use super::again_on_conflict;
use super::names::{Known, Machine};
use crate::cli::output;
use crate::cluster::{CallError, IdentityObject, NewFields, bounded};
use crate::ledger::{Identity, Order, Unreadable};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    Revoke,
    RevokeSuperseded,
    Undo,
}

pub(super) struct Change {
    pub node: String,
    pub before: Identity,
    pub after: Identity,
}

impl Change {
    pub(super) fn is_made(&self) -> bool {
        self.before.revocations != self.after.revocations
    }

    pub(super) fn revoked_at(&self) -> Option<Timestamp> {
        self.after.revocations.last().map(|last| last.at)
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("cannot change NodeIdentity {0}: {1}")]
    Call(String, CallError),
    #[error(
        "cannot change NodeIdentity {0}: {1}\n  hint: the cluster's CRDs are older than this command; upgrade the chart"
    )]
    OldCrds(String, CallError),
    #[error(
        "NodeIdentity {0} cannot be read: {1}\n  hint: mend it with `kubectl edit nodeidentity {0}`, or delete it, and \
         run this again"
    )]
    Unreadable(String, Unreadable),
}

/// One command's work on each record.
struct Edit<'a> {
    client: &'a Client,
    known: &'a Known,
    machine: &'a Machine,
    action: Action,
    order: Order,
    /// The time of the revocation that an undo takes back. One command gives all its names the same.
    to_undo: Option<Timestamp>,
    dry_run: bool,
}

pub(super) async fn change(
    client: &Client,
    known: &Known,
    machine: &Machine,
    action: Action,
    mut order: Order,
    dry_run: bool,
) -> Result<Vec<Change>, Error> {
    let mut to_undo = None;
    for node in &machine.node_names {
        let identity = with_lost_revocation(
            known.identities.get(node).cloned().unwrap_or_default(),
            node,
            known,
        );
        to_undo = to_undo.or(identity.revocations.last().map(|last| last.at));
        if action != Action::Undo {
            order.at = identity.next_revocation_time(order.at);
        }
    }
    let edit = Edit {
        client,
        known,
        machine,
        action,
        order,
        to_undo,
        dry_run,
    };
    let mut changes = Vec::new();
    for node in &machine.node_names {
        match again_on_conflict(|| edit.apply(node)).await {
            Ok(Ok(change)) => changes.push(change),
            Ok(Err(unreadable)) => return Err(Error::Unreadable(node.clone(), unreadable)),
            Err(error) if error.message.contains("unknown field") => {
                return Err(Error::OldCrds(node.clone(), error));
            }
            Err(error) => return Err(Error::Call(node.clone(), error)),
        }
    }
    Ok(changes)
}

/// A node name of the machine at which an undo would take back a revocation whose past is lost.
pub(super) fn would_undo_a_partial<'a>(known: &Known, machine: &'a Machine) -> Option<&'a String> {
    let partials =
        |identity: &Identity| identity.revocations.iter().filter(|it| it.partial).count();
    // A record that cannot be read still has its past, and gets an error of its own.
    let mut readable = machine
        .node_names
        .iter()
        .filter(|node| !known.unreadable.contains(*node));
    readable.find(|node| {
        let stored = known.identities.get(*node).cloned().unwrap_or_default();
        let before = with_lost_revocation(stored, node, known);
        let mut after = before.clone();
        after.undo(&Order::default());
        partials(&after) < partials(&before)
    })
}

fn with_lost_revocation(mut identity: Identity, node: &str, known: &Known) -> Identity {
    for refusal in known.sets.iter().filter_map(|set| set.get(node)) {
        identity.recover(&refusal);
    }
    identity
}

impl Edit<'_> {
    async fn apply(&self, node: &str) -> Result<Result<Change, Unreadable>, CallError> {
        let object = bounded(IdentityObject::read(self.client, node)).await?;
        let before = match object.identity() {
            Ok(identity) => with_lost_revocation(identity, node, self.known),
            Err(unreadable) if self.action == Action::Revoke => {
                output::warning(&format!(
                    "NodeIdentity {node} cannot be read, so its requests wait: {unreadable}"
                ));
                return self.revoke_unreadable(&object, node).await.map(Ok);
            }
            Err(unreadable) => return Ok(Err(unreadable)),
        };
        let mut after = before.clone();
        match self.action {
            Action::Revoke => after.revoke(&self.order),
            Action::RevokeSuperseded => after.revoke_superseded(&self.order),
            Action::Undo if before.revocations.last().map(|last| last.at) == self.to_undo => {
                after.undo(&self.order)
            }
            Action::Undo => {}
        }
        if after.machine.is_none() {
            after.machine = self.machine.name.as_deref().map(Into::into);
        }
        after.summarise(self.order.at);
        let change = Change {
            node: node.into(),
            before,
            after,
        };
        if change.is_made() && !self.dry_run {
            bounded(object.save(&change.after, NewFields::Required)).await?;
        }
        Ok(Ok(change))
    }

    async fn revoke_unreadable(
        &self,
        object: &IdentityObject<'_>,
        node: &str,
    ) -> Result<Change, CallError> {
        let mut after = Identity::default();
        after.revoke(&self.order);
        if !self.dry_run {
            bounded(object.append_revocations(&after)).await?;
        }
        Ok(Change {
            node: node.into(),
            before: Identity::default(),
            after,
        })
    }
}
