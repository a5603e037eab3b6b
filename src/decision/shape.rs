//! The checks that need only the request and the policy.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use super::faults::RequestFault::{self, *};
use super::{Ask, Findings, Reason};
use crate::model::{Content, HostName, NODES_GROUP, Request, is_node_name};
use crate::policy::{Policy, Signer};

/// An approval after this long could outlive the token that asked for it.
const BOOTSTRAP_LIFE: Duration = Duration::from_secs(60 * 60 + 1);

/// What is asked for, if the policy decides it for this requester.
pub(super) fn classify<'a>(
    request: &'a Request,
    policy: &Policy,
    found: &mut Findings,
) -> Option<Ask<'a>> {
    let signer = Signer::named(&request.signer_name);
    found.checking([Reason::OtherSigner]);
    let Some(signer) = signer.filter(|signer| policy.signers.contains(signer)) else {
        found.refuse(signer.map_or(NoKubeletSigner, UnlistedSigner), request);
        return None;
    };
    found.checking([Reason::ForeignRequester]);
    let allowed = &policy.bootstrappers;
    let bootstraps = || {
        allowed.users.contains(&request.username)
            || request.groups.iter().any(|g| allowed.groups.contains(g))
    };
    match (signer, request.requesting_node()) {
        (Signer::Serving, Some(_)) => Some(Ask::Serving),
        (Signer::Client, Some(name)) => Some(Ask::Renewal(name)),
        (Signer::Client, None) if bootstraps() => Some(Ask::Bootstrap),
        (_, None) => {
            found.refuse(
                if signer == Signer::Serving {
                    NoKubelet
                } else {
                    NoBootstrapper
                },
                request,
            );
            None
        }
    }
}

/// Gives the request's content, unless it is malformed.
pub(super) fn check<'a>(
    request: &'a Request,
    ask: Ask,
    policy: &Policy,
    now: Timestamp,
    found: &mut Findings,
) -> Option<&'a Content> {
    found.checking([
        Reason::InvalidUsages,
        Reason::LifetimeTooLong,
        Reason::MalformedRequest,
    ]);
    let mut faults = Vec::from_iter(usages(request, ask));
    let (asked, most) = (
        request.expiration_seconds.map(i64::unsigned_abs),
        policy.max_lifetime,
    );
    faults.extend(
        asked
            .map(Duration::from_secs)
            .filter(|asked| *asked > most)
            .map(|asked| Lifetime(asked, most)),
    );
    if ask == Ask::Bootstrap {
        found.checking([Reason::RequestExpired]);
        faults.extend(
            found
                .has_passed(request.created_at.unwrap_or(now), BOOTSTRAP_LIFE, now)
                .then_some(TooOld),
        );
    }
    let content = request
        .body
        .content()
        .map_err(|why| faults.push(Unreadable(why)))
        .ok();
    if let Some(content) = content {
        found.checking([
            Reason::InvalidSubject,
            Reason::InvalidSAN,
            Reason::ForbiddenExtension,
            Reason::WeakKey,
        ]);
        faults.extend(
            subject(content)
                .chain(sans(content, ask))
                .chain(content.wants_ca.then_some(WantsCa)),
        );
        faults.extend(content.weakness.as_deref().map(Weak));
        if let (Ask::Serving, Some(name)) = (ask, content.node_name()) {
            found.checking([Reason::RequesterMismatch]);
            faults
                .extend((request.requesting_node() != Some(name)).then_some(ForAnotherNode(name)));
        }
    }
    faults
        .into_iter()
        .for_each(|fault| found.refuse(fault, request));
    content
}

fn subject(content: &Content) -> impl Iterator<Item = RequestFault<'_>> {
    let Content {
        organizations,
        common_names,
        other_subject,
        ..
    } = content;
    let organization = (*organizations != [NODES_GROUP]).then_some(Subject("O", organizations));
    let name = match content.node_name() {
        None => Some(Subject("CN", common_names)),
        Some(name) => (!is_node_name(name)).then_some(NodeName(name)),
    };
    [
        organization,
        name,
        (!other_subject.is_empty()).then_some(ExtraSubject(other_subject)),
    ]
    .into_iter()
    .flatten()
}

fn usages<'a>(request: &'a Request, ask: Ask) -> Option<RequestFault<'a>> {
    let auth = if ask == Ask::Serving {
        "server auth"
    } else {
        "client auth"
    };
    let needed: BTreeSet<_> = request
        .usages
        .iter()
        .map(String::as_str)
        .filter(|u| *u != "key encipherment")
        .collect();
    (needed != BTreeSet::from(["digital signature", auth])).then_some(Usages(auth))
}

fn sans<'a>(content: &'a Content, ask: Ask) -> Vec<RequestFault<'a>> {
    let none = content.dns_names.is_empty()
        && content.addresses.is_empty()
        && content.other_sans.is_empty();
    if ask != Ask::Serving {
        return Vec::from_iter((!none).then_some(ClientSans(content)));
    }
    let malformed = content
        .dns_names
        .iter()
        .filter(|name| HostName::parse(name).is_none());
    let faults = content
        .other_sans
        .iter()
        .map(|san| SanKind(san))
        .chain(malformed.map(|name| SanSyntax(name)));
    faults.chain(none.then_some(NoSan)).collect()
}
