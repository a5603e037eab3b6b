//! What a Node is given, with no cluster.

mod evidence;
mod ownership;

use std::path::Path;
use std::sync::Arc;

use csr_warden::fleet::{Fleet, Health, Inventory};
use csr_warden::join::*;
use csr_warden::model::{LabelValue, RECORD_PREFIX, Taint, kubelet_may_set};
use csr_warden::model::{Machine, Snapshot};
use csr_warden::model::{Node, NodeTaint};
use csr_warden::sources::parse_policy;
use jiff::Timestamp;

use super::{DEDICATED, JOIN, ROLE};

const INGRESS: &str = "labels: {node-role.kubernetes.io/ingress: '', pool: edge}, \
                       taints: ['dedicated=ingress:NoSchedule'], startupTaints: ['cni:NoExecute']";

fn machine(provider_id: Option<&str>, labels: &[(&str, &str)]) -> Machine {
    Machine {
        provider_id: provider_id.map(Into::into),
        labels: labels
            .iter()
            .map(|(key, value)| (key.to_string(), value.to_string()))
            .collect(),
        ..Machine::named("ant").unwrap()
    }
}

/// `machines` holds each source's answer, and every source is up.
fn inventory(policy: &str, machines: &[&[Machine]]) -> Inventory {
    let policy = Arc::new(
        parse_policy(
            &crate::unbounded(&format!("version: 1\n{policy}")),
            Path::new(""),
        )
        .unwrap(),
    );
    let listing = |machines: &&[Machine]| {
        Arc::new(Snapshot::of(
            machines.iter().cloned().map(Arc::new).collect(),
        ))
    };
    let fleet = Arc::new(Fleet::new(
        &policy,
        &machines.iter().map(listing).collect::<Vec<_>>(),
    ));
    Inventory {
        policy,
        fleet,
        health: vec![Health::Up; machines.len()],
    }
}

/// The machine `ant`, under a rule with these node settings.
fn giving(settings: &str) -> Inventory {
    let policy = format!(
        "sources: {{rack: {{file: {{path: a.yaml}}}}}}\nrules: [{{name: all, node: {{{settings}}}}}]"
    );
    inventory(&policy, &[&[machine(Some("hcloud://bm-1"), &[])]])
}

fn taints(texts: &[&str]) -> Vec<NodeTaint> {
    let on_node = |Taint { key, value, effect }| NodeTaint {
        key: key.as_str().into(),
        value: value.as_str().into(),
        effect: effect.as_str().into(),
        time_added: None,
    };
    texts
        .iter()
        .map(|text| on_node(text.parse().unwrap()))
        .collect()
}

fn node(labels: &[(&str, &str)], with: &[&str]) -> Node {
    let mut node = Node {
        taints: taints(with),
        ..Node::default()
    };
    node.meta.name = "ant".into();
    node.meta.labels = machine(None, labels).labels;
    node
}

fn now() -> Circumstances<'static> {
    Circumstances::at(Timestamp::UNIX_EPOCH + jiff::SignedDuration::from_hours(100))
}

/// Applies the plan, checks that one write was enough, and says what it did.
fn settle_in(node: &mut Node, inventory: &Inventory, circumstances: &Circumstances) -> String {
    let plan = plan(node, inventory, circumstances);
    let kept = node
        .meta
        .labels
        .iter()
        .filter(|(key, _)| !plan.edit.labels.contains_key(*key));
    let set = plan
        .edit
        .labels
        .iter()
        .filter_map(|(key, value)| Some((key.as_str(), value.as_deref()?)));
    node.meta.labels = kept.chain(set).collect();
    node.taints = plan.edit.taints.clone().unwrap_or(node.taints.clone());
    node.provider_id = plan.edit.provider_id.clone().or(node.provider_id.clone());
    assert_eq!(
        self::plan(node, inventory, circumstances).edit,
        Edit::default(),
        "after {}",
        plan.describe()
    );
    plan.describe()
}

fn settle(node: &mut Node, inventory: &Inventory) -> String {
    settle_in(node, inventory, &now())
}

fn joined() -> Node {
    let mut node = node(&[], &[JOIN]);
    settle(&mut node, &giving(INGRESS));
    node
}

/// For a Node that is its machine's only one.
pub(crate) fn plan(node: &Node, inventory: &Inventory, circumstances: &Circumstances) -> Plan {
    plan_for(
        node,
        inventory,
        circumstances,
        Surroundings {
            nodes: &Default::default(),
            rejoining: false,
        },
    )
}

fn admission_taints(
    node: &Node,
    inventory: Option<&Inventory>,
    now: jiff::Timestamp,
) -> Vec<NodeTaint> {
    taints_on_arrival(node, inventory, &Default::default(), now)
}

#[test]
fn one_write_gives_everything_and_lifts_the_join_taint() {
    let mut node = node(&[], &["other:NoSchedule", JOIN]);
    assert_eq!(
        settle(
            &mut node,
            &giving(&format!("{INGRESS}, setProviderID: true"))
        ),
        "add label node-role.kubernetes.io/ingress=, add label pool=edge, add taint dedicated=ingress:NoSchedule, \
         add startup taint cni:NoExecute, set providerID \"hcloud://bm-1\", lift the join taint"
    );
    assert_eq!(
        node.taints,
        taints(&["other:NoSchedule", DEDICATED, "cni:NoExecute"])
    );
}

#[test]
fn a_policy_without_node_settings_lifts_the_join_taint_and_touches_no_other_node() {
    assert_eq!(
        settle(&mut node(&[], &[JOIN]), &giving("")),
        "lift the join taint"
    );
    let arriving = Circumstances {
        arrived_with: Some(&[]),
        ..now()
    };
    assert_eq!(
        plan(&node(&[], &[]), &giving(""), &arriving),
        Plan::default()
    );
    let stray = Node {
        taints: taints(&[JOIN]),
        ..Node::default()
    };
    assert_eq!(
        plan(&stray, &giving(""), &now()).hold,
        Some(Hold::UnknownMachine)
    );
}

#[test]
fn the_join_taint_alone_waits_for_the_certificate() {
    let policy = "sources: {rack: {file: {path: a.yaml}}}\njoin: {waitForServingCertificate: true}\n\
                  rules: [{name: all, node: {startupTaints: ['cni:NoExecute']}}]";
    let inventory = inventory(policy, &[&[machine(None, &[])]]);
    let mut node = node(&[], &[JOIN]);
    assert_eq!(
        settle(&mut node, &inventory),
        "add startup taint cni:NoExecute"
    );
    assert_eq!(
        plan(&node, &inventory, &now()).hold,
        Some(Hold::AwaitingCertificate)
    );
    node.taints = taints(&[JOIN]);
    assert_eq!(
        settle_in(
            &mut node,
            &inventory,
            &Circumstances {
                certified: true,
                ..now()
            }
        ),
        "lift the join taint"
    );
}

#[test]
fn admission_adds_each_missing_taint_once_and_the_join_taint_whatever_is_in_doubt() {
    let ingress = giving(INGRESS);
    let at = now().now;
    let added = |node: &Node| admission_taints(node, Some(&ingress), at);
    assert_eq!(
        added(&node(&[], &[])),
        taints(&[DEDICATED, "cni:NoExecute", JOIN])
    );
    assert_eq!(
        added(&node(&[], &["dedicated=other:NoSchedule", JOIN])),
        taints(&["cni:NoExecute"])
    );
    assert_eq!(added(&Node::default()), taints(&[JOIN]));
    assert_eq!(
        added(&Node {
            provider_id: Some("hcloud://2".into()),
            ..node(&[], &[])
        }),
        taints(&[JOIN])
    );
    assert_eq!(admission_taints(&node(&[], &[]), None, at), taints(&[JOIN]));
}

#[test]
fn a_policy_cannot_set_the_records_labels() {
    let rules = format!("rules: [{{name: all, node: {{labels: {{{RECORD_PREFIX}record: v1}}}}}}]");
    let fault = parse_policy(
        &format!("version: 1\nsources: {{a: {{nodes: {{}}}}}}\n{rules}"),
        Path::new(""),
    );
    assert_eq!(
        fault.unwrap_err().message,
        format!("rule all sets the label {RECORD_PREFIX}record")
    );
}

fn add_labels<K: Into<String>, V: Into<String>>(
    node: &mut Node,
    more: impl IntoIterator<Item = (K, V)>,
) {
    let present = node
        .meta
        .labels
        .iter()
        .map(|(key, value)| (key.to_owned(), value.to_owned()));
    let more = more
        .into_iter()
        .map(|(key, value)| (key.into(), value.into()));
    node.meta.labels = present.chain(more).collect();
}
