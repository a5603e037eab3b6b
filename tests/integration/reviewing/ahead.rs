//! Records in an `enrich` file whose machines are yet to come.

use super::{CAPI, DIFF, RACK, lines, sides};
use crate::commands::Desk;
use crate::deciding::world::capi;

const ENRICH: &str = "signers: [serving, client]\nenrich: {notes: {file: {path: machines.yaml}}}";

fn desk(old: &str, new: &str) -> Desk {
    let policy = format!("{CAPI}\n{ENRICH}");
    sides([(&policy, old), (&policy, new)]).with("dump", capi("ant", "{}", "{}").to_string())
}

#[test]
fn diff_tells_what_they_will_give() {
    let wide = "{name: bee, networks: [10.0.0.0/8]}";
    let bound = "{name: bee, bootstrapUser: pxe}";
    let halves = "{name: BEE, networks: [10.0.0.0/9, 10.128.0.0/9]}";
    let gained = "+ may now have any address in 10.0.0.0/8";
    let freed = "+ need no longer go without what the record gives, if another fits it too";
    for (old, new, wanted) in [
        ("", wide, &[gained][..]),
        (
            "",
            "{name: bee, hostnames: [bank.example]}",
            &["+ may now have, as a DNS name and perhaps a node name, bank.example"],
        ),
        (bound, "", &["+ need no longer join as \"pxe\""]),
        (
            &format!("{{name: bee, providerID: 'h://1'}}, {wide}"),
            wide,
            &[freed, "+ need no longer match the providerID h://1"],
        ),
        (
            bound,
            "{name: bee, bootstrapUser: pxe, providerID: 'h://1'}",
            &["- must now match the providerID h://1"],
        ),
        (wide, halves, &[]),
    ] {
        let ran = desk(&format!("[{old}]"), &format!("[{new}]")).run(&format!("{DIFF} dump"));
        let wanted = wanted
            .iter()
            .map(|line| line.replacen(' ', " the future machine of record \"bee\" ", 1));
        assert_eq!(lines(&ran), Vec::from_iter(wanted), "{old} to {new}");
    }
    let ran = desk("[]", "[{name: ant, addresses: [192.0.2.1]}]").run(&format!("{DIFF} dump"));
    assert_eq!(
        lines(&ran),
        ["+ machine \"ant\" may now have the address 192.0.2.1"]
    );
}

#[test]
fn a_machine_that_has_no_node_name_yet_is_to_come_too() {
    let policy = format!("{CAPI}\n{ENRICH}\nrules: [{{name: r, nodeNames: ['{{nodeRef}}']}}]");
    let desk = sides([
        (&policy, "[]"),
        (&policy, "[{name: ant, networks: [10.0.0.0/8]}]"),
    ]);
    let ran = desk
        .with("dump", capi("ant", "{}", "{}").to_string())
        .run(&format!("{DIFF} dump"));
    assert_eq!(
        lines(&ran),
        ["+ the future machine of record \"ant\" may now have any address in 10.0.0.0/8"]
    );
}

#[test]
fn validate_warns_of_what_two_will_have_and_of_a_vast_network() {
    let first = "{name: a, addresses: [10.0.0.1], providerID: 'h://1'}";
    for (second, warning) in [
        (
            "{name: b, addresses: [10.0.0.1]}",
            "address 10.0.0.1 is listed for \"a\" and \"b\"",
        ),
        (
            "{name: b, networks: [10.0.0.0/24]}",
            "address 10.0.0.1 is listed for",
        ),
        ("{name: b, hostnames: [A.]}", "name \"a\" is listed for"),
        ("{name: b, providerID: 'h://1'}", "twice of \"a\" and \"b\""),
        (
            "{name: b, networks: ['::/0']}",
            "the networks of \"b\" hold almost any",
        ),
    ] {
        let desk = desk(
            &format!("[{first}, {{name: b}}]"),
            &format!("[{first}, {second}]"),
        );
        desk.run("validate --strict old/policy.yaml").expect(0, &[]);
        desk.run("validate --strict new/policy.yaml")
            .expect(1, &[warning]);
    }
}

#[test]
fn where_all_machines_are_in_files_none_is_to_come() {
    let policy = format!("{}\n{ENRICH}", RACK.replace("machines", "../rack"));
    let desk = sides([
        (&policy, "[]"),
        (&policy, "[{name: bee, networks: [0.0.0.0/0]}]"),
    ]);
    let desk = desk.with("rack.yaml", "machines: [{name: ant}]");
    desk.run(DIFF).expect(0, &["no change"]);
    desk.run("validate new/policy.yaml")
        .expect(0, &["no machine fits the enrich record \"bee\""]);
}
