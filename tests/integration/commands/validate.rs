use super::{Desk, POLICY};

#[test]
fn every_file_is_reported_and_the_worst_sets_the_status() {
    let desk = Desk::new()
        .with("bad.yaml", "version: 2")
        .with("sub/policy.yaml", POLICY);
    let ran = desk.run("validate policy.yaml");
    assert_eq!(
        (&*ran.expect(0, &[]).out, &*ran.err),
        (
            "policy.yaml: ok, 1 source, 1 rule, 2 machines in files\n",
            ""
        )
    );
    desk.run("validate bad.yaml policy.yaml")
        .expect(1, &["error: bad.yaml", "policy.yaml: ok"]);
    desk.run("validate sub/policy.yaml")
        .expect(1, &["sub/machines.yaml: cannot read it"]);
    desk.run("validate gone.yaml bad.yaml policy.yaml")
        .expect(2, &["gone.yaml", "bad.yaml", "policy.yaml: ok"]);
}

#[test]
fn a_fault_shows_its_file_line_snippet_and_hint() {
    let desk = Desk::new().with(
        "machines.yaml",
        "machines:\n  - name: ant\n    addresses: [192.0.2.256]\n",
    );
    let wanted = "error: machines.yaml, line 3, column 17: \"192.0.2.256\" is not an IP address
     3 |     addresses: [192.0.2.256]
       |                 ^
  hint: write it like 192.0.2.1 or 2001:db8::1\n";
    assert_eq!(desk.run("validate policy.yaml").expect(1, &[]).err, wanted);
    desk.run("run --policy policy.yaml --listen 127.0.0.1:0")
        .expect(2, &[wanted]);
}

#[test]
fn what_is_allowed_but_probably_not_meant_gets_a_warning() {
    let two = "[{name: ant}, {name: bee, labels: {POOL: vpn}}]";
    for (rules, machines, warning) in [
        (
            "[{name: r, match: {name: ant}}]",
            two,
            "no rule is a catch-all",
        ),
        (
            "[{name: r, match: {name: ant}}]",
            two,
            "no rule fits \"bee\"",
        ),
        (
            "[{name: all}, {name: late}]",
            two,
            "rule late is never used",
        ),
        (
            "[{name: r, serving: {verifyDNS: true}}]",
            two,
            "verifyDNS does nothing",
        ),
        (
            "[{name: r, nodeNames: ['{id}']}]",
            two,
            "no name to \"ant\" or \"bee\"",
        ),
        (
            "[{name: r, match: {labels: {pool: vpn}}}, {name: rest}]",
            two,
            "machine \"bee\" has \"POOL=vpn\"",
        ),
        ("[{name: r}]\ngrace:", two, "grace is blank"),
        (
            "[{name: r}]\nsigners: [client]\nbootstrappers: {groups: ['system:authenticated']}",
            two,
            "any user or pod",
        ),
        (
            "[{name: r, serving: {extraNetworks: [0.0.0.0/1]}}]",
            two,
            "0.0.0.0/1 in extraNetworks",
        ),
        (
            "[{name: r, serving: {sharedAddresses: ['::/0']}}]",
            two,
            "::/0 in sharedAddresses",
        ),
        (
            "[{name: r, serving: {withinNames: ['.*'], withinNetworks: [10.0.0.0/8]}}]\nenrich: {n: {nodes: {}}}",
            two,
            "any name that it reports",
        ),
        (
            "[{name: r}]",
            "[{name: ant, networks: [0.0.0.0/0]}]",
            "the networks of \"ant\"",
        ),
        (
            "[{name: r}]",
            "[{name: a, providerID: 'x://1'}, {name: b, providerID: 'x://1'}]",
            "providerID \"x://1\" is claimed",
        ),
        (
            "[{name: r}]",
            "[{name: ant}, {name: ANT}]",
            "name \"ant\" is claimed by machines",
        ),
        (
            "[{name: r}]",
            "[{name: a, addresses: [10.0.0.1]}, {name: b, networks: [10.0.0.0/8]}]",
            "address 10.0.0.1 is claimed",
        ),
    ] {
        let desk = Desk::new().with("policy.yaml", format!("{POLICY}rules: {rules}"));
        let desk = desk.with("machines.yaml", format!("machines: {machines}"));
        desk.run("validate policy.yaml").expect(0, &[warning]);
        assert_eq!(
            desk.run("validate --strict policy.yaml")
                .expect(1, &[warning, "--strict takes none"])
                .out,
            ""
        );
    }
}

#[test]
fn under_strict_an_address_that_two_machines_have_fails_unless_it_is_shared() {
    let twins = "machines: [{name: a, addresses: [10.0.0.1]}, {name: b, addresses: [10.0.0.1]}]";
    let shared = format!("{POLICY}rules: [{{name: r, serving: {{sharedAddresses: [10.0.0.1]}}}}]");
    let desk = Desk::new()
        .with("machines.yaml", twins)
        .with("shared.yaml", shared);
    desk.run("validate --strict shared.yaml").expect(0, &["ok"]);
    desk.run("validate --strict policy.yaml shared.yaml")
        .expect(
            1,
            &[
                "address 10.0.0.1 is claimed",
                "policy.yaml: 1 warning",
                "shared.yaml: ok",
            ],
        );
}

#[test]
fn check_and_render_show_the_policys_warnings_too() {
    let desk = Desk::new()
        .with("policy.yaml", format!("{POLICY}rules: [{{name: r, match: {{labels: {{pool: vpn}}}}}}, {{name: all}}, {{name: late}}]"))
        .with("machines.yaml", "machines: [{name: ant, labels: {POOL: vpn}}]")
        .with("dump.json", lab::Csr::serving("ant").dns("ant").object().to_string());
    let warnings = ["rule late is never used", "labels compare exactly"];
    desk.run("check --policy policy.yaml dump.json")
        .expect(0, &warnings);
    desk.run("kubelet render --policy policy.yaml --format env ant")
        .expect(0, &warnings);
    desk.run("kubelet render --policy policy.yaml --format env --rule all")
        .expect(0, &warnings[..1]);
}
