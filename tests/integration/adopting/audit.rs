//! `audit`, as a user who can only read.

use lab::{Cluster, Dns, json};

use super::{NODES, Ran, Reader, node, set_nodes};
use crate::BINARY;

const BOTH: &str = "signers: [serving, client]\n";
const DOG: &str = "[{name: dog, addresses: [192.0.2.1]}]";

#[test]
fn audit_says_what_a_policy_would_do_to_the_cluster() {
    let cluster = Cluster::start();
    let reader = Reader::new(&cluster);
    each_failure_has_its_reason_and_fix(&reader);
    a_node_with_no_address_is_judged_by_its_name(&reader);
    twins_conflicts_and_failing_sources_are_findings(&reader);
    notes_leave_the_exit_status_alone(&reader);
    a_bypass_comes_with_the_command_that_removes_it(&reader);
    dumps_give_the_report_that_the_cluster_gives(&reader);
    label_and_taint_changes_are_findings(&reader);
    dns_is_asked_when_a_rule_needs_it(&reader);
    deciding_who_joins_is_advised_only_with_an_inventory(&reader);
    progress_shows_on_a_terminal_only(&reader);
    what_cannot_be_examined_is_not_a_finding(&reader);
}

fn dumps_give_the_report_that_the_cluster_gives(reader: &Reader) {
    let cluster = reader.cluster;
    set_nodes(
        cluster,
        &[node("dog", &["192.0.2.1"]), node("moved", &["192.0.2.99"])],
    );
    reader.write("[{name: dog, addresses: [192.0.2.1]}, {name: moved}]", BOTH);
    let role = "system:certificates.k8s.io:certificatesigningrequests:nodeclient";
    let kubectl = |args: &str| cluster.kubectl(&Vec::from_iter(args.split(' ')));
    kubectl(&format!(
        "create clusterrolebinding dumped --clusterrole {role} --group system:bootstrappers"
    ));
    // An API server on the loopback address publishes none.
    let slice = "{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: kubernetes}, \
                 addressType: IPv4, endpoints: [{addresses: [192.0.2.250]}]}";
    cluster.post(
        "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices",
        &lab::yaml(slice),
    );
    let live = reader.report().exits(1);
    assert_eq!(
        (live.failures().len(), live.items("findings")),
        (1, vec!["Bypass dumped".into()])
    );

    let page = include_str!("../../../docs/adopting.md");
    let block = page
        .split("```sh\n")
        .find(|block| block.starts_with("kubectl get"))
        .unwrap();
    let (dumps, audit) = block
        .split("```")
        .next()
        .unwrap()
        .split_once("csr-warden ")
        .unwrap();
    for (args, file) in dumps.lines().map(|line| line.split_once(" > ").unwrap()) {
        std::fs::write(
            cluster.scratch().join(file),
            kubectl(args.strip_prefix("kubectl ").unwrap()),
        )
        .unwrap();
    }
    kubectl("delete clusterrolebinding dumped");
    let offline = |args: &str| {
        Ran::of(
            "none".as_ref(),
            cluster.scratch().path(),
            &Vec::from_iter(args.split_whitespace()),
        )
    };
    let dumped = offline(&format!("{audit} -o json")).exits(1);
    let no_ledger = "the input holds no NodeIdentity, so no node counts as revoked or retired";
    let mut expected: lab::Value = serde_json::from_str(&live.out).unwrap();
    expected["notSeen"] = json!([no_ledger]);
    assert_eq!(
        serde_json::from_str::<lab::Value>(&dumped.out).unwrap(),
        expected
    );
    assert_eq!(dumped.err, format!("warning: {no_ledger}\n"));

    std::fs::write(
        cluster.scratch().join("nodes.json"),
        kubectl("get nodes -o json"),
    )
    .unwrap();
    let lacking = [
        "no Service or EndpointSlice",
        "no ClusterRole or ClusterRoleBinding",
    ];
    offline("audit --policy policy.yaml nodes.json")
        .exits(1)
        .says(&lacking);
    let report = offline("audit --policy policy.yaml nodes.json -o json")
        .exits(1)
        .out;
    assert!(
        lab::yaml(&report)["notSeen"][1]
            .as_str()
            .unwrap()
            .contains(lacking[1]),
        "{report}"
    );
    std::fs::write(
        cluster.scratch().join("page.json"),
        kubectl("get --raw /api/v1/nodes?limit=1"),
    )
    .unwrap();
    offline("audit --policy policy.yaml page.json")
        .exits(2)
        .says(&["one page of a longer list"]);
    offline("audit --policy policy.yaml api.yaml")
        .exits(2)
        .says(&["holds no Node"]);
    kubectl("delete node moved");
}

fn each_failure_has_its_reason_and_fix(reader: &Reader) {
    let nodes = [
        node("dog", &["DOG", "192.0.2.1", "ExternalIP=<nil>"]),
        node("moved", &["moved", "192.0.2.99"]),
        node("noisy", &["\u{1b}[2J\n", "192.0.2.3"]),
        node("stray", &["stray", "192.0.2.4"]),
    ];
    set_nodes(reader.cluster, &nodes);
    let machines = "[{name: dog, addresses: [192.0.2.1]}, {name: moved}, {name: noisy, addresses: [192.0.2.3]}]";
    reader.write(machines, BOTH);
    let report = reader.report().exits(1);
    let failures = [
        "moved serving Deny AddressNotAllowed",
        "noisy serving Deny InvalidSAN",
        "stray serving Deny UnknownMachine",
        "stray client Deny UnknownMachine",
    ];
    assert_eq!(report.failures(), failures);
    assert_eq!(reader.report().out, report.out);
    let text = reader.audit(&[]).exits(1).says(&[
        "AddressNotAllowed  moved  serving         Deny\n    address 192.0.2.99 is not the machine's",
        "add it to the machine's addresses",
        "UnknownMachine     stray  serving,client  Deny",
        "FAIL: 3 of 4 Nodes would not get their next certificates",
    ]);
    assert!(
        !text.out.contains('\u{1b}') && text.err.is_empty(),
        "{text:?}"
    );

    reader.write(machines, "signers: [client]\nonRefusal: leavePending");
    assert_eq!(
        reader.report().exits(1).failures(),
        ["stray client Wait UnknownMachine"]
    );
}

fn a_node_with_no_address_is_judged_by_its_name(reader: &Reader) {
    set_nodes(reader.cluster, &[node("dog", &[])]);
    reader.write(DOG, "rules: [{name: all, serving: {withinNames: [other]}}]");
    assert_eq!(
        reader.report().exits(0).items("notes"),
        ["NoAddress dog", "Claimable *"]
    );
    reader.write("[]", "");
    assert_eq!(
        reader.report().exits(1).failures(),
        ["dog serving Deny UnknownMachine"]
    );
}

fn twins_conflicts_and_failing_sources_are_findings(reader: &Reader) {
    set_nodes(
        reader.cluster,
        &[node("dog", &["192.0.2.1"]), node("dog.vpn", &["192.0.2.1"])],
    );
    let machines = "[{name: dog, hostnames: [dog.vpn], addresses: [192.0.2.1]},
        {name: a, hostnames: [both], addresses: [192.0.2.2]}, {name: b, hostnames: [both], addresses: [192.0.2.2]}]";
    reader.write(machines, "  claims: {karpenter: {}}");
    let report = reader.report().exits(1);
    assert_eq!(report.failures(), ["dog.vpn serving Wait NodeExists"]);
    let findings = [
        "FailingSource claims",
        "DuplicateNode dog",
        "Conflict address 192.0.2.2",
        "Conflict name \"both\"",
    ];
    assert_eq!(report.items("findings"), findings);

    reader.write("[]", "  claims: {karpenter: {}}");
    assert_eq!(
        reader.report().exits(1).failures()[0],
        "dog serving Wait SourceUnavailable"
    );
}

fn notes_leave_the_exit_status_alone(reader: &Reader) {
    set_nodes(reader.cluster, &[node("dog", &["dog", "192.0.2.1"])]);
    let machines = "[{name: dog, addresses: [192.0.2.1]}, {name: spare, hostnames: [spare.vpn]},
        {name: bound, bootstrapUser: 'system:bootstrap:abcdef'}, {name: old, createdAt: '2020-01-01T00:00:00Z'}]";
    let rules = "rules: [{name: gpu, match: {name: gpu}}, {name: timed, match: {name: old}, client: {joinWindow: 1h}},
        {name: rest}]";
    reader.write(machines, &format!("{BOTH}{rules}"));
    let notes = [
        "MachineWithoutNode bound",
        "MachineWithoutNode old",
        "MachineWithoutNode spare",
        "UnusedRule gpu",
        "Claimable bound",
        "Claimable spare",
    ];
    assert_eq!(reader.report().exits(0).items("notes"), notes);
    reader.audit(&[]).exits(0).says(&[
        r#"only the token of "system:bootstrap:abcdef" could claim machine "bound" now"#,
        r#"any bootstrapper's token could claim machine "spare" now, as node "spare" or "spare.vpn""#,
    ]);
    let fresh = format!(
        "[{{name: dog, addresses: [192.0.2.1]}}, {{name: new, createdAt: '{}'}}]",
        jiff::Timestamp::now()
    );
    reader.write(
        &fresh,
        &format!("{BOTH}rules: [{{name: timed, client: {{joinWindow: 1h}}}}]"),
    );
    let fix = "unless it is about to join, have it prove itself with client.attestation, give the machine a bootstrapUser or remove it";
    assert_eq!(
        reader
            .audit(&[])
            .exits(0)
            .says(&[fix])
            .out
            .matches("joinWindow")
            .count(),
        0
    );

    // That token is no bootstrapper here, and the one user that is has no machine bound to it.
    reader.write(
        machines,
        &format!("{BOTH}bootstrappers: {{groups: [], users: [installer]}}\n{rules}"),
    );
    assert_eq!(
        reader.report().exits(0).items("notes")[4..],
        ["Claimable spare"]
    );
}

fn a_bypass_comes_with_the_command_that_removes_it(reader: &Reader) {
    let role = "system:certificates.k8s.io:certificatesigningrequests";
    reader
        .cluster
        .bind(&format!("{role}:selfnodeclient"), "Group", "system:nodes");
    let path = reader.cluster.bind(
        &format!("{role}:nodeclient"),
        "Group",
        "system:bootstrappers:kubeadm:token",
    );
    reader.write(DOG, "signers: [serving]");
    assert_eq!(reader.report().exits(0).items("notes"), ["Claimable *"]);
    reader.write(DOG, "");
    reader
        .audit(&[])
        .exits(1)
        .says(&["approves any node name", "add `signers: [serving, client]`"]);

    reader.write(DOG, BOTH);
    let report = reader.report().exits(1);
    assert_eq!(
        report.items("findings"),
        [format!("Bypass {}", path.rsplit('/').next().unwrap())]
    );
    assert_eq!(report.items("notes"), ["Claimable *"]);
    let fix = report.rows("findings", &["fix"]).remove(0);
    reader.audit(&[]).says(&[
        &fix,
        "FAIL: 1 finding to mend, though 1 of 1 Node would get",
    ]);
    reader.cluster.kubectl(
        &fix.split_once("enforce.enabled unset or true. Before Kubernetes 1.30: kubectl ")
            .unwrap()
            .1
            .split(' ')
            .collect::<Vec<_>>(),
    );
    reader.report().exits(0);
}

fn label_and_taint_changes_are_findings(reader: &Reader) {
    let path = format!("{NODES}/dog");
    reader.write(
        DOG,
        "rules: [{name: all, node: {labels: {pool: edge}, taints: ['dedicated=edge:NoExecute']}}]",
    );
    let before = reader.cluster.get(&path);
    assert_eq!(
        reader.report().exits(1).items("findings"),
        ["NodeChange dog"]
    );
    reader
        .audit(&[])
        .says(&["pool=edge", "dedicated=edge:NoExecute"]);
    assert_eq!(reader.cluster.get(&path), before);

    let taints = json!([{"key": "dedicated", "value": "edge", "effect": "NoExecute"}]);
    reader.cluster.patch(
        &path,
        &json!({"metadata": {"labels": {"pool": "edge"}}, "spec": {"taints": taints}}),
    );
    reader.report().exits(0);

    reader
        .cluster
        .patch(&path, &json!({"spec": {"providerID": "hcloud://2"}}));
    let machines = "[{name: dog, addresses: [192.0.2.1], providerID: 'hcloud://1'}]";
    reader.write(
        machines,
        "rules: [{name: all, node: {labels: {pool: core}}}]",
    );
    assert_eq!(reader.report().exits(1).items("findings"), ["NodeHeld dog"]);
}

fn dns_is_asked_when_a_rule_needs_it(reader: &Reader) {
    set_nodes(
        reader.cluster,
        &[
            node("a.lan", &["a.lan", "10.0.0.1"]),
            node("b.lan", &["b.lan", "10.0.0.2"]),
        ],
    );
    let dns = Dns::start(&[("a.lan", "10.0.0.1"), ("b.lan", "10.0.0.3")]);
    let rules = "rules: [{name: dhcp, serving: {extraNetworks: [10.0.0.0/24], verifyDNS: true}}]";
    let settings = format!(
        "dns: {{servers: ['{}'], timeout: 30s}}\n{rules}",
        dns.address()
    );
    reader.write("[{name: a.lan}, {name: b.lan}]", &settings);
    assert_eq!(
        reader.report().exits(1).failures(),
        ["b.lan serving Deny DNSMismatch"]
    );
}

fn deciding_who_joins_is_advised_only_with_an_inventory(reader: &Reader) {
    reader.write("[]", "");
    reader
        .audit(&[])
        .says(&["to decide who joins, set signers"]);
    reader.cluster.scratch().write(
        "policy.yaml",
        crate::unbounded("version: 1\nsources: {cluster: {nodes: {}}}"),
    );
    reader
        .audit(&[])
        .says(&["to decide who joins, list the machines in an inventory"]);
}

fn progress_shows_on_a_terminal_only(reader: &Reader) {
    reader.write("[]", "");
    assert_eq!(reader.audit(&[]).err, "");
    // script(1) gives the command a terminal.
    let mut script = lab::isolated("script");
    script
        .env("KUBECONFIG", &reader.kubeconfig)
        .env("SHELL", "/bin/sh")
        .env("BINARY", BINARY);
    script.current_dir(reader.cluster.scratch().path());
    let output = script
        .args(["-qc", "\"$BINARY\" audit --policy policy.yaml", "/dev/null"])
        .output()
        .unwrap();
    let screen = String::from_utf8(output.stdout).unwrap();
    assert!(
        screen.contains("\rreading the Nodes...") && screen.contains("\rjudging 2 Nodes..."),
        "{screen:?}"
    );
    let details: Vec<_> = screen
        .lines()
        .filter(|line| line.starts_with("    "))
        .collect();
    assert!(
        !details.is_empty() && details.iter().all(|line| line.len() <= 80),
        "{screen}"
    );
}

fn what_cannot_be_examined_is_not_a_finding(reader: &Reader) {
    reader.write(DOG, "colour: blue");
    reader.audit(&[]).exits(2).says(&["unknown key \"colour\""]);
    reader.write(DOG, "");
    let nobody = reader.cluster.user_kubeconfig("nobody", "nobodies");
    let ran = Ran::of(
        &nobody,
        reader.cluster.scratch().path(),
        &["audit", "--policy", "policy.yaml", "-o", "json"],
    );
    assert_eq!(
        ran.exits(2)
            .says(&["grant list on nodes cluster-wide (RBAC)"])
            .out,
        ""
    );
}
