//! What the rules grant to whichever machine a source comes to list, or that it has and could not be asked for.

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
use crate::policy::{Pattern, Policy, Rule, ServingRule, Signer, SourceSpec, Template};

/// A policy, one of its sources, and the rule that a machine of that source would get.
type Place<'a> = (&'a Policy, &'a SourceSpec, &'a Rule);

pub(super) fn compare(inventories: [&Inventory; 2], changes: &mut Changes) {
    let policies @ [before, after] = inventories.map(|inventory| &*inventory.policy);
    let (specs, pairs) = (
        policies.map(|policy| policy.sources.as_slice()),
        pairs::sources(policies),
    );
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
        in_files(inventories)
            .into_iter()
            .for_each(|places| tell(places, changes));
    }
}

/// The places that the machines in files go from and to. An `enrich` source may yet give them more.
fn in_files(inventories: [&Inventory; 2]) -> Vec<[Option<Place<'_>>; 2]> {
    let machines = inventories.map(|Inventory { policy, fleet, .. }| {
        Vec::from_iter(fleet.entries().iter().filter_map(|entry| {
            let source = policy
                .sources
                .get(entry.source())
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
    let is_told = |sides: &[Option<&(&Entry, Place)>; 2]| {
        sides.iter().any(Option::is_none)
            && sides
                .iter()
                .flatten()
                .all(|(entry, _)| !entry.node_names.is_empty())
    };
    let places = sides
        .filter(|sides| !is_told(sides))
        .map(|sides| sides.map(|side| side.map(|(_, place)| *place)));
    let by_names = places.map(|places| {
        (
            places.map(|place| place.map(|(_, s, r)| (&s.name, &r.name))),
            places,
        )
    });
    BTreeMap::from_iter(by_names).into_values().collect()
}

fn tell(places: [Option<Place>; 2], changes: &mut Changes) {
    let whose = match places {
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
    let terms = against(places, |place, other| {
        terms(place, other.map(|(.., rule)| rule))
    });
    changes.add(
        Holder::AnyMachine,
        &whose,
        terms.iter().chain(&addresses(places)),
    );
}

/// What a machine has, or must have to fit a rule. Patterns are taken to be unrelated, unless they plainly exclude
/// each other.
#[derive(Clone, Default)]
struct Traits<'a> {
    /// By their place among the pairs of sources, each with whether it can share a machine with another.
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
        let source = |name: &str| {
            let mut all = pairs
                .iter()
                .enumerate()
                .filter_map(|(index, pair)| Some((index, (*both(specs, *pair).get(side)?)?)));
            all.find(|(_, source)| source.name == name)
                .map(|(index, source)| Traits::of_source(index, source))
        };
        let rungs = policies
            .get(side)
            .into_iter()
            .flat_map(|policy| &policy.rules)
            .map(|rule| {
                let traits = Traits {
                    labels: rule.selects.labels.iter().collect(),
                    names: rule
                        .selects
                        .name
                        .iter()
                        .filter(|name| name.as_str() != ".*")
                        .collect(),
                    ..rule
                        .selects
                        .source
                        .as_ref()
                        .and_then(|name| source(&name.value))
                        .unwrap_or_default()
                };
                (traits, Some(&**rule))
            });
        Self(rungs.chain([(Traits::default(), None)]).collect())
    }

    fn first_fit(&self, machine: &Traits) -> usize {
        self.0
            .iter()
            .take_while(|(wanted, _)| !machine.fits(wanted))
            .count()
    }
}

/// Each old rule and new rule that one machine of the source can have. More traits only ever lead to an earlier
/// rule, so two meet if they do for the machine that has nothing but what the two ask for.
fn meetings<'a>(
    source: &Traits<'a>,
    [old, new]: [Option<&RuleOrder<'a>>; 2],
) -> Vec<[Option<&'a Rule>; 2]> {
    let none = RuleOrder(vec![(Traits::default(), None)]);
    let [old, new] = [old, new].map(|ladder| ladder.unwrap_or(&none));
    // For each rule that can be reached: its machine, and the last rule that this can have on the other side.
    let reached = |own: &RuleOrder<'a>, other: &RuleOrder| {
        let rungs = own
            .0
            .iter()
            .enumerate()
            .filter_map(|(at, (wanted, rule))| Some((at, source.and(wanted)?, *rule)));
        let rungs = rungs.filter(|(at, machine, _)| own.first_fit(machine) == *at);
        Vec::from_iter(
            rungs.map(|(at, machine, rule)| (at, other.first_fit(&machine), machine, rule)),
        )
    };
    let (olds, news, mut met) = (reached(old, new), reached(new, old), Vec::new());
    for (to, last_old, wanted, is) in &news {
        for (from, _, had, was) in olds
            .iter()
            .filter(|(from, last_new, ..)| from <= last_old && to <= last_new)
        {
            let meets = had.and(wanted).is_some_and(|both| {
                [old, new].map(|ladder| ladder.first_fit(&both)) == [*from, *to]
            });
            met.extend(meets.then_some([*was, *is]));
        }
    }
    met
}

fn terms((policy, source, rule): Place, other: Option<&Rule>) -> Vec<Term> {
    // Letter case counts only inside a placeholder.
    let text = |template: &Template| {
        let parts = template
            .as_str()
            .trim_end_matches('.')
            .split_inclusive(['{', '}']);
        String::from_iter(parts.map(|part| {
            if part.ends_with('}') {
                part.into()
            } else {
                part.to_ascii_lowercase()
            }
        }))
    };
    let (serves, is_node) = (
        policy.signers.contains(&Signer::Serving),
        source.is_self_reported(),
    );
    let mut terms = Vec::new();
    let node_names = if is_node { &[][..] } else { &rule.node_names };
    if is_node {
        terms.push(rule::node_name("{name}", None));
    } else {
        let only_for = |template: &Template| template.follows_node_ref().then_some(Signer::Serving);
        terms.extend(
            node_names
                .iter()
                .map(|template| rule::node_name(&text(template), only_for(template))),
        );
        terms.extend(rule.client.rename.then(|| RENAME.of("")));
        let methods = rule.client.attestation.iter();
        let keys = methods
            .map(|method| (method.as_str(), String::new()))
            .collect();
        terms.extend(rule::joins(
            policy,
            rule,
            Applicant {
                user: None,
                created_at: Some(Timestamp::UNIX_EPOCH),
                is_moved: false,
                keys,
            },
        ));
        terms.extend(
            rule.node
                .set_provider_id
                .then(|| SETS_ID.of("of its record")),
        );
    }
    if serves {
        let names = node_names.iter().chain(&rule.serving.dns_names).map(text);
        let own = ["{name}", "{hostname}"];
        terms.extend(
            names
                .filter(|name| !own.contains(&name.as_str()))
                .map(|name| DNS_NAME.of(name)),
        );
        let bound = Grant.one(
            "dnsName",
            "have, of the names that are listed or reported for it,",
        );
        let patterns = &rule.serving.within_names;
        // A reported name needs a pattern to vouch for it, so there no pattern is less than any.
        let takes_reports = policy.sources.iter().any(SourceSpec::is_self_reported);
        terms.extend(
            patterns
                .iter()
                .map(|pattern| bound.of(format!("those that match {pattern}"))),
        );
        if patterns.is_empty() {
            terms.push(match takes_reports {
                true => bound.of("each listed one and its Node's"),
                false => bound.reaching("all", [Extent::All]),
            });
        }
        terms.extend(rule::serving(&rule.serving, other));
    }
    terms.extend(
        rule.node
            .labels
            .iter()
            .map(|(key, value)| LABEL.of(format!("{key}={value}"))),
    );
    terms.extend(rule::taints(rule));
    terms
}

fn addresses(places: [Option<Place>; 2]) -> Vec<Difference> {
    type Layer = (Kind, fn(&ServingRule, IpAddr) -> Permission);
    const LAYERS: [Layer; 3] = [
        (ADDRESS, |serving, ip| match serving.extends_to(ip) {
            true if rule::asks_dns(serving) => Permission::IfDnsConfirms,
            extends => extends.into(),
        }),
        (SHARE, |serving, ip| serving.shares(ip).into()),
        (
            Grant.many("address", "have, if listed or reported for it,"),
            |_, _| Permission::Yes,
        ),
    ];
    let rules =
        places.map(|place| place.filter(|(policy, ..)| policy.signers.contains(&Signer::Serving)));
    let rules = rules.map(|place| place.map(|(.., rule)| &rule.serving));
    let grounds = rules.map(|rule| {
        Vec::from_iter(
            rule.into_iter()
                .flat_map(ServingRule::networks)
                .chain(everything()),
        )
    });
    let stretches = AddressRanges::new(grounds.iter().flatten().copied());
    let layers = LAYERS.into_iter().flat_map(|(kind, leave)| {
        let leave = |ip| {
            rules.map(|rule| {
                rule.filter(|rule| rule.bounds(ip))
                    .map_or(Permission::No, |rule| leave(rule, ip))
            })
        };
        let shifts = Vec::from_iter(
            stretches
                .all()
                .filter_map(|stretch| stretches.shift(stretch, leave)),
        );
        stretches.describe(kind, &shifts, grounds.each_ref().map(Vec::as_slice))
    });
    layers.collect()
}
