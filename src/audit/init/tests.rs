//! Clusters drawn from few names and addresses, so that they collide in every way.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

use super::*;
use crate::audit::{Sans, serving_request};
use crate::decision::{Answers, Facts, Verdict, judge};
use crate::fleet::Health;
use crate::model::{Node, NodeAddress, first_label};

const NAMES: &[&str] = &[
    "a", "no", "a.eu", "a.us", "no.eu", "b.eu", "b.us", "c.eu", "c.us", "1e3.us", "d.x.eu",
    "e.x.eu", "10.0.0.1",
];
const ALIASES: &[&str] = &["b", "c", "d", "1e3", "b.vpn", "c.vpn", "www"];
const ADDRESSES: &[&str] = &[
    "10.0.0.1",
    "10.0.0.2",
    "10.0.0.3",
    "10.0.0.4",
    "fd00::1",
    "169.254.0.1",
];

fn values() -> Vec<&'static str> {
    [NAMES, ALIASES, ADDRESSES].concat()
}

fn node(name: &str, reports: &[&str]) -> Node {
    let entry = |text: &&str| NodeAddress {
        kind: "Hostname".into(),
        address: text.to_string(),
    };
    let mut node = Node {
        addresses: reports.iter().map(entry).collect(),
        ..Node::default()
    };
    node.meta.name = name.into();
    node
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_node_gets_what_it_reports_and_nothing_that_only_others_have(
        drawn in prop::collection::btree_map(select(NAMES), subsequence(values(), 0..4), 1..9),
    ) {
        let nodes = drawn.iter().map(|(name, reports)| (name.to_string(), node(name, reports))).collect();
        let cluster = ClusterFacts { nodes, nodes_health: Health::Up, api_health: Health::Up, ..Default::default() };
        let now = Timestamp::UNIX_EPOCH;
        let FirstPolicy { inventory, .. } = FirstPolicy::write(&cluster, &[], Scope::Joins, now, crate::sources::read_back).unwrap();
        prop_assert!(inventory.fleet.conflicts().is_empty());

        let facts = Facts::new(&inventory, &cluster, now);
        let own_name = |name| (name, name);
        let others = drawn.keys().flat_map(|name| values().into_iter().map(move |value| (*name, value)));
        for (name, value) in values().into_iter().map(own_name).chain(others) {
            let request = serving_request(name, &Sans::of(&node(name, &[value])), now);
            let passes = judge(&request, facts, &Answers::default()).decision.verdict == Verdict::Approve;
            let is_name = !ADDRESSES.contains(&value);
            let is_anothers = drawn.iter().any(|(other, reports)| *other != name && reports.contains(&value));
            let wanted = match drawn.get(name) {
                None => false,
                Some(_) if is_name && drawn.contains_key(value) => name == value,
                Some(reports) if reports.contains(&value) => true,
                Some(_) if first_label(name) == Some(value) && !is_anothers => continue,
                Some(_) => false,
            };
            prop_assert_eq!(passes, wanted, "{} asks for {}", name, value);
        }
    }
}
