//! Watches the NodeIdentities.

use std::collections::HashMap;
use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use tokio::time::{Instant, sleep, timeout};
use tracing::{info, warn};

use super::{Kept, RESOURCE, losses, revocation_set};
use crate::cluster::{self, Query, Seen, Update, WatchBackoff, is_ledger_missing};
use crate::controller::Context;
use crate::controller::reporter::Reporter;
use crate::fleet::Health;
use crate::ledger::{NodeIdentity, Stored};

/// While the CRD is missing, it is looked for this often, and whenever a verdict needs to know.
const LOOK_FOR_CRD: Duration = Duration::from_secs(5);
const SHORTEST_LOOK: Duration = Duration::from_millis(100);

pub(super) async fn run(context: &Context) {
    let mut backoff = WatchBackoff::default();
    loop {
        let began = Instant::now();
        follow_once(context).await;
        let is_missing = context.ledger.kept.borrow().is_missing;
        if is_missing {
            sleep(SHORTEST_LOOK).await;
            let mut demands = context.freshness.ledger.subscribe();
            _ = timeout(LOOK_FOR_CRD, demands.wait_for(|wanted| *wanted > began)).await;
        } else {
            backoff = backoff.wait().await;
        }
    }
}

/// Lists, then watches until that fails.
async fn follow_once(context: &Context) {
    let shared = &context.ledger;
    let demands = context.freshness.ledger.subscribe();
    let events = cluster::watch_once(context.client.clone(), Query::identities(), demands);
    let reporter = context.reporter.clone();
    let clock = context.clock.subscribe();
    let mut updates = cluster::reduced(events, move |object| {
        Some(abridge(&reporter, object, clock.borrow().now()))
    });
    while let Some(seen) = updates.next().await {
        match seen {
            Seen::Current(as_of) => shared
                .kept
                .send_modify(|kept| kept.as_of = kept.as_of.max(Some(as_of))),
            Seen::Change(Update::Listed(listed)) => {
                if let Err(error) = take_list(context, listed).await {
                    return failed(context, error);
                }
            }
            Seen::Change(Update::Changed(node, stored)) => take_change(context, &node, stored),
            Seen::Change(Update::Failed(error)) => {
                // Nothing is approved while it is found out which of the two this is.
                if !shared.kept.borrow().is_missing {
                    shared.quietly(|kept| kept.as_of = None);
                }
                let asked_at = Instant::now();
                if is_ledger_missing(&context.client).await {
                    take_missing(context, asked_at, &error);
                } else {
                    failed(context, error);
                }
                return;
            }
        }
        losses::report(context);
        shared.changed.notify_one();
    }
}

pub(super) fn abridge(reporter: &Reporter, object: NodeIdentity, now: Timestamp) -> Box<Stored> {
    if let Err(error) = &object.identity
        && reporter.allows(RESOURCE)
    {
        warn!(node = object.meta.name, %error, "a NodeIdentity cannot be read, so its node's requests wait");
    }
    Stored::of(object, now)
}

/// The list counts once the RevocationSet has shown that no revocation is missing from it.
async fn take_list(context: &Context, listed: HashMap<String, Box<Stored>>) -> Result<(), String> {
    context.ledger.quietly(|kept| {
        // Certificates may have gone with the CRD or in a restore of etcd, or have had nowhere to go.
        if kept.was_listed || kept.is_missing {
            kept.missed_at = Some(Instant::now());
        }
        kept.as_of = None;
        kept.cache.replace(listed, context.now());
    });
    losses::report(context);
    revocation_set::recover(context)
        .await
        .map_err(|error| format!("cannot read the RevocationSet: {error}"))?;
    context.ledger.kept.send_modify(|kept| {
        if kept.is_missing {
            info!("the ledger's CRDs are installed");
        }
        kept.was_listed = true;
        kept.is_missing = false;
        context.watch_health(RESOURCE, &mut kept.health, kept.as_of, Ok(()));
    });
    Ok(())
}

fn take_change(context: &Context, node: &str, stored: Option<Box<Stored>>) {
    context.ledger.kept.send_if_modified(|kept| {
        let refuses =
            |kept: &Kept| kept.cache.has_revocations(node) || kept.cache.unreadable(node).is_some();
        let Some(stored) = stored else {
            kept.cache.remove(node, context.now());
            return true;
        };
        let refused_before = refuses(kept);
        kept.cache.store(node, stored, context.now());
        refused_before || refuses(kept)
    });
}

fn take_missing(context: &Context, as_of: Instant, error: &str) {
    let wanted_as_of = *context.freshness.ledger.borrow();
    context.ledger.kept.send_if_modified(|kept| {
        let is_news = !kept.is_missing || !kept.health.is_up() || kept.as_of < Some(wanted_as_of);
        if kept.is_wanted && !kept.is_missing {
            warn!(
                error,
                "no certificate is recorded, and no node can be revoked"
            );
        }
        kept.cache.replace(HashMap::new(), context.now());
        kept.is_missing = true;
        kept.health = Health::Up;
        kept.as_of = Some(as_of);
        show_health(context, kept);
        is_news
    });
    losses::report(context);
}

fn failed(context: &Context, error: String) {
    context.ledger.kept.send_modify(|kept| {
        context.watch_health(RESOURCE, &mut kept.health, kept.as_of, Err(error));
    });
}

/// A missing CRD is a fault only under a policy that wants the ledger.
pub(super) fn show_health(context: &Context, kept: &Kept) {
    let watch_up = &context.metrics.watch_up;
    if kept.is_missing && !kept.is_wanted {
        _ = watch_up.remove_label_values(&[RESOURCE]);
    } else {
        watch_up
            .with_label_values(&[RESOURCE])
            .set((kept.health.is_up() && !kept.is_missing).into());
    }
}
