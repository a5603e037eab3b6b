//! The checks that need only the request and the policy.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use super::faults::RequestFault;
use super::findings::end_of;
use super::{Ask, Findings, Reason};
use crate::model::{Content, HostName, NODES_GROUP, Request, is_node_name};
use crate::policy::{Policy, Signer};

/// An approval after this long could outlive the token that asked for it.
const BOOTSTRAP_LIFE: Duration = Duration::from_secs(60 * 60 + 1);

/// What is asked for, if the policy decides it for this requester.
pub(super) fn classify<'a>(
    request: &'a Request,
    policy: &Policy,
    findings: &mut Findings,
) -> Option<Ask<'a>> {
    findings.checking([Reason::OtherSigner]);
    let Some(signer) = Signer::named(&request.signer_name) else {
        findings.refuse(RequestFault::NoKubeletSigner, request);
        return None;
    };
    if !policy.signers.contains(&signer) {
        findings.refuse(RequestFault::UnlistedSigner(signer), request);
        return None;
    }

    findings.checking([Reason::ForeignRequester]);
    match (signer, request.requesting_node()) {
        (Signer::Serving, Some(_)) => Some(Ask::Serving),
        (Signer::Client, Some(name)) => Some(Ask::Renewal(name)),
        (Signer::Client, None) if is_bootstrapper(request, policy) => Some(Ask::Bootstrap),
        (Signer::Client, None) => {
            findings.refuse(RequestFault::NoBootstrapper, request);
            None
        }
        (Signer::Serving, None) => {
            findings.refuse(RequestFault::NoKubelet, request);
            None
        }
    }
}

fn is_bootstrapper(request: &Request, policy: &Policy) -> bool {
    let allowed = &policy.bootstrappers;
    let mut groups = request.groups.iter();
    allowed.users.contains(&request.username) || groups.any(|group| allowed.groups.contains(group))
}

/// Gives the request's content, unless it is malformed.
pub(super) fn check<'a>(
    request: &'a Request,
    ask: Ask,
    policy: &Policy,
    now: Timestamp,
    findings: &mut Findings,
) -> Option<&'a Content> {
    check_usages(request, ask, findings);
    check_lifetime(request, policy, findings);
    if ask == Ask::Bootstrap {
        check_age(request, now, findings);
    }

    findings.checking([Reason::MalformedRequest]);
    let content = match request.body.content() {
        Ok(content) => content,
        Err(why) => {
            findings.refuse(RequestFault::Unreadable(why), request);
            return None;
        }
    };

    check_subject(request, content, findings);
    if ask == Ask::Serving {
        check_serving_sans(request, content, findings);
        check_requester(request, content, findings);
    } else {
        check_client_sans(request, content, findings);
    }
    findings.checking([Reason::ForbiddenExtension, Reason::WeakKey]);
    if content.wants_ca {
        findings.refuse(RequestFault::WantsCa, request);
    }
    if let Some(weakness) = &content.weakness {
        findings.refuse(RequestFault::Weak(weakness), request);
    }
    Some(content)
}

fn check_usages(request: &Request, ask: Ask, findings: &mut Findings) {
    findings.checking([Reason::InvalidUsages]);
    let auth = match ask {
        Ask::Serving => "server auth",
        Ask::Renewal(_) | Ask::Bootstrap => "client auth",
    };
    let mut usages: BTreeSet<_> = request.usages.iter().map(String::as_str).collect();
    // This one is optional.
    usages.remove("key encipherment");
    if usages != BTreeSet::from(["digital signature", auth]) {
        findings.refuse(RequestFault::Usages(auth), request);
    }
}

fn check_lifetime(request: &Request, policy: &Policy, findings: &mut Findings) {
    findings.checking([Reason::LifetimeTooLong]);
    let Some(seconds) = request.expiration_seconds else {
        return;
    };
    let asked = Duration::from_secs(seconds.unsigned_abs());
    if asked > policy.max_lifetime {
        findings.refuse(RequestFault::Lifetime(asked, policy.max_lifetime), request);
    }
}

fn check_age(request: &Request, now: Timestamp, findings: &mut Findings) {
    findings.checking([Reason::RequestExpired]);
    let expires_at = end_of(request.created_at.unwrap_or(now), BOOTSTRAP_LIFE);
    if now < expires_at {
        findings.recheck_at(expires_at);
    } else {
        findings.refuse(RequestFault::TooOld, request);
    }
}

fn check_subject(request: &Request, content: &Content, findings: &mut Findings) {
    findings.checking([Reason::InvalidSubject]);
    if content.organizations != [NODES_GROUP] {
        findings.refuse(RequestFault::Subject("O", &content.organizations), request);
    }
    match content.node_name() {
        None => findings.refuse(RequestFault::Subject("CN", &content.common_names), request),
        Some(name) if !is_node_name(name) => findings.refuse(RequestFault::NodeName(name), request),
        Some(_) => {}
    }
    if !content.other_subject.is_empty() {
        findings.refuse(RequestFault::ExtraSubject(&content.other_subject), request);
    }
}

/// A node may ask for a serving certificate only for itself.
fn check_requester(request: &Request, content: &Content, findings: &mut Findings) {
    let Some(name) = content.node_name() else {
        return;
    };
    findings.checking([Reason::RequesterMismatch]);
    if request.requesting_node() != Some(name) {
        findings.refuse(RequestFault::ForAnotherNode(name), request);
    }
}

fn check_serving_sans(request: &Request, content: &Content, findings: &mut Findings) {
    findings.checking([Reason::InvalidSAN]);
    for san in &content.other_sans {
        findings.refuse(RequestFault::SanKind(san), request);
    }
    for name in &content.dns_names {
        if HostName::parse(name).is_none() {
            findings.refuse(RequestFault::SanSyntax(name), request);
        }
    }
    if !has_sans(content) {
        findings.refuse(RequestFault::NoSan, request);
    }
}

fn check_client_sans(request: &Request, content: &Content, findings: &mut Findings) {
    findings.checking([Reason::InvalidSAN]);
    if has_sans(content) {
        findings.refuse(RequestFault::ClientSans(content), request);
    }
}

fn has_sans(content: &Content) -> bool {
    !content.dns_names.is_empty() || !content.addresses.is_empty() || !content.other_sans.is_empty()
}
