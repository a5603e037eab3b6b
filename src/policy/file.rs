//! Reads a policy from its text.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use serde_saphyr::Spanned;

use super::cluster_name::{ClusterName, PLACEHOLDER};
use super::keys::PolicyFile;
use super::source::SourceKind;
use super::validate::{check_name, check_rule};
use super::{
    Bootstrappers, Policy, Rule, Signer, SourceId, SourceSpec, Template, blanks, openings,
    size_limits, warnings,
};
use crate::model::items_at;
use crate::text::{Diagnostic, parse_yaml, refuse_token};

const VERSION: u64 = 1;
const SHAPE: &str = "a policy needs \"version: 1\" and \
                     \"sources: {NAME: {file: {path: machines.yaml}}}\"; \
                     `csr-warden schema` prints every key";

/// The JSON Schema of a policy file.
pub fn policy_schema() -> Value {
    schemars::schema_for!(PolicyFile).to_value()
}

/// Reads a policy. Its relative paths start at `folder`.
pub fn parse_policy(text: &str, folder: &Path) -> Result<Policy, Diagnostic> {
    parse_policy_for(None, text, folder)
}

/// The same, for one of a hub's clusters.
pub fn parse_policy_for(
    cluster: Option<&ClusterName>,
    text: &str,
    folder: &Path,
) -> Result<Policy, Diagnostic> {
    if let Some(cluster) = cluster {
        // A name has only letters, digits, hyphens and dots, so it cannot change the YAML's shape.
        return parse(
            Some(cluster),
            &text.replace(PLACEHOLDER, &cluster.name),
            folder,
        );
    }
    let mut settings = text.lines().filter_map(|line| line.split('#').next());
    if !settings.any(|line| line.contains(PLACEHOLDER)) {
        return parse(None, text, folder);
    }
    let unfilled = format!("only a hub fills in {PLACEHOLDER}");
    let mut policy = parse(None, text, folder).map_err(|fault| Diagnostic {
        hint: format!("{unfilled}, so give the hub file, or write the cluster's name"),
        ..fault
    })?;
    policy.warnings.push(unfilled);
    Ok(policy)
}

fn parse(cluster: Option<&ClusterName>, text: &str, folder: &Path) -> Result<Policy, Diagnostic> {
    // The untyped tree shows what the typed one hides: its size, and the values left blank.
    let tree: Value = parse_yaml(text, SHAPE)?;
    size_limits::check(&tree)?;
    let mut file: PolicyFile =
        parse_yaml(text, SHAPE).map_err(|fault| blame_blank(fault, &tree))?;
    check_essentials(&file)?;
    let harmless_blanks = blanks::check(&tree, file.rules.as_deref().unwrap_or_default())?;

    let decides_joins = file
        .signers
        .as_ref()
        .is_some_and(|signers| signers.value.contains(&Signer::Client));
    if !decides_joins {
        leave_tokens_unread(&mut file);
    }

    if let Some(cluster) = cluster {
        for (name, kind) in file.sources.value.0.iter_mut().chain(&mut file.enrich.0) {
            cluster
                .confine(&name.value, kind)
                .map_err(|fault| fault.at(name.referenced))?;
        }
    }

    let mut sources = Vec::new();
    for (name, kind) in &file.sources.value.0 {
        sources.push(read_source(
            name,
            kind,
            Section::Sources,
            &sources,
            folder,
            &tree,
        )?);
    }
    for (name, kind) in &file.enrich.0 {
        sources.push(read_source(
            name,
            kind,
            Section::Enrich,
            &sources,
            folder,
            &tree,
        )?);
    }
    let rules = read_rules(file.rules.take().unwrap_or_default(), &sources, &tree)?;

    let states_signers = file.signers.is_some();
    let mut policy = file.into_policy(sources, rules, states_signers);
    policy.cluster = cluster.cloned();
    check_bootstrappers(&policy)?;
    openings::check(&policy, &tree)?;
    policy.warnings = [harmless_blanks, warnings::of(&policy)].concat();
    Ok(policy)
}

/// KubeadmConfigs hold secrets, and only a join needs them.
fn leave_tokens_unread(file: &mut PolicyFile) {
    for (_, kind) in file.sources.value.0.iter_mut().chain(&mut file.enrich.0) {
        if let SourceKind::ClusterApi(settings) = kind {
            settings.tokens = Some(false);
        }
    }
}

/// A blank where a map belongs stops the parser, which knows only that the shape is wrong.
fn blame_blank(fault: Diagnostic, tree: &Value) -> Diagnostic {
    match blanks::check(tree, &[]) {
        Err(blank) if fault.hint == SHAPE => Diagnostic {
            message: blank.message,
            hint: "give it a value, or {} for an empty one, or remove the key".into(),
            ..fault
        },
        _ => fault,
    }
}

fn check_essentials(file: &PolicyFile) -> Result<(), Diagnostic> {
    let version = &file.version;
    if version.value != VERSION {
        let message = format!(
            "policy version {} is unknown to this release",
            version.value
        );
        return Err(Diagnostic::new(message, "write \"version: 1\"").at(version.referenced));
    }
    if file.sources.value.0.is_empty() {
        return Err(Diagnostic::new("the policy has no source", SHAPE).at(file.sources.referenced));
    }
    if let Some(signers) = &file.signers
        && signers.value.is_empty()
    {
        let hint = "write [serving], [client] or [serving, client]";
        return Err(Diagnostic::new("signers is empty", hint).at(signers.referenced));
    }
    Ok(())
}

fn check_bootstrappers(policy: &Policy) -> Result<(), Diagnostic> {
    let Bootstrappers { groups, users } = &policy.bootstrappers;
    for name in groups.iter().chain(users) {
        refuse_token("bootstrappers", name)?;
    }
    Ok(())
}

/// The key that a source stands under.
#[derive(Clone, Copy, PartialEq, strum::AsRefStr)]
#[strum(serialize_all = "lowercase")]
enum Section {
    Sources,
    Enrich,
}

fn read_source(
    name: &Spanned<String>,
    kind: &SourceKind,
    section: Section,
    earlier: &[SourceSpec],
    folder: &Path,
    tree: &Value,
) -> Result<SourceSpec, Diagnostic> {
    let place = name.referenced;
    let name = &name.value;
    let is_taken = earlier.iter().any(|other| other.name == *name);
    check_name("source", name, is_taken).map_err(|fault| fault.at(place))?;

    let enriches = section == Section::Enrich;
    let mut kind = kind.clone();
    let capabilities = kind.prepare(folder, enriches).map_err(|bad| {
        Diagnostic::new(format!("source {name} {}", bad.problem), bad.hint).at(place)
    })?;
    let written = tree.get(section.as_ref()).and_then(|all| all.get(name));
    Ok(SourceSpec {
        id: SourceId(earlier.len()),
        name: name.clone(),
        enriches,
        capabilities,
        kind,
        written: written.cloned().unwrap_or_default(),
    })
}

fn read_rules(
    unchecked: Vec<Spanned<Rule>>,
    sources: &[SourceSpec],
    tree: &Value,
) -> Result<Vec<Arc<Rule>>, Diagnostic> {
    let mut rules = Vec::new();
    for (rule, written) in unchecked.into_iter().zip(items_at(tree, "/rules")) {
        check_rule(&rule, &rules, sources)?;
        let mut rule = rule.value;
        rule.spells_out_hostname = written.get("nodeNames").is_some()
            && rule.node_names.iter().any(Template::has_hostname);
        rules.push(Arc::new(rule));
    }
    if rules.is_empty() {
        rules.push(Arc::new(Rule::catch_all()));
    }
    Ok(rules)
}
