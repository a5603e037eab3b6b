//! What a policy says for all requesters at once.

use std::collections::BTreeSet;
use std::time::Duration;

use super::addresses::AddressRanges;
use super::fold::{Changes, Holder};
use super::pairs::{self, both};
use super::rule::asks_dns;
use super::term::Sense::{Condition, Effect, Grant};
use super::term::{Difference, Extent, Kind, Term, differences};
use crate::decision::{Permission, is_always_reserved, is_always_reserved_name, special_networks};
use crate::policy::{ForeignRequesters, OnRefusal, Policy, Signer, SourceSpec, Span};
use crate::text::{Quoted, list};

pub(super) fn compare(policies: [&Policy; 2], changes: &mut Changes) {
    let asks = |policy: &&Policy| {
        policy.signers.contains(&Signer::Serving)
            && policy.rules.iter().any(|rule| asks_dns(&rule.serving))
    };
    let both_ask = policies.iter().all(asks);
    let terms = differences(policies.map(|policy| Some(terms(policy, both_ask))));
    let found = [terms, reserved(policies), sources(policies)];
    changes.add(Holder::Anyone, "", found.iter().flatten());
}

fn terms(policy: &Policy, both_ask_dns: bool) -> Vec<Term> {
    let up_to = |kind: Kind, span: Duration| {
        kind.reaching(Span(span), [Extent::Between(0, Extent::nanoseconds(span))])
    };
    let exactly =
        |kind: Kind, span: Duration| kind.reaching(Span(span), [Extent::Just(format!("{span:?}"))]);
    let refusal = match policy.on_refusal {
        OnRefusal::Deny => "denied",
        OnRefusal::LeavePending => "left pending, for any other approver",
    };
    let mut terms = vec![
        up_to(
            Grant.one("maxLifetime", "ask for a certificate that lasts"),
            policy.max_lifetime,
        ),
        up_to(
            Grant.one(
                "maxStale",
                "be approved on a failing source's last answer for",
            ),
            policy.max_stale,
        ),
        exactly(Effect.one("grace", "wait for evidence for"), policy.grace),
        Effect
            .one("onRefusal", "have a refused request")
            .of(refusal),
    ];
    // A signer that is not decided is left to Kubernetes, which approves every client request.
    let decided = Condition.many(
        "signers",
        "pass this policy for a certificate of the signer",
    );
    terms.extend(
        policy
            .signers
            .iter()
            .map(|signer| decided.of(signer.as_str())),
    );
    if policy.signers.contains(&Signer::Client) {
        let allowed = &policy.bootstrappers;
        terms.extend(allowed.groups.iter().map(|g| {
            Grant
                .many("bootstrappers", "bootstrap by being in the group")
                .of(g)
        }));
        terms.extend(allowed.users.iter().map(|user| {
            Grant
                .many("bootstrappers", "bootstrap by being the user")
                .of(user)
        }));
    }
    if policy.signers.contains(&Signer::Serving) {
        let names = policy
            .reserved
            .names
            .iter()
            .filter(|name| !is_always_reserved_name(name));
        terms.extend(names.map(|name| {
            Condition
                .many("reserved", "leave alone the reserved name")
                .of(name)
        }));
        if both_ask_dns {
            let servers =
                BTreeSet::from_iter(policy.dns.servers.iter().map(|server| server.0.to_string()));
            let servers = Vec::from_iter(servers).join(", ");
            let servers = if servers.is_empty() {
                "the system's resolver"
            } else {
                &servers
            };
            terms.push(Effect.one("dns", "have names looked up at").of(servers));
            terms.push(exactly(
                Effect.one("dns", "wait for DNS for"),
                policy.dns.timeout.0,
            ));
        }
    }
    let flags = [
        (
            Condition.many(
                "foreignRequesters",
                "be a node or a bootstrapper, or be refused",
            ),
            policy.foreign_requesters == ForeignRequesters::Deny,
        ),
        (
            Condition.many(
                "waitForServingCertificate",
                "have a serving certificate to lose the join taint",
            ),
            policy.join.wait_for_serving_certificate,
        ),
        (
            Condition.many(
                "ledger",
                "ask with a certificate that is not superseded or a replaced machine's",
            ),
            policy.ledger.is_some(),
        ),
    ];
    terms.extend(
        flags
            .into_iter()
            .filter(|(_, is_set)| *is_set)
            .map(|(kind, _)| kind.of("")),
    );
    terms.extend(policy.ledger.map(|ledger| {
        let kept = format!(
            "{} past their end, for {} node names",
            ledger.retention, ledger.max_nodes
        );
        Effect
            .one("ledger", "have certificates recorded until")
            .of(kept)
    }));
    terms
}

fn reserved(policies: [&Policy; 2]) -> Vec<Difference> {
    let networks = policies.map(|policy| match policy.signers.contains(&Signer::Serving) {
        true => policy.reserved.networks.as_slice(),
        false => &[],
    });
    let stretches = AddressRanges::new(
        networks
            .into_iter()
            .flatten()
            .copied()
            .chain(special_networks()),
    );
    let holds = |ip| {
        networks.map(|all| {
            Permission::from(is_always_reserved(ip) || all.iter().any(|n| n.contains(ip)))
        })
    };
    let shifts = Vec::from_iter(
        stretches
            .all()
            .filter_map(|stretch| stretches.shift(stretch, holds)),
    );
    stretches.describe(
        Condition.many("reserved", "leave alone, as reserved,"),
        &shifts,
        networks,
    )
}

/// A file's machines are all compared, so only the other kinds of source are.
fn sources(policies: [&Policy; 2]) -> Vec<Difference> {
    let (specs, pairs) = (
        policies.map(|policy| policy.sources.as_slice()),
        pairs::sources(policies),
    );
    let named = |source: &SourceSpec| format!("{} ({})", source.name, pairs::kind(source));
    let term = |source: &SourceSpec| {
        let verb = if source.enriches {
            "give machines names and addresses through source"
        } else {
            "be a machine by being in source"
        };
        Grant.many("source", verb).of(named(source))
    };
    let mut found = Vec::new();
    for pair in pairs.iter().map(|pair| both(specs, *pair)) {
        match pair.map(|source| source.filter(|source| !source.capabilities.in_file)) {
            [Some(old), Some(new)] if pairs::kind(old) == pairs::kind(new) => {
                let [was, is] = [old, new].map(pairs::settings);
                let differing = was
                    .iter()
                    .chain(&is)
                    .filter(|setting| !(was.contains(setting) && is.contains(setting)));
                let keys = list(
                    BTreeSet::from_iter(differing.map(|(key, _)| *key))
                        .into_iter()
                        .map(Quoted),
                    "and",
                );
                // Whether they choose more machines or fewer is not known, so it is taken for more.
                let other = Grant.many("source", "be chosen by the changed settings of source");
                found.extend(
                    (!keys.is_empty())
                        .then(|| other.of(format!("{}: {keys}", named(new))).gained()),
                );
            }
            [old, new] => found.extend(
                old.map(|old| term(old).lost())
                    .into_iter()
                    .chain(new.map(|new| term(new).gained())),
            ),
        }
    }
    // The earlier of two sources names a machine that both have.
    let merging = |source: &SourceSpec| {
        !source.enriches && !source.capabilities.no_provider_ids && !source.is_self_reported()
    };
    let kept = pairs.iter().filter_map(|pair| {
        Some((
            pair.first().copied()??,
            both(specs, *pair).last().copied()??,
        ))
    });
    let kept = Vec::from_iter(kept.filter(|(_, source)| merging(source)));
    if !kept.is_sorted_by_key(|(was, _)| was)
        && kept.iter().any(|(_, source)| !source.capabilities.in_file)
    {
        let order = list(kept.iter().map(|(_, source)| &source.name), "and");
        found.push(
            Effect
                .many(
                    "source",
                    "be named by the first to list the machine of the sources",
                )
                .of(order)
                .gained(),
        );
    }
    found
}
