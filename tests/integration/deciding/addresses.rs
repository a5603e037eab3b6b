//! IP SANs, the API server's identity, and `verifyDNS`.

use csr_warden::decision::{Lookup, Question};
use lab::yaml;

use super::world::*;

#[test]
fn a_machine_has_its_addresses_and_all_of_its_networks() {
    let machines =
        "[{name: ant, addresses: [198.51.100.18/28, '::ffff:192.0.2.1', '2001:DB8:0::A', 'fe80::1']},
      {name: bee, addresses: ['fe80::1', 169.254.1.1], networks: ['2001:db8:b::/64']},
      {name: cow, addresses: ['2001:db8:b::c', 169.254.1.1]}, {name: doe}]";
    World::rack("", machines).expect(&[
        (
            serving("ant", "198.51.100.18 192.0.2.1 2001:db8::a fe80::1"),
            APPROVED,
        ),
        (
            serving("ant", "198.51.100.19"),
            "Deny AddressNotAllowed | 198.51.100.19 | may have 198.51.100.18",
        ),
        (
            serving("ant", "169.254.1.1"),
            "Deny AddressNotAllowed | is not the machine's",
        ),
        (
            serving("bee", "2001:db8:b::1 fe80::1 169.254.1.1"),
            APPROVED,
        ),
        (
            serving("bee", "2001:db8:c::1"),
            "Deny AddressNotAllowed | serving.extraNetworks",
        ),
        (
            serving("bee", "2001:db8:b::c"),
            "Deny AddressNotAllowed | also belongs to machine \"cow\"",
        ),
        (
            serving("cow", "2001:db8:b::c"),
            "Deny AddressNotAllowed | also belongs to machine \"bee\"",
        ),
        (
            serving("doe", "192.0.2.4").aged("0s"),
            "Wait AddressNotAllowed | has no address yet",
        ),
    ]);
}

#[test]
fn a_rule_adds_addresses_that_no_other_machine_owns_and_narrows_them() {
    let rules = "rules:
  - {name: vpn, match: {name: 'ant|bee'}, serving: {extraNetworks: [100.64.0.0/10], sharedAddresses: [192.0.2.200/31]}}
  - {name: narrow, serving: {extraNetworks: [10.0.0.0/8], withinNetworks: [10.1.0.0/16]}}";
    let machines =
        "[{name: ant, addresses: [192.0.2.200]}, {name: bee, addresses: [100.64.0.2, 192.0.2.200]},
      {name: cow, addresses: [192.0.2.201, 10.1.0.3, 10.2.0.3], networks: [100.65.0.0/24]}]";
    World::rack(rules, machines).expect(&[
        (serving("ant", "100.64.0.1 192.0.2.200"), APPROVED),
        (serving("bee", "100.64.0.2 192.0.2.200"), APPROVED),
        (
            serving("ant", "100.64.0.2"),
            "Deny AddressNotAllowed | belongs to machine \"bee\" | rule vpn",
        ),
        (
            serving("ant", "100.65.0.9"),
            "Deny AddressNotAllowed | belongs to machine \"cow\"",
        ),
        (
            serving("ant", "192.0.2.201"),
            "Deny AddressNotAllowed | \"cow\" | sharedAddresses",
        ),
        (serving("cow", "192.0.2.200"), "Deny AddressNotAllowed"),
        (serving("cow", "10.1.0.3 10.1.9.9"), APPROVED),
        (
            serving("cow", "10.2.0.3"),
            "Deny AddressNotAllowed | serving.withinNetworks",
        ),
        (
            serving("cow", "10.2.9.9"),
            "Deny AddressNotAllowed | outside withinNetworks",
        ),
    ]);
}

#[test]
fn one_lister_that_does_not_share_an_address_is_found_among_many_that_do() {
    let rules = "rules: [{name: sharing, match: {name: 'm.*'}, serving: {sharedAddresses: [192.0.2.9]}}, {name: rest}]";
    let many: String = (0..50)
        .map(|n| format!("{{name: m{n}, addresses: [192.0.2.9]}}, "))
        .collect();
    World::rack(rules, &format!("[{many}]")).expect(&[(serving("m49", "192.0.2.9"), APPROVED)]);
    World::rack(
        rules,
        &format!("[{many}{{name: zebu, addresses: [192.0.2.9]}}]"),
    )
    .expect(&[(
        serving("m49", "192.0.2.9"),
        "Deny AddressNotAllowed | \"zebu\"",
    )]);
}

#[test]
fn the_api_servers_identity_needs_an_inventory_or_the_control_plane_label() {
    let objects = [
        yaml(
            "{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: kubernetes, namespace: default}, \
             endpoints: [{addresses: [10.0.0.1]}, {addresses: [10.0.0.2]}]}",
        ),
        yaml(
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: cluster-info, namespace: kube-public}, data: {kubeconfig: \
             \"clusters: [{cluster: {server: 'https://10.0.0.100:6443'}}, {cluster: {server: 'https://api.zoo'}}]\"}}",
        ),
        labelled(node("bee", ""), "node-role.kubernetes.io/control-plane"),
        node("cow", ""),
    ];
    let serving_rule =
        "{extraNetworks: [10.0.0.0/24], sharedAddresses: [10.0.0.100], dnsNames: [api.zoo]}";
    let policy = format!("{RACK}rules: [{{name: all, serving: {serving_rule}}}]");
    let machines = "[{name: ant, addresses: [10.0.0.1]}, {name: bee}, {name: cow}]";
    World::new(&policy, &[("rack", machines)], &objects).expect(&[
        (serving("ant", "10.0.0.1"), APPROVED),
        (serving("bee", "10.0.0.2 10.0.0.100 api.zoo"), APPROVED),
        (serving("cow", "10.0.0.3"), APPROVED),
        (
            serving("cow", "10.0.0.2"),
            "Deny AddressNotAllowed | API server | control-plane",
        ),
        (
            serving("cow", "10.0.0.100"),
            "Deny AddressNotAllowed | API server",
        ),
        (
            serving("cow", "api.zoo"),
            "Deny DNSNameNotAllowed | API server",
        ),
    ]);
}

#[test]
fn verify_dns_confirms_only_what_no_inventory_lists() {
    let rules = "rules: [{name: r, serving: {extraNetworks: [10.0.0.0/8], verifyDNS: true}}]";
    let world = World::rack(
        rules,
        "[{name: ant, hostnames: [good.zoo, gone.zoo, slow.zoo], addresses: [10.0.0.1]}]",
    )
    .resolving("good.zoo", Ok(&["10.0.0.2"]))
    .resolving("gone.zoo", Ok(&[]))
    .resolving("slow.zoo", Err("timed out"));
    world.expect(&[
        (serving("ant", "slow.zoo 10.0.0.1"), APPROVED),
        (
            serving("ant", "gone.zoo good.zoo slow.zoo 10.0.0.2"),
            APPROVED,
        ),
        (
            serving("ant", "good.zoo 10.0.0.3"),
            "Deny DNSMismatch | 10.0.0.3 | gives 10.0.0.2",
        ),
        (
            serving("ant", "gone.zoo 10.0.0.2").aged("0s"),
            "Wait DNSMismatch | no such record",
        ),
        (serving("ant", "10.0.0.2"), "Deny DNSMismatch | no DNS name"),
        (
            serving("ant", "good.zoo slow.zoo 10.0.0.3"),
            "Wait DNSUnavailable | slow.zoo | timed out",
        ),
        (serving("ant", "ant 10.0.0.3"), "Wait DNSUnavailable"),
    ]);
    let asked = |sans| -> Vec<_> {
        let questions = world.judge(&serving("ant", sans)).questions.into_iter();
        questions
            .filter_map(Question::into_lookup)
            .map(|lookup| lookup.name.to_string())
            .collect()
    };
    assert_eq!(asked("ant 10.0.0.3"), ["ant"]);
    assert_eq!(
        (asked("ant 10.0.0.1"), asked("ant evil.example 10.0.0.3")),
        (vec![], vec![])
    );
}

#[test]
fn dns_gives_a_machine_an_address_only_through_a_name_that_is_its_alone() {
    for key in ["verifyDNS", "resolveAll"] {
        let serving_rule = format!(
            "{{extraNetworks: [10.0.0.0/8], sharedAddresses: [10.0.0.9], dnsNames: [all.zoo], searchDomains: [zoo], {key}: true}}"
        );
        World::rack(
            &format!("rules: [{{name: r, serving: {serving_rule}}}]"),
            "[{name: ant.zoo, hostnames: [bee]}, {name: bee.zoo}]",
        )
        .resolving("ant.zoo", Ok(&["10.0.0.1"]))
        .resolving("bee.zoo", Ok(&["10.0.0.2"]))
        .resolving("all.zoo", Ok(&["10.0.0.1", "10.0.0.2", "10.0.0.9"]))
        .without_ipv6()
        .expect(&[
            (
                serving("ant.zoo", "ant.zoo all.zoo 10.0.0.1 10.0.0.9"),
                APPROVED,
            ),
            (
                serving("ant.zoo", "ant.zoo all.zoo 10.0.0.2"),
                "Deny DNSMismatch",
            ),
            (
                serving("ant.zoo", "bee 10.0.0.2"),
                "Deny DNSMismatch | this machine's alone",
            ),
        ]);
    }
}

impl World {
    fn without_ipv6(mut self) -> Self {
        let names: Vec<_> = self.dns.keys().map(|lookup| lookup.name.clone()).collect();
        self.dns.extend(
            names
                .into_iter()
                .map(|name| (Lookup { name, ipv6: true }, Ok(Vec::new()))),
        );
        self
    }
}
