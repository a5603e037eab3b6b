//! A first file of cases, which the first policy passes.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::POLICY_FILE;
use super::yaml::quoted;
use crate::audit::{Sans, serving_request};
use crate::decision::{Answers, ClusterFacts, Facts, Verdict, judge};
use crate::fleet::{Health, Inventory};
use crate::policy::OnRefusal;

pub(crate) const CASES_FILE: &str = "cases.yaml";

/// For one Node of each rule: what it reports, and what it must not get. Each is judged as `test`
/// will judge it, with no cluster, and written only if the policy does as the case's name says.
pub(crate) fn first_cases(inventory: &Inventory, cluster: &ClusterFacts, now: Timestamp) -> String {
    let alone = ClusterFacts {
        nodes_health: Health::Up,
        api_health: Health::Up,
        ..ClusterFacts::default()
    };
    let asked_at = now.checked_sub(inventory.policy.grace).unwrap_or(now);
    let decide = |facts, node: &str, sans: &Sans| {
        judge(
            &serving_request(node, sans, asked_at),
            Facts::new(inventory, facts, now),
            &Answers::default(),
        )
        .decision
    };
    let nodes = BTreeMap::from_iter(
        cluster
            .nodes
            .iter()
            .map(|(name, node)| (name.as_str(), Sans::of(node))),
    );
    let name = |name: &str| Sans {
        names: [name.into()].into(),
        ..Sans::default()
    };
    let address = |ip| Sans {
        addresses: [ip].into(),
        ..Sans::default()
    };

    let mut text = format!(
        "# Written by `csr-warden init`. Run them with `csr-warden test` on this file, and add your own.\n\
         policy: {POLICY_FILE}\ncases:\n"
    );
    let mut add = |title: &str, node: &str, sans: &Sans, verdict| {
        let decision = decide(&alone, node, sans);
        let is_so = decision.verdict == verdict;
        if is_so {
            let reason = if verdict == Verdict::Approve {
                String::new()
            } else {
                format!(" {}", decision.reason)
            };
            let values = |key: &str, values: Vec<String>| {
                if values.is_empty() {
                    String::new()
                } else {
                    format!(" {key}: [{}],", values.join(", "))
                }
            };
            let dns = values("dns", sans.names.iter().map(quoted).collect());
            let ips = values("ips", sans.addresses.iter().map(quoted).collect());
            text += &format!(
                "  - {{name: {title}, node: {},{dns}{ips} expect: {verdict}{reason}}}\n",
                quoted(node)
            );
        }
        is_so
    };
    let refused = match inventory.policy.on_refusal {
        OnRefusal::Deny => Verdict::Deny,
        OnRefusal::LeavePending => Verdict::Wait,
    };
    let mut rules = BTreeSet::new();
    for (node, sans) in &nodes {
        let decision = decide(cluster, node, sans);
        if decision.verdict == Verdict::Approve && rules.insert(decision.rule) {
            add("what it reports", node, sans, Verdict::Approve);
            let mut others = nodes.values().flat_map(|sans| &sans.addresses);
            others.any(|ip| add("the address of another", node, &address(*ip), refused));
            add(
                "an address in no inventory",
                node,
                &address([198, 51, 100, 254].into()),
                refused,
            );
            add("a foreign name", node, &name("www.example.org"), refused);
        }
    }
    add(
        "a stranger",
        "stranger.invalid",
        &name("stranger.invalid"),
        refused,
    );
    text
}
