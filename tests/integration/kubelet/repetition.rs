//! The work and the report grow with the file, and no faster.

use csr_warden::kubelet::Code::*;

use super::try_lint;
use super::{assert_error, lint_alone};

const WRITE: &str = "echo KUBELET_EXTRA_ARGS=--port=x > /etc/default/kubelet\n";

#[test]
fn openers_that_never_close_hide_nothing() {
    let openers = ["{{", "${", "$${a", "{%", "<%", "%{"]
        .map(|opener| opener.repeat(10_000))
        .join(" ");
    assert_error(
        &format!("#!/bin/sh\n# {openers}\n{WRITE}# }}}}"),
        InvalidValue,
        3,
        "--port",
    );
    assert_error(
        &format!("#!/bin/sh\ncurl -w '%{{'\n{WRITE}echo ${{A}}"),
        InvalidValue,
        3,
        "--port",
    );
}

#[test]
fn what_many_commands_or_keys_share_counts_as_copied() {
    let long = "a".repeat(2000);
    let keys: String = (0..3000).map(|n| format!("a{n}: 1,")).collect();
    for text in [
        format!("#!/bin/sh\n{{\n{}}} > {long}", "echo\n".repeat(600)),
        format!(
            "#!/bin/sh\n{}cp a {long}/default/kubelet",
            "echo > a\n".repeat(600)
        ),
        format!(
            "kind: KubeletConfiguration\na: {}{{{keys}{}",
            "{<<: ".repeat(30),
            "}".repeat(31)
        ),
    ] {
        assert!(try_lint(&text).is_err_and(|fault| fault.message.contains("limit of 1 MiB")));
    }
}

#[test]
fn a_long_name_is_not_repeated_whole() {
    let long = "a".repeat(20_000);
    let files = "{path: /etc/default/kubelet},".repeat(50);
    for text in [
        format!("kind: KubeadmConfig\nmetadata: {{name: {long}}}\nspec: {{files: [{files}]}}"),
        format!(
            "machine: {{kubelet: {{extraArgs: {{? {long}: [{}]}}}}}}",
            "1,".repeat(50)
        ),
        format!("sed {} {long}/default/kubelet", "-e s/a/--v=2/ ".repeat(50)),
    ] {
        assert!(format!("{:?}", lint_alone(&text).kubelets).len() < 5 * text.len());
    }
}

#[test]
fn the_last_of_many_documents_is_judged() {
    let join = |port: &str| {
        format!(
            "---\nkind: JoinConfiguration\nnodeRegistration: {{kubeletExtraArgs: {{port: '{port}'}}}}\n"
        )
    };
    assert_error(
        &(join("1").repeat(20) + &join("x")),
        InvalidValue,
        63,
        "--port",
    );
}
