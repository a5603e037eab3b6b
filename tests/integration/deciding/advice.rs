//! Messages: what they say, that their advice works, and that they stay short and printable.

use csr_warden::text::limits::MESSAGE_BYTES;

use super::world::*;

#[test]
fn a_vpn_suffix_gets_the_template_that_allows_it() {
    let decision =
        World::rack("", "[{name: dog-cp-1}]").decide(&bootstrap("dog-cp-1.netbird.cloud"));
    assert_eq!(
        decision.message,
        "node name \"dog-cp-1.netbird.cloud\" matches no machine. Machine \"dog-cp-1\" (source rack, rule default) \
         may be called \"dog-cp-1\"; to allow this name, add \"{name}.netbird.cloud\" to that rule's nodeNames"
    );
}

#[test]
fn the_suggested_template_makes_the_request_pass() {
    let machines = "[{name: Ant.zoo, hostnames: [hill.corp], addresses: [10.0.0.1], providerID: 'x://zone/I-77'}, {name: bee}]";
    let world = |key: &str, template: &str| {
        let rule = match key {
            "nodeNames" => format!("nodeNames: ['{{name}}'{template}]"),
            _ => format!("nodeNames: ['{{name}}'], serving: {{dnsNames: [x.example{template}]}}"),
        };
        World::rack(&format!("rules: [{{name: r, {rule}}}]"), machines)
    };
    for (name, template) in [
        ("ant.zoo.vpn", "{name}.vpn"),
        ("bm-ant.zoo", "bm-{name}"),
        ("ant", "{short}"),
        ("hill.lan", "{short}.lan"),
        ("hill.corp.example", "{hostname}.example"),
        ("ip-10-0-0-1.ec2.internal", "ip-{ip-dashed}.ec2.internal"),
        ("10.0.0.1.nip.example", "{ip}.nip.example"),
        ("i-77.cloud", "{id}.cloud"),
    ] {
        let sans = format!("{name} 10.0.0.1");
        for (key, ask, reason) in [
            ("nodeNames", serving(name, &sans), "UnknownMachine"),
            (
                "serving.dnsNames",
                serving("ant.zoo", &sans),
                "DNSNameNotAllowed",
            ),
        ] {
            let advice =
                format!("Deny {reason} | \"Ant.zoo\" | add \"{template}\" to that rule's {key}");
            world(key, "").expect(&[(ask.clone(), &advice)]);
            world(key, &format!(", '{template}'")).expect(&[(ask, APPROVED)]);
        }
    }
}

#[test]
fn a_name_unlike_the_machines_is_traced_by_its_address() {
    World::rack("", "[{name: ant, addresses: [10.0.0.1]}]").expect(&[
        (
            serving("debian", "10.0.0.1"),
            "Deny UnknownMachine | Machine \"ant\" | has the address 10.0.0.1 | hostnames",
        ),
        (
            serving("debian", "10.0.0.2"),
            "Deny UnknownMachine | in source rack; add the machine there",
        ),
    ]);
}

#[test]
fn advice_names_every_key_that_stands_in_the_way() {
    let rules =
        "rules: [{name: r, serving: {withinNames: ['.*[.]lan'], withinNetworks: [10.0.0.0/8]}}]";
    World::rack(rules, "[{name: ant}]").expect(&[
        (
            serving("ant", "ant.wan"),
            "Deny DNSNameNotAllowed | serving.dnsNames | serving.withinNames",
        ),
        (
            serving("ant", "192.0.2.1"),
            "Deny AddressNotAllowed | serving.extraNetworks | serving.withinNetworks",
        ),
    ]);
}

#[test]
fn a_message_stays_short_and_printable_and_starts_with_its_reason() {
    let world = World::rack("", "[{name: ant, addresses: [10.0.0.1]}]");
    let many: String = (0..1000)
        .map(|n| format!("host-{n}.example 10.1.{}.{} ", n / 250, n % 250))
        .collect();
    let loud = "\u{1b}[2J\n\u{202e}".repeat(200);
    for (ask, words) in [
        (
            serving("ant", &many),
            [
                "DNS name \"host-0.example\"",
                "address 10.1.0.0 is not",
                " more",
            ],
        ),
        (
            serving("ant", "bee").with(|a| a.content.organizations = vec![loud.clone(); 9]),
            [
                "the subject has O",
                "it must be exactly",
                "DNS name \"bee\"",
            ],
        ),
        (
            bootstrap("ant").by(&loud, &[]),
            ["requester", "\\u{1b}", "..."],
        ),
    ] {
        let decision = world.decide(&ask);
        for message in decision
            .violations
            .iter()
            .map(|v| &v.message)
            .chain([&decision.message])
        {
            assert!(
                message.len() <= MESSAGE_BYTES && message.bytes().all(|b| (32..127).contains(&b)),
                "{message}"
            );
        }
        let message = decision.message;
        assert!(
            message.starts_with(words[0]) && words.iter().all(|w| message.contains(w)),
            "{message}"
        );
    }
}

#[test]
fn advice_is_the_narrowest_change_that_the_reader_can_make() {
    let linked = capi("pool-0-3", "{}", "{nodeRef: {name: vm000003}}");
    let policy = "signers: [serving, client]\nsources: {capi: {clusterApi: {cluster: zoo}}}\nenrich: {vpn: {file: {path: a}}}";
    let owner = capi(
        "bee",
        "{}",
        "{addresses: [{type: InternalIP, address: 10.0.0.2}]}",
    );
    let world = World::new(
        policy,
        &[("vpn", "[{name: stray, addresses: [100.64.0.9]}]")],
        &[linked, owner],
    );
    world.expect(&[
        (
            serving("vm000003", "vm000003"),
            "Deny UnknownMachine | \"pool-0-3\" | add \"{nodeRef}\"",
        ),
        (
            serving("bee", "10.0.0.3"),
            "Deny AddressNotAllowed | addresses in a file under enrich",
        ),
        (
            serving("bee", "100.64.0.9"),
            "Deny AddressNotAllowed | record \"stray\", which matches no machine",
        ),
        (
            renewal("stray"),
            "Deny UnknownMachine | record \"stray\", which matches no machine",
        ),
    ]);
    for (ask, never) in [
        (
            bootstrap("bee").by("alice", &["system:authenticated"]),
            "bootstrappers.groups",
        ),
        (serving("pool-0-3", "10.0.0.2"), "sharedAddresses"),
        (serving("bee", "bank.example"), "dnsNames"),
    ] {
        let message = world.decide(&ask).message;
        assert!(
            message.contains("; ") && !message.contains(never),
            "{message}"
        );
    }
}
