//! An outage neither denies nor approves.

use csr_warden::fleet::Health;
use lab::Value;

use super::world::*;

fn world(vpn: &str, objects: &[Value]) -> World {
    let policy = "signers: [serving, client]
sources: {rack: {file: {path: a}}, shed: {file: {path: b}}}
enrich: {vpn: {file: {path: c}}}
maxStale: 30m
rules: [{name: r, serving: {extraNetworks: [10.0.0.0/8]}}]";
    let rack = "[{name: ant, addresses: [192.0.2.1]}]";
    World::new(
        policy,
        &[("rack", rack), ("shed", "[{name: bee}]"), ("vpn", vpn)],
        objects,
    )
}

fn zoo() -> World {
    world(
        "[{name: ant, hostnames: [ant.vpn], addresses: [100.64.0.1]}]",
        &[],
    )
}

#[test]
fn any_source_that_is_out_replaces_a_late_reason_but_not_a_final_one() {
    for source in ["rack", "shed", "vpn"] {
        for (health, said) in [
            (failing(Some("1s")), "is failing: connection refused"),
            (Health::Untried, "has not answered"),
        ] {
            let waits = format!("Wait SourceUnavailable | source {source} {said}");
            zoo().health(source, health).expect(&[
                (
                    serving("cow", "cow"),
                    &format!("{waits} | matches no machine"),
                ),
                (serving("ant", "192.0.2.2"), &waits),
                (renewal("bee").by_node("ant"), &waits),
                (serving("cow", "localhost"), "Deny ReservedIdentity"),
                (
                    serving("ant", "ant").by_node("bee"),
                    "Deny RequesterMismatch",
                ),
            ]);
        }
    }
}

#[test]
fn a_last_good_answer_approves_until_max_stale() {
    zoo().health("rack", failing(Some("29m59s"))).expect(&[
        (serving("ant", "ant 10.0.0.1"), APPROVED),
        (renewal("ant"), APPROVED),
        (
            bootstrap("ant"),
            "Wait SourceUnavailable | can join only while it answers",
        ),
    ]);
    zoo().health("rack", failing(Some("30m1s"))).expect(&[
        (
            serving("ant", "ant"),
            "Wait SourceUnavailable | source rack | maxStale is 30m",
        ),
        (renewal("ant"), "Wait SourceUnavailable"),
        (serving("bee", "bee"), APPROVED),
        (bootstrap("bee"), APPROVED),
    ]);
}

#[test]
fn only_what_a_stale_enrich_source_added_waits() {
    zoo().health("vpn", failing(Some("31m"))).expect(&[
        (serving("ant", "ant 192.0.2.1"), APPROVED),
        (
            serving("ant", "ant.vpn"),
            "Wait SourceUnavailable | source vpn",
        ),
        (serving("ant", "100.64.0.1"), "Wait SourceUnavailable"),
        (renewal("ant.vpn"), "Wait SourceUnavailable"),
    ]);
}

#[test]
fn extra_networks_need_a_usable_answer_from_every_source() {
    for health in [Health::Untried, failing(None), failing(Some("31m"))] {
        zoo().health("shed", health).expect(&[
            (serving("ant", "192.0.2.1"), APPROVED),
            (
                serving("ant", "10.0.0.1"),
                "Wait SourceUnavailable | source shed",
            ),
        ]);
    }
}

#[test]
fn a_token_waits_while_a_silent_source_may_know_the_machines_node_by_another_name() {
    let joined = [node("ant.vpn", "")];
    world("[{name: ant, hostnames: [ant.vpn]}]", &joined)
        .expect(&[(bootstrap("ant"), "Wait NodeExists")]);
    world("[]", &joined)
        .health("vpn", failing(None))
        .expect(&[(bootstrap("ant"), "Wait SourceUnavailable | source vpn")]);
    world("[]", &joined)
        .health("shed", failing(None))
        .expect(&[(bootstrap("ant"), APPROVED)]);
    // A file could also hold its bootstrapUser. Machines of Cluster API cannot, without their tokens.
    world("[]", &[])
        .health("vpn", failing(None))
        .expect(&[(bootstrap("ant"), "Wait SourceUnavailable | source vpn")]);
    let policy = format!("{RACK}enrich: {{capi: {{clusterApi: {{cluster: zoo, tokens: false}}}}}}");
    for (joined, outcome) in [
        ("bee", APPROVED),
        ("ant.vpn", "Wait SourceUnavailable | source capi"),
    ] {
        World::new(
            &policy,
            &[("rack", "[{name: ant}, {name: bee}]")],
            &[node(joined, "")],
        )
        .health("capi", failing(None))
        .expect(&[(bootstrap("ant"), outcome)]);
    }
}

#[test]
fn lost_watches_hold_what_rests_on_them() {
    let mut world = zoo();
    world.cluster.nodes_health = failing(Some("1s"));
    world.expect(&[
        (bootstrap("ant"), "Wait SourceUnavailable | Nodes"),
        (serving("ant", "ant"), APPROVED),
    ]);
    let mut world = zoo();
    world.cluster.api_health = Health::Untried;
    world.expect(&[
        (serving("ant", "ant"), "Wait SourceUnavailable | API server"),
        (bootstrap("ant"), APPROVED),
    ]);
}

#[test]
fn a_token_waits_for_a_silent_source_that_may_hold_a_stricter_record_of_the_machine() {
    let policy =
        "signers: [serving, client]\nsources: {capi: {file: {path: a}}, cloud: {file: {path: b}}}";
    let files = [
        ("capi", "[]"),
        (
            "cloud",
            "[{name: ant, providerID: 'hcloud://1'}, {name: bee}]",
        ),
    ];
    World::new(policy, &files, &[])
        .health("capi", failing(None))
        .expect(&[
            (
                bootstrap("ant"),
                "Wait SourceUnavailable | source capi is failing",
            ),
            (bootstrap("bee"), APPROVED),
            (renewal("ant"), APPROVED),
            (serving("ant", "ant"), APPROVED),
        ]);
}

#[test]
fn under_silence_only_a_live_machines_own_values_pass_and_only_if_no_record_could_restrict_it() {
    let rules = "rules: [{name: dmz, match: {labels: {zone: dmz}}}, \
                 {name: rest, serving: {sharedAddresses: [192.0.2.0/29], dnsNames: [door]}}]";
    let rack = "[{name: ant, addresses: [192.0.2.1]}, {name: old, addresses: [192.0.2.9], labels: {deleting: ''}}, \
                {name: bee, providerID: 'x://2'}, {name: cow, providerID: 'x://3', labels: {zone: lan}}]";
    let silent = |kind: &str| {
        let policy = format!(
            "signers: [serving, client]\nsources: {{rack: {{file: {{path: a}}}}, out: {kind}}}\n{rules}"
        );
        World::new(&policy, &[("rack", rack), ("out", "[]")], &[]).health("out", Health::Untried)
    };
    let waits = "Wait SourceUnavailable | source out";
    silent("{file: {path: b}}").expect(&[
        (serving("ant", "ant 192.0.2.1"), APPROVED),
        (serving("ant", "192.0.2.2"), waits),
        (serving("ant", "door"), waits),
        (serving("old", "192.0.2.9"), waits),
        (renewal("old"), waits),
        (serving("bee", "bee"), waits),
        (serving("cow", "cow"), APPROVED),
    ]);
    silent("{clusterApi: {cluster: zoo}}").expect(&[
        (serving("ant", "ant"), APPROVED),
        (serving("cow", "cow"), waits),
    ]);
    silent("{nodes: {}}").expect(&[
        (serving("bee", "bee"), APPROVED),
        (bootstrap("bee"), APPROVED),
    ]);
}

#[test]
fn nothing_is_approved_before_the_nodes_are_known() {
    let mut world = zoo();
    world.cluster.nodes_health = Health::Untried;
    let waits = "Wait SourceUnavailable | the watch on Nodes";
    world.expect(&[(renewal("ant"), waits), (serving("ant", "ant"), waits)]);
}
