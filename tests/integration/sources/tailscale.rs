//! The `tailscale` source.

use lab::{Csr, Value, json};

use super::offline::Check;
use super::serving;
use super::stand_in::{StandIn, TOKEN, tailscale};

fn check(api: &StandIn, section: &str, more: &str) -> Check {
    let source = format!(
        "{{tailscale: {{url: '{}', clientID: k1, secretFile: secret, tags: ['tag:k8s']{more}}}}}",
        api.url
    );
    let policy = format!(
        "version: 1\ngrace: 0s\nsigners: [serving, client]\n{}",
        section.replace("TAILNET", &source)
    );
    Check::new(&policy)
        .file("secret", TOKEN)
        .file("m.yaml", "machines: [{name: ant}, {name: bee}]")
}

fn with(mut device: Value, key: &str, value: Value) -> Value {
    device[key] = value;
    device
}

#[test]
fn a_tagged_device_has_only_the_name_and_addresses_that_tailscale_gave_it() {
    let device = |label, ip| tailscale::device(label, ip, "tag:k8s");
    let api = tailscale::start([
        device("ant", "100.64.0.1"),
        tailscale::device("bee", "100.64.0.2", "tag:laptop"),
        with(device("cat", "100.64.0.3"), "authorized", json!(false)),
        with(
            device("dog", "100.64.0.4"),
            "tailnetLockError",
            json!("not signed"),
        ),
        with(device("ant", "100.64.0.5"), "isExternal", json!(true)),
    ]);
    check(&api, "sources: {vpn: TAILNET}", "").expect(&[
        (
            serving("ant.tail1.ts.net", "100.64.0.1").dns("ant"),
            "MachineVerified",
        ),
        (
            serving("ant", "100.64.0.1").dns("vault"),
            "DNSNameNotAllowed",
        ),
        (serving("ant", "203.0.113.7"), "AddressNotAllowed"),
        (serving("ant", "100.64.0.5"), "AddressNotAllowed"),
        (Csr::bootstrap("bee"), "UnknownMachine"),
        (Csr::bootstrap("cat"), "UnknownMachine"),
        (Csr::bootstrap("dog"), "UnknownMachine"),
    ]);
    check(
        &api,
        "sources: {rack: {file: {path: m.yaml}}}\nenrich: {vpn: TAILNET}",
        "",
    )
    .expect(&[
        (serving("ant", "100.64.0.1"), "MachineVerified"),
        (serving("bee", "100.64.0.2"), "AddressNotAllowed"),
    ]);
}

#[test]
fn an_empty_tailnet_or_a_refused_secret_is_a_failure() {
    let (api, sources) = (tailscale::start([]), "sources: {vpn: TAILNET}");
    assert!(
        check(&api, sources, "")
            .expect(&[(Csr::bootstrap("ant"), "SourceUnavailable")])
            .contains("allowEmpty")
    );
    let mut allowed = check(&api, sources, ", allowEmpty: true");
    allowed.expect(&[(Csr::bootstrap("ant"), "UnknownMachine")]);
    api.account().token = "another".into();
    let printed = allowed.expect(&[(Csr::bootstrap("ant"), "SourceUnavailable")]);
    assert!(
        printed.contains("API token invalid") && !printed.contains(TOKEN),
        "{printed}"
    );
}
