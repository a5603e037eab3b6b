//! What holds for any fleet. The pools of names and addresses are small, so that claims collide.

use csr_warden::decision::Verdict;
use lab::{Value, json};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::laws::generate::holds;
use super::world::*;

const NAMES: [&str; 8] = [
    "ant", "bee", "cow", "doe", "elk", "ant.vpn", "bee.vpn", "door",
];
const ADDRESSES: [&str; 7] = [
    "10.0.0.1", "10.0.0.2", "10.0.0.3", "10.0.0.4", "10.0.1.1", "10.0.1.2", "fd00::1",
];
const WORLDS: u32 = 48;
const SOURCES: [&str; 3] = ["rack", "shed", "vpn"];
const POLICY: &str = "signers: [serving, client]
sources: {rack: {file: {path: a}}, shed: {file: {path: b}}, self: {nodes: {}}}
enrich: {vpn: {file: {path: c}}}
rules:
  - {name: vpn, match: {labels: {rule: vpn}}, nodeNames: ['{name}', '{name}.vpn'], serving: {extraNetworks: [10.0.0.0/16]}}
  - {name: shared, match: {labels: {rule: shared}}, serving: {sharedAddresses: [10.0.0.4], dnsNames: [door]}}
  - {name: narrow, match: {labels: {rule: narrow}}, serving: {withinNetworks: [10.0.0.0/24], withinNames: ['[a-c].*']}}
  - {name: nodes, match: {source: self}}";

#[derive(Clone, Debug)]
struct Zoo {
    files: [Vec<Value>; 3],
    nodes: Vec<Value>,
}

fn machine() -> impl Strategy<Value = Value> {
    let values = (
        select(&NAMES[..5]),
        vec(select(&NAMES[..]), 0..2),
        vec(select(&ADDRESSES[..]), 0..3),
    );
    let rule = select(&["vpn", "vpn", "shared", "narrow", "none"][..]);
    (values, rule, 0..8, 0..8, 0..10).prop_map(
        |((name, hostnames, addresses), rule, id, state, network)| {
            let mut record = json!({
                "name": name, "hostnames": hostnames, "addresses": addresses,
                "networks": (network == 0).then_some(["10.0.1.0/24"]),
                "labels": {"rule": rule, (if state == 0 { "deleting" } else { "live" }): ""},
            });
            if id < 3 {
                record["providerID"] = json!(format!("x://{id}"));
            }
            record
        },
    )
}

fn zoo() -> impl Strategy<Value = Zoo> {
    let nodes = proptest::collection::btree_map(select(&NAMES[..]), select(&ADDRESSES[..]), 0..3);
    (
        [
            vec(machine(), 1..4),
            vec(machine(), 0..3),
            vec(machine(), 0..3),
        ],
        nodes,
    )
        .prop_map(|(files, nodes)| Zoo {
            files,
            nodes: nodes
                .into_iter()
                .map(|(name, address)| node(name, address))
                .collect(),
        })
}

impl Zoo {
    fn world(&self) -> World {
        let texts = self
            .files
            .each_ref()
            .map(|machines| json!(machines).to_string());
        let files: Vec<_> = SOURCES
            .into_iter()
            .zip(texts.iter().map(String::as_str))
            .collect();
        World::new(POLICY, &files, &self.nodes)
    }
}

fn sans() -> impl Iterator<Item = &'static str> {
    NAMES.into_iter().chain(ADDRESSES)
}

fn every_ask() -> impl Iterator<Item = Ask> {
    NAMES.into_iter().flat_map(|name| {
        sans()
            .map(move |san| serving(name, san))
            .chain([bootstrap(name), renewal(name)])
    })
}

/// Two cases are left out, where the SAN itself is what was missing: the first one, and a name for
/// `verifyDNS`.
#[test]
fn adding_a_san_never_turns_a_refusal_into_approval() {
    holds(WORLDS, zoo(), |zoo| {
        let world = zoo.world();
        let passes =
            |name, sans: &str| world.decide(&serving(name, sans)).verdict == Verdict::Approve;
        let mut met = 0;
        for name in NAMES {
            let (good, bad): (Vec<_>, Vec<_>) = sans().partition(|san| passes(name, san));
            for (bad, good) in bad
                .iter()
                .flat_map(|bad| good.iter().map(move |good| (bad, good)))
            {
                assert!(
                    !passes(name, &format!("{bad} {good}"))
                        && !passes(name, &format!("{good} {bad}")),
                    "{name} {bad} {good}"
                );
                met += 1;
            }
        }
        met
    });
}

/// Judged by the records as written, not by the index that decides.
#[test]
fn no_node_is_approved_for_what_only_another_machine_has() {
    let has = |record: &Value, san: &str| {
        let lists = |key: &str| record[key].as_array().unwrap().contains(&json!(san));
        let in_network = san.starts_with("10.0.1.") && !record["networks"].is_null();
        record["name"] == san || lists("hostnames") || lists("addresses") || in_network
    };
    holds(WORLDS, zoo(), |mut zoo| {
        // Each record is one machine, and its name tells which.
        zoo.files[2].clear();
        zoo.files
            .iter_mut()
            .flatten()
            .for_each(|record| _ = record.as_object_mut().unwrap().remove("providerID"));
        let mut seen = std::collections::HashSet::new();
        zoo.files
            .iter_mut()
            .for_each(|file| file.retain(|record| seen.insert(record["name"].to_string())));
        let world = zoo.world();
        let records = zoo.files.concat();
        let mut met = 0;
        for (name, san) in NAMES
            .into_iter()
            .flat_map(|name| sans().map(move |san| (name, san)))
        {
            let decision = world.decide(&serving(name, san));
            let Some(machine) = decision.machine else {
                continue;
            };
            let own = records.iter().find(|record| record["name"] == machine);
            let by_rule = own.is_some_and(|own| match own["labels"]["rule"].as_str().unwrap() {
                "vpn" => san == format!("{machine}.vpn"),
                "shared" => ["door", "10.0.0.4"].contains(&san),
                _ => false,
            });
            if !by_rule
                && !own.is_some_and(|own| has(own, san))
                && records.iter().any(|other| has(other, san))
            {
                assert_ne!(decision.verdict, Verdict::Approve, "{name} asks for {san}");
                met += 1;
            }
        }
        met
    });
}

#[test]
fn the_order_of_machines_changes_nothing() {
    let shuffled = zoo().prop_flat_map(|zoo| {
        let files = zoo.files.clone().map(|file| Just(file).prop_shuffle());
        (files, Just(zoo.nodes.clone()).prop_shuffle(), Just(zoo))
    });
    holds(WORLDS, shuffled, |(files, nodes, zoo)| {
        let before = zoo.world();
        let after = Zoo { files, nodes }.world();
        let decisions = every_ask().map(|ask| (before.decide(&ask), after.decide(&ask)));
        decisions
            .inspect(|(a, b)| assert_eq!(a, b))
            .filter(|(a, _)| a.verdict == Verdict::Approve)
            .count()
    });
}
