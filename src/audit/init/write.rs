//! The two files' text. Every value from a Node is quoted, since `no` and `1e3` are host names too.

use std::fmt::Display;

use super::layout::{DEFAULT_RULE, Group};
use super::yaml::quoted;
use super::{BetterSource, MACHINES_FILE, Scope};
use crate::text::list;

/// The line `key: ["a", "b"]`, or nothing for no values.
fn sequence(key: &str, values: impl IntoIterator<Item: Display>) -> String {
    let values: Vec<_> = values.into_iter().map(quoted).collect();
    if values.is_empty() {
        String::new()
    } else {
        format!("{key}: [{}]\n", values.join(", "))
    }
}

pub(super) fn policy(groups: &[Group], better: &[BetterSource], scope: Scope) -> String {
    let advice: String = better
        .iter()
        .flat_map(BetterSource::advice)
        .map(|line| format!("  # {line}\n"))
        .collect();
    let mut text = format!(
        "# Written by `csr-warden init`. After each change, run `csr-warden audit --policy` on this file.\n\
         version: 1\n\nsources:\n  machines:\n    file: {{path: {MACHINES_FILE}}}\n{advice}\n{}",
        scope.settings()
    );
    if !groups.is_empty() {
        text += "\n# A machine's rule is the first whose `match` fits it.\nrules:\n";
    }
    text.extend(groups.iter().map(rule));
    text
}

fn rule(
    Group {
        rule,
        suffix,
        dns_suffixes,
        shared,
        ..
    }: &Group,
) -> String {
    let mut text = format!("  - name: {rule}\n");
    if rule != DEFAULT_RULE {
        text += &format!("    match: {{labels: {{rule: {rule}}}}}\n");
    }
    text += &sequence("    nodeNames", [format!("{{name}}{suffix}")]);
    if !dns_suffixes.is_empty() || !shared.is_empty() {
        text += "    serving:\n";
    }
    if !shared.is_empty() {
        text += "      # Several Nodes report these, and each may pose as the others under them. \
            Is that meant?\n";
    }
    let templates = dns_suffixes
        .iter()
        .map(|suffix| format!("{{name}}{suffix}"));
    text += &sequence(
        "      dnsNames",
        templates.chain(shared.names.iter().map(ToString::to_string)),
    );
    text + &sequence("      sharedAddresses", &shared.addresses)
}

pub(super) fn machines(groups: &[Group]) -> String {
    let mut text = String::from(
        "# These names and addresses came from the Nodes, and a kubelet can report anything: check them.\n\
         # Add each new machine before it joins, or it gets no certificate:\n\
         #   - {name: NAME, addresses: [192.0.2.1]}\n",
    );
    let is_empty = groups.iter().all(|group| group.machines.is_empty());
    text += if is_empty {
        "machines: []\n"
    } else {
        "machines:\n"
    };
    for group in groups {
        for (name, claims) in &group.machines {
            text += &format!("  - name: {}\n", quoted(name));
            text += &sequence("    hostnames", group.hostnames(name, claims));
            text += &sequence("    addresses", &claims.own.addresses);
            if group.rule != DEFAULT_RULE {
                text += &format!("    labels: {{rule: {}}}\n", group.rule);
            }
            if !claims.left_out.is_empty() {
                text += &format!("    # Left out: {}\n", list(&claims.left_out, "and"));
            }
        }
    }
    text
}
