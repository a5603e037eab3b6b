//! Counts and logs decisions, and makes Events of refusals.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;
use tracing::{debug, info, warn};

use crate::controller::Context;
use crate::controller::reporter::Event;
use crate::decision::{Class, Decision, Reason, Verdict};
use crate::model::{Csr, Outcome};
use crate::policy::Signer;
use crate::text::{clip, printable};

fn signer(csr: &Csr) -> &'static str {
    Signer::named(&csr.request.signer_name).map_or("other", Signer::as_str)
}

/// Its requester chooses a CSR's name, of any length.
pub(super) fn name(name: &str) -> String {
    clip(name.into(), 253)
}

/// Creation times are whole seconds, so the moment it was first seen is the better measure for a new CSR.
pub(super) fn age(context: &Context, created_at: Option<Timestamp>, seen: Instant) -> Duration {
    let by_clock =
        created_at.and_then(|at| Duration::try_from(context.now().duration_since(at)).ok());
    seen.elapsed().max(
        by_clock
            .unwrap_or_default()
            .saturating_sub(Duration::from_secs(1)),
    )
}

/// Call it once for each CSR, verdict and reason.
pub(super) fn decided(context: &Context, csr: &Csr, decision: &Decision, seen: Instant) {
    let Decision {
        verdict, message, ..
    } = decision;
    let reason = decision.reason;
    let (signer, requester) = (signer(csr), csr.request.username.as_str());
    context
        .metrics
        .decisions
        .with_label_values(&[signer, verdict.as_str(), reason.as_str()])
        .inc();
    if matches!(verdict, Verdict::Approve | Verdict::Deny) {
        context
            .metrics
            .latency
            .with_label_values(&[signer])
            .observe(age(context, csr.request.created_at, seen).as_secs_f64());
    }
    // A source may be the one that is behind on a machine that has been replaced.
    if decision.reason.class() == Class::Late || decision.reason == Reason::NodeExists {
        context.refresh_wanted.send_replace(());
    }

    macro_rules! log {
        ($level:ident, $done:literal, $dry:literal) => {
            $level!(
                csr = name(&csr.meta.name), requester, signer, %verdict, %reason, detail = %message,
                "{}", if context.dry_run { $dry } else { $done }
            )
        };
    }
    match verdict {
        Verdict::Approve => return log!(info, "approved", "would approve"),
        Verdict::Ignore if decision.reason == Reason::OtherSigner => {
            return log!(debug, "ignored", "would ignore");
        }
        _ if !context.reporter.allows(requester) => return,
        Verdict::Deny if reason == Reason::AttestationChallenge => {
            return log!(info, "challenged", "would challenge");
        }
        Verdict::Ignore => return log!(info, "ignored", "would ignore"),
        Verdict::Wait => log!(info, "waiting", "would wait"),
        Verdict::Deny => log!(warn, "denied", "would deny"),
    }
    let event = Event {
        round: 0,
        api_version: "certificates.k8s.io/v1",
        kind: "CertificateSigningRequest",
        about: csr.meta.clone(),
        action: verdict.as_str(),
        reason: reason.as_str(),
        warning: *verdict == Verdict::Deny,
        message: message.clone(),
    };
    let on_node = on_node(context, csr, &event);
    for event in [event].into_iter().chain(on_node) {
        context.reporter.event(event);
    }
}

/// The same Event for the requester's Node. A kubelet asks again and again, so it gets one for each message.
fn on_node(context: &Context, csr: &Csr, event: &Event) -> Option<Event> {
    let about = context
        .cluster
        .borrow()
        .nodes
        .get(csr.request.requesting_node()?)?
        .meta
        .clone();
    let outcome = if event.warning { "was denied" } else { "waits" };
    Some(Event {
        api_version: "v1",
        kind: "Node",
        about,
        round: BuildHasherDefault::<DefaultHasher>::default()
            .hash_one((signer(csr), &event.message)),
        message: format!(
            "{} request {} {outcome}: {}",
            signer(csr),
            printable(&name(&csr.meta.name)),
            event.message
        ),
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

/// Another approver let through what the policy refuses.
pub(super) fn bypassed(
    context: &Context,
    csr: &Csr,
    decision: &Decision,
    by_administrator: bool,
    is_news: bool,
) {
    let Outcome::Approved {
        reason: their_reason,
        ..
    } = &csr.outcome
    else {
        return;
    };
    let (signer, requester, reason) = (signer(csr), csr.request.username.as_str(), decision.reason);
    let (counter, who) = match by_administrator {
        true => (
            context.metrics.overrides.with_label_values(&[signer]),
            "an administrator",
        ),
        false => (
            context
                .metrics
                .bypassed
                .with_label_values(&[signer, reason.as_str()]),
            "another approver",
        ),
    };
    counter.inc_by(is_news.into());
    if context.reporter.allows(requester) {
        warn!(
            csr = name(&csr.meta.name), requester, signer, %reason, their_reason = clip(their_reason.into(), 253),
            detail = %decision.message, "{who} approved a request that the policy refuses"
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
            their_reason = clip(their_reason.into(), 253),
            "another approver denied a request that the policy allows"
        );
    }
}
