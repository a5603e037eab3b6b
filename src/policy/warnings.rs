//! What a policy allows but probably does not mean. A stored policy must keep loading, so none is an error.

use serde_json::Value;

use super::{Bootstrappers, NodeRule, Policy, Rule, Signer, SourceSpec};
use crate::model::{items_at, kubelet_may_set};
use crate::text::{Quoted, printable};

/// `written` is the policy's file.
pub(super) fn of(policy: &Policy, written: &Value) -> Vec<String> {
    let mut warnings = Vec::new();
    blanks("", written, &mut warnings);
    wide_grants(policy, &mut warnings);
    useless(policy, &mut warnings);
    idle_attestation(policy, written, &mut warnings);
    warnings
}

/// A value that a templating tool left blank lifts the restriction that its key stands for.
fn blanks(path: &str, value: &Value, warnings: &mut Vec<String>) {
    match value {
        Value::Object(map) => {
            // An empty label is a label.
            let entries = map
                .iter()
                .filter(|(_, value)| !(path.ends_with(".labels") && *value == ""));
            entries.for_each(|(key, value)| blanks(&format!("{path}.{key}"), value, warnings));
        }
        Value::Array(items) => (0..)
            .zip(items)
            .for_each(|(n, item): (usize, _)| blanks(&format!("{path}[{n}]"), item, warnings)),
        Value::String(text) if !text.trim().is_empty() => {}
        Value::Null if path == ".ledger" => {
            warnings.push("ledger is blank, and so on; write `ledger: false` to turn it off".into())
        }
        Value::Null | Value::String(_) => {
            let path = printable(path.trim_start_matches('.'));
            warnings.push(format!(
                "{path} is blank, and so may restrict nothing; give it a value, or remove it"
            ));
        }
        Value::Bool(_) | Value::Number(_) => {}
    }
}

fn idle_attestation(policy: &Policy, written: &Value, warnings: &mut Vec<String>) {
    for (rule, written) in policy.rules.iter().zip(items_at(written, "/rules")) {
        let is_meant = written.pointer("/client/attestation").is_some()
            || written.pointer("/client/rejoinAttested") == Some(&Value::Bool(true));
        let fault = match rule.client.needs_proof() {
            false if is_meant => "lists no method in client.attestation, so it asks for no proof",
            true if !policy.signers.contains(&Signer::Client) => {
                "has client.attestation, which does nothing until client is among the signers"
            }
            _ => continue,
        };
        warnings.push(format!("rule {} {fault}", rule.name));
    }
}

fn wide_grants(policy: &Policy, warnings: &mut Vec<String>) {
    for group in policy
        .bootstrappers
        .groups
        .iter()
        .filter(|group| Bootstrappers::is_everyones(group))
    {
        warnings.push(format!(
            "bootstrappers.groups has {}, so any user or pod in it can claim a machine",
            Quoted(group)
        ));
    }
    let takes_reports = policy.sources.iter().any(SourceSpec::is_self_reported);
    for Rule { name, serving, .. } in policy.rules.iter().map(|rule| &**rule) {
        let is_bounded = !serving.within_networks.is_empty()
            && !serving.within_networks.iter().any(|n| n.is_vast());
        for (key, networks) in [
            ("extraNetworks", &serving.extra_networks),
            ("sharedAddresses", &serving.shared_addresses),
        ] {
            warnings.extend(networks.iter().filter(|network| network.is_vast() && !is_bounded).map(|network| {
                format!("rule {name} has {network} in {key}, so its machines can serve as almost any host; narrow it")
            }));
        }
        // No cluster has a name like this one.
        let open = serving
            .within_names
            .iter()
            .filter(|pattern| takes_reports && pattern.matches("any.host.invalid"));
        warnings.extend(open.map(|pattern| {
            format!(
                "rule {name} has {} in withinNames, so a Node gets any name that it reports; narrow it",
                Quoted(pattern.as_str())
            )
        }));
    }
}

/// Settings that cannot have the effect that they seem to.
fn useless(
    Policy {
        sources,
        rules,
        join,
        ..
    }: &Policy,
    warnings: &mut Vec<String>,
) {
    let mut from_catch_all = rules.iter().skip_while(|rule| !rule.selects.is_catch_all());
    match from_catch_all.next() {
        None => warnings
            .push("no rule is a catch-all, so a machine that fits none gets no certificate".into()),
        Some(all) => warnings.extend(from_catch_all.map(|rule| {
            format!(
                "rule {} is never used, because rule {} before it fits every machine",
                rule.name, all.name
            )
        })),
    }
    for rule in rules
        .iter()
        .filter(|rule| rule.serving.verify_dns && rule.serving.extra_networks.is_empty())
    {
        warnings.push(format!(
            "verifyDNS does nothing in rule {}, which has no extraNetworks",
            rule.name
        ));
    }
    let joins = join.wait_for_serving_certificate
        || rules.iter().any(|rule| rule.node != NodeRule::default());
    for rule in rules
        .iter()
        .filter(|rule| joins && strands_nodes(rule, sources))
    {
        warnings.push(format!(
            "rule {} names nodes only by {{nodeRef}}, which joining does not count, so its Nodes get nothing from \
             it and can stay behind the join taint; add a template such as {{name}} to nodeNames",
            rule.name
        ));
    }
    for source in sources {
        if let Some(selector) = &source.capabilities.nodes {
            warnings.extend(
                selector
                    .keys()
                    .filter(|key| kubelet_may_set(key))
                    .map(|key| {
                        format!(
                            "source {} selects by label {key}, which any kubelet can give itself",
                            source.name
                        )
                    }),
            );
        }
    }
    if sources
        .iter()
        .all(|source| source.enriches || source.is_self_reported())
    {
        warnings.extend(sources.iter().filter(|source| source.capabilities.joins_by_address).map(|source| {
            format!("source {} enriches nothing: joinBy finds a machine only by an address that an inventory lists", source.name)
        }));
    }
}

/// Whether the rule is for inventories' machines, and names them only as joining cannot.
fn strands_nodes(rule: &Rule, sources: &[SourceSpec]) -> bool {
    let feeds = |source: &&SourceSpec| {
        rule.selects
            .source
            .as_ref()
            .is_none_or(|name| name.value == source.name)
    };
    rule.node_names
        .iter()
        .all(|template| template.follows_node_ref())
        && sources
            .iter()
            .filter(feeds)
            .any(|source| !source.enriches && !source.is_self_reported())
}
