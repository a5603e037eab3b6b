//! Faults of the request alone, whatever machine it is for.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use crate::model::{Content, HostName, Malformed, NODE_PREFIX, Request};
use crate::policy::{Bootstrappers, Signer, Span};
use crate::text::{Quoted, list, quoted};

const ADD_USER: &str = " and no bootstrapper; to let it bootstrap, add it to bootstrappers.users";
const SUBJECT: &str = "; it must be exactly O=system:nodes, CN=system:node:NAME";
const RESERVED: &str = "; no inventory or rule can allow it, so take it out of the Node's status.addresses (see the \
                        kubelet's --node-ip and --hostname-override)";

faults! {
    RequestFault in request: &Request;
    NoKubeletSigner => OtherSigner, unlisted(request), ": it is not a kubelet's";
    UnlistedSigner(signer: Signer) => OtherSigner, unlisted(request),
        format!("; to decide its requests, add {} to signers", signer.as_str());
    NoKubelet => ForeignRequester, no_node(request), "; only a kubelet may use this signer";
    NoBootstrapper => ForeignRequester, no_node(request),
        match quoted(request.groups.iter().filter(|group| !Bootstrappers::is_everyones(group)), "or") {
            none if none.is_empty() => ADD_USER.into(),
            groups => format!("{ADD_USER} (bootstrappers.groups would admit everyone in {groups})"),
        };
    Unreadable(why: &'a Malformed) => MalformedRequest, format!("the request is malformed: {why}"),
        "; send one PEM PKCS#10 request, signed with its own key, as a kubelet does";
    Subject(attribute: &'static str, values: &'a [String]) => InvalidSubject,
        match values {
            [] => format!("the subject has no {attribute}"),
            _ => format!("the subject has {attribute} {}", quoted(values, "and")),
        }, SUBJECT;
    NodeName(name: &'a str) => InvalidSubject,
        format!("{} in the subject's CN is not a valid Node name", Quoted(name)),
        "; use lower-case letters, digits, hyphens and dots";
    ExtraSubject(kinds: &'a [String]) => InvalidSubject,
        format!("the subject also has {}", list(kinds, "and")), SUBJECT;
    ForAnotherNode(name: &'a str) => RequesterMismatch,
        format!("requester {} asks for the certificate of {}",
                Quoted(&request.username), Quoted(format!("{NODE_PREFIX}{name}"))),
        "; a node may ask only for itself. If its --hostname-override changed after it joined, delete its client \
         certificate and bootstrap it again under the new name";
    Usages(auth: &'static str) => InvalidUsages,
        format!("the usages are [{}]", quoted(BTreeSet::from_iter(&request.usages), "and")),
        format!("; this signer takes \"digital signature\", \"{auth}\" and at most \"key encipherment\"");
    WantsCa => ForbiddenExtension, "the request asks to be a CA",
        "; remove CA:TRUE from its basic constraints and keyCertSign from its key usage";
    ClientSans(content: &'a Content) => InvalidSAN,
        format!("the SANs hold {}", sans(content)), "; a client certificate takes none";
    NoSan => InvalidSAN, "the request has no SAN",
        "; a serving certificate needs a DNS name or an address from the Node's status.addresses";
    SanKind(san: &'a str) => InvalidSAN, format!("a SAN is {san}"),
        "; a serving certificate takes only DNS names and IP addresses";
    SanSyntax(name: &'a str) => InvalidSAN,
        format!("DNS name {} is {}", Quoted(name), if name.contains('*') { "a wildcard" } else { "malformed" }),
        "; each must be one host name, of letters, digits and hyphens between dots";
    Weak(what: &'a str) => WeakKey, what, "; use ECDSA P-256, or RSA of at least 2048 bits, with SHA-256";
    Lifetime(asked: Duration, most: Duration) => LifetimeTooLong,
        format!("expirationSeconds is {} ({})", asked.as_secs(), Span(asked)),
        format!("; ask for at most {}, or raise maxLifetime", Span(most));
    TooOld => RequestExpired, "this bootstrap request is over an hour old, and may have outlived its token",
        "; restart the kubelet if it sends no new one";
    Localhost(name: &'a str) => ReservedIdentity, format!("node name {} is reserved for loopback", Quoted(name)),
        "; no inventory or rule can allow it, so give the host its name before the kubelet starts, or set \
         --hostname-override";
    ReservedName(name: &'a HostName, why: Reservation) => ReservedIdentity,
        format!("DNS name {} is {why}", Quoted(name)), RESERVED;
    ReservedAddress(address: IpAddr, why: Reservation) => ReservedIdentity,
        format!("address {address} is {why}"), RESERVED;
}

/// Why no node may have a name or an address.
#[derive(Clone, Copy, thiserror::Error, Debug)]
pub(in crate::decision) enum Reservation {
    #[error("reserved for the API server")]
    ApiServer,
    #[error("reserved for the API server's Service, default/kubernetes")]
    ApiService,
    #[error("reserved for Services")]
    Services,
    #[error("reserved for loopback")]
    Loopback,
    #[error("reserved: it is unspecified or multicast")]
    NotUnicast,
    #[error("in the policy's reserved.{0}")]
    Policy(&'static str),
}

fn unlisted(request: &Request) -> String {
    format!(
        "signer {} is not in the policy",
        Quoted(&request.signer_name)
    )
}

fn no_node(request: &Request) -> String {
    format!(
        "requester {} is no node (system:node:* in group system:nodes)",
        Quoted(&request.username)
    )
}

fn sans(content: &Content) -> String {
    let names = content
        .dns_names
        .iter()
        .map(|name| Quoted(name).to_string());
    let addresses = content.addresses.iter().map(ToString::to_string);
    let others = content.other_sans.iter().cloned();
    list(names.chain(addresses).chain(others), "and")
}
