//! The policy as it is written, and the checks that span more than one value.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{MapAccess, Visitor};
use serde_saphyr::Spanned;

use super::*;
use crate::document::{Diagnostic, parse_yaml};
use crate::join::RECORD_PREFIX;
use crate::names::{JOIN_TAINT_KEY, is_node_name, kubelet_may_set};
use crate::text::{Quoted, list};

const SHAPE: &str = "a policy needs \"version: 1\" and \"sources: {NAME: {file: {path: machines.yaml}}}\"; \
                     `csr-warden schema` prints every key";

/// A csr-warden policy.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(title = "csr-warden policy")]
struct PolicyFile {
    /// The format's version.
    #[schemars(with = "u8", extend("const" = 1))]
    version: Spanned<u64>,
    /// Where machines come from, by a name of your choice.
    #[schemars(with = "BTreeMap<String, SourceKind>", extend("minProperties" = 1))]
    sources: Spanned<Sources>,
    /// Sources that add names and addresses to machines, and never create one.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, SourceKind>")]
    enrich: Sources,
    /// The kubelet signers to decide for. Default: serving.
    #[schemars(with = "Option<Vec<Signer>>")]
    signers: Option<Spanned<Vec<Signer>>>,
    /// How long after its creation a CSR waits for evidence. Default: 5m.
    grace: Option<Span>,
    /// Default: deny.
    #[serde(default)]
    on_refusal: OnRefusal,
    /// What to do when a requester is neither a node nor a bootstrapper. Default: ignore.
    #[serde(default)]
    foreign_requesters: ForeignRequesters,
    /// The bound on spec.expirationSeconds. Default: 367d.
    max_lifetime: Option<Span>,
    /// How long a failing source's last good answer is used. Default: 1h.
    max_stale: Option<Span>,
    #[serde(default)]
    bootstrappers: Bootstrappers,
    #[serde(default)]
    reserved: Reserved,
    #[serde(default)]
    dns: DnsSettings,
    #[serde(default)]
    join: JoinSettings,
    /// The first whose `match` fits a machine is that machine's rule. Default: one that fits all.
    #[schemars(with = "Option<Vec<Rule>>")]
    rules: Option<Vec<Spanned<Rule>>>,
}

/// A map that keeps its order, since the earlier source names a machine.
#[derive(Default)]
struct Sources(Vec<(Spanned<String>, SourceKind)>);

impl<'de> Deserialize<'de> for Sources {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Sources {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a map from each source's name to its kind")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

/// The JSON Schema of a policy file.
pub fn schema() -> serde_json::Value {
    schemars::schema_for!(PolicyFile).to_value()
}

impl Policy {
    /// Reads a policy. Its relative paths start at `folder`.
    pub fn parse(text: &str, folder: &Path) -> Result<Self, Diagnostic> {
        let file: PolicyFile = parse_yaml(text, SHAPE)?;
        if file.version.value != 1 {
            let message = format!("policy version {} is unknown to this release", file.version.value);
            return Err(Diagnostic::new(message, "write \"version: 1\"").at(file.version.referenced));
        }
        if file.sources.value.0.is_empty() {
            return Err(Diagnostic::new("the policy has no source", SHAPE).at(file.sources.referenced));
        }
        if let Some(signers) = file.signers.as_ref().filter(|signers| signers.value.is_empty()) {
            let hint = "write [serving], [client] or [serving, client]";
            return Err(Diagnostic::new("signers is empty", hint).at(signers.referenced));
        }

        let mut sources: Vec<Source> = Vec::new();
        for (entries, enriches) in [(file.sources.value, false), (file.enrich, true)] {
            for (name, mut kind) in entries.0 {
                kind.anchor(folder);
                let source = Source { name: name.value, kind, enriches };
                check_source(&source, &sources).map_err(|fault| fault.at(name.referenced))?;
                sources.push(source);
            }
        }
        let mut rules: Vec<Arc<Rule>> = Vec::new();
        for rule in file.rules.unwrap_or_default() {
            check_rule(&rule, &rules, &sources)?;
            rules.push(Arc::new(rule.value));
        }
        if rules.is_empty() {
            rules.push(Arc::new(Rule::catch_all()));
        }

        let or = |span: Option<Span>, seconds| span.map_or(Duration::from_secs(seconds), |span| span.0);
        Ok(Self {
            warnings: warnings(&sources, &rules),
            signers: file.signers.map_or_else(|| vec![Signer::Serving], |signers| signers.value),
            grace: or(file.grace, 5 * 60),
            on_refusal: file.on_refusal,
            foreign_requesters: file.foreign_requesters,
            max_lifetime: or(file.max_lifetime, 367 * 24 * 60 * 60),
            max_stale: or(file.max_stale, 60 * 60),
            bootstrappers: file.bootstrappers,
            reserved: file.reserved,
            dns: file.dns,
            join: file.join,
            sources,
            rules,
        })
    }
}

/// Names stand unquoted in messages and metrics.
fn check_name(what: &str, name: &str, taken: bool) -> Result<(), Diagnostic> {
    if !(1..=63).contains(&name.len()) || crate::text::printable(name) != name {
        let message = format!("{} cannot be a {what}'s name", Quoted(name));
        return Err(Diagnostic::new(message, "use 1 to 63 printable characters"));
    }
    if taken {
        return Err(Diagnostic::new(format!("two {what}s are named {}", Quoted(name)), "rename one"));
    }
    Ok(())
}

fn check_source(source: &Source, earlier: &[Source]) -> Result<(), Diagnostic> {
    use SourceKind::*;

    check_name("source", &source.name, earlier.iter().any(|other| other.name == source.name))?;
    let fault = |what: &str, hint: &str| Err(Diagnostic::new(format!("source {} {what}", source.name), hint));
    let (namespace, interval) = match &source.kind {
        ClusterApi(s) if !is_node_name(&s.cluster) => {
            return fault("has no valid cluster", "set cluster to the name of the Cluster object");
        }
        Ec2(s) if s.filters.is_empty() || s.filters.values().any(Vec::is_empty) => {
            let hint = "select this cluster's instances, as in {\"tag:eks:cluster-name\": [prod]}";
            return fault("needs filters, each with a value, or any instance could be a node", hint);
        }
        Netbird(s) if !source.enriches && s.groups.is_empty() => {
            let hint = "list the groups that hold this cluster's machines, or move it under enrich";
            return fault("needs groups, or any peer could be a node", hint);
        }
        Netbird(s) if !source.enriches && s.join_by == JoinBy::ConnectionIp => {
            return fault("has joinBy, which only works under enrich", "move it there, or remove joinBy");
        }
        Resource(s)
            if !s.api_version.split('/').all(is_node_name) || s.api_version.matches('/').count() > 1 =>
        {
            return fault("has no valid apiVersion", "write it like example.com/v1");
        }
        Resource(s) if s.api_version == "v1" && matches!(s.kind.as_str(), "Node" | "Secret") => {
            return fault(
                "cannot read Nodes or Secrets",
                "for Nodes use the kind nodes, which trusts them less",
            );
        }
        ClusterApi(s) => (&s.namespace, None),
        Openshift(s) | Metal3(s) | HetznerBareMetal(s) | Karpenter(s) => (&s.namespace, None),
        Resource(s) => (&s.namespace, None),
        Hetzner(s) => (&None, s.interval),
        Ec2(s) => (&None, s.interval),
        Netbird(s) => (&None, s.interval),
        File(_) | Nodes(_) => (&None, None),
    };
    if namespace.as_deref().is_some_and(|namespace| !is_node_name(namespace)) {
        return fault("has no valid namespace", "name one namespace, or leave the key out for all");
    }
    if interval.is_some_and(|interval| interval.0 < Duration::from_millis(100)) {
        return fault("has an interval under 100ms", "lengthen it, or leave the key out");
    }
    Ok(())
}

fn check_rule(rule: &Spanned<Rule>, earlier: &[Arc<Rule>], sources: &[Source]) -> Result<(), Diagnostic> {
    let Rule { name, selects, node_names, node, .. } = &rule.value;
    let fault = |what: String, hint: &str| Diagnostic::new(format!("rule {name} {what}"), hint);
    check_name("rule", name, earlier.iter().any(|other| other.name == *name))
        .map_err(|fault| fault.at(rule.referenced))?;
    let known = || sources.iter().filter(|source| !source.enriches).map(|source| &source.name);
    if let Some(wanted) = selects.source.as_ref().filter(|wanted| !known().any(|name| *name == wanted.value))
    {
        let what = format!("matches source {}, which is not under sources", Quoted(&wanted.value));
        return Err(fault(what, &format!("use {}", list(known(), "or"))).at(wanted.referenced));
    }
    if node_names.is_empty() {
        let hint = "list a template, or leave nodeNames out for [\"{name}\", \"{hostname}\"]";
        return Err(fault("has no nodeNames".into(), hint).at(rule.referenced));
    }
    if let Some(key) = node.labels.keys().find(|key| key.as_str().starts_with(RECORD_PREFIX)) {
        let hint = "use another prefix: csr-warden records what it owns under that one";
        return Err(fault(format!("sets the label {key}"), hint).at(rule.referenced));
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

fn warnings(sources: &[Source], rules: &[Arc<Rule>]) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut from_catch_all = rules.iter().skip_while(|rule| !rule.selects.is_catch_all());
    match from_catch_all.next() {
        None => {
            warnings.push("no rule is a catch-all, so a machine that fits none gets no certificate".into())
        }
        Some(all) => warnings.extend(from_catch_all.map(|rule| {
            format!(
                "rule {} is never used, because rule {} before it fits every machine",
                rule.name, all.name
            )
        })),
    }
    for rule in rules.iter().filter(|rule| rule.serving.verify_dns && rule.serving.extra_networks.is_empty())
    {
        warnings.push(format!("verifyDNS does nothing in rule {}, which has no extraNetworks", rule.name));
    }
    for source in sources {
        if let SourceKind::Nodes(nodes) = &source.kind {
            warnings.extend(nodes.selector.keys().filter(|key| kubelet_may_set(key)).map(|key| {
                format!("source {} selects by label {key}, which any kubelet can give itself", source.name)
            }));
        }
    }
    warnings
}
