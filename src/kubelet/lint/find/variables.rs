//! The variables that a kubelet's unit expands, whether an environment file or a drop-in sets them.

use std::collections::{BTreeMap, BTreeSet};

use super::settings::{Settings, Writer};
use crate::kubelet::Code;
use crate::kubelet::finding::Findings;
use crate::kubelet::placeholder::{is_masked, quoted};
use crate::kubelet::systemd::{Assignment, split_words};
use crate::text::{list, nearest};

const EXTRA: &str = "KUBELET_EXTRA_ARGS";

/// The variables that the units of kubeadm and nodeadm expand, in their order.
const STOCK: [&str; 5] = [
    "KUBELET_KUBECONFIG_ARGS",
    "KUBELET_CONFIG_ARGS",
    "KUBELET_KUBEADM_ARGS",
    "NODEADM_KUBELET_ARGS",
    EXTRA,
];

/// The last assignment to each variable that holds a kubelet's flags, in the order of the unit.
pub(super) fn effective<'a>(
    assignments: &[&'a Assignment],
    findings: &mut Findings,
) -> Vec<&'a Assignment> {
    let mut holders: Vec<_> = assignments
        .iter()
        .filter(|a| a.takes_effect() && holds_flags(a))
        .collect();
    // A file that names the kubelet may serve other programs too.
    if holders.iter().any(|holder| names_kubelet(&holder.name)) {
        holders.retain(|holder| names_kubelet(&holder.name));
    }
    let mut variables: BTreeMap<&str, Option<&Assignment>> =
        holders.iter().map(|a| (&*a.name, None)).collect();
    for assignment in assignments {
        if let Some(earlier) = variables
            .get_mut(&*assignment.name)
            .and_then(|last| last.replace(assignment))
        {
            reassigned(earlier, assignment, findings);
        }
    }
    let mut variables: Vec<&Assignment> = variables.into_values().flatten().collect();
    let rank = |name: &str| {
        STOCK
            .iter()
            .position(|stock| *stock == name)
            .unwrap_or(STOCK.len())
    };
    variables.sort_by_key(|variable| (rank(&variable.name), variable.place));
    variables
}

/// What the stock units make of them.
pub(super) fn settings(
    format: &'static str,
    variables: &[&Assignment],
    findings: &mut Findings,
) -> Settings {
    for variable in variables
        .iter()
        .filter(|variable| !STOCK.contains(&&*variable.name))
    {
        if let Some(near) = nearest(&variable.name, STOCK) {
            let message = format!(
                "the units of kubeadm and nodeadm do not expand {}",
                variable.name
            );
            findings.warn(
                Code::IgnoredText,
                variable.place,
                message,
                format!("did you mean {near}?"),
            );
        }
    }
    let extra = variables
        .iter()
        .find(|variable| variable.name == EXTRA)
        .map(|extra| split_words(&extra.value));
    let name = extra.iter().flatten().rfind(|word| {
        word.text
            .replace('_', "-")
            .starts_with("--hostname-override")
    });
    let words = variables
        .iter()
        .flat_map(|variable| split_words(&variable.value))
        .collect();
    Settings {
        writer: if extra.is_some() && variables.len() == 1 {
            Writer::ExtraArgs
        } else {
            Writer::Other
        },
        late_name: name.map(|word| word.place),
        ..Settings::new(
            format,
            list(variables.iter().map(|variable| &variable.name), "and"),
            words,
        )
    }
}

pub(super) fn names_kubelet(text: &str) -> bool {
    text.to_ascii_uppercase().contains("KUBELET")
}

pub(super) fn holds_flags(assignment: &Assignment) -> bool {
    let name = assignment.name.to_ascii_uppercase();
    let by_name = names_kubelet(&name)
        && ["ARG", "OPT", "FLAG"]
            .iter()
            .any(|word| name.contains(word));
    by_name
        || split_words(&assignment.value)
            .first()
            .is_some_and(|word| looks_like_flag(&word.text))
}

pub(super) fn looks_like_flag(text: &str) -> bool {
    text.starts_with("-v")
        || text
            .strip_prefix("--")
            .is_some_and(|name| name.starts_with(char::is_alphabetic))
}

fn reassigned(earlier: &Assignment, later: &Assignment, findings: &mut Findings) {
    let kept: BTreeSet<String> = split_words(&later.value)
        .into_iter()
        .map(|w| w.text)
        .collect();
    let lost = split_words(&earlier.value)
        .into_iter()
        .filter(|word| !kept.contains(&word.text));
    let lost = list(lost.map(|word| quoted(word.text)), "and");
    // A placeholder may bring the earlier value back.
    if !lost.is_empty() && !kept.iter().any(|word| word.starts_with(is_masked)) {
        let message = format!(
            "{} is set again, which drops line {}'s {lost}",
            later.name, earlier.place.line
        );
        findings.error(
            Code::Reassigned,
            later.place,
            message,
            "put all the flags in one assignment",
        );
    }
}
