//! Tells of a revocation that vanished with no `--undo`, as in a restore of etcd.

use tracing::error;

use crate::controller::Context;
use crate::controller::reporter::Event;
use crate::ledger::Loss;
use crate::model::Meta;
use crate::text::{Quoted, printable};

pub(super) fn report(context: &Context) {
    let mut losses = Vec::new();
    context
        .ledger
        .quietly(|kept| losses = kept.cache.take_losses());
    for Loss { node, revoked_at } in losses {
        context.metrics.lost_revocations.inc();
        error!(node, %revoked_at, "a revocation was lost from the ledger; it stays in force, and is put back");
        if context.leadership.is_leader() {
            context.reporter.event(event(
                node,
                revoked_at,
                context.now().as_second().unsigned_abs(),
            ));
        }
    }
}

/// A kubelet's own Events have the node's name as its UID too.
fn event(node: String, revoked_at: jiff::Timestamp, round: u64) -> Event {
    let message = format!(
        "the revocation of node {} at {revoked_at} was lost from the ledger, and is put back; to end it, run \
         `csr-warden revoke {} --undo`",
        Quoted(&node),
        printable(&node)
    );
    let mut about = Meta::default();
    about.uid.clone_from(&node);
    about.name = node;
    Event {
        api_version: "v1",
        kind: "Node",
        about,
        action: "Restore",
        reason: "RevocationLost",
        round,
        warning: true,
        message,
    }
}
