//! Counts and logs decisions, and makes Events of refusals.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;
use tracing::{debug, info, warn};

use super::received::USUAL_NAME_BYTES;
use crate::controller::Context;
use crate::controller::reporter::Event;
use crate::decision::{Class, Decision, Reason, Verdict};
use crate::model::{Csr, Outcome, digest};
use crate::policy::Signer;
use crate::text::{clip, printable};

/// Creation times are cut to whole seconds.
const ROUNDING: Duration = Duration::from_secs(1);

/// Who approved a request that the policy refuses.
#[derive(Clone, Copy)]
pub(super) enum Approver {
    Administrator,
    Other,
}

fn signer(csr: &Csr) -> &'static str {
    Signer::named(&csr.request.signer_name).map_or("other", |signer| signer.as_str())
}

/// Shortens a name that somebody else chose, of any length.
pub(super) fn name(name: &str) -> String {
    clip(name.into(), USUAL_NAME_BYTES)
}

/// For a new CSR, the moment at which it was first `seen` is a finer measure than its creation
/// time.
pub(super) fn age(context: &Context, created_at: Option<Timestamp>, seen: Instant) -> Duration {
    let by_clock = created_at
        .and_then(|at| Duration::try_from(context.now().duration_since(at)).ok())
        .unwrap_or_default();
    seen.elapsed().max(by_clock.saturating_sub(ROUNDING))
}

/// Call it once for each CSR, verdict and reason. False if the rate limit kept it out of the log.
pub(super) fn decided(context: &Context, csr: &Csr, decision: &Decision, seen: Instant) -> bool {
    let Decision {
        verdict, reason, ..
    } = *decision;
    count(context, csr, decision, seen);
    // A source may be the one that is behind on a machine that has been replaced.
    if reason.class() == Class::Late || reason == Reason::NodeExists {
        context.refresh_wanted.send_replace(());
    }

    let is_routine = verdict == Verdict::Approve
        || (verdict == Verdict::Ignore && reason == Reason::OtherSigner);
    if !is_routine && !context.reporter.allows(&csr.request.username) {
        return false;
    }
    log(context, csr, decision);
    if verdict == Verdict::Deny && reason != Reason::AttestationChallenge {
        make_events(context, csr, decision, 0);
    }
    true
}

fn count(context: &Context, csr: &Csr, decision: &Decision, seen: Instant) {
    let metrics = &context.metrics;
    let signer = signer(csr);
    let labels = [signer, decision.verdict.as_str(), decision.reason.as_str()];
    metrics.decisions.with_label_values(&labels).inc();
    if matches!(decision.verdict, Verdict::Approve | Verdict::Deny) {
        let seconds = age(context, csr.request.created_at, seen).as_secs_f64();
        let latency = metrics.latency.with_label_values(&[signer]);
        latency.observe(seconds);
    }
}

fn log(context: &Context, csr: &Csr, decision: &Decision) {
    let Decision {
        verdict, reason, ..
    } = *decision;
    // tracing fixes a line's level where the line is written.
    macro_rules! log {
        ($level:ident, $done:literal, $dry:literal) => {
            $level!(
                csr = name(&csr.meta.name),
                requester = csr.request.username.as_str(),
                signer = signer(csr),
                %verdict,
                %reason,
                detail = %decision.message,
                "{}", if context.dry_run { $dry } else { $done }
            )
        };
    }
    match (verdict, reason) {
        (Verdict::Approve, _) => log!(info, "approved", "would approve"),
        (Verdict::Ignore, Reason::OtherSigner) => log!(debug, "ignored", "would ignore"),
        (Verdict::Ignore, _) => log!(info, "ignored", "would ignore"),
        (Verdict::Wait, _) => log!(info, "waiting", "would wait"),
        (Verdict::Deny, Reason::AttestationChallenge) => {
            log!(info, "challenged", "would challenge")
        }
        (Verdict::Deny, _) => log!(warn, "denied", "would deny"),
    }
}

/// `round` tells apart the Events of a wait whose cause comes back.
pub(super) fn make_events(context: &Context, csr: &Csr, decision: &Decision, round: u64) {
    let on_request = Event {
        api_version: "certificates.k8s.io/v1",
        kind: "CertificateSigningRequest",
        about: csr.meta.clone(),
        action: decision.verdict.as_str(),
        reason: decision.reason.as_str(),
        round,
        warning: true,
        message: decision.message.clone(),
    };
    let on_node = on_node(context, csr, &on_request);
    context.reporter.event(on_request);
    if let Some(event) = on_node {
        context.reporter.event(event);
    }
}

/// The same Event for the requester's Node. A kubelet asks again and again, so it gets one for each
/// message.
fn on_node(context: &Context, csr: &Csr, event: &Event) -> Option<Event> {
    let cluster = context.cluster.borrow();
    let node = cluster.nodes.get(csr.request.requesting_node()?)?;
    let signer = signer(csr);
    let name = printable(&name(&csr.meta.name));
    let outcome = if event.action == Verdict::Deny.as_str() {
        "was denied"
    } else {
        "waits"
    };
    Some(Event {
        api_version: "v1",
        kind: "Node",
        about: node.meta.clone(),
        round: digest((signer, &event.message)),
        message: format!("{signer} request {name} {outcome}: {}", event.message),
        ..*event
    })
}

/// Call it once for each CSR.
pub(super) fn unwritable(context: &Context, csr: &str, requester: &str, why: &str) {
    context.metrics.unwritable.inc();
    if context.reporter.allows(requester) {
        warn!(
            csr = name(csr),
            requester,
            error = why,
            "the request cannot be written to, and is left as it is"
        );
    }
}

/// Another approver let through what the policy refuses. It is counted only if it `is_news`.
pub(super) fn bypassed(
    context: &Context,
    csr: &Csr,
    decision: &Decision,
    approver: Approver,
    is_news: bool,
) {
    let Outcome::Approved {
        reason: their_reason,
        ..
    } = &csr.outcome
    else {
        return;
    };
    let metrics = &context.metrics;
    let signer = signer(csr);
    let reason = decision.reason;
    let counter = match approver {
        Approver::Administrator => metrics.overrides.with_label_values(&[signer]),
        Approver::Other => metrics
            .bypassed
            .with_label_values(&[signer, reason.as_str()]),
    };
    if is_news {
        counter.inc();
    }
    let who = match approver {
        Approver::Administrator => "an administrator",
        Approver::Other => "another approver",
    };
    let requester = csr.request.username.as_str();
    if context.reporter.allows(requester) {
        warn!(
            csr = name(&csr.meta.name),
            requester,
            signer,
            %reason,
            their_reason = name(their_reason),
            detail = %decision.message,
            "{who} approved a request that the policy refuses"
        );
    }
}

/// In a dry run, the approver in place refused what the policy allows.
pub(super) fn overruled(context: &Context, csr: &Csr, their_reason: &str) {
    let requester = csr.request.username.as_str();
    if context.reporter.allows(requester) {
        warn!(
            csr = name(&csr.meta.name),
            requester,
            signer = signer(csr),
            their_reason = name(their_reason),
            "another approver denied a request that the policy allows"
        );
    }
}
