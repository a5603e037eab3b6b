//! On generated worlds, `diff` tells of every verdict that a change turns, and of none after a
//! rewrite.

use csr_warden::decision::Verdict;
use lab::{Value, json};

use super::DIFF;
use crate::commands::Desk;
use crate::deciding::laws::generate::{holds, questions, record, rule, zoo};
use crate::deciding::laws::zoo::{Kind, Question, Record, Rule, Zoo, is_address};

/// The changes for the machines of today. Those for machines to come would tell of any change to a
/// rule.
fn changes(old: &Zoo, new: &Zoo) -> (Vec<Value>, Vec<Value>) {
    let mut desk = Desk::new();
    for (folder, zoo) in [("old", old), ("new", new)] {
        let (policy, files, objects) = zoo.written();
        desk = desk.with(
            &format!("{folder}/policy.yaml"),
            format!("version: 1\n{policy}"),
        );
        for (name, machines) in files {
            desk = desk.with(&format!("{folder}/{name}"), format!("machines: {machines}"));
        }
        desk = desk.with(
            "dump",
            json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
        );
    }
    let all = desk.run(&format!("{DIFF} dump -o json")).json()["changes"]
        .as_array()
        .unwrap()
        .clone();
    all.into_iter()
        .partition(|change| change["machines"] != json!([]))
}

/// Takes one small part of `rule` or `record`, so that little else can keep the diff from being
/// empty.
fn change(zoo: &Zoo, (part, place): (usize, usize), rule: Rule, record: Record) -> Zoo {
    let mut zoo = zoo.clone();
    let count = zoo.rules.len();
    let own = &mut zoo.rules[place % count];
    let files = zoo
        .sources
        .iter_mut()
        .filter(|source| source.kind == Kind::File);
    let mut records = Vec::from_iter(files.flat_map(|source| &mut source.records));
    let at = place % records.len().max(1);
    match (part, records.get_mut(at)) {
        (0, _) => own.node_names = rule.node_names,
        (1, _) => own.dns_names = rule.dns_names,
        (2, _) => own.extra = rule.extra,
        (3, _) => own.shared = rule.shared,
        (4, _) => own.within = rule.within.or(rule.extra),
        (5, _) => own.within_names = rule.within_names,
        (6, _) => own.bootstrap ^= true,
        (7, _) => own.rename ^= true,
        (8, _) => own.rejoin_hours = own.rejoin_hours.xor(Some(2)),
        (9, _) => (own.if_name, own.if_pool) = (rule.if_name, rule.if_pool),
        (10, Some(own)) => own.addresses = record.addresses,
        (11, Some(own)) => own.hostnames = record.hostnames,
        (12, Some(own)) => own.id = record.id,
        (13, Some(own)) => own.user = own.user.xor(Some("pxe")),
        (14, Some(own)) => own.network = own.network.xor(rule.extra),
        (15, Some(own)) => **own = record,
        _ => zoo.rules.rotate_left(1),
    }
    zoo
}

/// Whether the change is about what a newly approved request asks for, or lifts a condition.
fn explains(change: &Value, question: &Question) -> bool {
    let value = change["value"].as_str().unwrap();
    let holds = |ip: &str| {
        let place = value.rsplit(' ').next().unwrap();
        place == ip
            || place
                .parse::<ipnet::IpNet>()
                .is_ok_and(|net| net.contains(&ip.parse::<std::net::IpAddr>().unwrap()))
    };
    match (change["kind"].as_str().unwrap(), question) {
        ("nodeName" | "nodeExists", _) if value.split(',').next() == Some(question.node()) => true,
        ("address", Question::Serving(_, san)) => is_address(san) && holds(san),
        ("dnsName", Question::Serving(_, san)) => value == *san,
        ("join" | "rejoin" | "nodeExists", Question::Bootstrap(_)) | ("providerID", _) => true,
        _ => false,
    }
}

#[test]
fn whenever_a_verdict_differs_the_diff_is_not_empty_and_a_new_approval_is_among_its_widenings() {
    let changed = (zoo(), (0..17usize, 0..60usize), rule(), record(Kind::File));
    holds(600, changed, |(old, part, rule, record)| {
        let new = change(&old, part, rule, record);
        let before = old.world();
        let after = new.world();
        let decided = questions().map(|question| {
            (
                before.decide(&question.ask()),
                after.decide(&question.ask()),
                question,
            )
        });
        let turned = Vec::from_iter(decided.filter(|(was, is, _)| was.verdict != is.verdict));
        if turned.is_empty() {
            return 0;
        }
        let (changes, _) = changes(&old, &new);
        assert!(!changes.is_empty(), "{:?} went unseen", turned[0]);
        for (was, is, question) in &turned {
            let direction = match (was.verdict, is.verdict) {
                (_, Verdict::Approve) => "widened",
                (Verdict::Approve, _) => "narrowed",
                _ => continue,
            };
            let is_told = changes
                .iter()
                .any(|change| change["direction"] == direction && explains(change, question));
            assert!(
                is_told,
                "{question:?} went from {} to {}, but {changes:#?}",
                was.message, is.message
            );
        }
        1
    });
}

#[test]
fn a_rule_that_is_split_or_never_reached_and_records_in_another_order_are_no_change() {
    holds(100, (zoo(), rule()), |(old, spare)| {
        let mut new = old.clone();
        let first = new.rules[0].clone();
        new.rules.insert(
            0,
            Rule {
                if_pool: first.if_pool.or(Some("red")),
                ..first.clone()
            },
        );
        new.rules.push(Rule {
            if_source: first.if_source,
            if_name: first.if_name,
            if_pool: first.if_pool,
            ..first
        });
        new.rules.last_mut().unwrap().node_names = spare.node_names;
        new.sources
            .iter_mut()
            .filter(|source| source.kind == Kind::File)
            .for_each(|s| s.records.reverse());
        // A generated rule labels its Nodes with its place.
        let (present, future) = changes(&old, &new);
        let changes = Vec::from_iter(
            present
                .iter()
                .chain(&future)
                .filter(|change| change["kind"] != "label"),
        );
        assert!(changes.is_empty(), "{changes:#?}");
        1
    });
}
