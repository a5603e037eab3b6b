//! Takes each issued certificate into the ledger's memory, and logs it.

use tokio::time::Instant;
use tracing::{info, warn};

use crate::attest::Status;
use crate::controller::Context;
use crate::decision::Reason;
use crate::fleet::Health;
use crate::ledger::{Certificate, Issued, JoinedAround};
use crate::model::Csr;
use crate::text::clip;

pub(in crate::controller) fn receive(context: &Context, csr: &Csr, status: &Status) {
    if context.dry_run {
        return;
    }
    let Some(issued) = Issued::read(csr, status, Reason::MachineVerified.as_str()) else {
        if context.ledger.kept.borrow().is_recording()
            && context.reporter.allows(&csr.request.username)
        {
            warn!(
                csr = clip(csr.meta.name.clone(), 253),
                "an issued certificate names no node, and is not recorded"
            );
        }
        return;
    };
    context.ledger.quietly(|kept| {
        if !kept.cache.receive(issued) {
            kept.missed_at = Some(Instant::now());
        }
    });
    context.ledger.arrived.notify_one();
}

pub(in crate::controller) fn note_joined_around(context: &Context, node: &str, join: JoinedAround) {
    if context.dry_run || !context.ledger.kept.borrow().is_recording() {
        return;
    }
    context
        .ledger
        .quietly(|kept| kept.cache.note_joined_around(node, join, context.now()));
    context.ledger.changed.notify_one();
}

pub(in crate::controller) fn list_began(context: &Context) {
    context
        .ledger
        .quietly(|kept| kept.cache.list_began(context.now()));
}

pub(in crate::controller) fn list_ended(context: &Context) {
    context.ledger.quietly(|kept| kept.cache.list_ended());
    context.ledger.arrived.notify_one();
}

pub(super) async fn run(context: &Context) {
    let shared = &context.ledger;
    let mut leadership = context.leadership.clone();
    let mut led = false;
    context.warmed_up().await;
    // Until then, what is recorded already would be logged again.
    _ = shared
        .kept
        .subscribe()
        .wait_for(|kept| kept.health != Health::Untried)
        .await;
    loop {
        let leads = leadership.is_leader();
        if leads && !led {
            for (node, certificate) in shared.kept.borrow().cache.unwritten() {
                log(node, certificate);
            }
        }
        led = leads;
        let show = |node: &str, certificate: &Certificate| {
            if leads {
                log(node, certificate)
            }
        };
        let entered = context.with_ledger(|settings, around| {
            shared
                .kept
                .send_if_modified(|kept| kept.cache.enter(settings, around, show))
        });
        if entered.is_some() && shared.kept.borrow().cache.has_arrivals() {
            tokio::task::yield_now().await;
            continue;
        }
        shared.changed.notify_one();
        tokio::select! {
            () = shared.arrived.notified() => {}
            () = async { while leadership.is_leader() == led { leadership.changed().await } } => {}
        }
    }
}

fn log(node: &str, certificate: &Certificate) {
    let Some(details) = &certificate.details else {
        return;
    };
    info!(
        node,
        machine = certificate.machine.as_deref(),
        provider_id = certificate.provider_id.as_deref(),
        signer = certificate.signer.as_str(),
        serial = details.serial,
        sha256 = %certificate.sha256,
        not_before = %details.not_before,
        not_after = %certificate.not_after,
        dns_names = details.dns_names.join(" "),
        addresses = details.addresses.join(" "),
        requester = details.requester,
        requested_with = certificate.requested_with.map(|parent| parent.to_string()),
        approved_by = details.approved_by,
        proven_by = details.proof.as_ref().map(|proof| proof.method.as_str()),
        proven_key = details.proof.as_ref().map(|proof| proof.key.as_str()),
        "certificate issued"
    );
}
