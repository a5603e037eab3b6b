use super::*;

const DROPPED: &str = "remove label node-role.kubernetes.io/ingress=, remove label pool=edge, \
                       remove taint dedicated=ingress:NoSchedule";

#[test]
fn what_the_policy_drops_is_removed_even_if_it_was_the_last_setting() {
    let mut node = joined();
    add_labels(&mut node, [("team", "a")]);
    node.taints.extend(taints(&["dedicated=ingress:NoExecute"]));
    assert_eq!(settle(&mut node, &giving("")), DROPPED);
    assert_eq!(
        node.taints,
        taints(&["cni:NoExecute", "dedicated=ingress:NoExecute"])
    );
    assert_eq!(
        node.meta.labels.keys().collect::<Vec<_>>(),
        [&format!("{RECORD_PREFIX}record"), "team"]
    );
}

#[test]
fn what_an_administrator_had_set_is_not_claimed() {
    let mut node = node(&[(ROLE, ""), ("pool", "edge")], &[DEDICATED]);
    assert_eq!(settle(&mut node, &giving(INGRESS)), "nothing");
    assert_eq!(
        settle(&mut node, &giving("labels: {a: b}")),
        "add label a=b"
    );
}

#[test]
fn what_a_node_registered_with_is_claimed_unless_only_an_administrator_could_have_set_it() {
    let mut node = node(
        &[(ROLE, ""), ("pool", "edge")],
        &[DEDICATED, "cni:NoExecute", JOIN],
    );
    assert_eq!(settle(&mut node, &giving(INGRESS)), "lift the join taint");
    assert_eq!(
        settle(&mut node, &giving("")),
        "remove label pool=edge, remove taint dedicated=ingress:NoSchedule"
    );
}

#[test]
fn a_taint_added_behind_the_join_taint_is_the_administrators() {
    let mut node = node(&[], &[JOIN, DEDICATED]);
    let arrived_with = taints(&[JOIN, "cni:NoExecute"]);
    assert_eq!(
        settle_in(
            &mut node,
            &giving(INGRESS),
            &Circumstances {
                arrived_with: Some(&arrived_with),
                ..now()
            }
        ),
        "add label node-role.kubernetes.io/ingress=, add label pool=edge, lift the join taint"
    );
    settle(&mut node, &giving(""));
    assert_eq!(node.taints, taints(&[DEDICATED]));
}

#[test]
fn the_policys_value_wins_while_it_has_one() {
    let mut node = node(&[("pool", "old")], &["dedicated=old:NoSchedule"]);
    let settings = |value| {
        giving(&format!(
            "labels: {{pool: {value}}}, taints: ['dedicated={value}:NoSchedule']"
        ))
    };
    for (old, new) in [("old", "a"), ("a", "b")] {
        assert_eq!(
            settle(&mut node, &settings(new)),
            format!(
                "replace label pool={old} with pool={new}, \
                 replace taint dedicated={old}:NoSchedule with dedicated={new}:NoSchedule"
            )
        );
    }
    node.taints = taints(&["dedicated=mine:NoSchedule"]);
    assert_eq!(settle(&mut node, &giving("")), "remove label pool=b");
}

#[test]
fn taints_are_put_back_and_startup_taints_are_not() {
    let mut node = joined();
    node.taints = taints(&[JOIN]);
    assert_eq!(
        settle(&mut node, &giving(INGRESS)),
        "add taint dedicated=ingress:NoSchedule, lift the join taint"
    );
}

#[test]
fn startup_taints_are_only_for_a_node_that_is_joining() {
    let startup = giving("startupTaints: ['cni:NoExecute']");
    assert_eq!(settle(&mut node(&[], &[]), &startup), "nothing");
    let arriving = Circumstances {
        arrived_with: Some(&[]),
        ..now()
    };
    let mut new = node(&[], &[]);
    assert_eq!(
        settle_in(&mut new, &startup, &arriving),
        "add startup taint cni:NoExecute"
    );
    new.taints.clear();
    assert_eq!(settle_in(&mut new, &startup, &arriving), "nothing");
}

#[test]
fn a_wrong_provider_id_gets_nothing_and_saves_no_dropped_label() {
    let mut node = Node {
        provider_id: Some("hcloud://2".into()),
        ..joined()
    };
    let other = giving("labels: {pool: edge, a: b}, taints: ['b:NoSchedule']");
    assert_eq!(
        settle(&mut node, &other),
        "remove label node-role.kubernetes.io/ingress="
    );
    assert_eq!(
        plan(&node, &other, &now()).hold.unwrap().reason(),
        "ProviderIDMismatch"
    );
    node.provider_id = Some("hrobot://1".into());
    assert_eq!(plan(&node, &other, &now()).hold, None);
}

/// A release that changes this leaves every Node's record unreadable.
#[test]
fn the_record_is_stored_as_documented() {
    let mut node = node(&[], &[]);
    settle(&mut node, &giving("labels: {pool: edge}"));
    let stored = |name: &str| {
        node.meta
            .labels
            .get(&format!("{RECORD_PREFIX}{name}"))
            .unwrap()
    };
    assert_eq!(
        (stored("record"), stored("owns-0")),
        ("v1", "bcc94336023312b")
    );
    add_labels(&mut node, [(format!("{RECORD_PREFIX}record"), "v2")]);
    let hold = Some(Hold::UnknownRecord {
        version: "v2".into(),
    });
    assert_eq!(
        plan(&node, &giving(INGRESS), &now()),
        Plan {
            hold,
            ..Plan::default()
        }
    );
}

#[test]
fn a_long_record_is_made_of_valid_labels_that_a_kubelet_cannot_set() {
    let labels: Vec<_> = (0..41).map(|n| format!("l{n}: v")).collect();
    let mut node = node(&[], &[]);
    settle(
        &mut node,
        &giving(&format!("labels: {{{}}}", labels.join(", "))),
    );
    let record: Vec<_> = node
        .meta
        .labels
        .iter()
        .filter(|(key, _)| !kubelet_may_set(key))
        .collect();
    assert_eq!(record.len(), 12);
    assert!(
        record
            .iter()
            .all(|(_, value)| value.parse::<LabelValue>().is_ok())
    );
    settle(&mut node, &giving("labels: {l7: v}"));
    assert_eq!(node.meta.labels.iter().count(), 3);
}
