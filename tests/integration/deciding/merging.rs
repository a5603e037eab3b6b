//! Records of several sources that are one machine.

use super::world::*;

const ENRICHED: &str = "signers: [serving, client]\nsources: {rack: {file: {path: a}}}\nenrich: {vpn: {file: {path: b}}}";

#[test]
fn records_with_one_provider_id_are_one_machine_named_by_the_earlier_source() {
    let policy =
        "signers: [serving, client]\nsources: {zeta: {file: {path: a}}, alpha: {file: {path: b}}}";
    let zeta = "[{name: ant, providerID: 'x://1'}, {name: bee}, {name: cow, providerID: 'x://3'}]";
    let alpha = "[{name: i-1, providerID: 'x://1', hostnames: [hill], addresses: [10.0.0.1], bootstrapUser: pxe},
      {name: bee}, {name: i-3, providerID: 'x://3', labels: {deleting: ''}}, {name: i-4, providerID: 'x://4'}]";
    World::new(policy, &[("zeta", zeta), ("alpha", alpha)], &[]).expect(&[
        (
            serving("hill", "ant 10.0.0.1"),
            "Approve MachineVerified | machine \"ant\" (source zeta",
        ),
        (serving("i-1", "10.0.0.1"), "Deny UnknownMachine"),
        (bootstrap("ant"), "Deny BootstrapNotAllowed | \"pxe\""),
        (
            serving("bee", "bee"),
            "Deny AmbiguousMachine | source zeta | source alpha | providerID",
        ),
        (bootstrap("cow"), "Deny MachineDeleting"),
        (bootstrap("i-4"), APPROVED),
    ]);
}

#[test]
fn a_reused_host_joins_its_live_record() {
    let policy =
        "signers: [serving, client]\nsources: {a: {file: {path: a}}, b: {file: {path: b}}}";
    let a = "[{name: old, providerID: 'x://1', labels: {deleting: ''}}, {name: new, providerID: 'x://1'}]";
    World::new(
        policy,
        &[
            ("a", a),
            (
                "b",
                "[{name: host, providerID: 'x://1', addresses: [10.0.0.1]}]",
            ),
        ],
        &[],
    )
    .expect(&[
        (serving("new", "10.0.0.1"), APPROVED),
        (bootstrap("new"), APPROVED),
        (
            serving("old", "10.0.0.1"),
            "Deny AddressNotAllowed | \"new\"",
        ),
    ]);
}

#[test]
fn two_deleting_records_of_a_host_close_only_themselves() {
    let policy = "sources: {a: {file: {path: a}}, b: {file: {path: b}}}";
    let past = "{name: one, providerID: 'x://1', labels: {deleting: ''}}, \
                {name: two, providerID: 'x://1', labels: {deleting: ''}}";
    let b = format!("[{past}, {{name: new, providerID: 'x://1'}}]");
    World::new(
        policy,
        &[("a", "[{name: host, providerID: 'x://1'}]"), ("b", &b)],
        &[],
    )
    .expect(&[
        (serving("host", "host"), APPROVED),
        (serving("one", "one"), "Deny AmbiguousMachine"),
    ]);
}

#[test]
fn enrich_adds_by_provider_id_or_else_by_name_and_creates_nothing() {
    let rack = "[{name: ant, providerID: 'x://1'}, {name: bee, providerID: 'x://2'}, {name: cow}, \
                {name: doe, providerID: 'x://4'}]";
    let vpn = "[{name: peer, providerID: 'x://1', hostnames: [a.vpn], addresses: [10.0.0.1], networks: [10.1.0.0/24]},
      {name: BEE, addresses: [10.0.0.2], bootstrapUser: pxe, labels: {deleting: ''}},
      {name: cow, providerID: 'x://3', addresses: [10.0.0.3]}, {name: doe, providerID: 'x://9', addresses: [10.0.0.4]},
      {name: phone, hostnames: [phone.vpn]}]";
    World::new(ENRICHED, &[("rack", rack), ("vpn", vpn)], &[]).expect(&[
        (serving("a.vpn", "a.vpn 10.0.0.1 10.1.0.7"), APPROVED),
        (serving("ant", "peer"), "Deny DNSNameNotAllowed"),
        (serving("bee", "10.0.0.2"), APPROVED),
        (bootstrap("bee"), "Deny BootstrapNotAllowed | \"pxe\""),
        (
            bootstrap("bee").by("pxe", &["system:bootstrappers"]),
            APPROVED,
        ),
        (serving("cow", "10.0.0.3"), APPROVED),
        (serving("doe", "10.0.0.4"), "Deny AddressNotAllowed"),
        (bootstrap("phone"), "Deny UnknownMachine"),
        (bootstrap("phone.vpn"), "Deny UnknownMachine"),
    ]);
}

#[test]
fn enrich_adds_nothing_when_two_records_or_two_machines_fit() {
    let rack = "[{name: ant}, {name: bee, hostnames: [b1]}, {name: bee, hostnames: [b2]}, {name: cow, providerID: 'x://3'}]";
    let vpn = "[{name: ant, addresses: [10.0.0.1]}, {name: ant, addresses: [10.0.0.11]}, {name: bee, addresses: [10.0.0.2]},
      {name: cow, addresses: [10.0.0.3]}, {name: other, providerID: 'x://3', addresses: [10.0.0.33]}]";
    let world = World::new(ENRICHED, &[("rack", rack), ("vpn", vpn)], &[]);
    for (name, address) in [
        ("ant", 1),
        ("ant", 11),
        ("b1", 2),
        ("b2", 2),
        ("cow", 3),
        ("cow", 33),
    ] {
        world.expect(&[(
            serving(name, &format!("10.0.0.{address}")),
            "Deny AddressNotAllowed | no address yet",
        )]);
    }
}

#[test]
fn a_machines_own_node_does_not_stand_in_the_way_of_enrich() {
    let policy =
        "sources: {rest: {nodes: {}}, rack: {file: {path: a}}}\nenrich: {vpn: {file: {path: b}}}";
    let rack = "[{name: ant}, {name: bee, providerID: 'x://2'}]";
    let vpn = "[{name: ant, addresses: [10.0.0.1]}, {name: bee, providerID: 'x://2', addresses: [10.0.0.2]}, \
               {name: cow, addresses: [10.0.0.3]}]";
    let nodes = ["ant", "bee", "cow"].map(|name| node(name, ""));
    World::new(policy, &[("rack", rack), ("vpn", vpn)], &nodes).expect(&[
        (
            serving("ant", "10.0.0.1"),
            "Approve MachineVerified | source rack",
        ),
        (
            serving("bee", "10.0.0.2"),
            "Approve MachineVerified | source rack",
        ),
        (
            serving("cow", "10.0.0.3"),
            "Approve MachineVerified | source rest",
        ),
    ]);
}

#[test]
fn a_bad_value_in_the_cluster_is_skipped_and_other_clusters_machines_are_not_ours() {
    let addresses = "{addresses: [{type: ExternalIP, address: '<nil>'}, {type: InternalIP, address: 10.0.0.1/24}]}";
    let mut foreign = capi("bee", "{}", "{}");
    foreign["spec"]["clusterName"] = lab::json!("farm");
    let mut leaving = capi("cow", "{}", "{}");
    leaving["metadata"]["deletionTimestamp"] = lab::json!(ago("1m"));
    let policy = "signers: [serving, client]\nsources: {capi: {clusterApi: {cluster: zoo}}}";
    World::new(
        policy,
        &[],
        &[capi("ant", "{}", addresses), foreign, leaving],
    )
    .expect(&[
        (serving("ant", "10.0.0.1"), APPROVED),
        (bootstrap("bee"), "Deny UnknownMachine"),
        (bootstrap("cow"), "Deny MachineDeleting"),
    ]);
}

#[test]
fn a_provider_id_that_one_source_has_twice_closes_every_record_with_it() {
    let policy = "signers: [serving, client]\nsources: {a: {file: {path: a}}, b: {file: {path: b}}}
rules: [{name: r, serving: {extraNetworks: [10.0.0.0/8]}}]";
    let a = "[{name: ant, providerID: 'vsphere://AA'}, {name: copy, providerID: 'vsphere://aa'}, {name: bee}]";
    let doubtful = "Deny AmbiguousMachine | stands twice";
    World::new(
        policy,
        &[
            ("a", a),
            (
                "b",
                "[{name: vm, providerID: 'vsphere://aa', addresses: [10.0.0.1]}]",
            ),
        ],
        &[],
    )
    .expect(&[
        (renewal("ant"), doubtful),
        (renewal("copy"), doubtful),
        (bootstrap("vm"), doubtful),
        (serving("bee", "10.0.0.1"), "Deny AddressNotAllowed"),
        (serving("bee", "10.0.0.2"), APPROVED),
    ]);
}

#[test]
fn both_spellings_of_a_metal3_host_are_one_machine() {
    let host = lab::yaml(
        "{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, metadata: {name: host, namespace: ns, uid: 0-0}, \
         spec: {consumerRef: {kind: Metal3Machine, name: m}}, \
         status: {provisioning: {state: provisioned}, hardware: {nics: [{ip: 10.0.0.1}]}}}",
    );
    let policy = "sources: {capi: {clusterApi: {cluster: zoo}}, hosts: {metal3: {}}}";
    World::new(
        policy,
        &[],
        &[host, capi("ant", "{providerID: 'metal3://0-0'}", "{}")],
    )
    .expect(&[
        (serving("ant", "10.0.0.1"), APPROVED),
        (serving("host", "10.0.0.1"), "Deny UnknownMachine"),
    ]);
}

#[test]
fn a_record_that_is_skipped_or_disputed_keeps_its_addresses_from_other_machines() {
    let policy = "sources: {capi: {clusterApi: {cluster: zoo}}}\nenrich: {vpn: {file: {path: a}}}
rules: [{name: r, serving: {extraNetworks: [10.0.0.0/8]}}]";
    let vpn = "[{name: ant, addresses: [10.0.0.2]}, {name: ant, addresses: [10.0.0.3]}]";
    let bad = capi(
        "not a name",
        "{}",
        "{addresses: [{type: InternalIP, address: 10.0.0.1}]}",
    );
    World::new(
        policy,
        &[("vpn", vpn)],
        &[bad, capi("ant", "{}", "{}"), capi("bee", "{}", "{}")],
    )
    .expect(&[
        (
            serving("bee", "10.0.0.1"),
            "Deny AddressNotAllowed | the skipped record \"not a name\"",
        ),
        (
            serving("bee", "10.0.0.2"),
            "Deny AddressNotAllowed | machine \"ant\"",
        ),
        (serving("ant", "10.0.0.2"), APPROVED),
    ]);
}

#[test]
fn a_cluster_name_in_two_namespaces_is_a_failure_until_the_policy_names_one() {
    let machines = [("ant", "prod"), ("bee", "tenant")].map(|(name, namespace)| {
        let mut machine = capi(name, "{}", "{}");
        machine["metadata"]["namespace"] = lab::json!(namespace);
        machine
    });
    World::new(
        "sources: {capi: {clusterApi: {cluster: zoo}}}",
        &[],
        &machines,
    )
    .expect(&[(
        serving("bee", "bee"),
        "Wait SourceUnavailable | \"prod\" and \"tenant\" | set namespace",
    )]);
    World::new(
        "sources: {capi: {clusterApi: {cluster: zoo, namespace: prod}}}",
        &[],
        &machines,
    )
    .expect(&[
        (serving("ant", "ant"), APPROVED),
        (serving("bee", "bee"), "Deny UnknownMachine"),
    ]);
}
