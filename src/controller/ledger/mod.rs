//! Keeps the ledger. Every replica follows it, and the leader writes.
//!
//! It runs under `ledger: false` too, since a policy cannot take a revocation away. Only revoked names are recorded
//! then.

mod follow;
mod gauges;
mod intake;
mod losses;
mod revocation_set;
mod writer;

use std::rc::Rc;

use jiff::Timestamp;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;
use tracing::Instrument;

pub(super) use intake::{list_began, list_ended, note_joined_around, receive};

use super::Context;
use super::context::watch_span;
use crate::decision::Ledger;
use crate::fleet::{Health, Inventory};
use crate::ledger::{LedgerCache, Surroundings, Unsigned};
use crate::policy::LedgerSettings;

const RESOURCE: &str = "nodeidentities";

/// What the other tasks see of it.
pub(super) struct Shared {
    /// It tells of a change only when that may change a verdict.
    pub kept: watch::Sender<Kept>,
    /// Of the RevocationSet.
    namespace: String,
    arrived: Notify,
    changed: Notify,
}

#[derive(Default)]
pub(super) struct Kept {
    pub cache: LedgerCache,
    /// Whether the policy has the ledger on.
    is_wanted: bool,
    /// The cluster has no CRD for it. That is an answer, and so `health` is up.
    is_missing: bool,
    health: Health,
    as_of: Option<Instant>,
    was_listed: bool,
    /// When a certificate was last passed over. A list of the CSRs that begins later makes up for it.
    pub missed_at: Option<Instant>,
}

impl Shared {
    pub(super) fn new(is_wanted: bool, namespace: String) -> Self {
        let kept = watch::Sender::new(Kept {
            is_wanted,
            ..Kept::default()
        });
        Self {
            kept,
            namespace,
            arrived: Notify::new(),
            changed: Notify::new(),
        }
    }

    /// Changes what no verdict reads.
    pub(super) fn quietly(&self, change: impl FnOnce(&mut Kept)) {
        self.kept.send_if_modified(|kept| {
            change(kept);
            false
        });
    }
}

impl Kept {
    /// Whether every certificate is being recorded.
    pub(super) fn is_recording(&self) -> bool {
        self.is_wanted && !self.is_missing
    }

    /// For a request that was first `seen` then. `knows_csrs` is whether every issued CSR has been shown.
    pub(super) fn evidence<'a>(
        &'a self,
        context: &Context,
        seen: Instant,
        knows_csrs: bool,
        unsigned: &'a Unsigned,
        decided_at: Option<Timestamp>,
    ) -> Ledger<'a> {
        let resumed = context.freshness.resumed();
        let is_read = self.health.is_up() && self.as_of >= Some(resumed);
        let is_whole = knows_csrs && self.missed_at.is_none() && self.cache.has_entered_all();
        Ledger {
            cache: &self.cache,
            health: &self.health,
            is_read,
            is_confirmed: is_read && self.as_of >= Some(seen) && is_whole,
            unsigned: Some(unsigned),
            decided_at,
        }
    }
}

impl Context {
    /// `None` before there is an inventory. `work` gets no settings while only revoked names are recorded.
    fn with_ledger<T>(
        &self,
        work: impl FnOnce(Option<LedgerSettings>, Surroundings) -> T,
    ) -> Option<T> {
        let inventory = self.inventory.borrow();
        let inventory = inventory.as_ref()?;
        let is_recording = self.ledger.kept.borrow().is_recording();
        let nodes = &self.cluster.borrow().nodes;
        let settings = inventory.policy.ledger.filter(|_| is_recording);
        Some(work(
            settings,
            Surroundings {
                inventory,
                nodes,
                now: self.now(),
            },
        ))
    }
}

pub(super) async fn run(context: Rc<Context>) {
    tokio::join!(
        follow_policy(&context),
        follow::run(&context).instrument(watch_span(RESOURCE)),
        intake::run(&context),
        writer::run(&context),
        revocation_set::run(&context)
    );
}

async fn follow_policy(context: &Context) {
    let mut inventory = context.inventory.subscribe();
    loop {
        follow::show_health(context, &context.ledger.kept.borrow());
        let was_wanted = context.ledger.kept.borrow().is_wanted;
        let differs = |inventory: &Option<Inventory>| {
            inventory
                .as_ref()
                .is_some_and(|inventory| inventory.policy.ledger.is_some() != was_wanted)
        };
        if inventory.wait_for(differs).await.is_err() {
            return;
        }
        context.ledger.kept.send_modify(|kept| {
            kept.is_wanted = !was_wanted;
            kept.missed_at = Some(Instant::now());
        });
        context.ledger.changed.notify_one();
    }
}
