//! The checks of a policy that span more than one value.

use std::collections::HashSet;
use std::sync::Arc;

use serde_saphyr::Spanned;

use super::{ClientRule, NodeRule, Rule, SourceSpec};
use crate::model::{JOIN_TAINT_KEY, LabelKey, Method, RECORD_PREFIX, Taint};
use crate::text::{Diagnostic, Quoted, list, printable};

const NAME_BYTES: usize = 63;

/// Kubernetes' own controllers take these off a Node whose state does not call for them.
const MANAGED_TAINTS: [&str; 9] = [
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/network-unavailable",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.cloudprovider.kubernetes.io/shutdown",
];
/// The kubelet resets the first two, and the node lifecycle controller copies them to the others.
const MANAGED_LABELS: [&str; 4] = [
    "kubernetes.io/os",
    "kubernetes.io/arch",
    "beta.kubernetes.io/os",
    "beta.kubernetes.io/arch",
];

/// What is wrong with a rule. Each reads on from "rule NAME".
#[derive(Debug, thiserror::Error)]
enum RuleError<'a> {
    #[error("has no nodeNames")]
    NoNodeNames,
    #[error("has the method address, and no networks in which to call")]
    NoCallbackNetworks,
    #[error("has a callback, which does nothing without the method address")]
    IdleCallback,
    #[error("calls back on port {0}, on which any user of a machine could answer for it")]
    UnprivilegedPort(u16),
    #[error("sets the label {0}")]
    RecordLabel(&'a LabelKey),
    #[error("keeps the taint {0}, which Kubernetes keeps taking off")]
    ManagedTaint(&'a Taint),
    #[error("sets the label {0}, which Kubernetes keeps resetting")]
    ManagedLabel(&'a LabelKey),
    #[error("sets the label {key}, by which source {selecting} selects Nodes")]
    SelectingLabel { key: &'a str, selecting: &'a str },
    #[error("lists the taint {0}")]
    JoinTaint(&'a Taint),
    #[error("repeats the taint {0}")]
    RepeatedTaint(&'a Taint),
}

impl RuleError<'_> {
    fn hint(&self) -> &'static str {
        match self {
            Self::NoNodeNames => {
                "list a template, or leave nodeNames out for [\"{name}\", \"{hostname}\"]"
            }
            Self::NoCallbackNetworks => {
                "add `callback: {networks: [10.0.0.0/16]}` under its client, with your machines' network"
            }
            Self::IdleCallback => "add address to its client.attestation, or remove callback",
            Self::UnprivilegedPort(_) => "use a port from 1 to 1023, or leave it out for 977",
            Self::RecordLabel(_) => {
                "use another prefix: csr-warden records what it owns under that one"
            }
            Self::ManagedTaint(_) => {
                "use a key of your own, or move it to startupTaints, which are not put back"
            }
            Self::ManagedLabel(_) => "remove it: every Node gets its true value",
            Self::SelectingLabel { .. } => {
                "select by a label that no rule sets, or a write could move the Node to another \
                 rule and back"
            }
            Self::JoinTaint(_) => "remove it: csr-warden sets and lifts that taint itself",
            Self::RepeatedTaint(_) => "a Node holds one taint for each key and effect; keep one",
        }
    }
}

/// The name of a source or a rule stands unquoted in messages and metrics.
pub(super) fn check_name(what: &str, name: &str, is_taken: bool) -> Result<(), Diagnostic> {
    if name.is_empty() || name.len() > NAME_BYTES || printable(name) != name {
        let message = format!("{} cannot be a {what}'s name", Quoted(name));
        return Err(Diagnostic::new(message, "use 1 to 63 printable characters"));
    }
    if is_taken {
        let message = format!("two {what}s are named {}", Quoted(name));
        return Err(Diagnostic::new(message, "rename one"));
    }
    Ok(())
}

pub(super) fn check_rule(
    rule: &Spanned<Rule>,
    earlier: &[Arc<Rule>],
    sources: &[SourceSpec],
) -> Result<(), Diagnostic> {
    let name = &rule.value.name;
    let is_taken = earlier.iter().any(|other| other.name == *name);
    check_name("rule", name, is_taken).map_err(|fault| fault.at(rule.referenced))?;
    check_matched_source(&rule.value, sources)?;
    check_grants(&rule.value, sources).map_err(|error| {
        Diagnostic::new(format!("rule {name} {error}"), error.hint()).at(rule.referenced)
    })
}

fn check_matched_source(rule: &Rule, sources: &[SourceSpec]) -> Result<(), Diagnostic> {
    let Some(wanted) = &rule.selects.source else {
        return Ok(());
    };
    let listing = sources.iter().filter(|source| !source.enriches);
    let known: Vec<&String> = listing.map(|source| &source.name).collect();
    if known.contains(&&wanted.value) {
        return Ok(());
    }
    let message = format!(
        "rule {} matches source {}, which is not under sources",
        rule.name,
        Quoted(&wanted.value)
    );
    let hint = format!("use {}", list(known, "or"));
    Err(Diagnostic::new(message, hint).at(wanted.referenced))
}

fn check_grants<'a>(rule: &'a Rule, sources: &'a [SourceSpec]) -> Result<(), RuleError<'a>> {
    if rule.node_names.is_empty() {
        return Err(RuleError::NoNodeNames);
    }
    check_callback(&rule.client)?;
    let node = &rule.node;
    for key in node.labels.keys() {
        if key.as_str().starts_with(RECORD_PREFIX) {
            return Err(RuleError::RecordLabel(key));
        }
    }
    check_write_loops(node, sources)?;
    let mut seen = HashSet::new();
    for taint in node.taints.iter().chain(&node.startup_taints) {
        if taint.key.as_str() == JOIN_TAINT_KEY {
            return Err(RuleError::JoinTaint(taint));
        }
        if !seen.insert((&taint.key, taint.effect)) {
            return Err(RuleError::RepeatedTaint(taint));
        }
    }
    Ok(())
}

fn check_callback(client: &ClientRule) -> Result<(), RuleError<'static>> {
    if !client.attestation.contains(&Method::Address) {
        return match client.callback {
            Some(_) => Err(RuleError::IdleCallback),
            None => Ok(()),
        };
    }
    match &client.callback {
        Some(callback) if callback.networks.is_empty() => Err(RuleError::NoCallbackNetworks),
        Some(callback) if Method::PRIVILEGED_PORTS.contains(&callback.port) => Ok(()),
        Some(callback) => Err(RuleError::UnprivilegedPort(callback.port)),
        None => Err(RuleError::NoCallbackNetworks),
    }
}

/// Refuses a write that Kubernetes would undo, or that would undo its own grounds.
fn check_write_loops<'a>(
    node: &'a NodeRule,
    sources: &'a [SourceSpec],
) -> Result<(), RuleError<'a>> {
    for taint in &node.taints {
        if MANAGED_TAINTS.contains(&taint.key.as_str()) {
            return Err(RuleError::ManagedTaint(taint));
        }
    }
    for key in node.labels.keys() {
        if MANAGED_LABELS.contains(&key.as_str()) {
            return Err(RuleError::ManagedLabel(key));
        }
    }
    for source in sources.iter().filter(|source| !source.enriches) {
        let Some(selector) = &source.capabilities.nodes else {
            continue;
        };
        for key in selector.keys() {
            if node.labels.keys().any(|set| set.as_str() == key) {
                let selecting = &source.name;
                return Err(RuleError::SelectingLabel { key, selecting });
            }
        }
    }
    Ok(())
}
