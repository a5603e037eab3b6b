//! Faults in a bootstrap or a renewal.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::decision::Subject;
use crate::fleet::Entry;
use crate::model::{HostName, Node, TokenGap};
use crate::policy::Span;
use crate::text::{Quoted, printable, quoted};

faults! {
    ClientFault in subject: &Subject<'_>;
    RenameOff(current: &'a str) => RenameNotAllowed, renames(subject, current),
        format!(". Both are names of machine {subject}; to allow this, set client.rename in that rule");
    RenameFromAnother(current: &'a str, other: &'a Entry) => RenameNotAllowed, renames(subject, current),
        format!(", but it is {} and that name belongs to machine {subject}; client.rename works only within one \
                 machine", subject.case.named(other));
    RenameFromUnknown(current: &'a str) => RenameNotAllowed, renames(subject, current),
        format!(". Machine {subject} may be called {}; for client.rename, that rule's nodeNames must give both names \
                 to this machine alone", node_names(subject));
    BootstrapOff => BootstrapNotAllowed, format!("machine {subject} may not bootstrap"),
        "; to allow it, put it under a rule whose client.bootstrap is true";
    OnlyANode => BootstrapNotAllowed, format!("machine {subject} may not bootstrap, as it is known only from its Node"),
        "; list it in a source of another kind than nodes";
    OtherToken(allowed: &'a str) => BootstrapNotAllowed,
        format!("machine {subject} may not bootstrap as {}", Quoted(&subject.case.request.username)),
        match subject.entry.bootstrap_users().find(|other| *other != allowed) {
            _ if subject.has_token_from_cluster_api() =>
                "; only the token in its KubeadmConfig may. If this is not that Machine, someone else holds a bootstrap \
                 token".into(),
            _ if subject.case.is_for_requester() => "; use the token that is the machine's bootstrapUser".into(),
            None => format!("; use the token of {}, which is the machine's bootstrapUser", Quoted(allowed)),
            Some(other) => format!("; its records have both {} and {} as bootstrapUser, so make them agree",
                                   Quoted(allowed), Quoted(other)),
        };
    NoToken(gap: TokenGap) => TokenUnknown, format!("the token of machine {subject} is not known, since {gap}"),
        match gap {
            TokenGap::NotInRecord => "; add it to the record",
            TokenGap::Malformed => "; take the token out of its template, and Cluster API makes one for each Machine",
            TokenGap::NoConfig | TokenGap::NotOwned | TokenGap::NotMade =>
                ". No machine can ask before Cluster API has made its token; if that is done, look at the KubeadmConfig",
        };
    Deleting => MachineDeleting, format!("machine {subject} is being deleted"),
        ", so it cannot join; create a new machine";
    NewerThanDeletion => MachineDeleting,
        format!("Node {} was made after machine {subject} began to be deleted", Quoted(subject.node_name)),
        ", so it gets nothing from it; wait for the source to list the successor, or delete the Node";
    NoCreatedAt(window: Span) => JoinWindowClosed, format!("machine {subject} has no createdAt"),
        format!(". It may join for {window} from createdAt; {}", if subject.is_editable() {
            "set its createdAt"
        } else {
            "its source gives none, so put it under a rule with no client.joinWindow"
        });
    OutsideWindow(window: Span, created_at: Timestamp, age: SignedDuration) => JoinWindowClosed,
        format!("the request was made {} {} the createdAt ({created_at}) of machine {subject}",
                Span(age.unsigned_abs()), if age.is_negative() { "before" } else { "after" }),
        format!(". It may join for {window} from createdAt (client.joinWindow); {}", if subject.is_editable() {
            "set its createdAt to the present time"
        } else {
            "create the machine again, or put it under a rule of its own"
        });
    Joined(node: &'a Node) => NodeExists,
        format!("machine {subject} has already joined, as Node {}", Quoted(&node.meta.name)),
        format!(". If it was reinstalled, run `kubectl delete node {}`{}; if not, someone else holds a \
                 bootstrap token", printable(&node.meta.name), other_way_to_rejoin(subject));
    Predecessor(node: &'a Node) => NodeExists,
        format!("Node {} has providerID {}, but the name is now that of machine {subject}, which has {}",
                Quoted(&node.meta.name), Quoted(node.provider_id.as_deref().unwrap_or_default()),
                Quoted(subject.entry.provider_id().unwrap_or_default())),
        format!(". If that Node is a replaced machine's, run `kubectl delete node {}`; if it is the new one's, the \
                 inventory is behind or wrong",
                printable(&node.meta.name));
    SecondName(node: &'a Node) => NodeExists,
        format!("machine {subject} is already up as Node {}", Quoted(&node.meta.name)),
        format!(", and has one name at a time. If it is now {}, run `kubectl delete node {}`; if these are two hosts, \
                 list each as a machine", Quoted(subject.node_name), printable(&node.meta.name));
    UnderSharedName(node: &'a Node) => NodeExists,
        format!("Node {} may be that of machine {subject}, which has one name at a time", Quoted(&node.meta.name)),
        ". Another machine or record has that name too; take it from the one whose Node this is not";
    JustApproved(name: &'a HostName) => NodeExists,
        format!("a bootstrap as {}, which may be machine {subject}, was approved under a minute ago", Quoted(name)),
        ". This one waits to see whether that kubelet registers";
    BehindNewer(request: &'a str) => NodeExists,
        format!("a newer bootstrap of machine {subject}, {}, goes first", Quoted(request)),
        ", since a kubelet that restarted has lost the keys of its earlier ones";
    NodeDeleted(name: &'a HostName) => RequestExpired,
        format!("this bootstrap request waited on Node {}, which has since been deleted", Quoted(name)),
        ". Its token may have been revoked meanwhile; restart the kubelet if it sends no new one";
    TokenNotSeen(age: Duration) => RequestExpired,
        format!("this bootstrap request is over {} old, and kube-public/cluster-info does not show that its token \
                 still exists", Span(age)),
        ". If it does, the kubelet's next request proves that; delete this one if the kubelet sends no other";
}

fn node_names(subject: &Subject) -> String {
    if subject.case.is_for_requester() {
        return "only what its rule allows".into();
    }
    quoted(&subject.entry.node_names, "or")
}

fn other_way_to_rejoin(subject: &Subject) -> String {
    let client = &subject.rule.client;
    if client.rejoins_by_proof() {
        " or wait until it is not Ready (client.rejoinAttested)".into()
    } else if let Some(wait) = client.rejoin_after {
        format!(" or wait until it has been not Ready for {wait} (client.rejoinAfter)")
    } else {
        " (its rule has no client.rejoinAfter)".into()
    }
}

fn renames(subject: &Subject, current: &str) -> String {
    format!(
        "node {} asks to become {}",
        Quoted(current),
        Quoted(subject.node_name)
    )
}
