//! Keeps the RevocationSet the same as the ledger, and so mends one that was deleted or damaged.
//!
//! `revoke` writes a NodeIdentity first and the set second. So the set is read first here, then each NodeIdentity
//! that disagrees with it, and the write fails if the set has changed meanwhile. A watch that is behind can then
//! neither undo a revocation nor bring one back.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use tokio::time::{sleep, timeout};

use super::writer::{failed, may_write};
use super::{follow, losses};
use crate::cluster::{CallError, SetObject, bounded, find_identity};
use crate::controller::Context;
use crate::ledger::RevocationSet;
use crate::model::is_node_name;

const SHORTEST_GAP: Duration = Duration::from_millis(100);
/// While a node is revoked. Admission refuses nothing for as long as the set is missing.
const WATCHFUL_GAP: Duration = Duration::from_secs(2);
const LONGEST_GAP: Duration = Duration::from_secs(10);
const READS: usize = 8;

pub(super) async fn run(context: &Context) {
    let mut changes = context.ledger.kept.subscribe();
    loop {
        let mut gap = WATCHFUL_GAP;
        if may_write(context) {
            match mend(context).await {
                Ok(set) if set == RevocationSet::default() => gap = LONGEST_GAP,
                Ok(_) => {}
                Err(error) if error.is_conflict() => gap = Duration::ZERO,
                Err(error) => failed(context, &error),
            }
        }
        sleep(SHORTEST_GAP).await;
        _ = timeout(gap, changes.changed()).await;
    }
}

/// Gives what the set holds now.
async fn mend(context: &Context) -> Result<RevocationSet, CallError> {
    let set = bounded(SetObject::read(&context.client, &context.ledger.namespace)).await?;
    let wanted = || {
        context
            .ledger
            .kept
            .borrow()
            .cache
            .revocation_set(&set.nodes, context.now())
    };
    let differences = wanted().differences(&set.nodes);
    if differences.is_empty() {
        return Ok(set.nodes);
    }
    read_again(context, differences, &set.nodes).await?;
    let wanted = wanted();
    context.leadership.write(set.save(&wanted)).await?;
    Ok(wanted)
}

/// Takes in the revocations that only the set still has. One that this replica may not read is not its own.
pub(super) async fn recover(context: &Context) -> Result<(), CallError> {
    let set = match bounded(SetObject::read(&context.client, &context.ledger.namespace)).await {
        Err(error) if error.is_forbidden() => return Ok(()),
        set => set?.nodes,
    };
    let mut differences = context
        .ledger
        .kept
        .borrow()
        .cache
        .revocation_set(&set, context.now())
        .differences(&set);
    differences.retain(|node| set.contains(node));
    read_again(context, differences, &set).await
}

async fn read_again(
    context: &Context,
    nodes: BTreeSet<String>,
    set: &RevocationSet,
) -> Result<(), CallError> {
    let nodes = futures::stream::iter(nodes.into_iter().filter(|node| is_node_name(node)));
    nodes
        .map(|node| read_one(context, node))
        .buffer_unordered(READS)
        .try_collect::<()>()
        .await?;
    context
        .ledger
        .kept
        .send_if_modified(|kept| kept.cache.recover(set, context.now()));
    losses::report(context);
    context.ledger.changed.notify_one();
    Ok(())
}

async fn read_one(context: &Context, node: String) -> Result<(), CallError> {
    let version = context.ledger.kept.borrow().cache.version(&node);
    let object = bounded(find_identity(&context.client, &node)).await?;
    context.ledger.kept.send_if_modified(|kept| {
        match object {
            Some(object) => kept.cache.store(
                &node,
                follow::abridge(&context.reporter, object, context.now()),
                context.now(),
            ),
            // The watch may have brought a new one since the reply was sent.
            None if kept.cache.version(&node) == version => kept.cache.remove(&node, context.now()),
            None => {}
        }
        kept.cache.version(&node) != version
    });
    Ok(())
}
