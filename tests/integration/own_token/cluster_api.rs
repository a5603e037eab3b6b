//! Which token each KubeadmConfig gives its Machine.

use lab::{Value, json};

use super::*;
use crate::commands::Desk;
use crate::deciding::world::{APPROVED, Ask, World, bootstrap, renewal};
use crate::sources::crds::{CAPI_V1BETA2, CONFIG_V1BETA2, kubeadm_config, kubeadm_machine};

const POLICY: &str = "signers: [serving, client]\nsources: {capi: {clusterApi: {cluster: dog}}}";
const DISCOVERY: &str = "/spec/joinConfiguration/discovery";

fn pair(name: &str, id: &str) -> [Value; 2] {
    let mut machine = kubeadm_machine(CAPI_V1BETA2, name);
    machine["metadata"]["uid"] = json!(format!("uid-{name}"));
    [
        kubeadm_config(CONFIG_V1BETA2, &machine, &token(id)),
        machine,
    ]
}

fn with(name: &str, pointer: &str, value: Value) -> [Value; 2] {
    let [mut config, machine] = pair(name, "zzzzzz");
    *config.pointer_mut(pointer).unwrap() = value;
    [config, machine]
}

fn by(id: &str, node: &str) -> Ask {
    bootstrap(node).by(&format!("system:bootstrap:{id}"), &["system:bootstrappers"])
}

#[test]
fn a_machine_takes_the_token_that_its_kubelet_will_use_and_no_other() {
    let file = json!({"kubeConfigPath": "/etc/discovery.conf"});
    let [_, no_config] = pair("no-config", "zzzzzz");
    let [_, mut talos] = pair("talos", "zzzzzz");
    talos["spec"]["bootstrap"]["configRef"]["kind"] = json!("TalosConfig");
    let objects = [
        pair("ant", "aaaaaa"),
        pair("bee", "shared"),
        pair("cow", "shared"),
        with("tls", DISCOVERY, json!({"bootstrapToken": {"token": token("zzzzzz")}, "tlsBootstrapToken": token("tttttt")})),
        with("file", DISCOVERY, json!({"file": file})),
        with("file-tls", DISCOVERY, json!({"file": file, "tlsBootstrapToken": token("ffffff")})),
        with("first", "/spec", json!({"initConfiguration": {}})),
        with("typo", DISCOVERY, json!({"bootstrapToken": {"token": "zzzzzz.s3cret"}})),
        with("odd", DISCOVERY, json!({"bootstrapToken": {"token": ["zzzzzz"]}})),
        with("successor", "/metadata/ownerReferences/0/uid", json!("an-earlier-machines")),
        with("borrower", "/metadata/ownerReferences/0/name", json!("ant")),
        with("abroad", "/metadata/namespace", json!("other")),
        [no_config, talos],
    ]
    .concat();
    let world = World::new(POLICY, &[], &objects);
    world.expect(&[
        (
            by("aaaaaa", "ant"),
            "Approve MachineVerified | ; proven by token aaaaaa",
        ),
        (
            by("shared", "ant"),
            "Deny BootstrapNotAllowed | only the token in its KubeadmConfig",
        ),
        (by("aaaaaa", "bee"), "Deny BootstrapNotAllowed"),
        (by("shared", "bee"), APPROVED),
        (by("tttttt", "tls"), APPROVED),
        (by("zzzzzz", "tls"), "Deny BootstrapNotAllowed"),
        (by("anyone", "file"), APPROVED),
        (by("anyone", "file-tls"), "Deny BootstrapNotAllowed"),
        (by("anyone", "talos"), APPROVED),
        (
            by("zzzzzz", "first"),
            "Deny TokenUnknown | no token for a join",
        ),
        (by("zzzzzz", "first").aged("1m"), "Wait TokenUnknown"),
        (
            by("zzzzzz", "typo"),
            "Deny TokenUnknown | take the token out",
        ),
        (by("zzzzzz", "odd"), "Deny TokenUnknown"),
        (
            by("zzzzzz", "successor"),
            "Deny TokenUnknown | does not own",
        ),
        (by("zzzzzz", "borrower"), "Deny TokenUnknown | does not own"),
        (by("zzzzzz", "abroad"), "Deny TokenUnknown | is not there"),
        (
            by("zzzzzz", "no-config"),
            "Deny TokenUnknown | is not there",
        ),
        (renewal("first"), APPROVED),
    ]);
    for unproven in [by("shared", "bee"), by("anyone", "file"), renewal("ant")] {
        assert!(!world.decide(&unproven).message.contains("proven"));
    }

    for (settings, outcome) in [
        ("tokens: false", APPROVED),
        ("kubeconfig: management", APPROVED),
        (
            "kubeconfig: management, tokens: true",
            "Deny BootstrapNotAllowed",
        ),
    ] {
        let policy = POLICY.replace("dog", &format!("dog, {settings}"));
        World::new(&policy, &[], &objects).expect(&[(by("anyone", "ant"), outcome)]);
    }
}

#[test]
fn no_command_shows_a_kubeadm_config_however_it_is_damaged() {
    let [config, machine] = pair("ant", "aaaaaa");
    let csr = lab::Csr::bootstrap("ant").name("csr").object();
    let node = crate::deciding::world::node("cp", "");
    let whole = format!("{machine}\n{csr}\n{node}\n{config}\n");
    let as_yaml = format!("---\n{}", whole.trim().replace('\n', "\n---\n"));
    let desk = Desk::new().with("policy.yaml", format!("version: 1\n{POLICY}"));
    let damages = [
        ("", ""),
        ("\"inline-s3cret\"", "\"inline-s3cret"),
        ("\"inline-s3cret\"", "*inline-s3cret"),
        ("\"inline-s3cret\"", "{inline-s3cret: 1, inline-s3cret: 2}"),
        ("\"name\":\"config-ant\"", "\"labels\":\"s3cret\""),
        ("aaaaaa.", "AAAAAAA."),
        ("\"kind\":\"KubeadmConfig\",\"metadata\"", "\"metadata\""),
    ];
    for text in [whole, as_yaml] {
        for (sound, damaged) in damages {
            assert!(text.contains(sound), "{sound}");
            for command in [
                "check --policy policy.yaml -",
                "audit --policy policy.yaml -o json -",
            ] {
                let ran = desk.pipe(&text.replace(sound, damaged), command);
                assert!(
                    ran.out.contains("ant") || ran.err.contains(", line ") || ran.status == Some(2)
                );
                assert_no_secret(&format!("{ran:?}"));
            }
        }
    }
    let cases = format!("policy: policy.yaml\nobjects: [{config}, {{a: ]\ncases: []");
    assert_no_secret(&format!(
        "{:?}",
        desk.with("cases.yaml", cases)
            .run("test cases.yaml")
            .expect(2, &["line 2"])
    ));
}

#[test]
fn audit_and_diff_say_what_a_token_could_claim() {
    let node = crate::deciding::world::node("cp", "");
    let objects = [
        pair("ant", "aaaaaa"),
        pair("bee", "shared"),
        pair("cow", "shared"),
    ]
    .concat();
    let dump: String = objects
        .iter()
        .chain([&node])
        .map(|object| format!("{object}\n"))
        .collect();
    let policy = format!("version: 1\n{POLICY}");
    let desk = Desk::new()
        .with("policy.yaml", &policy)
        .with("open.yaml", policy.replace("dog", "dog, tokens: false"))
        .with("dump.json", dump);
    desk.run("audit --policy policy.yaml dump.json").expect(
        1,
        &[
            "only the token of \"system:bootstrap:aaaaaa\" could claim machine \"ant\"",
            "which 2 machines share, could claim machine \"cow\"",
        ],
    );
    desk.run("diff policy.yaml open.yaml dump.json")
        .expect(1, &["with any bootstrap token", "its own token"]);
}
