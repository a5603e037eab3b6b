use std::process::Command;

use crate::BINARY;

fn script(shell: &str) -> String {
    lab::run(lab::isolated(BINARY).args(["completions", shell]), "")
}

#[test]
fn each_shell_gets_its_own_script_with_the_commands_and_flags() {
    for (shell, mark) in [
        ("bash", "complete -F"),
        ("zsh", "#compdef csr-warden"),
        ("fish", "complete -c csr-warden"),
    ] {
        let script = script(shell);
        for word in [mark, "audit", "init", "render", "kubeconfig"] {
            assert!(script.contains(word), "{shell} lacks {word}");
        }
    }
}

#[test]
fn bash_completes_a_command() {
    let ask = "COMP_WORDS=(csr-warden au); COMP_CWORD=1
        $(complete -p csr-warden | sed 's/.*-F \\([^ ]*\\).*/\\1/') csr-warden au csr-warden; echo \"${COMPREPLY[@]}\"";
    assert_eq!(
        lab::run(&mut Command::new("bash"), &(script("bash") + ask)).trim(),
        "audit"
    );
}
