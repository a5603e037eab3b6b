//! Holds each command's `--help` to an example that its own parser accepts.

use clap::{Command, CommandFactory, Parser};

use super::Cli;

/// Each call of csr-warden in a help text's examples, without the shell syntax around it.
fn calls(help: &str) -> Vec<&str> {
    let examples = help
        .split_once("\nExample")
        .map_or("", |(_, examples)| examples);
    let parts = examples
        .split(['\n', '|', '&', '(', ')', '>'])
        .map(str::trim);
    parts
        .filter(|part| part.starts_with("csr-warden "))
        .collect()
}

/// Gives the number of commands that it checked.
fn check(command: &mut Command, path: &str) -> usize {
    let help = command.render_long_help().to_string();
    let calls = calls(&help);
    assert!(
        calls.iter().any(|call| call.starts_with(path)),
        "{path} has no example:\n{help}"
    );
    for call in calls {
        if let Err(error) = Cli::try_parse_from(call.split_whitespace()) {
            panic!("{call}: {error}");
        }
    }
    1 + check_below(command, path)
}

fn check_below(parent: &mut Command, path: &str) -> usize {
    let commands = parent
        .get_subcommands_mut()
        .filter(|command| command.get_name() != "help");
    commands
        .map(|command| check(command, &format!("{path} {}", command.get_name())))
        .sum()
}

#[test]
fn every_command_has_an_example_that_parses() {
    assert!(check_below(&mut Cli::command(), "csr-warden") >= 10);
}
