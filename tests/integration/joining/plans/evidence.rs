use std::time::Duration;

use super::*;

const TWO_FILES: &str = "sources: {a: {file: {path: a.yaml}}, b: {file: {path: b.yaml}}}";
const FILE_AND_NODES: &str = "sources: {a: {file: {path: a.yaml}}, b: {nodes: {}}}";
const PLAIN: &str = "{name: plain, node: {labels: {plain: 'yes'}}}";

fn failing(minutes: i64) -> Health {
    let stale_since = Some(now().now - jiff::SignedDuration::from_mins(minutes));
    Health::Failing {
        error: "down".into(),
        stale_since,
    }
}

#[track_caller]
fn assert_held(node: &Node, inventory: &Inventory, hold: Hold) {
    assert_eq!(
        plan(node, inventory, &now()),
        Plan {
            hold: Some(hold),
            ..Plan::default()
        }
    );
}

fn unavailable(source: &str) -> Hold {
    Hold::SourceUnavailable {
        source: source.into(),
    }
}

#[test]
fn a_failing_source_strips_nothing_and_grants_nothing_past_max_stale() {
    let mut node = joined();
    let up = giving("labels: {a: b}");
    assert_held(
        &node,
        &Inventory {
            health: vec![failing(61)],
            ..up.clone()
        },
        unavailable("rack"),
    );
    assert_eq!(
        settle(
            &mut node,
            &Inventory {
                health: vec![failing(59)],
                ..up.clone()
            }
        ),
        "add label a=b"
    );
    assert!(settle(&mut node, &up).starts_with("remove label node-role.kubernetes.io/ingress="));
}

#[test]
fn a_vanished_or_doubled_machine_strips_nothing() {
    let ant = [machine(None, &[])];
    let rules = format!("rules: [{PLAIN}]");
    assert_held(
        &joined(),
        &inventory(&format!("{TWO_FILES}\n{rules}"), &[&[], &[]]),
        Hold::UnknownMachine,
    );
    let machines = ["ant".into(), "ant".into()];
    let doubled = inventory(&format!("{TWO_FILES}\n{rules}"), &[&ant, &ant]);
    assert_held(&joined(), &doubled, Hold::AmbiguousMachine { machines });
    assert_held(
        &joined(),
        &inventory(&format!("{FILE_AND_NODES}\n{rules}"), &[&[], &ant]),
        Hold::UnknownMachine,
    );
}

#[test]
fn a_rule_that_may_fit_only_because_a_source_is_out_gives_nothing() {
    let new = node(&[], &[JOIN]);
    let with_b_out = |sources: &str, earlier: &str, ant: Machine| {
        let policy = format!("{sources}\nrules: [{{name: first, match: {earlier}}}, {PLAIN}]");
        Inventory {
            health: vec![Health::Up, Health::Untried],
            ..inventory(&policy, &[&[ant], &[]])
        }
    };
    for earlier in ["{source: b}", "{labels: {pool: gpu}}"] {
        assert_held(
            &new,
            &with_b_out(TWO_FILES, earlier, machine(Some("x://1"), &[])),
            unavailable("b"),
        );
    }
    for unaffected in [
        with_b_out(TWO_FILES, "{source: b}", machine(None, &[])),
        with_b_out(TWO_FILES, "{name: bee}", machine(Some("x://1"), &[])),
        with_b_out(
            TWO_FILES,
            "{labels: {pool: gpu}}",
            machine(Some("x://1"), &[("pool", "cpu")]),
        ),
    ] {
        assert_eq!(
            settle(&mut new.clone(), &unaffected),
            "add label plain=yes, lift the join taint"
        );
    }
    let stand_in = inventory(
        &format!("{FILE_AND_NODES}\nrules: [{PLAIN}]"),
        &[&[], &[machine(None, &[])]],
    );
    assert_held(
        &new,
        &Inventory {
            health: vec![Health::Untried, Health::Up],
            ..stand_in
        },
        unavailable("a"),
    );
}

#[test]
fn a_nodes_source_gives_nothing_on_a_kubelets_word() {
    let new = node(&[("pool", "edge")], &[JOIN]);
    let ant = [machine(None, &[])];
    let selecting = inventory(
        &format!("sources: {{b: {{nodes: {{selector: pool=edge}}}}}}\nrules: [{PLAIN}]"),
        &[&ant],
    );
    assert_held(
        &new,
        &selecting,
        Hold::UntrustedSelector {
            source: "b".into(),
            label: "pool".into(),
        },
    );
    let predecessor = [machine(None, &[(ROLE, "")])];
    let behind = inventory(
        &format!("sources: {{b: {{nodes: {{}}}}}}\nrules: [{PLAIN}]"),
        &[&predecessor],
    );
    assert_held(&new, &behind, Hold::SourceBehind { source: "b".into() });
}

#[test]
fn neither_a_kubelets_label_nor_a_rules_own_chooses_the_rule() {
    let mut node = joined();
    add_labels(
        &mut node,
        [("mine", ""), ("node-restriction.kubernetes.io/a", "")],
    );
    assert_eq!(
        independent_labels(&node).keys().collect::<Vec<_>>(),
        ["node-restriction.kubernetes.io/a"]
    );
}

#[test]
fn a_new_node_falls_back_on_a_nodes_source_only_once_the_inventory_has_had_its_say() {
    let ant = [machine(None, &[])];
    let rules = "rules: [{name: all, node: {taints: ['a:NoSchedule']}}]";
    let fallback = inventory(&format!("{FILE_AND_NODES}\n{rules}"), &[&[], &ant]);
    let aged = |seconds| {
        let mut node = node(&[], &[JOIN]);
        node.meta.creation_timestamp = Some(now().now - jiff::SignedDuration::from_secs(seconds));
        node
    };
    let given = "add taint a:NoSchedule, lift the join taint";
    assert_held(
        &aged(4),
        &fallback,
        Hold::AwaitingInventory {
            left: Duration::from_secs(11),
        },
    );
    assert_eq!(
        admission_taints(&node(&[], &[]), Some(&fallback), now().now),
        taints(&[JOIN])
    );
    assert_eq!(settle(&mut aged(15), &fallback), given);
    let watched = Circumstances {
        watched: Duration::from_secs(15),
        ..now()
    };
    assert_eq!(settle_in(&mut aged(-3600), &fallback, &watched), given);

    let down = Inventory {
        health: vec![failing(1), Health::Up],
        ..fallback
    };
    assert_held(&aged(600), &down, unavailable("a"));
    assert_eq!(settle(&mut node(&[], &[]), &down), "add taint a:NoSchedule");
    let alone = inventory(
        &format!("sources: {{b: {{nodes: {{}}}}}}\n{rules}"),
        &[&ant],
    );
    assert_eq!(settle(&mut aged(0), &alone), given);
}

#[test]
fn a_machine_that_fits_no_rule_is_named() {
    let ant = [machine(None, &[])];
    let policy = "rules: [{name: bees, match: {name: bee}}]";
    for machines in [[&ant[..], &[]], [&ant, &ant], [&[], &ant]] {
        let ruleless = inventory(&format!("{FILE_AND_NODES}\n{policy}"), &machines);
        assert_held(
            &node(&[], &[JOIN]),
            &ruleless,
            Hold::NoMatchingRule {
                machine: "ant".into(),
            },
        );
    }
}
