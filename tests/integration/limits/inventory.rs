use csr_warden::text::limits::*;
use lab::{Csr, json};

use super::{capped, repeat, validate};
use crate::commands::{Desk, POLICY};

fn table(text: String, rules: &str) -> Desk {
    Desk::new()
        .with("policy.yaml", POLICY.replace(".yaml", ".csv") + rules)
        .with("machines.csv", text)
}

#[test]
fn a_huge_file_is_not_read_to_its_end() {
    let desk = Desk::new();
    let huge = |name| {
        std::fs::File::create(desk.0.join(name))
            .unwrap()
            .set_len(1 << 34)
            .unwrap()
    };
    huge("machines.yaml");
    validate(&desk).expect(1, &["machines.yaml", "limit of 64 MiB"]);
    let endless = Desk::new().with("policy.yaml", POLICY.replace("machines.yaml", "/dev/zero"));
    validate(&endless).expect(1, &["limit of 64 MiB"]);
    desk.0.write("machines.yaml", "machines: []");
    huge("dump");
    capped(&desk, "check --policy policy.yaml dump").expect(2, &["dump", "limit of 256 MiB"]);
}

#[test]
fn machines_their_values_and_columns_are_counted() {
    validate(&table(format!("name\n{}", "m\n".repeat(MACHINES + 1)), ""))
        .expect(1, &["limit of 500000 machines"]);
    let columns = repeat(100_000, |n| format!(",label:{n}"));
    validate(&table(format!("name{columns}\n"), "")).expect(1, &["limit of 1024 columns"]);
    let names = "a, ".repeat(MACHINE_VALUES + 1);
    let words = ["machine \"m\"", "limit of 4096 hostnames"];
    validate(&table(format!("name;hostnames\nm;{names}"), "")).expect(1, &words);
    validate(&Desk::new().with(
        "machines.yaml",
        format!("machines: [{{name: m, hostnames: [{names}]}}]"),
    ))
    .expect(1, &words);
}

#[test]
fn aliases_cannot_multiply_machines() {
    let text = format!(
        "machines: [&m {{name: m, hostnames: [{}]}}, {}]",
        "a,".repeat(4000),
        "*m,".repeat(100_000)
    );
    validate(&Desk::new().with("machines.yaml", text)).expect(1, &["1000000 values"]);
}

fn serving(name: &str, dns: &str) -> String {
    Csr::serving(name).dns(dns).name(dns).object().to_string()
}

#[test]
fn a_machine_with_too_many_names_has_none_and_still_keeps_them_from_others() {
    let machines = format!(
        "name,hostnames\nsmall,\nm0.h7,\nm0,{}\n",
        repeat(4000, |h| format!("h{h} "))
    );
    let desk = table(
        machines,
        "rules: [{name: r, nodeNames: ['{name}', '{name}.{hostname}']}]",
    );
    validate(&desk).expect(1, &["machine \"m0\"", "limit of 2048 names"]);
    let desk = desk.with(
        "dump",
        ["m0", "m0.h7", "small"]
            .map(|name| serving(name, name))
            .concat(),
    );
    let verdicts = [
        "m0: Wait UnknownMachine",
        "m0.h7: Wait DNSNameNotAllowed",
        "small: Approve",
    ];
    capped(&desk, "check --policy policy.yaml dump")
        .expect(1, &verdicts)
        .expect(1, &["limit of 2048 names"]);
}

/// 5,000 machines under the rule `many`, and those in `more` under a plain one.
fn crowded(many: &str, more: &str) -> Desk {
    let machines = format!(
        "name,hostnames\n{more}{}",
        repeat(5000, |m| format!("m{m},\n"))
    );
    table(
        machines,
        &format!(
            "signers: [serving, client]\nrules: [{{name: many, match: {{name: 'm[0-9]+'}}, {many}}}, {{name: few}}]"
        ),
    )
}

#[test]
fn past_the_fleets_limit_dns_names_get_the_same_verdicts_in_half_of_the_charts_memory() {
    for zone in [String::new(), format!(".{}", "x".repeat(55)).repeat(4)] {
        let many = repeat(TEMPLATES - 1, |n| format!("'{{name}}-{n}.a{zone}',"));
        let name = |machine, n| format!("{machine}-{n}.a{zone}");
        let desk = crowded(
            &format!("nodeNames: ['{{name}}'], serving: {{dnsNames: [{many}]}}"),
            &format!("rival,{} rival.a\n", name("m7", 200)),
        );
        let cases = [
            ("first", "m7", name("m7", 0), "Approve"),
            ("last", "m7", name("m7", TEMPLATES - 2), "Approve"),
            ("anothers", "m7", name("m8", 200), "Wait DNSNameNotAllowed"),
            ("contested", "m7", name("m7", 200), "Wait DNSNameNotAllowed"),
            (
                "contesting",
                "rival",
                name("m7", 200),
                "Wait DNSNameNotAllowed",
            ),
            ("modest", "rival", "rival.a".into(), "Approve"),
        ];
        let dump = cases
            .iter()
            .map(|(label, node, dns, _)| Csr::serving(node).dns(dns).name(label).object());
        let desk = desk.with("dump", dump.map(|csr| csr.to_string()).collect::<String>());
        let mut command = lab::isolated("prlimit");
        command.arg(format!("--data={}", 128 << 20));
        let ran = desk.start(
            command.args([crate::BINARY, "check", "--policy", "policy.yaml", "dump"]),
            "",
        );
        for (label, .., verdict) in cases {
            ran.expect(1, &[&format!("{label}: {verdict}")]);
        }
    }
}

#[test]
fn past_the_fleets_limit_the_first_node_names_work_and_the_others_still_close() {
    let many = repeat(TEMPLATES, |n| format!("'{{name}}-{n}',"));
    let desk = crowded(&format!("nodeNames: [{many}]"), "m7-200,\n");
    validate(&desk).expect(0, &["limit of 100000 names", "\"m0\""]);
    let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "m9-200"}, "status": ready});
    let bootstrap = |name| Csr::bootstrap(name).name(name).object().to_string();
    let dump = [
        bootstrap("m7-200"),
        bootstrap("m8-0"),
        bootstrap("m9-0"),
        serving("m9-1", "m9-1"),
        node.to_string(),
    ];
    capped(
        &desk.with("dump", dump.concat()),
        "check --policy policy.yaml dump",
    )
    .expect(
        1,
        &[
            "m7-200: Wait AmbiguousMachine",
            "m8-0: Approve",
            "m9-0: Wait NodeExists",
            "m9-1: Wait NodeExists",
        ],
    );
}

#[test]
fn a_few_names_for_each_machine_are_never_past_the_limit() {
    let templates = repeat(ASSURED_EXPANSIONS, |n| format!("'{{name}}-{n}',"));
    let machines = repeat(FLEET_EXPANSIONS / ASSURED_EXPANSIONS + 1000, |m| {
        format!("m{m}\n")
    });
    let desk = table(
        format!("name\n{machines}"),
        &format!("rules: [{{name: r, nodeNames: [{templates}]}}]"),
    );
    assert_eq!(validate(&desk).expect(0, &[]).err, "");
}

#[test]
fn an_address_that_every_machine_lists_does_not_cost_a_pass_for_each() {
    let rows = repeat(50_000, |n| format!("m{n},192.0.2.9\n"));
    let desk = table(
        format!("name,addresses\n{rows}"),
        "rules: [{name: r, serving: {sharedAddresses: [192.0.2.9]}}]",
    );
    assert_eq!(validate(&desk).expect(0, &["50000 machines"]).err, "");
}
