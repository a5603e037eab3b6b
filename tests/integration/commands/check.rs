use lab::{Cluster, Csr, Value, json};

use super::{Desk, Ran};
use crate::BINARY;

const CHECK: &str = "check --policy policy.yaml";

fn good(name: &str) -> Csr {
    Csr::serving("ant").dns("ant").ip("192.0.2.1").name(name)
}

fn thief(name: &str) -> Csr {
    Csr::serving("ant").ip("192.0.2.2").name(name)
}

fn old(csr: Csr) -> Value {
    let mut object = csr.object();
    object["metadata"]["creationTimestamp"] = json!("2020-01-01T00:00:00Z");
    object
}

fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap()
}

fn verdicts(ran: &Ran) -> Vec<String> {
    let line = |row: &Value| {
        ["name", "verdict", "reason"]
            .map(|key| row[key].as_str().unwrap())
            .join(" ")
    };
    ran.json().as_array().unwrap().iter().map(line).collect()
}

#[test]
fn text_shows_the_machine_the_rule_and_each_check() {
    let ran = Desk::new().pipe(&old(thief("csr-1")).to_string(), &format!("{CHECK} -"));
    let lines = [
        "csr-1: Deny AddressNotAllowed\n",
        "  requester system:node:ant\n",
        "  machine   ant (rule default)\n",
        "  pass      the subject names one node\n",
        "  FAIL      AddressNotAllowed: address 192.0.2.2 belongs to machine \"bee\"",
    ];
    ran.expect(1, &lines);
    assert!(
        !ran.out.contains("every address is the machine's") && ran.err.is_empty(),
        "{ran:?}"
    );
}

#[test]
fn only_a_terminal_gets_colour_and_never_a_requests_own() {
    let mut object = good("csr").object();
    object["metadata"]["name"] = json!("csr\u{1b}[2J");
    let desk = Desk::new().with("csr.json", object.to_string());
    let on_terminal = |prefix: &str| {
        let mut script = lab::isolated("script");
        script
            .env("TERM", "xterm")
            .env("BINARY", BINARY)
            .env("SHELL", "/bin/sh");
        desk.start(
            script.args([
                "-qec",
                &format!("{prefix} \"$BINARY\" {CHECK} csr.json"),
                "/dev/null",
            ]),
            "",
        )
    };
    let coloured = on_terminal("");
    assert!(
        !coloured
            .expect(0, &["\u{1b}[32mApprove", "csr\\u{1b}[2J"])
            .out
            .contains("\u{1b}[2J")
    );
    for plain in [
        on_terminal("NO_COLOR=1"),
        desk.run(&format!("{CHECK} csr.json")),
    ] {
        assert!(
            !plain.expect(0, &["Approve"]).out.contains('\u{1b}'),
            "{plain:?}"
        );
    }
}

#[test]
fn a_terminal_gets_a_long_message_in_lines_and_a_pipe_gets_it_whole() {
    let desk = Desk::new().with("csr.json", old(thief("csr")).to_string());
    let mut script = lab::isolated("script");
    script.env("BINARY", BINARY).env("SHELL", "/bin/sh");
    script.args([
        "-qec",
        &format!("NO_COLOR=1 \"$BINARY\" {CHECK} csr.json"),
        "/dev/null",
    ]);
    let (screen, piped) = (
        desk.start(&mut script, "").out,
        desk.run(&format!("{CHECK} csr.json")).out,
    );
    let widest = |text: &str| text.lines().map(str::len).max().unwrap();
    assert!(
        widest(&screen) <= 80 && widest(&piped) > 80,
        "{screen}{piped}"
    );
    assert_eq!(
        screen
            .replace("\r\n", "\n")
            .replace(&format!("\n{:12}", ""), " "),
        piped
    );
}

#[test]
fn json_has_the_same_keys_for_every_verdict() {
    let input = format!(
        "{}{}",
        good("a").object(),
        old(Csr::serving("cow").dns("cow").name("b"))
    );
    let rows = Desk::new()
        .pipe(&input, &format!("{CHECK} -o json -"))
        .expect(1, &[])
        .json();
    let unknown = rows[1]["message"].as_str().unwrap();
    assert!(
        unknown.starts_with("node name \"cow\" matches no machine"),
        "{unknown}"
    );
    let wanted = json!([
        {"name": "a", "verdict": "Approve", "reason": "MachineVerified", "machine": "ant", "rule": "default",
         "message": "node \"ant\" is machine \"ant\" (source rack, rule default)", "violations": []},
        {"name": "b", "verdict": "Deny", "reason": "UnknownMachine", "machine": null, "rule": null,
         "message": unknown, "violations": [{"reason": "UnknownMachine", "message": unknown}]},
    ]);
    assert_eq!(rows, wanted);
}

#[test]
fn every_form_of_dump_gives_the_same_verdicts_in_input_order() {
    let mut denied = good("z").object();
    denied["status"] = json!({"conditions": [{"type": "Denied", "status": "True"}]});
    let service = lab::yaml(
        "{apiVersion: v1, kind: Service, metadata: {name: kubernetes, namespace: default}, spec: {clusterIP: 192.0.2.2}}",
    );
    let items = [denied, thief("a").object(), service];
    let list = json!({"apiVersion": "v1", "items": items, "kind": "List"});
    let documents = items.each_ref().map(yaml).join("---\n");
    let desk = Desk::new()
        .with("1", yaml(&items[0]))
        .with("2", items[1].to_string());
    let wanted = ["z Approve MachineVerified", "a Deny ReservedIdentity"];
    for input in [
        list.to_string(),
        format!("\u{feff}{list:#}"),
        yaml(&list),
        format!("\u{feff}{}", yaml(&list).replace('\n', "\r\n")),
        format!("---\n# saved by hand\n{documents}---\n"),
        items.each_ref().map(Value::to_string).join("\n"),
        format!(
            "{documents}---\napiVersion: v1\nkind: Node\nmetadata:\n  name: n\n  labels:\n    commit: 12e4567\n"
        ),
    ] {
        assert_eq!(
            verdicts(&desk.pipe(&input, &format!("{CHECK} -o json -"))),
            wanted,
            "{input}"
        );
    }
    assert_eq!(
        verdicts(&desk.pipe(&yaml(&items[2]), &format!("{CHECK} -o json 1 2 -"))),
        wanted
    );
}

#[test]
fn the_exit_status_tells_fine_from_refused_from_unexamined() {
    let desk = Desk::new()
        .with("bad.yaml", "version: 1\nsorces: {}\n")
        .with("csr", good("a").object().to_string());
    let check = |input: &str| desk.pipe(input, &format!("{CHECK} -"));
    check(&Csr::bootstrap("ant").object().to_string()).expect(0, &["Ignore OtherSigner"]);
    check("{\"apiVersion\": \"v1\", \"kind\": \"List\", \"items\": []}")
        .expect(0, &["holds no CSR"]);
    check(&thief("a").object().to_string()).expect(1, &["Wait AddressNotAllowed", "next look"]);
    check("").expect(2, &["the file is empty"]);
    check("NAME AGE SIGNERNAME\ncsr-1 5m x\n").expect(2, &["no apiVersion and kind", "-o yaml"]);
    check("{\"apiVersion\": \"v1\",\n\"kind\": ").expect(2, &["line 2"]);
    desk.run(&format!("{CHECK} csr missing"))
        .expect(2, &["missing: cannot read it"]);
    desk.run("check --policy bad.yaml csr")
        .expect(2, &["bad.yaml, line 2", "\"sorces\""]);
    desk.run(CHECK).expect(2, &["Usage"]);
    desk.run(&format!("{CHECK} --live"))
        .expect(2, &["kubeconfig"]);
}

#[test]
fn live_judges_pending_or_named_requests_and_writes_nothing() {
    let (cluster, desk) = (Cluster::start(), Desk::new());
    for csr in [good("done"), good("good"), thief("thief")] {
        cluster.submit(&csr);
    }
    cluster.kubectl(&["certificate", "deny", "done"]);
    let before = cluster.list(lab::CSRS);
    let live = |names: &str| {
        desk.run(&format!(
            "{CHECK} -o json --kubeconfig {} --live{names}",
            cluster.kubeconfig().display()
        ))
    };

    let pending = [
        "good Approve MachineVerified",
        "thief Wait AddressNotAllowed",
    ];
    assert_eq!(verdicts(live("").expect(1, &[])), pending);
    let named = live(" good certificatesigningrequest.certificates.k8s.io/done");
    assert_eq!(
        verdicts(named.expect(0, &[])),
        [pending[0], "done Approve MachineVerified"]
    );
    live(" nothing").expect(2, &["no CSR named \"nothing\"", "kubectl get csr"]);
    for format in ["yaml", "json"] {
        let dump = cluster.kubectl(&["get", "csr,nodes,services", "-o", format]);
        assert_eq!(
            verdicts(&desk.pipe(&dump, &format!("{CHECK} -o json -")))[1..],
            pending
        );
    }
    assert_eq!(cluster.list(lab::CSRS), before);
}
