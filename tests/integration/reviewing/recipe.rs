//! The commands of docs/reviewing.md, in a repository.

use std::path::Path;

use super::{RACK, sides};
use crate::commands::{Desk, Ran};

const PAGE: &str = include_str!("../../../docs/reviewing.md");

/// The first block in this language that has these words.
fn block(language: &str, words: &str) -> &'static str {
    let blocks = PAGE
        .split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(language));
    blocks
        .into_iter()
        .find(|block| block.contains(words))
        .unwrap()
        .trim_start()
}

/// As GitHub runs a step.
fn shell(desk: &Desk, script: &str) -> Ran {
    let path = format!(
        "{}:{}",
        Path::new(crate::BINARY).parent().unwrap().display(),
        env!("PATH")
    );
    let mut bash = lab::isolated("bash");
    bash.args(["-ec", script])
        .env("PATH", path)
        .env("GITHUB_STEP_SUMMARY", "summary");
    desk.start(
        bash.env("RUNNER_TEMP", desk.0.path())
            .env("GIT_CONFIG_GLOBAL", "/dev/null"),
        "",
    )
}

#[test]
fn the_first_example_prints_what_it_shows() {
    let machines = "[{name: w1, addresses: [192.0.2.1]}, {name: w2, addresses: [192.0.2.2]}]";
    let new = format!("{RACK}\n{}", block("yaml", "extraNetworks"));
    let (command, printed) = block("console", "diff").split_once('\n').unwrap();
    let desk = sides([(RACK, machines), (&new, machines)]);
    assert_eq!(
        desk.run(command.strip_prefix("$ csr-warden ").unwrap())
            .expect(1, &[])
            .out,
        printed
    );
}

#[test]
fn the_workflow_passes_a_sound_change_with_its_summary_and_stops_each_unsound_one() {
    let workflow = lab::yaml(block("yaml", "pull_request"));
    let steps = workflow["jobs"]["review"]["steps"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|step| step["run"].as_str());
    let script = Vec::from_iter(steps.filter(|run| !run.starts_with("cargo install"))).join("\n");
    let policy = format!("version: 1\n{RACK}\nsigners: [serving, client]\n");
    let machines = "machines:\n  - {name: w1, addresses: [192.0.2.1]}\n";
    let commit = "git add -A && git -c user.name=test -c user.email=test@example.com commit -qm change --allow-empty";
    let vpn = format!("{policy}rules: [{{name: r, serving: {{dnsNames: ['{{name}}.vpn']}}}}]");
    for (file, text, status, words) in [
        ("warden/policy.yaml", policy.clone(), 0, "no change"),
        (
            "warden/policy.yaml",
            vpn,
            0,
            "+ machine \"w1\" may now have the DNS name w1.vpn",
        ),
        (
            "warden/policy.yaml",
            format!("{policy}rules: [{{name: r, serving: {{extraNetworks: [0.0.0.0/0]}}}}]"),
            1,
            "--strict takes none",
        ),
        (
            "warden/policy.yaml",
            format!("{policy}ruls: []"),
            2,
            "unknown key",
        ),
        (
            "warden/machines.yaml",
            format!("{machines}  - {{name: w9}}"),
            1,
            "expected Deny UnknownMachine",
        ),
        (
            "nodes/kubelet.env",
            "KUBELET_EXTRA_ARGS=--node-lables=a=b".into(),
            1,
            "--node-labels",
        ),
    ] {
        let desk = Desk::new()
            .with("warden/policy.yaml", &policy)
            .with("warden/machines.yaml", machines);
        let desk = desk
            .with("warden/cases.yaml", block("yaml", "cases:"))
            .with("nodes/kubelet.env", "KUBELET_EXTRA_ARGS=--v=2");
        shell(&desk, &format!("git init -q && {commit}")).expect(0, &[]);
        let desk = desk.with(file, text);
        shell(
            &desk,
            &format!("{commit}\ntrap 'cat summary || true' EXIT\n{script}"),
        )
        .expect(status, &[words]);
    }
}
