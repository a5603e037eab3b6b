//! More Nodes than fit in a page of a list, or on a screen.

use lab::Cluster;

use super::{NODES, Reader, node};

#[test]
fn many_nodes_with_one_cause_fold_and_hide_no_other_cause() {
    let cluster = Cluster::start();
    let reader = Reader::new(&cluster);
    for n in 0..230 {
        let name = format!("dog-{n:03}.netbird.cloud");
        cluster.post(
            NODES,
            &node(
                &name,
                &[&name, &format!("10.0.0.{n}"), &format!("fd00::{n}")],
            ),
        );
    }
    reader.run(&["init", "."]).exits(0);
    reader.audit(&[]).exits(0).says(&["ok: 230 of 230 Nodes"]);

    // Every machine has lost its addresses, and one holds those of the last Node but one.
    let machines: Vec<_> = (0..229)
        .map(|n| format!("{{name: dog-{n:03}.netbird.cloud}}"))
        .collect();
    reader.write(
        &format!(
            "[{}, {{name: thief, addresses: [10.0.0.228]}}]",
            machines.join(", ")
        ),
        "",
    );
    let folded = reader.audit(&[]).exits(1).says(&[
        "... 225 more like these: dog-003.netbird.cloud,",
        "address 10.0.0.228 belongs to machine \"thief\"",
        "UnknownMachine     dog-229.netbird.cloud",
        "FAIL: 230 of 230 Nodes",
    ]);
    assert!(folded.out.lines().count() < 25, "{}", folded.out);
    assert_eq!(
        reader.audit(&["--all"]).out.matches("  Deny\n").count(),
        230
    );
    assert_eq!(reader.report().failures().len(), 230);
}
