//! The `nodes` source: what kubelets say of themselves counts for less.

use super::world::*;

const NODES: &str = "signers: [serving, client]\nsources: {self: {nodes: {}}}\n";

#[test]
fn a_node_has_its_name_its_first_label_and_the_addresses_that_only_it_reports() {
    let nodes = [
        node("ant.lan", "ant ant.wan 10.0.0.1"),
        node("bee", "10.0.0.2"),
        node("fox", "ant.lan bank.example 10.0.0.2 10.0.0.6"),
    ];
    let policy =
        format!("{NODES}rules: [{{name: r, nodeNames: ['{{name}}.vpn', '{{hostname}}']}}]");
    World::new(&policy, &[], &nodes).expect(&[
        (serving("ant.lan", "ant.lan ant 10.0.0.1"), APPROVED),
        (renewal("ant.lan"), APPROVED),
        (serving("ant.lan", "ant.wan"), "Deny DNSNameNotAllowed"),
        (serving("ant", "ant"), "Deny UnknownMachine"),
        (serving("bee.vpn", "bee"), "Deny UnknownMachine"),
        (serving("fox", "fox 10.0.0.6"), APPROVED),
        (
            serving("fox", "ant.lan"),
            "Deny DNSNameNotAllowed | belongs to machine \"ant.lan\"",
        ),
        (
            serving("fox", "bank.example"),
            "Deny DNSNameNotAllowed | withinNames",
        ),
        (
            serving("fox", "10.0.0.2"),
            "Deny AddressNotAllowed | \"bee\"",
        ),
        (
            bootstrap("bee"),
            "Deny BootstrapNotAllowed | known only from its Node",
        ),
    ]);
}

#[test]
fn within_names_vouches_for_a_reported_name_but_not_for_another_nodes() {
    let policy =
        format!("{NODES}rules: [{{name: r, serving: {{withinNames: ['[a-z]+([.]lan)?']}}}}]");
    World::new(&policy, &[], &[node("ant", "hill.lan"), node("fox", "ant")]).expect(&[
        (serving("ant", "ant hill.lan"), APPROVED),
        (serving("ant", "other.lan"), "Deny DNSNameNotAllowed"),
        (serving("fox", "ant"), "Deny DNSNameNotAllowed"),
    ]);
}

#[test]
fn only_labels_that_a_kubelet_cannot_set_choose_a_rule() {
    let policy = format!(
        "{NODES}rules: [{{name: free, match: {{labels: {{edge: ''}}}}}}, \
         {{name: guarded, match: {{labels: {{node-restriction.kubernetes.io/edge: ''}}}}}}]"
    );
    let nodes = [
        labelled(node("ant", ""), "node-restriction.kubernetes.io/edge"),
        labelled(node("fox", ""), "edge"),
    ];
    World::new(&policy, &[], &nodes).expect(&[
        (
            serving("ant", "ant"),
            "Approve MachineVerified | rule guarded",
        ),
        (serving("fox", "fox"), "Deny NoMatchingRule"),
    ]);
}

#[test]
fn a_node_yields_to_any_other_sources_machine_name_or_address() {
    let policy = "sources: {self: {nodes: {}}, rack: {file: {path: a}}}";
    let rack = "[{name: ant, hostnames: [fox], addresses: [10.0.0.1], providerID: 'x://1'}]";
    let mut liar = node("fox.lan", "fox 10.0.0.1 10.0.0.6");
    liar["spec"]["providerID"] = lab::json!("x://1");
    World::new(policy, &[("rack", rack)], &[node("ant", "10.0.0.9"), liar]).expect(&[
        (
            serving("ant", "ant fox 10.0.0.1"),
            "Approve MachineVerified | source rack",
        ),
        (serving("ant", "10.0.0.9"), "Deny AddressNotAllowed"),
        (
            serving("fox.lan", "10.0.0.6"),
            "Approve MachineVerified | source self",
        ),
        (
            serving("fox.lan", "fox"),
            "Deny DNSNameNotAllowed | \"ant\"",
        ),
        (
            serving("fox.lan", "10.0.0.1"),
            "Deny AddressNotAllowed | \"ant\"",
        ),
    ]);
}

#[test]
fn under_enrich_a_nodes_report_goes_to_the_live_machine_with_its_name() {
    let policy = format!("{RACK}enrich: {{self: {{nodes: {{}}}}}}");
    let rack = "[{name: old, hostnames: [slot], labels: {deleting: ''}}, {name: new, hostnames: [slot]}, \
                {name: bee, addresses: [10.0.0.2]}]";
    World::new(
        &policy,
        &[("rack", rack)],
        &[node("slot", "10.0.0.1 10.0.0.2"), node("fox", "10.0.0.6")],
    )
    .expect(&[
        (serving("slot", "10.0.0.1"), APPROVED),
        (
            serving("slot", "10.0.0.2"),
            "Deny AddressNotAllowed | \"bee\"",
        ),
        (serving("bee", "10.0.0.2"), APPROVED),
        (serving("fox", "10.0.0.6"), "Deny UnknownMachine"),
    ]);
}

#[test]
fn a_kubelet_that_reports_too_much_does_not_cost_its_machine_its_name() {
    let rules = "rules: [{name: r, serving: {dnsNames: ['{ip}.{ip-dashed}']}}]";
    let reports: String = (0..50).map(|n| format!("10.0.0.{n} ")).collect();
    World::new(
        &format!("{RACK}enrich: {{self: {{nodes: {{}}}}}}\n{rules}"),
        &[("rack", "[{name: ant}]")],
        &[node("ant", &reports)],
    )
    .expect(&[
        (renewal("ant"), APPROVED),
        (
            serving("ant", "10.0.0.1.10-0-0-1"),
            "Deny DNSNameNotAllowed",
        ),
    ]);
}

#[test]
fn a_report_never_beats_a_grant_and_every_node_contests_reports() {
    let policy = "sources: {rack: {file: {path: a}}, self: {nodes: {selector: '!node-role.kubernetes.io/aside'}}}
rules:
  - {name: rack, match: {source: rack}, serving: {extraNetworks: [100.64.0.0/10], sharedAddresses: [192.0.2.200], dnsNames: [door.lan]}}
  - {name: rest, serving: {withinNames: ['.*[.]lan|fox']}}";
    let nodes = [
        node("ant", "100.64.0.1"),
        labelled(
            node("aside.lan", "10.0.0.7"),
            "node-role.kubernetes.io/aside",
        ),
        node(
            "fox",
            "100.64.0.1 192.0.2.200 door.lan aside.lan 10.0.0.7 10.0.0.6 den.lan",
        ),
    ];
    World::new(policy, &[("rack", "[{name: ant}]")], &nodes).expect(&[
        (serving("ant", "door.lan 192.0.2.200 100.64.0.1"), APPROVED),
        (serving("fox", "den.lan 10.0.0.6"), APPROVED),
        (
            serving("fox", "192.0.2.200"),
            "Deny AddressNotAllowed | machines of rule rack",
        ),
        (
            serving("fox", "door.lan"),
            "Deny DNSNameNotAllowed | machines of rule rack",
        ),
        (
            serving("fox", "100.64.0.1"),
            "Deny AddressNotAllowed | Node \"ant\"",
        ),
        (
            serving("fox", "10.0.0.7"),
            "Deny AddressNotAllowed | Node \"aside.lan\"",
        ),
        (
            serving("fox", "aside.lan"),
            "Deny DNSNameNotAllowed | Node \"aside.lan\"",
        ),
        (serving("aside.lan", "10.0.0.7"), "Deny UnknownMachine"),
    ]);
}

#[test]
fn a_reported_address_fills_a_template_only_within_the_rules_bounds() {
    let rule =
        "{name: r, serving: {withinNetworks: [10.0.0.0/24], dnsNames: ['ip-{ip-dashed}.lan']}}";
    World::new(
        &format!("{NODES}rules: [{rule}]"),
        &[],
        &[node("fox", "10.0.0.6 10.9.0.1")],
    )
    .expect(&[
        (serving("fox", "ip-10-0-0-6.lan"), APPROVED),
        (serving("fox", "ip-10-9-0-1.lan"), "Deny DNSNameNotAllowed"),
    ]);
}

#[test]
fn a_dead_node_that_holds_an_address_is_named_with_the_command_that_removes_it() {
    let mut dead = node("old", "10.0.0.1");
    dead["status"]["conditions"] =
        lab::json!([{"type": "Ready", "status": "Unknown", "lastTransitionTime": ago("48h")}]);
    World::new(NODES, &[], &[dead, node("new", "10.0.0.1")]).expect(&[(
        serving("new", "10.0.0.1"),
        "Deny AddressNotAllowed | down since | kubectl delete node old",
    )]);
}
