//! Client certificates: bootstrap, renewal and rename.

use lab::{Value, json};

use super::world::*;

fn with_ready(name: &str, status: &str, since: &str) -> Value {
    let mut node = node(name, "");
    node["status"]["conditions"] =
        json!([{"type": "Ready", "status": status, "lastTransitionTime": ago(since)}]);
    node
}

#[test]
fn a_node_renews_its_own_name_and_takes_another_of_its_machines_only_by_rule() {
    let rules = "rules:
  - {name: moving, match: {name: 'ant|bee'}, nodeNames: ['{name}', '{name}.vpn', '{hostname}'], client: {rename: true}}
  - {name: fixed, nodeNames: ['{name}', '{name}.vpn'], client: {bootstrap: false, joinWindow: 1m}}";
    let machines = "[{name: ant, hostnames: [twin]}, {name: bee, hostnames: [twin]}, {name: cow, labels: {deleting: ''}}]";
    World::rack(rules, machines).expect(&[
        (renewal("cow").aged("48h"), APPROVED),
        (renewal("gone"), "Deny UnknownMachine"),
        (renewal("ant.vpn").by_node("ant"), APPROVED),
        (
            renewal("cow.vpn").by_node("cow"),
            "Deny RenameNotAllowed | set client.rename",
        ),
        (
            renewal("bee").by_node("ant"),
            "Deny RenameNotAllowed | only within one machine",
        ),
        (renewal("ant").by_node("twin"), "Deny RenameNotAllowed"),
        (renewal("ant").by_node("ANT"), "Deny RenameNotAllowed"),
        (
            renewal("ant").by_node("gone").aged("0s"),
            "Wait RenameNotAllowed",
        ),
        (
            renewal("bee").by("system:node:ant", &["system:nodes", "system:bootstrappers"]),
            "Deny RenameNotAllowed",
        ),
    ]);
}

#[test]
fn a_token_bootstraps_only_a_live_machine_that_allows_it() {
    let rules =
        "rules: [{name: closed, match: {name: bee}, client: {bootstrap: false}}, {name: open}]";
    let machines = "[{name: ant}, {name: bee}, {name: cow, bootstrapUser: 'system:bootstrap:cow001'}, \
                    {name: doe, labels: {deleting: ''}}]";
    World::rack(rules, machines).expect(&[
        (bootstrap("ant"), APPROVED),
        (bootstrap("ant").aged("1h"), APPROVED),
        (bootstrap("ant").aged("1h1s"), "Deny RequestExpired"),
        (bootstrap("elk"), "Deny UnknownMachine | source rack"),
        (
            bootstrap("bee"),
            "Deny BootstrapNotAllowed | client.bootstrap",
        ),
        (
            bootstrap("cow"),
            "Deny BootstrapNotAllowed | system:bootstrap:t0ken1 | bootstrapUser",
        ),
        (
            bootstrap("cow").by("system:bootstrap:cow001", &["system:bootstrappers"]),
            APPROVED,
        ),
        (bootstrap("doe"), "Deny MachineDeleting"),
        (bootstrap("doe").aged("0s"), "Wait MachineDeleting"),
    ]);
}

#[test]
fn the_join_window_is_measured_to_the_request_not_to_now() {
    let machines = format!("[{{name: ant, createdAt: {}}}, {{name: bee}}]", ago("50m"));
    World::rack("rules: [{name: r, client: {joinWindow: 20m}}]", &machines).expect(&[
        (
            bootstrap("ant").aged("51m1s"),
            "Deny JoinWindowClosed | 1m1s before",
        ),
        (bootstrap("ant").aged("51m"), APPROVED),
        (bootstrap("ant").aged("30m"), APPROVED),
        (
            bootstrap("ant").aged("29m59s"),
            "Deny JoinWindowClosed | 20m1s after | client.joinWindow",
        ),
        (bootstrap("bee"), "Deny JoinWindowClosed | no createdAt"),
        (serving("bee", "bee"), APPROVED),
    ]);
}

#[test]
fn a_node_under_any_of_its_names_holds_the_machines_place() {
    let policy = format!(
        "{RACK}rules: [{{name: never, match: {{name: ant}}}}, {{name: r, client: {{rejoinAfter: 2h}}}}]"
    );
    let machines = "[{name: ant, hostnames: [hill]}, {name: bee}, {name: cow}, {name: doe}, {name: elk}, \
                    {name: fox, hostnames: [den]}]";
    let nodes = [
        with_ready("hill", "Unknown", "900h"),
        with_ready("bee", "True", "900h"),
        with_ready("cow", "False", "2h"),
        with_ready("doe", "Unknown", "1h50m"),
        node("elk", ""),
        with_ready("fox", "Unknown", "900h"),
        with_ready("den", "True", "1m"),
    ];
    let world = World::new(&policy, &[("rack", machines)], &nodes);
    world.expect(&[
        (
            bootstrap("ant"),
            "Wait NodeExists | kubectl delete node hill | client.rejoinAfter",
        ),
        (bootstrap("hill").aged("2h"), "Deny RequestExpired"),
        (renewal("hill"), APPROVED),
        (bootstrap("bee"), "Wait NodeExists"),
        (bootstrap("cow"), APPROVED),
        (bootstrap("doe"), "Wait NodeExists | not Ready for 2h"),
        (bootstrap("elk"), "Wait NodeExists"),
        (bootstrap("fox"), "Wait NodeExists | \"den\""),
    ]);
    assert_eq!(
        world.decide(&bootstrap("doe")).recheck_at,
        Some(ago("-10m"))
    );
}

fn made(mut node: Value, since: &str, provider_id: &str) -> Value {
    node["metadata"]["creationTimestamp"] = json!(ago(since));
    node["spec"] = json!({"providerID": provider_id});
    node
}

#[test]
fn a_node_is_down_by_the_api_servers_clock_and_a_rejoin_is_not_bound_by_the_join_window() {
    let policy = format!("{RACK}rules: [{{name: r, client: {{rejoinAfter: 1h, joinWindow: 1h}}}}]");
    let machines: Vec<_> = ["young", "slow", "down", "never"]
        .map(|name| json!({"name": name, "createdAt": ago("900h")}))
        .into();
    // Its kubelet wrote a minute ago, by a clock that was two hours behind until just before.
    let mut slow = made(with_ready("slow", "False", "121m"), "900h", "");
    slow["status"]["conditions"][0]["lastHeartbeatTime"] = json!(ago("1m"));
    slow["metadata"]["managedFields"] = json!([{"subresource": "status", "time": ago("1m")}]);
    let nodes = [
        made(with_ready("young", "False", "2h"), "1m", ""),
        slow,
        with_ready("down", "Unknown", "2h"),
    ];
    World::new(&policy, &[("rack", &json!(machines).to_string())], &nodes).expect(&[
        (bootstrap("young"), "Wait NodeExists"),
        (bootstrap("slow"), "Wait NodeExists"),
        (bootstrap("down"), APPROVED),
        (bootstrap("never"), "Deny JoinWindowClosed"),
    ]);
}

#[test]
fn a_replaced_machines_node_gets_nothing_of_its_successors() {
    let policy = format!("{RACK}rules: [{{name: r, client: {{rejoinAfter: 1h}}}}]");
    let machines = "[{name: ant, providerID: 'hcloud://2', addresses: [10.0.0.2]}, {name: bee, providerID: 'hrobot://7'}, \
                    {name: cow, providerID: 'hcloud://3'}]";
    let nodes = [
        made(with_ready("ant", "Unknown", "2h"), "900h", "hcloud://1"),
        made(node("bee", ""), "900h", "hcloud://bm-7"),
        made(node("cow", ""), "900h", "talos://cow"),
    ];
    let waits = "Wait NodeExists | hcloud://1 | kubectl delete node ant";
    World::new(&policy, &[("rack", machines)], &nodes).expect(&[
        (renewal("ant"), waits),
        (serving("ant", "10.0.0.2"), waits),
        (serving("ant", "10.0.0.1"), waits),
        (bootstrap("ant"), waits),
        (renewal("bee"), APPROVED),
        (renewal("cow"), APPROVED),
    ]);
}

#[test]
fn a_machine_whose_node_is_up_has_no_second_name_without_rename() {
    let world = |client: &str, first: Value| {
        let policy = format!("{RACK}rules: [{{name: r, client: {client}}}]");
        let nodes = [made(first, "2h", ""), made(node("ant", ""), "1h", "")];
        World::new(
            &policy,
            &[("rack", "[{name: ant, hostnames: [hill, heap]}]")],
            &nodes,
        )
    };
    let waits = "Wait NodeExists | already up as Node \"hill\"";
    world("{}", node("hill", "")).expect(&[
        (renewal("hill"), APPROVED),
        (renewal("ant"), waits),
        (serving("ant", "ant"), waits),
        (serving("heap", "heap"), waits),
    ]);
    world("{rename: true}", node("hill", "")).expect(&[(renewal("ant"), APPROVED)]);
    world("{}", with_ready("hill", "Unknown", "1m")).expect(&[
        (renewal("ant"), APPROVED),
        (renewal("hill"), "Wait NodeExists"),
    ]);
}
