//! What a policy allows but probably does not mean.

use super::{Bootstrappers, NodeRule, Policy, Rule, Signer, SourceSpec, Template};
use crate::model::{Network, kubelet_may_set};
use crate::text::Quoted;

/// No cluster has a name like this, so a pattern that matches it matches nearly anything.
const FOREIGN_NAME: &str = "any.host.invalid";

pub(super) fn of(policy: &Policy) -> Vec<String> {
    let mut warnings = Vec::new();
    open_bootstrap(policy, &mut warnings);
    for rule in &policy.rules {
        vast_networks(rule, &mut warnings);
        open_names(policy, rule, &mut warnings);
    }
    rule_order(policy, &mut warnings);
    idle_verify_dns(policy, &mut warnings);
    stranded_nodes(policy, &mut warnings);
    forgeable_selectors(policy, &mut warnings);
    idle_join_by(policy, &mut warnings);
    idle_attestation(policy, &mut warnings);
    warnings
}

fn open_bootstrap(policy: &Policy, warnings: &mut Vec<String>) {
    for group in &policy.bootstrappers.groups {
        if Bootstrappers::is_everyones(group) {
            warnings.push(format!(
                "bootstrappers.groups has {}, so any user or pod in it can claim a machine",
                Quoted(group)
            ));
        }
    }
}

fn vast_networks(rule: &Rule, warnings: &mut Vec<String>) {
    let bounds = &rule.serving.within_networks;
    if !bounds.is_empty() && !bounds.iter().any(Network::is_vast) {
        return;
    }
    for (key, networks) in [
        ("extraNetworks", &rule.serving.extra_networks),
        ("sharedAddresses", &rule.serving.shared_addresses),
    ] {
        for network in networks.iter().filter(|network| network.is_vast()) {
            warnings.push(format!(
                "rule {} has {network} in {key}, so its machines can serve as almost any host; \
                 narrow it",
                rule.name
            ));
        }
    }
}

fn open_names(policy: &Policy, rule: &Rule, warnings: &mut Vec<String>) {
    if !policy.sources.iter().any(SourceSpec::is_self_reported) {
        return;
    }
    for pattern in &rule.serving.within_names {
        if pattern.matches(FOREIGN_NAME) {
            warnings.push(format!(
                "rule {} has {} in withinNames, so a Node gets any name that it reports; narrow it",
                rule.name,
                Quoted(pattern.as_str())
            ));
        }
    }
}

fn rule_order(policy: &Policy, warnings: &mut Vec<String>) {
    let mut rules = policy.rules.iter();
    let Some(catch_all) = rules.find(|rule| rule.selects.is_catch_all()) else {
        warnings
            .push("no rule is a catch-all, so a machine that fits none gets no certificate".into());
        return;
    };
    for later in rules {
        warnings.push(format!(
            "rule {} is never used, because rule {} before it fits every machine",
            later.name, catch_all.name
        ));
    }
}

fn idle_verify_dns(policy: &Policy, warnings: &mut Vec<String>) {
    for rule in &policy.rules {
        if rule.serving.verify_dns && rule.serving.extra_networks.is_empty() {
            warnings.push(format!(
                "verifyDNS does nothing in rule {}, which has no extraNetworks",
                rule.name
            ));
        }
    }
}

fn stranded_nodes(policy: &Policy, warnings: &mut Vec<String>) {
    let sets_nodes = policy
        .rules
        .iter()
        .any(|rule| rule.node != NodeRule::default());
    if !sets_nodes && !policy.join.wait_for_serving_certificate {
        return;
    }
    for rule in &policy.rules {
        let only_by_node_ref = rule.node_names.iter().all(Template::follows_node_ref);
        if only_by_node_ref && can_match_inventory(rule, &policy.sources) {
            warnings.push(format!(
                "rule {} names nodes only by {{nodeRef}}, which joining does not count, so its \
                 Nodes get nothing from it and can stay behind the join taint; add a template such \
                 as {{name}} to nodeNames",
                rule.name
            ));
        }
    }
}

/// Whether the rule can fit a machine that is more than a Node.
fn can_match_inventory(rule: &Rule, sources: &[SourceSpec]) -> bool {
    let wanted = rule.selects.source.as_ref();
    sources.iter().any(|source| {
        is_inventory(source) && wanted.is_none_or(|wanted| wanted.value == source.name)
    })
}

fn is_inventory(source: &SourceSpec) -> bool {
    !source.enriches && !source.is_self_reported()
}

fn forgeable_selectors(policy: &Policy, warnings: &mut Vec<String>) {
    for source in &policy.sources {
        let Some(selector) = &source.capabilities.nodes else {
            continue;
        };
        for key in selector.keys().filter(|key| kubelet_may_set(key)) {
            warnings.push(format!(
                "source {} selects by label {key}, which any kubelet can give itself",
                source.name
            ));
        }
    }
}

fn idle_join_by(policy: &Policy, warnings: &mut Vec<String>) {
    if policy.sources.iter().any(is_inventory) {
        return;
    }
    for source in &policy.sources {
        if source.capabilities.joins_by_address {
            warnings.push(format!(
                "source {} enriches nothing: joinBy finds a machine only by an address that an \
                 inventory lists",
                source.name
            ));
        }
    }
}

fn idle_attestation(policy: &Policy, warnings: &mut Vec<String>) {
    for rule in &policy.rules {
        let name = &rule.name;
        let needs_proof = rule.client.needs_proof();
        if rule.client.rejoin_attested && !needs_proof {
            warnings.push(format!(
                "rule {name} lists no method in client.attestation, so it asks for no proof"
            ));
        }
        if rule.client.rejoin_attested && needs_proof && !rule.client.takes_keys() {
            warnings.push(format!(
                "rejoinAttested does nothing in rule {name}: only a TPM or a host key lets a machine rejoin"
            ));
        }
        if needs_proof && !policy.signers.contains(&Signer::Client) {
            warnings.push(format!(
                "rule {name} has client.attestation, which does nothing until client is among the \
                 signers"
            ));
        }
    }
}
