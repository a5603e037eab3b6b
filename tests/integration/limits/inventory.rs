use csr_warden::limits::*;
use lab::Csr;

use super::{capped, repeat, validate};
use crate::commands::{Desk, POLICY};

fn table(text: String, rules: &str) -> Desk {
    Desk::new().with("policy.yaml", POLICY.replace(".yaml", ".csv") + rules).with("machines.csv", text)
}

#[test]
fn a_huge_file_is_not_read_to_its_end() {
    let desk = Desk::new();
    let huge = |name| std::fs::File::create(desk.0.join(name)).unwrap().set_len(1 << 34).unwrap();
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
    validate(&Desk::new().with("machines.yaml", format!("machines: [{{name: m, hostnames: [{names}]}}]")))
        .expect(1, &words);
}

#[test]
fn aliases_cannot_multiply_machines() {
    let text =
        format!("machines: [&m {{name: m, hostnames: [{}]}}, {}]", "a,".repeat(4000), "*m,".repeat(100_000));
    validate(&Desk::new().with("machines.yaml", text)).expect(1, &["1000000 values"]);
}

#[test]
fn templates_are_bounded_for_one_machine_and_for_the_fleet() {
    let rules = "rules: [{name: r, nodeNames: ['{name}', '{name}.{hostname}.{short}']}]";
    let fleet = |machines, hostnames| {
        let row = |m| format!("m{m},{}\n", repeat(hostnames, |h| format!("h{h} ")));
        table(format!("name,hostnames\nsmall,\n{}", repeat(machines, row)), rules)
    };
    for (desk, limit) in
        [(fleet(1, 4000), "limit of 2048 names"), (fleet(2000, 44), "limit of 2000000 names for all")]
    {
        validate(&desk).expect(1, &["machine \"m0\"", limit]);
        let requests =
            ["m0", "small"].map(|name| Csr::serving(name).dns(name).name(name).object().to_string());
        capped(&desk.with("dump", requests.concat()), "check --policy policy.yaml dump")
            .expect(1, &["m0: Wait UnknownMachine", limit, "small: Approve"]);
    }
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
