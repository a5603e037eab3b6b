//! The terms that a rule has for a machine of today and for one to come alike.

use jiff::Timestamp;

use super::term::Sense::{Condition, Effect, Grant};
use super::term::{Extent, Kind, Pattern, Term};
use crate::policy::{Policy, Rule, ServingRule, Signer};
use crate::text::{Quoted, count};

pub(super) const NODE_NAME: Kind = Grant.many("nodeName", "be the node");
pub(super) const DNS_NAME: Kind = Grant.many("dnsName", "have the DNS name");
pub(super) const ADDRESS: Kind = Grant.many("address", "have");
pub(super) const SHARE: Kind = Grant.many("address", "share with other machines");
pub(super) const LABEL: Kind = Grant.many("label", "have the label");
pub(super) const RENAME: Kind = Grant.many(
    "rename",
    "change between node names, and have a Node under each",
);
pub(super) const SETS_ID: Kind = Effect.one("providerID", "have its Node given the providerID");
pub(super) const MATCHES_ID: Kind = Condition.one("providerID", "match the providerID");
const JOIN: Kind = Grant.one("join", "join");
const REJOIN: Kind = Grant.one("rejoin", "join again");
const REJOIN_PROVEN: Kind = Grant.one("rejoin", "join again at once");

/// Who a machine is, as far as a bootstrap goes. A machine to come has the default.
#[derive(Default)]
pub(super) struct Applicant<'a> {
    pub user: Option<&'a str>,
    /// Where its window starts, if it has a start.
    pub created_at: Option<Timestamp>,
    /// That is another time under the other policy.
    pub is_moved: bool,
    /// Under a rule that asks for a proof, each key that would do, with its method.
    pub keys: Vec<(&'static str, String)>,
}

/// A node name counts for one signer or for both.
pub(super) fn node_name(name: &str, only_for: Option<Signer>) -> Term {
    let extents = [
        Extent::Just(name.into()),
        Extent::of(only_for.map(Signer::as_str)),
    ];
    let only = only_for.map(|signer| format!(", for {} certificates only", signer.as_str()));
    NODE_NAME.reaching(format!("{name}{}", only.unwrap_or_default()), extents)
}

/// How names are looked up is news only where the `other` policy's rule looks them up too.
pub(super) fn serving(serving: &ServingRule, other: Option<&Rule>) -> Vec<Term> {
    let most = serving.max_dns_names.map(|most| {
        let refused = Extent::Between(most as i128, i128::MAX);
        Condition
            .one("maxDNSNames", "ask for at most")
            .reaching(count(most, "DNS name"), [refused])
    });
    let prefix = Condition.many(
        "requireNodeNamePrefix",
        "start each DNS name with the node's name",
    );
    let resolves = Condition.many("resolveAll", "have DNS confirm every name and address");
    let flags = [
        (prefix, serving.require_node_name_prefix),
        (resolves, serving.resolve_all),
    ];
    let flags = flags
        .into_iter()
        .filter(|(_, is_set)| *is_set)
        .map(|(kind, _)| kind.of(""));
    let domains = serving
        .search_domains
        .iter()
        .filter(|_| both_ask_dns(serving, other));
    let domains = domains.map(|domain| {
        Grant
            .many("searchDomains", "have a short name looked up in")
            .of(domain)
    });
    most.into_iter().chain(flags).chain(domains).collect()
}

pub(super) fn asks_dns(serving: &ServingRule) -> bool {
    serving.resolve_all || serving.verify_dns && !serving.extra_networks.is_empty()
}

pub(super) fn both_ask_dns(serving: &ServingRule, other: Option<&Rule>) -> bool {
    asks_dns(serving) && other.is_some_and(|other| asks_dns(&other.serving))
}

pub(super) fn taints(Rule { node, .. }: &Rule) -> impl Iterator<Item = Term> {
    let kept = node
        .taints
        .iter()
        .map(|taint| Effect.many("taint", "get the taint").of(taint));
    kept.chain(node.startup_taints.iter().map(|taint| {
        Effect
            .many("startupTaint", "get the startup taint")
            .of(taint)
    }))
}

/// Each way in which a bootstrapper can become the machine's node.
pub(super) fn joins(policy: &Policy, rule: &Rule, applicant: Applicant) -> Vec<Term> {
    let client = &rule.client;
    if !policy.signers.contains(&Signer::Client) || !client.bootstrap {
        return Vec::new();
    }
    // Each time is told for this machine, and for many at once.
    let alike = |when: String| [when.clone(), when];
    let first = match (client.join_window, applicant.created_at) {
        (None, _) => Some((alike("at any time".into()), Extent::All)),
        (Some(_), None) => None,
        (Some(window), Some(at)) => {
            let start = at.as_nanosecond();
            let open = Extent::Between(start, start.saturating_add(Extent::nanoseconds(window.0)));
            let usual = format!("within {window} of its createdAt");
            Some((
                [
                    if applicant.is_moved {
                        format!("{usual} {at}")
                    } else {
                        usual.clone()
                    },
                    usual,
                ],
                open,
            ))
        }
    };
    let again = client.rejoin_after.map(|wait| {
        (
            alike(format!("once its Node has been not Ready for {wait}")),
            Extent::Between(Extent::nanoseconds(wait.0), i128::MAX),
        )
    });
    let proven = client
        .rejoins_by_proof()
        .then(|| (alike("when its Node is not Ready".into()), Extent::All));
    let keys = if client.needs_proof() {
        applicant.keys.iter().map(Some).collect()
    } else {
        vec![None]
    };
    let mut terms = Vec::new();
    for (kind, time) in [(JOIN, first), (REJOIN, again), (REJOIN_PROVEN, proven)] {
        for (([when, usual], open), key) in time
            .iter()
            .flat_map(|time| keys.iter().map(move |key| (time, *key)))
        {
            let say = |when: &str, user: Option<String>, key: Option<String>| {
                let who = user.map_or("with any bootstrap token".into(), |user| {
                    format!("as {user}")
                });
                format!(
                    "{when}, {who}, {}",
                    key.map_or("with no proof".into(), |key| format!("proven by {key}"))
                )
            };
            let own = key.map(|(method, key)| format!("{method} key {key}").trim_end().to_owned());
            let value = say(
                when,
                applicant.user.map(|user| Quoted(user).to_string()),
                own.clone(),
            );
            let general = say(
                usual,
                applicant.user.map(|_| "its bootstrapUser".into()),
                key.map(|(method, _)| format!("its {method} key")),
            );
            let term = kind.reaching(
                &value,
                [open.clone(), Extent::of(applicant.user), Extent::of(own)],
            );
            terms.push(term.like((general != value).then_some(Pattern::Listed(general))));
        }
    }
    terms
}
