//! `test`, on sound and faulty files of cases.

use crate::commands::{Desk, POLICY};

const CASES: &str = "policy: ../policy.yaml
cases:
  - {name: its own address, node: ant, dns: [ant], ips: [192.0.2.1], expect: Approve}
  - {name: a stranger, kind: bootstrap, node: cow, expect: Deny UnknownMachine}
  - {name: a renewal, kind: client, node: ant, expect: approve}
";

fn desk(cases: &str) -> Desk {
    Desk::new()
        .with(
            "policy.yaml",
            format!("{POLICY}signers: [serving, client]\ngrace: 2h"),
        )
        .with("sub/cases.yaml", cases)
}

#[test]
fn each_case_gets_the_verdict_that_would_last() {
    let joins = "  - {name: a join, kind: Bootstrap, node: ant, expect: Approve}\n";
    for text in [
        format!("{CASES}{joins}"),
        format!("\u{feff}{CASES}\n{joins}").replace('\n', "\r\n"),
    ] {
        let ran = desk(&text).run("test sub/cases.yaml");
        assert_eq!(
            (&*ran.expect(0, &[]).out, &*ran.err),
            ("sub/cases.yaml: ok, 4 cases\n", "")
        );
    }
}

#[test]
fn a_failing_case_shows_its_line_and_its_checks() {
    let desk = desk(
        &CASES
            .replace("192.0.2.1", "192.0.2.2")
            .replace("UnknownMachine", "NoMatchingRule"),
    );
    desk.run("test sub/cases.yaml").expect(
        1,
        &[
            "sub/cases.yaml, line 3: expected Approve\nits own address: Deny AddressNotAllowed",
            "pass      every DNS name is the machine's",
            "FAIL      AddressNotAllowed: address 192.0.2.2 belongs to machine \"bee\"",
            "line 4: expected Deny NoMatchingRule\na stranger: Deny UnknownMachine",
            "sub/cases.yaml: FAIL, 2 of 3 cases",
        ],
    );
    let rows = desk
        .run("test -o json sub/cases.yaml")
        .expect(1, &[])
        .json();
    let row = |n: usize| {
        ["line", "ok", "expected", "reason"]
            .map(|key| rows[n][key].to_string())
            .join(" ")
    };
    assert_eq!(
        [row(1), row(2)],
        [
            r#"4 false "Deny NoMatchingRule" "UnknownMachine""#,
            r#"5 true "Approve" "MachineVerified""#
        ]
    );
}

#[test]
fn a_bad_file_names_its_line_and_the_others_still_run() {
    for (right, wrong, line, words) in [
        ("expect: Approve", "expect: Aprove", 3, "is not a verdict"),
        (
            "UnknownMachine",
            "UnknownMachin",
            4,
            "did you mean \"UnknownMachine\"",
        ),
        (", expect: approve", "", 5, "\"expect\" is missing"),
        ("ips:", "ip:", 3, "did you mean \"ips\""),
        ("192.0.2.1", "192.0.2.256", 3, "is not an IP address"),
        (
            "kind: client",
            "kind: renewal",
            5,
            "write serving, bootstrap or client",
        ),
        (
            "../policy",
            "policy",
            1,
            "there is no policy at sub/policy.yaml",
        ),
        (
            "cases:",
            "objects:\n  - {kind: Node}\ncases:",
            3,
            "no apiVersion and kind",
        ),
        (
            "cases:",
            "objects:\n  - {apiVersion: v1, kind: Node, metadata: {name: a}, spec: 1}\ncases:",
            3,
            "Node \"a\"",
        ),
        ("cases:", "answers: {rak: []}\ncases:", 2, "use rack"),
        (
            CASES,
            "policy: ../policy.yaml\ncases: []",
            2,
            "there is no case",
        ),
    ] {
        let desk = desk(CASES).with("sub/bad.yaml", CASES.replace(right, wrong));
        let ran = desk.run("test sub/bad.yaml sub/cases.yaml");
        ran.expect(
            2,
            &[
                &format!("sub/bad.yaml, line {line},"),
                words,
                "sub/cases.yaml: ok",
            ],
        );
    }
}

#[test]
fn a_source_that_fails_is_named_and_refuses_nothing_for_good() {
    let cloud = "version: 1\nsigners: [client]\nsources: {cloud: {hetzner: {tokenFile: none, selector: '*', url: 'http://127.0.0.1:1'}}}";
    let stranger = "policy: ../policy.yaml\ncases: [{name: a stranger, kind: bootstrap, node: cow, expect: Deny}]\n";
    let desk = desk(stranger).with("policy.yaml", cloud);
    desk.run("test sub/cases.yaml")
        .expect(1, &["source cloud is failing", "Wait SourceUnavailable"]);
    desk.with(
        "sub/cases.yaml",
        format!("{stranger}answers: {{cloud: []}}"),
    )
    .run("test sub/cases.yaml")
    .expect(0, &[]);
}

#[test]
fn a_name_that_is_asked_for_twice_counts_twice_as_in_a_real_request() {
    let policy = format!("{POLICY}rules: [{{name: r, serving: {{maxDNSNames: 1}}}}]");
    let cases = "policy: ../policy.yaml\ncases: [{name: twice, node: ant, dns: [ant, ant], expect: Deny DNSNameNotAllowed}]";
    desk(cases)
        .with("policy.yaml", policy)
        .run("test sub/cases.yaml")
        .expect(0, &[]);
}

#[test]
fn an_object_that_nothing_reads_is_named() {
    let cases =
        format!("objects: [{{apiVersion: v1, kind: node, metadata: {{name: ant}}}}]\n{CASES}");
    desk(&cases)
        .run("test sub/cases.yaml")
        .expect(0, &["line 1: nothing reads the kind \"node\""]);
}
