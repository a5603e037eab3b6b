//! Seeded worlds. The pools of names, addresses and providerIDs are small, so that claims collide.

use proptest::collection::vec;
use proptest::option::weighted as maybe;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::zoo::{
    Kind, NO_TOKEN_YET, Node, Question, Record, Rule, Source, State, TOKEN, Word, Zoo,
};

pub(crate) const NAMES: &[Word] = &[
    "ant",
    "bee",
    "cow",
    "doe",
    "elk",
    "fox",
    "ant.vpn",
    "bee.vpn",
    "door",
    "at-10-0-0-1",
];
pub(crate) const ADDRESSES: &[Word] = &[
    "10.0.0.1", "10.0.0.2", "10.0.0.3", "10.0.1.1", "10.0.1.2", "10.0.2.1",
];
pub(crate) const POOLS: &[Word] = &["red", "blue"];
const NETWORKS: &[Word] = &["10.0.0.", "10.0.1."];
const IDS: &[Word] = &[
    "hcloud://bm-1",
    "hrobot://1",
    "hcloud://2",
    "azure:///vm",
    "azure:///VM",
    "azure:///b",
];
const NODE_NAMES: &[&[Word]] = &[
    &["{name}", "{hostname}"],
    &["{name}"],
    &["{name}.vpn", "{name}"],
    &["{hostname}", "at-{ip-dashed}"],
];

fn chance(odds: f64) -> impl Strategy<Value = bool> {
    proptest::bool::weighted(odds)
}

pub(crate) fn value() -> impl Strategy<Value = Word> {
    prop_oneof![1 => select(NAMES), 2 => select(ADDRESSES)]
}

/// Only what a source of this kind can say.
pub(crate) fn record(kind: Kind) -> impl Strategy<Value = Record> {
    let values = (
        select(&NAMES[..6]),
        maybe(0.3, select(NAMES)),
        subsequence(ADDRESSES, 0..3),
    );
    let of_files = (
        maybe(0.08, select(NETWORKS)),
        maybe(0.25, select(&[TOKEN, "pxe", "pxe"][..])),
    );
    (
        values,
        maybe(0.5, select(IDS)),
        maybe(0.6, select(POOLS)),
        of_files,
        chance(0.3),
        chance(0.1),
    )
        .prop_map(
            move |((name, hostname, addresses), id, pool, (network, user), deleting, skipped)| {
                let plain = Record {
                    name,
                    hostnames: Vec::from_iter(hostname),
                    addresses,
                    id,
                    pool,
                    ..Record::default()
                };
                match kind {
                    Kind::File => Record {
                        network,
                        user,
                        ..plain
                    },
                    _ => Record {
                        user: user.map(|user| match user {
                            TOKEN => TOKEN,
                            _ if hostname.is_some() => NO_TOKEN_YET,
                            _ => "system:bootstrap:0ther1",
                        }),
                        deleting,
                        skipped,
                        ..plain
                    },
                }
            },
        )
}

fn source(kind: Kind, enrich: bool) -> impl Strategy<Value = Source> {
    vec(record(kind), if kind == Kind::Nodes { 0..1 } else { 0..4 }).prop_map(move |mut records| {
        // An API server holds one object of a name.
        let mut names = std::collections::HashSet::new();
        records.retain(|record| kind == Kind::File || names.insert(record.name));
        Source {
            kind,
            enrich,
            state: State::Up,
            records,
        }
    })
}

pub(crate) fn node() -> impl Strategy<Value = Node> {
    let labels = (maybe(0.6, select(POOLS)), chance(0.8));
    (
        select(&NAMES[..8]),
        vec(value(), 0..4),
        maybe(0.3, select(IDS)),
        labels,
        maybe(0.3, 1..4u8),
    )
        .prop_map(|(name, reports, id, (pool, selected), hours_down)| Node {
            name,
            reports,
            id,
            pool,
            selected,
            hours_down,
        })
}

pub(crate) fn rule() -> impl Strategy<Value = Rule> {
    let fits = (
        maybe(0.25, 0..4usize),
        maybe(0.15, Just("abe")),
        maybe(0.5, select(POOLS)),
    );
    let names = (
        select(NODE_NAMES),
        subsequence(&["door", "{name}.vpn", "at-{ip-dashed}"][..], 0..3),
    );
    let grants = (
        maybe(0.5, select(NETWORKS)),
        maybe(0.35, select(&ADDRESSES[2..4])),
    );
    let bounds = (maybe(0.2, select(NETWORKS)), maybe(0.25, Just("abd")));
    let client = (chance(0.9), chance(0.2), maybe(0.4, Just(2)));
    (fits, names, grants, bounds, client).prop_map(|(fits, names, grants, bounds, client)| {
        let (if_source, if_name, if_pool) = fits;
        let (node_names, dns_names) = names;
        let ((extra, shared), (within, within_names), (bootstrap, rename, rejoin_hours)) =
            (grants, bounds, client);
        Rule {
            if_source,
            if_name,
            if_pool,
            node_names,
            dns_names,
            extra,
            shared,
            within,
            within_names,
            bootstrap,
            rename,
            rejoin_hours,
        }
    })
}

/// Every source is up.
pub(crate) fn zoo() -> impl Strategy<Value = Zoo> {
    use Kind::{ClusterApi, File, Nodes};

    let inventory = |enrich| prop_oneof![source(File, enrich), source(ClusterApi, enrich)];
    let sources = (
        vec(inventory(false), 1..4),
        maybe(0.5, source(Nodes, false)),
    )
        .prop_map(|(inventories, nodes)| Vec::from_iter(inventories.into_iter().chain(nodes)));
    let enrich = (
        maybe(0.5, source(File, true)),
        maybe(0.15, inventory(true)),
        maybe(0.5, source(Nodes, true)),
    );
    (
        sources.prop_shuffle(),
        enrich,
        vec(rule(), 1..4),
        chance(0.8),
        vec(node(), 0..5),
    )
        .prop_map(|(mut sources, enrich, mut rules, catch_all, mut nodes)| {
            for rule in &mut rules {
                rule.if_source = rule.if_source.map(|place| place % sources.len());
            }
            if let Some(last) = rules.last_mut().filter(|_| catch_all) {
                (last.if_source, last.if_name, last.if_pool) = (None, None, None);
            }
            sources.extend(<[_; 3]>::from(enrich).into_iter().flatten());
            let mut names = std::collections::HashSet::new();
            nodes.retain(|node| names.insert(node.name));
            Zoo {
                sources,
                rules,
                nodes,
            }
        })
}

/// At least one source is in one of these states.
pub(crate) fn ailing(states: &'static [State]) -> impl Strategy<Value = Zoo> {
    (zoo(), vec((0..60usize, select(states)), 1..3)).prop_map(|(mut zoo, ills)| {
        let count = zoo.sources.len();
        ills.into_iter()
            .for_each(|(place, state)| zoo.sources[place % count].state = state);
        zoo
    })
}

pub(crate) fn sans() -> impl Iterator<Item = Word> {
    NAMES.iter().chain(ADDRESSES).copied()
}

pub(crate) fn questions() -> impl Iterator<Item = Question> {
    NAMES.iter().flat_map(|&name| {
        sans()
            .map(move |san| Question::Serving(name, san))
            .chain([Question::Renewal(name), Question::Bootstrap(name)])
    })
}

/// `property` gives how many telling cases it met, so that it cannot hold for want of any.
/// `PROPTEST_CASES` asks for a longer run.
pub(crate) fn holds<S: Strategy>(worlds: u32, strategy: S, property: impl Fn(S::Value) -> usize) {
    let cases = std::env::var("PROPTEST_CASES").map_or(worlds, |cases| cases.parse().unwrap());
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    };
    let met = std::cell::Cell::new(0);
    let run = TestRunner::new(config).run(&strategy, |value| {
        met.set(met.get() + property(value));
        Ok(())
    });
    run.unwrap_or_else(|failure| panic!("{failure}"));
    println!("{} telling cases in {cases} worlds", met.get());
    assert!(met.get() >= 100, "too few telling cases");
}
