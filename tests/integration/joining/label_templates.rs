//! Labels whose values come from the inventory.

use lab::Scratch;

use super::*;
use crate::sources::stand_in::{TOKEN, tailscale};

const ZONE: &str = "topology.kubernetes.io/zone";
const LABELS: &str = "labels: {topology.kubernetes.io/zone: '{label:site}', slot: 'r-{label:rack}.{short}', fixed: a}";

fn machines(site: &str) -> String {
    format!("machines: [{{name: ant, labels: {{site: '{site}', rack: '7'}}}}]")
}

#[test]
fn a_label_follows_the_inventory_and_an_invalid_value_is_left_out_with_an_event() {
    let cluster = Cluster::start();
    let warden = warden(&cluster, LABELS)
        .file("machines.yaml", &machines("fra1"))
        .start();
    cluster.as_node("ant").post(
        "/api/v1/nodes",
        &json!({"metadata": {"name": "ant", "labels": {ZONE: "mine"}}}),
    );
    assert_eq!(
        wait_label(&cluster, "ant", ZONE, Some("fra1"))["metadata"]["labels"]["slot"],
        "r-7.ant"
    );
    warden.write("machines.yaml", &machines("ams1"));
    wait_label(&cluster, "ant", ZONE, Some("ams1"));
    warden.write("machines.yaml", &machines("Hall 2"));
    assert_eq!(
        wait_label(&cluster, "ant", ZONE, None)["metadata"]["labels"]["fixed"],
        "a"
    );
    assert!(
        cluster
            .wait_event("ant", "LabelLeftOut")
            .message
            .contains("\"Hall 2\" is not a label")
    );
}

#[test]
fn nothing_that_a_kubelet_or_its_host_can_write_fills_a_label() {
    let (cluster, tailnet) = (
        Cluster::start(),
        tailscale::start([tailscale::device("bee", "100.64.0.2", "tag:k8s")]),
    );
    for name in ["ant", "bee"] {
        let labels = json!({"site": "mine", "rack": "mine"});
        cluster.as_node(name).post(
            "/api/v1/nodes",
            &json!({"metadata": {"name": name, "labels": labels}}),
        );
    }
    let sources = format!(
        "vpn: {{tailscale: {{url: '{}', tokenFile: token, tags: [k8s]}}}}, own: {{nodes: {{}}}}",
        tailnet.url
    );
    let policy = policy("labels: {zone: '{label:site}', host: '{name}', fixed: a}")
        .replace("rack: {file: {path: machines.yaml}}", &sources);
    let _warden = Warden::new(crate::BINARY, &cluster)
        .policy(&crate::unbounded(&policy))
        .file("token", TOKEN)
        .start();
    let [ant, bee] = ["ant", "bee"]
        .map(|name| wait_label(&cluster, name, "fixed", Some("a"))["metadata"]["labels"].take());
    assert_eq!(
        [&ant["zone"], &bee["zone"], &bee["host"]],
        [&Value::Null; 3]
    );
}

#[test]
fn render_and_validate_know_of_templates() {
    let scratch = Scratch::new();
    let run = |labels: &str, site: &str, args: &[&str]| {
        scratch.write("machines.yaml", machines(site));
        let output = lab::isolated(crate::BINARY)
            .args(args)
            .arg(scratch.write("policy.yaml", policy(labels)))
            .output();
        output
            .map(|it| String::from_utf8([it.stdout, it.stderr].concat()).unwrap())
            .unwrap()
    };
    let render = |who| ["kubelet", "render", "--format", "env", who, "--policy"];
    for (labels, site, args, words) in [
        (
            LABELS,
            "fra1",
            &render("ant")[..],
            "--node-labels=fixed=a,slot=r-7.ant,topology.kubernetes.io/zone=fra1",
        ),
        (
            LABELS,
            "fra1",
            &render("--rule=all"),
            "--node-labels=fixed=a --register-with-taints=csr-warden.io/joining",
        ),
        (
            LABELS,
            "a,b=c",
            &render("ant"),
            "--node-labels=fixed=a,slot=r-7.ant\"",
        ),
        (
            LABELS,
            "",
            &["validate"],
            "leaves the label topology.kubernetes.io/zone off 1 machine, such as \"ant\"",
        ),
        (
            "labels: {a: '{nodeRef}'}",
            "",
            &["validate"],
            "is not a template for a label's value",
        ),
        (
            "labels: {a: '{hostname}'}",
            "",
            &["validate"],
            "is not a template for a label's value",
        ),
        (
            "labels: {a: '{name'}",
            "",
            &["validate"],
            "is not a template for a label's value",
        ),
        (
            "labels: {kubernetes.io/os: '{name}'}",
            "",
            &["validate"],
            "keeps resetting",
        ),
    ] {
        let printed = run(labels, site, args);
        assert!(printed.contains(words), "wanted {words:?} in {printed}");
    }
}
