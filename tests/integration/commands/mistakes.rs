//! A newcomer's usual mistakes get a message that names the cause.

use std::net::TcpListener;

use lab::Csr;

use super::{Desk, POLICY};

fn kubeconfig(server: &str, current: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Config\n{current}\nclusters: [{{name: c, cluster: {{server: '{server}'}}}}]\n\
         users: [{{name: u, user: {{}}}}]\ncontexts: [{{name: lab, context: {{cluster: c, user: u}}}}]\n"
    )
}

#[test]
fn a_misspelt_key_gets_the_key_that_was_meant() {
    let with = |key: &str| {
        let policy = format!("{POLICY}rules: [{{name: a, serving: {{{key}: []}}}}]");
        Desk::new()
            .with("policy.yaml", policy)
            .run("validate policy.yaml")
    };
    with("sharedAdresses").expect(1, &["did you mean \"sharedAddresses\"?"]);
    with("colours").expect(1, &["use one of: dnsNames"]);
}

#[test]
fn validate_takes_the_policy_as_other_commands_do() {
    Desk::new()
        .run("validate --policy policy.yaml")
        .expect(0, &["policy.yaml: ok"]);
    Desk::new().run("validate").expect(2, &["Usage"]);
}

#[test]
fn a_forgotten_or_misplaced_machine_file_is_named_as_one() {
    let desk = Desk::new()
        .with("sub/policy.yaml", POLICY)
        .with("machines.csv", "name\nant\n");
    desk.run("validate sub/policy.yaml")
        .expect(1, &["source rack reads this file", "the policy's folder"]);
    desk.run("validate machines.yaml")
        .expect(1, &["a machine file, not a policy"]);
    desk.run("audit --policy machines.csv")
        .expect(2, &["a machine file, not a policy"]);
}

#[test]
fn a_cluster_that_cannot_be_found_says_what_was_tried() {
    let closed = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let server = format!("http://{closed}");
    let desk = Desk::new()
        .with("config", kubeconfig(&server, "current-context: lab"))
        .with("undecided", kubeconfig(&server, ""));
    let audit = |flags: &str| desk.run(&format!("audit --policy policy.yaml{flags}"));
    audit("").expect(
        2,
        &["found no cluster: cannot read /nonexistent/kubeconfig: No such file"],
    );
    audit(" --kubeconfig config --context prod")
        .expect(2, &["no context \"prod\" (it has \"lab\")"]);
    audit(" --kubeconfig undecided").expect(2, &["give --context (it has \"lab\")"]);
    audit(" --kubeconfig config").expect(
        2,
        &[
            "cannot reach the API server at 127.0.0.1:",
            ": tcp connect error",
        ],
    );
}

#[test]
fn check_says_what_it_takes_in_place_of_a_name_or_pem() {
    let desk = Desk::new();
    desk.run("check --policy policy.yaml csr-8b2kd")
        .expect(2, &["add --live"]);
    desk.pipe(
        "-----BEGIN CERTIFICATE REQUEST-----\nAAAA\n",
        "check --policy policy.yaml -",
    )
    .expect(2, &["it is PEM", "kubectl get csr"]);
}

#[test]
fn check_warns_of_a_dump_that_lacks_what_the_verdict_rests_on() {
    let node = r#"{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "bee"}}"#;
    for (policy, csr, warning) in [
        (
            crate::unbounded("version: 1\nsources: {all: {nodes: {}}}"),
            Csr::serving("ant").dns("ant"),
            "source all no machine",
        ),
        (
            format!("{POLICY}signers: [client]"),
            Csr::bootstrap("ant"),
            "holds no Node",
        ),
    ] {
        let desk = Desk::new().with("policy.yaml", policy);
        let check = |more: &str| {
            desk.pipe(
                &format!("{}{more}", csr.object()),
                "check --policy policy.yaml -",
            )
            .err
        };
        assert!(check("").contains(warning), "{}", check(""));
        assert_eq!(check(node), "");
    }
}

#[test]
fn missing_aws_credentials_are_explained_in_one_plain_line() {
    let ec2 = TcpListener::bind("127.0.0.1:0").unwrap();
    let settings = format!(
        "region: eu-west-1, url: 'http://{}', filters: {{a: [b]}}",
        ec2.local_addr().unwrap()
    );
    let desk = Desk::new().with(
        "policy.yaml",
        format!("version: 1\nsources: {{aws: {{ec2: {{{settings}}}}}}}"),
    );
    let ran = desk.pipe(
        &Csr::serving("ant").dns("ant").object().to_string(),
        "check --policy policy.yaml -",
    );
    ran.expect(
        1,
        &[
            "no AWS credentials",
            "AWS_PROFILE",
            "Environment: environment variable not set; ",
        ],
    );
    assert!(!ran.err.contains("\\n"), "{}", ran.err);
}
