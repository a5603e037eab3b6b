//! What the rules grant to whichever machine a source comes to list, or that it has and could not
//! be asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use jiff::Timestamp;

use super::addresses::{AddressRanges, everything};
use super::fold::{Changes, Holder};
use super::pairs::{self, Pair, both};
use super::rule::{self, ADDRESS, Applicant, DNS_NAME, LABEL, RENAME, SETS_ID, SHARE};
use super::term::Sense::Grant;
use super::term::{Difference, Extent, Kind, Term, against};
use crate::decision::Permission;
use crate::fleet::{Entry, Inventory};
use crate::model::Method;
use crate::policy::{
    Callback, ClientRule, Match, Pattern, Policy, Rule, ServingRule, Signer, SourceSpec, Template,
};

/// A policy, one of its sources, and the rule that a machine of that source would get.
type Placement<'a> = (&'a Policy, &'a SourceSpec, &'a Rule);

pub(super) fn compare(inventories: [&Inventory; 2], changes: &mut Changes) {
    let policies @ [before, after] = inventories.map(|inventory| &*inventory.policy);
    let specs = policies.map(|policy| policy.sources.as_slice());
    let pairs = pairs::sources(policies);
    let [old, new] = [0, 1].map(|side| RuleOrder::new(policies, &pairs, side));
    for (index, pair) in pairs.iter().enumerate() {
        let sources @ [from, to] = both(specs, *pair);
        let Some(source) = to.or(from).filter(|source| !source.enriches) else {
            continue;
        };
        if sources
            .iter()
            .flatten()
            .any(|source| !source.capabilities.in_file)
        {
            for [was, is] in meetings(
                &Traits::of_source(index, source),
                [from.map(|_| &old), to.map(|_| &new)],
            ) {
                tell(
                    [
                        from.zip(was).map(|(s, r)| (before, s, r)),
                        to.zip(is).map(|(s, r)| (after, s, r)),
                    ],
                    changes,
                );
            }
        }
    }
    if specs
        .into_iter()
        .flatten()
        .any(|source| source.enriches && !source.capabilities.in_file)
    {
        for placements in in_files(inventories) {
            tell(placements, changes);
        }
    }
}

/// The placements that the machines in files go from and to. An `enrich` source may yet give them
/// more.
fn in_files(inventories: [&Inventory; 2]) -> Vec<[Option<Placement<'_>>; 2]> {
    let machines = inventories.map(|Inventory { policy, fleet, .. }| {
        Vec::from_iter(fleet.entries().iter().filter_map(|entry| {
            let source = policy
                .source(entry.source_id())
                .filter(|source| source.capabilities.in_file)?;
            Some((entry, (&**policy, source, entry.rule.as_deref()?)))
        }))
    });
    let machines = machines.each_ref().map(Vec::as_slice);
    let name = |entry: &Entry| {
        entry
            .machine
            .name
            .trim_end_matches('.')
            .to_ascii_lowercase()
    };
    let sides = pairs::pair(machines, 1, |_, (entry, _)| name(entry))
        .into_iter()
        .map(|pair| both(machines, pair));
    // One that comes or goes has lines of its own, if it has a node name.
    let is_told = |sides: &[Option<&(&Entry, Placement)>; 2]| {
        sides.iter().any(Option::is_none)
            && sides
                .iter()
                .flatten()
                .all(|(entry, _)| !entry.node_names.is_empty())
    };
    let placements = sides
        .filter(|sides| !is_told(sides))
        .map(|sides| sides.map(|side| side.map(|(_, placement)| *placement)));
    let by_names = placements.map(|placements| {
        (
            placements.map(|placement| placement.map(|(_, s, r)| (&s.name, &r.name))),
            placements,
        )
    });
    BTreeMap::from_iter(by_names).into_values().collect()
}

fn tell(placements: [Option<Placement>; 2], changes: &mut Changes) {
    let whose = match placements {
        [Some((.., was)), Some((_, source, is))] if was.name != is.name => {
            format!(
                "source {} under rule {} (was {})",
                source.name, is.name, was.name
            )
        }
        [_, Some((_, source, rule))] | [Some((_, source, rule)), None] => {
            format!("source {} under rule {}", source.name, rule.name)
        }
        [None, None] => return,
    };
    let terms = against(placements, |placement, other| {
        terms(placement, other.map(|(.., rule)| rule))
    });
    changes.add(
        Holder::AnyMachine,
        &whose,
        terms.iter().chain(&addresses(placements)),
    );
}

/// What a machine has, or must have to fit a rule. Patterns are taken to be unrelated, unless they
/// plainly exclude each other.
#[derive(Clone, Default)]
struct Traits<'a> {
    /// By their place among the pairs of sources, each with whether it can share a machine with
    /// another.
    sources: BTreeSet<(usize, bool)>,
    labels: BTreeSet<(&'a String, &'a String)>,
    names: Vec<&'a Pattern>,
}

impl<'a> Traits<'a> {
    fn of_source(index: usize, source: &SourceSpec) -> Self {
        let merges = !source.capabilities.no_provider_ids && !source.is_self_reported();
        Self {
            sources: [(index, merges)].into(),
            ..Self::default()
        }
    }

    /// `None` if no machine has both.
    fn and(&self, other: &Self) -> Option<Self> {
        let clashes = self
            .labels
            .iter()
            .any(|(key, value)| other.labels.iter().any(|(k, v)| k == key && v != value))
            || self
                .names
                .iter()
                .any(|name| other.names.iter().any(|other| other.excludes(name)));
        if clashes {
            return None;
        }
        let sources = &self.sources | &other.sources;
        let is_one =
            sources.first().map(|(index, _)| index) == sources.last().map(|(index, _)| index);
        (is_one || sources.iter().all(|(_, merges)| *merges)).then(|| Self {
            labels: &self.labels | &other.labels,
            names: [&self.names[..], &other.names].concat(),
            sources,
        })
    }

    fn fits(&self, wanted: &Self) -> bool {
        wanted
            .sources
            .iter()
            .all(|(index, _)| self.sources.iter().any(|(own, _)| own == index))
            && wanted.labels.is_subset(&self.labels)
            && wanted
                .names
                .iter()
                .all(|name| self.names.iter().any(|own| own.as_str() == name.as_str()))
    }
}

/// A policy's rules in their order, each with what it asks for, and last the lack of a rule.
struct RuleOrder<'a>(Vec<(Traits<'a>, Option<&'a Rule>)>);

impl<'a> RuleOrder<'a> {
    fn new(policies: [&'a Policy; 2], pairs: &[Pair], side: usize) -> Self {
        let specs = policies.map(|policy| policy.sources.as_slice());
        let traits_of_source = |name: &str| {
            let mut all = pairs
                .iter()
                .enumerate()
                .filter_map(|(index, pair)| Some((index, (*both(specs, *pair).get(side)?)?)));
            all.find(|(_, source)| source.name == name)
                .map(|(index, source)| Traits::of_source(index, source))
        };
        let mut order = Vec::new();
        for rule in policies
            .get(side)
            .into_iter()
            .flat_map(|policy| &policy.rules)
        {
            let Match {
                source,
                name,
                labels,
            } = &rule.selects;
            let of_source = source
                .as_ref()
                .and_then(|source| traits_of_source(&source.value));
            let traits = Traits {
                labels: labels.iter().collect(),
                names: name.iter().filter(|name| name.as_str() != ".*").collect(),
                ..of_source.unwrap_or_default()
            };
            order.push((traits, Some(&**rule)));
        }
        order.push((Traits::default(), None));
        Self(order)
    }

    fn first_fit(&self, machine: &Traits) -> usize {
        self.0
            .iter()
            .take_while(|(wanted, _)| !machine.fits(wanted))
            .count()
    }
}

/// Each old rule and new rule that one machine of the source can have. More traits only ever lead
/// to an earlier rule, so two meet if they do for the machine that has nothing but what the two ask
/// for.
fn meetings<'a>(
    source: &Traits<'a>,
    [old, new]: [Option<&RuleOrder<'a>>; 2],
) -> Vec<[Option<&'a Rule>; 2]> {
    let none = RuleOrder(vec![(Traits::default(), None)]);
    let [old, new] = [old, new].map(|order| order.unwrap_or(&none));
    // For each rule that can be reached: its machine, and the last rule that this can have on the
    // other side.
    let reached = |own: &RuleOrder<'a>, other: &RuleOrder| {
        let rules = own
            .0
            .iter()
            .enumerate()
            .filter_map(|(at, (wanted, rule))| Some((at, source.and(wanted)?, *rule)));
        let rules = rules.filter(|(at, machine, _)| own.first_fit(machine) == *at);
        Vec::from_iter(
            rules.map(|(at, machine, rule)| (at, other.first_fit(&machine), machine, rule)),
        )
    };
    let olds = reached(old, new);
    let news = reached(new, old);
    let mut met = Vec::new();
    for (to, last_old, wanted, is) in &news {
        for (from, _, had, was) in olds
            .iter()
            .filter(|(from, last_new, ..)| from <= last_old && to <= last_new)
        {
            let meets = had
                .and(wanted)
                .is_some_and(|both| [old, new].map(|order| order.first_fit(&both)) == [*from, *to]);
            if meets {
                met.push([*was, *is]);
            }
        }
    }
    met
}

fn terms((policy, source, rule): Placement, other: Option<&Rule>) -> Vec<Term> {
    let Rule {
        // It only labels the change.
        name: _,
        // Compared by `RuleOrder`.
        selects: _,
        node_names,
        spells_out_hostname,
        serving,
        client,
        node,
    } = rule;
    // A machine that is a Node's own report has that Node's name, and never joins.
    let is_node = source.is_self_reported();
    let node_names = if is_node { &[][..] } else { node_names };

    let mut terms = Vec::new();
    if is_node {
        terms.push(rule::node_name("{name}", None));
    } else {
        for template in node_names {
            let only_for = template.follows_node_ref().then_some(Signer::Serving);
            terms.push(rule::node_name(&normal_form(template), only_for));
        }
        if *spells_out_hostname && policy.sources.iter().any(SourceSpec::lends_peer_names) {
            terms.push(rule::node_name("{hostname} of its VPN peer", None));
        }
        if client.rename {
            terms.push(RENAME.of(""));
        }
        let has_own_token = |other: &SourceSpec| {
            (other.capabilities.has_own_tokens || other.requires_tokens())
                && (other.enriches || other.id == source.id)
        };
        let applicant = Applicant {
            user: policy
                .sources
                .iter()
                .any(has_own_token)
                .then_some(rule::OWN_TOKEN),
            created_at: Some(Timestamp::UNIX_EPOCH),
            is_moved: false,
            proofs: proofs(client),
        };
        terms.extend(rule::joins(policy, client, applicant));
        if node.set_provider_id {
            terms.push(SETS_ID.of("of its record"));
        }
    }
    if policy.signers.contains(&Signer::Serving) {
        for name in node_names.iter().chain(&serving.dns_names).map(normal_form) {
            if name != "{name}" && name != "{hostname}" {
                terms.push(DNS_NAME.of(name));
            }
        }
        terms.extend(own_names(policy, &serving.within_names));
        terms.extend(rule::serving(serving, other));
    }
    for (key, value) in &node.labels {
        terms.push(LABEL.of(format!("{key}={value}")));
    }
    terms.extend(rule::taints(node));
    terms
}

/// Any key of each method would do, and any address in each network.
fn proofs(client: &ClientRule) -> Vec<(Method, String)> {
    let by_key = client
        .attestation
        .iter()
        .filter(|method| **method != Method::Address);
    let mut proofs: Vec<_> = by_key.map(|method| (*method, String::new())).collect();
    if let Some(Callback { networks, port }) = &client.callback {
        for network in networks {
            proofs.push((Method::Address, format!("in {network}, on port {port}")));
        }
    }
    proofs
}

/// A template with no final dot, and in lower case outside its placeholders.
fn normal_form(template: &Template) -> String {
    let mut text = String::new();
    for part in template
        .as_str()
        .trim_end_matches('.')
        .split_inclusive(['{', '}'])
    {
        if part.ends_with('}') {
            text += part;
        } else {
            text += &part.to_ascii_lowercase();
        }
    }
    text
}

/// Which of its own names a machine may have under `withinNames`.
fn own_names(policy: &Policy, patterns: &[Pattern]) -> Vec<Term> {
    const OWN_NAMES: Kind = Grant.one(
        "dnsName",
        "have, of the names that are listed or reported for it,",
    );
    if !patterns.is_empty() {
        let term = |pattern| OWN_NAMES.of(format!("those that match {pattern}"));
        return patterns.iter().map(term).collect();
    }
    // A name that a Node reports passes only by a pattern, so having none does not allow them all.
    if policy.sources.iter().any(SourceSpec::is_self_reported) {
        vec![OWN_NAMES.of("each listed one and its Node's")]
    } else {
        vec![OWN_NAMES.reaching("all", [Extent::All])]
    }
}

fn addresses(placements: [Option<Placement>; 2]) -> Vec<Difference> {
    type Layer = (Kind, fn(&ServingRule, IpAddr) -> Permission);
    const LAYERS: [Layer; 3] = [
        (ADDRESS, |serving, ip| {
            let extends = serving.extends_to(ip);
            if extends && rule::asks_dns(serving) {
                Permission::IfDnsConfirms
            } else {
                extends.into()
            }
        }),
        (SHARE, |serving, ip| serving.shares(ip).into()),
        (
            Grant.many("address", "have, if listed or reported for it,"),
            |_, _| Permission::Yes,
        ),
    ];
    let rules = placements.map(|placement| {
        placement.filter(|(policy, ..)| policy.signers.contains(&Signer::Serving))
    });
    let rules = rules.map(|placement| placement.map(|(.., rule)| &rule.serving));
    let networks = rules.map(|rule| {
        Vec::from_iter(
            rule.into_iter()
                .flat_map(ServingRule::networks)
                .chain(everything()),
        )
    });
    let ranges = AddressRanges::new(networks.iter().flatten().copied());
    let layers = LAYERS.into_iter().flat_map(|(kind, permission)| {
        let permission = |ip| {
            rules.map(|rule| {
                rule.filter(|rule| rule.bounds(ip))
                    .map_or(Permission::No, |rule| permission(rule, ip))
            })
        };
        let shifts = Vec::from_iter(
            ranges
                .all()
                .filter_map(|range| ranges.shift(range, permission)),
        );
        ranges.describe(kind, &shifts, networks.each_ref().map(Vec::as_slice))
    });
    layers.collect()
}
