//! The checks of a policy that span more than one value.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use serde_saphyr::Spanned;

use super::{NodeRule, Rule, Settings, SourceId, SourceSpec, Unsound};
use crate::model::{JOIN_TAINT_KEY, RECORD_PREFIX};
use crate::text::{Diagnostic, Quoted, list};

/// The node lifecycle and cloud controllers take these off a Node whose state does not call for them.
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
/// The kubelet keeps the first two true, and the node lifecycle controller copies them to the others.
const MANAGED_LABELS: [&str; 4] = [
    "kubernetes.io/os",
    "kubernetes.io/arch",
    "beta.kubernetes.io/os",
    "beta.kubernetes.io/arch",
];

/// Names stand unquoted in messages and metrics.
fn check_name(what: &str, name: &str, taken: bool) -> Result<(), Diagnostic> {
    if !(1..=63).contains(&name.len()) || crate::text::printable(name) != name {
        let message = format!("{} cannot be a {what}'s name", Quoted(name));
        return Err(Diagnostic::new(message, "use 1 to 63 printable characters"));
    }
    if taken {
        return Err(Diagnostic::new(
            format!("two {what}s are named {}", Quoted(name)),
            "rename one",
        ));
    }
    Ok(())
}

pub(super) fn check_source(
    name: String,
    mut settings: impl Settings,
    enriches: bool,
    folder: &Path,
    earlier: &[SourceSpec],
    tree: &Value,
) -> Result<SourceSpec, Diagnostic> {
    check_name(
        "source",
        &name,
        earlier.iter().any(|other| other.name == name),
    )?;
    let fault = |Unsound(what, hint)| Diagnostic::new(format!("source {name} {what}"), hint);
    let capabilities = settings.prepare(folder, enriches).map_err(fault)?;
    let written = tree
        .get(if enriches { "enrich" } else { "sources" })
        .and_then(|all| all.get(&name));
    let written = written.cloned().unwrap_or_default();
    Ok(SourceSpec {
        id: SourceId(earlier.len()),
        name,
        enriches,
        capabilities,
        settings: Arc::new(settings),
        written,
    })
}

pub(super) fn check_rule(
    rule: &Spanned<Rule>,
    earlier: &[Arc<Rule>],
    sources: &[SourceSpec],
) -> Result<(), Diagnostic> {
    let Rule {
        name,
        selects,
        node_names,
        node,
        ..
    } = &rule.value;
    let fault = |what: String, hint: &str| Diagnostic::new(format!("rule {name} {what}"), hint);
    check_name(
        "rule",
        name,
        earlier.iter().any(|other| other.name == *name),
    )
    .map_err(|fault| fault.at(rule.referenced))?;
    let known = || {
        sources
            .iter()
            .filter(|source| !source.enriches)
            .map(|source| &source.name)
    };
    if let Some(wanted) = selects
        .source
        .as_ref()
        .filter(|wanted| !known().any(|name| *name == wanted.value))
    {
        let what = format!(
            "matches source {}, which is not under sources",
            Quoted(&wanted.value)
        );
        return Err(fault(what, &format!("use {}", list(known(), "or"))).at(wanted.referenced));
    }
    if node_names.is_empty() {
        let hint = "list a template, or leave nodeNames out for [\"{name}\", \"{hostname}\"]";
        return Err(fault("has no nodeNames".into(), hint).at(rule.referenced));
    }
    if let Some(key) = node
        .labels
        .keys()
        .find(|key| key.as_str().starts_with(RECORD_PREFIX))
    {
        let hint = "use another prefix: csr-warden records what it owns under that one";
        return Err(fault(format!("sets the label {key}"), hint).at(rule.referenced));
    }
    if let Some((what, hint)) = write_loop(node, sources) {
        return Err(fault(what, hint).at(rule.referenced));
    }
    let mut seen = HashSet::new();
    for taint in node.taints.iter().chain(&node.startup_taints) {
        if taint.key.as_str() == JOIN_TAINT_KEY {
            let hint = "remove it: csr-warden sets and lifts that taint itself";
            return Err(fault(format!("lists the taint {taint}"), hint).at(rule.referenced));
        }
        if !seen.insert((&taint.key, taint.effect)) {
            let hint = "a Node holds one taint for each key and effect; keep one";
            return Err(fault(format!("repeats the taint {taint}"), hint).at(rule.referenced));
        }
    }
    Ok(())
}

/// A setting whose write would be undone, or would undo its own grounds. Gives the fault and its hint.
fn write_loop(node: &NodeRule, sources: &[SourceSpec]) -> Option<(String, &'static str)> {
    if let Some(taint) = node
        .taints
        .iter()
        .find(|taint| MANAGED_TAINTS.contains(&taint.key.as_str()))
    {
        let hint = "use a key of your own, or move it to startupTaints, which are not put back";
        return Some((
            format!("keeps the taint {taint}, which Kubernetes keeps taking off"),
            hint,
        ));
    }
    if let Some(key) = node
        .labels
        .keys()
        .find(|key| MANAGED_LABELS.contains(&key.as_str()))
    {
        let hint = "remove it: every Node gets its true value";
        return Some((
            format!("sets the label {key}, which Kubernetes keeps resetting"),
            hint,
        ));
    }
    sources.iter().filter(|source| !source.enriches).find_map(|source| {
        let key = source
            .capabilities
            .nodes
            .as_ref()?
            .keys()
            .find(|key| node.labels.keys().any(|set| set.as_str() == *key))?;
        let hint =
            "select by a label that no rule sets, or a write could move the Node to another rule and back";
        Some((format!("sets the label {key}, by which source {} selects Nodes", source.name), hint))
    })
}

/// A value that a templating tool left blank must not lift the restriction that its key stands for.
pub(super) fn check_blanks(rule: &Spanned<Rule>, written: &Value) -> Result<(), Diagnostic> {
    let is_blank =
        |key: &&str| written.pointer(&format!("/{}", key.replace('.', "/"))) == Some(&Value::Null);
    match ["match.name", "match.source", "client.joinWindow"]
        .into_iter()
        .find(is_blank)
    {
        Some(key) => {
            let message = format!("rule {} has {key} with no value", rule.value.name);
            Err(Diagnostic::new(message, "give it one, or remove the key").at(rule.referenced))
        }
        None => Ok(()),
    }
}
