//! Where two laws meet: a second machine, source or Node must open nothing, and a report must close
//! nothing.

use lab::{Value, json};

use super::world::*;

fn made(name: &str, reports: &str, since: &str, provider_id: &str) -> Value {
    let mut node = node(name, reports);
    node["metadata"]["creationTimestamp"] = json!(ago(since));
    node["spec"] = json!({"providerID": provider_id});
    node
}

fn enriched(rules: &str, rack: &str, more: &str, nodes: &[Value]) -> World {
    let policy = format!("{RACK}enrich: {{more: {{file: {{path: b}}}}}}\n{rules}");
    World::new(&policy, &[("rack", rack), ("more", more)], nodes)
}

#[test]
fn a_silent_source_does_not_give_a_machine_a_second_identity() {
    let rack = "[{name: ant}, {name: bee, providerID: 'x://2'}, {name: cow}, {name: doe}]";
    let older = [("ant.vpn", ""), ("peer-7", "x://2"), ("cow", "")]
        .map(|(name, id)| made(name, "", "2h", id));
    let newer = ["ant", "bee", "cow.vpn", "doe"].map(|name| made(name, "", "1h", ""));
    enriched("", rack, "[]", &[&older[..], &newer].concat())
        .health("more", failing(None))
        .expect(&[
            (renewal("ant"), "Wait SourceUnavailable"),
            (serving("bee", "bee"), "Wait SourceUnavailable"),
            (renewal("cow"), APPROVED),
            (renewal("doe"), APPROVED),
        ]);
}

#[test]
fn a_node_under_a_shared_name_lifts_no_join_window_and_is_not_to_be_deleted() {
    let policy = format!("{RACK}rules: [{{name: r, client: {{rejoinAfter: 1h, joinWindow: 1h}}}}]");
    let rack =
        "[{name: ant, hostnames: [down]}, {name: down}, {name: bee, hostnames: [up]}, {name: up}]";
    let mut down = made("down", "", "9h", "");
    down["status"]["conditions"] =
        json!([{"type": "Ready", "status": "Unknown", "lastTransitionTime": ago("2h")}]);
    World::new(&policy, &[("rack", rack)], &[down, node("up", "")]).expect(&[
        (bootstrap("ant"), "Deny JoinWindowClosed"),
        (renewal("bee"), "Wait NodeExists | has that name too"),
    ]);
}

#[test]
fn a_report_takes_nothing_from_a_grant_and_makes_no_name_of_anothers_address() {
    let policy = format!(
        "{RACK}enrich: {{self: {{nodes: {{}}}}}}\nreserved: {{networks: [10.0.0.9]}}\nrules:
  - {{name: lb, match: {{name: 'ant|bee'}}, serving: {{extraNetworks: [10.0.0.50, 10.1.0.0/16]}}}}
  - {{name: dns, match: {{name: cow}}, serving: {{extraNetworks: [10.2.0.0/16], verifyDNS: true, searchDomains: [zoo]}}}}
  - {{name: rest, serving: {{dnsNames: ['ip-{{ip-dashed}}']}}}}"
    );
    let rack = "[{name: ant, addresses: [10.0.0.1]}, {name: bee}, {name: cow}, {name: fox}]";
    let nodes = [
        node("ant", "10.1.0.2"),
        node("bee", "10.1.0.2"),
        node("fox", "10.0.0.50 10.0.0.1 10.0.0.9 10.0.0.6"),
        node("stray", "cow.zoo"),
    ];
    World::new(&policy, &[("rack", rack)], &nodes)
        .resolving("cow.zoo", Ok(&["10.2.0.3"]))
        .expect(&[
            (serving("bee", "10.1.0.2 10.0.0.50"), APPROVED),
            (serving("cow", "cow 10.2.0.3"), APPROVED),
            (
                serving("fox", "10.0.0.50"),
                "Deny AddressNotAllowed | machines of rule lb",
            ),
            (
                serving("fox", "ip-10-0-0-1"),
                "Deny DNSNameNotAllowed | made of an address",
            ),
            (
                serving("fox", "ip-10-0-0-9"),
                "Deny DNSNameNotAllowed | made of an address",
            ),
            (serving("fox", "ip-10-0-0-6 10.0.0.6"), APPROVED),
        ]);
}

#[test]
fn a_deleting_machine_keeps_its_rule_and_gives_a_newer_node_no_certificate() {
    let policy =
        "signers: [serving, client]\nsources: {capi: {clusterApi: {cluster: zoo}}, rack: {file: {path: a}}}
rules: [{name: dmz, match: {labels: {zone: dmz}}, serving: {withinNames: [none]}}, {name: rest}]";
    let deleting = |name, spec| {
        let mut machine = capi(name, spec, "{}");
        machine["metadata"]["deletionTimestamp"] = json!(ago("2h"));
        machine
    };
    let objects = [
        deleting("old", "{providerID: 'x://1'}"),
        capi("new", "{providerID: 'x://1'}", "{}"),
        deleting("ant", "{}"),
        made("ant", "", "3h", ""),
        deleting("bee", "{}"),
        made("bee", "", "1h", ""),
    ];
    World::new(
        policy,
        &[(
            "rack",
            "[{name: host, providerID: 'x://1', labels: {zone: dmz}}]",
        )],
        &objects,
    )
    .expect(&[
        (serving("old", "old"), "Deny DNSNameNotAllowed | rule dmz"),
        (renewal("ant"), APPROVED),
        (renewal("bee"), "Deny MachineDeleting"),
        (serving("bee", "bee"), "Deny MachineDeleting"),
    ]);
}

#[test]
fn a_provider_id_or_a_token_under_enrich_binds_as_an_inventorys_does() {
    let rack =
        "[{name: ant}, {name: bee}, {name: cow}, {name: doe}, {name: elk, bootstrapUser: one}]";
    let more = "[{name: ant, providerID: 'x://2'}, {name: bee, providerID: 'vpn://1'}, {name: elk, bootstrapUser: two},
      {name: cow, providerID: 'x://3', addresses: [10.0.0.3]}, {name: doe, providerID: 'x://3'}]";
    enriched(
        "",
        rack,
        more,
        &[
            made("ant", "", "1h", "x://1"),
            made("bee", "", "1h", "x://9"),
        ],
    )
    .expect(&[
        (renewal("ant"), "Wait NodeExists | x://2"),
        (renewal("bee"), APPROVED),
        (serving("cow", "10.0.0.3"), "Deny AddressNotAllowed"),
        (
            bootstrap("elk").by("one", &["system:bootstrappers"]),
            "Deny BootstrapNotAllowed | make them agree",
        ),
    ]);
}

#[test]
fn a_predecessors_report_gives_its_successor_nothing() {
    let policy = format!("{RACK}enrich: {{self: {{nodes: {{}}}}}}");
    let rack = "[{name: ant, hostnames: [hill], providerID: 'x://2'}]";
    World::new(
        &policy,
        &[("rack", rack)],
        &[made("hill", "10.0.0.1", "1h", "x://1")],
    )
    .expect(&[
        (
            serving("ant", "10.0.0.1"),
            "Wait NodeExists | kubectl delete node hill",
        ),
        (serving("ant", "ant"), APPROVED),
    ]);
}
