//! Refuses a policy that leaves open what its author would take to be shut. Each hint holds the line
//! to add, between backticks.

use serde_json::Value;

use super::source::{Fields, SourceKind};
use super::{Policy, Rule, Signer, SourceSpec};
use crate::model::items_at;
use crate::text::Diagnostic;

const WITHIN_NETWORKS: &str = "withinNetworks: [192.168.1.0/24]";

/// `written` is the policy's file.
pub(super) fn check(policy: &Policy, written: &Value) -> Result<(), Diagnostic> {
    if !policy.states_signers
        && let Some(setting) = client_setting(policy, written)
    {
        return Err(needs_signers(&setting));
    }
    if policy.signers.contains(&Signer::Client) {
        policy.sources.iter().try_for_each(check_selection)?;
    }
    if policy.signers.contains(&Signer::Serving) {
        for source in policy.sources.iter().filter(|s| s.is_self_reported()) {
            check_bounds(policy, source, written)?;
        }
    }
    Ok(())
}

/// For something that says who may join, in a policy that does not decide that.
pub(crate) fn needs_signers(setting: &str) -> Diagnostic {
    Diagnostic::new(
        format!("{setting} does nothing, because the policy has no signers and so decides no join"),
        "add `signers: [serving, client]` at the top of the policy, or signers: [serving] to leave \
         joins to Kubernetes",
    )
}

fn client_setting(policy: &Policy, written: &Value) -> Option<String> {
    for (rule, written) in policy.rules.iter().zip(items_at(written, "/rules")) {
        if let Some(Value::Object(client)) = written.get("client")
            && let Some(key) = client.keys().next()
        {
            return Some(format!("client.{key} in rule {}", rule.name));
        }
    }
    for source in &policy.sources {
        let binds_requester = match &source.kind {
            SourceKind::File(file) => file.fields.iter().any(Fields::binds_requester),
            SourceKind::Http(http) => http.fields.iter().any(Fields::binds_requester),
            SourceKind::Resource(resource) => resource.fields.binds_requester(),
            _ => false,
        };
        if binds_requester {
            return Some(format!(
                "bootstrapUser or bootstrapToken in source {}",
                source.name
            ));
        }
        if source.written.pointer("/clusterApi/tokens") == Some(&Value::Bool(true)) {
            return Some(format!("tokens in source {}", source.name));
        }
    }
    written.get("bootstrappers").map(|_| "bootstrappers".into())
}

/// A machine that is another cluster's, or none's, never gets a Node here. So a token could claim
/// it for ever.
fn check_selection(source: &SourceSpec) -> Result<(), Diagnostic> {
    let is_narrowed = match &source.kind {
        _ if source.enriches => true,
        SourceKind::Hetzner(settings) => settings.selector.is_some(),
        SourceKind::Metal3(settings) | SourceKind::HetznerBareMetal(settings) => {
            settings.namespace.is_some() || settings.selector.is_stated()
        }
        SourceKind::Resource(settings) => {
            settings.namespace.is_some() || settings.selector.is_stated()
        }
        _ => true,
    };
    if is_narrowed {
        return Ok(());
    }
    Err(Diagnostic::new(
        format!(
            "source {} selects everything, so a bootstrap token could join as any machine in it",
            source.name
        ),
        "add `selector: cluster=dog` to its settings, with a label that only this cluster's \
         machines have, or selector: \"*\" if all are this cluster's",
    ))
}

/// A kubelet can report any address, so each rule that takes its word needs a bound.
fn check_bounds(policy: &Policy, nodes: &SourceSpec, written: &Value) -> Result<(), Diagnostic> {
    for rule in &policy.rules {
        // Under `enrich`, the Nodes report for the machines of every source.
        let wanted = rule.selects.source.as_ref().filter(|_| !nodes.enriches);
        if wanted.is_some_and(|wanted| wanted.value != nodes.name) {
            continue;
        }
        if rule.serving.within_networks.is_empty() {
            return Err(needs_bound(rule, nodes, written));
        }
        let takes_all = rule.selects.is_catch_all()
            || (wanted.is_some() && rule.selects.fits_all_of_its_source());
        if takes_all {
            break;
        }
    }
    Ok(())
}

fn needs_bound(rule: &Rule, nodes: &SourceSpec, written: &Value) -> Diagnostic {
    let message = format!(
        "rule {} gives a Node of source {} any address that its kubelet reports",
        rule.name, nodes.name
    );
    let line = if written.get("rules").is_some() {
        format!("`{WITHIN_NETWORKS}` under that rule's serving")
    } else {
        format!("`rules: [{{name: default, serving: {{{WITHIN_NETWORKS}}}}}]` to the policy")
    };
    Diagnostic::new(message, format!("add {line}, with your nodes' networks"))
}
