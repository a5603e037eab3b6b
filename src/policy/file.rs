//! The policy as it is written.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde_json::Value;
use serde_saphyr::Spanned;

use super::validate::{check_blanks, check_rule, check_source};
use super::*;
use crate::model::items_at;
use crate::text::{Diagnostic, parse_yaml};

const SHAPE: &str = "a policy needs \"version: 1\" and \"sources: {NAME: {file: {path: machines.yaml}}}\"; \
                     `csr-warden schema` prints every key";

/// A csr-warden policy.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(title = "csr-warden policy")]
#[schemars(bound = "K: JsonSchema")]
#[serde(bound = "K: Deserialize<'de>")]
struct PolicyFile<K> {
    /// The format's version.
    #[schemars(with = "u8", extend("const" = 1))]
    version: Spanned<u64>,
    /// Where machines come from, by a name of your choice.
    #[schemars(with = "BTreeMap<String, K>", extend("minProperties" = 1))]
    sources: Spanned<Sources<K>>,
    /// Sources that add names and addresses to machines, and never create one.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, K>")]
    enrich: Sources<K>,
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
    /// Record every certificate in NodeIdentity objects; `false` turns that off. Default: on.
    ledger: Option<LedgerKey>,
    /// The first whose `match` fits a machine is that machine's rule. Default: one that fits all.
    #[schemars(with = "Option<Vec<Rule>>")]
    rules: Option<Vec<Spanned<Rule>>>,
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
enum LedgerKey {
    Switch(bool),
    Settings(LedgerSettings),
}

/// By hand, since an untagged enum would hide what is wrong with a setting.
impl<'de> Deserialize<'de> for LedgerKey {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LedgerKeyVisitor)
    }
}

struct LedgerKeyVisitor;

impl<'de> Visitor<'de> for LedgerKeyVisitor {
    type Value = LedgerKey;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("false, or a map with retention and maxNodes")
    }

    fn visit_bool<E>(self, is_on: bool) -> Result<LedgerKey, E> {
        Ok(LedgerKey::Switch(is_on))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<LedgerKey, A::Error> {
        LedgerSettings::deserialize(MapAccessDeserializer::new(map)).map(LedgerKey::Settings)
    }
}

/// A map that keeps its order, since the earlier source names a machine.
struct Sources<K>(Vec<(Spanned<String>, K)>);

impl<K> Default for Sources<K> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, K: Deserialize<'de>> Deserialize<'de> for Sources<K> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de, K: Deserialize<'de>> Visitor<'de> for Sources<K> {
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

/// The JSON Schema of a policy file whose kinds of source are `K`.
pub(crate) fn schema_of<K: JsonSchema>() -> serde_json::Value {
    schemars::schema_for!(PolicyFile<K>).to_value()
}

impl Policy {
    /// Reads a policy whose kinds of source are `K`. Its relative paths start at `folder`.
    pub(crate) fn read<K>(text: &str, folder: &Path) -> Result<Self, Diagnostic>
    where
        K: Settings + DeserializeOwned,
    {
        let tree: Value = parse_yaml(text, SHAPE)?;
        size_limits::check(&tree)?;
        let file: PolicyFile<K> = parse_yaml(text, SHAPE)?;
        if file.version.value != 1 {
            let message = format!(
                "policy version {} is unknown to this release",
                file.version.value
            );
            return Err(
                Diagnostic::new(message, "write \"version: 1\"").at(file.version.referenced)
            );
        }
        if file.sources.value.0.is_empty() {
            return Err(
                Diagnostic::new("the policy has no source", SHAPE).at(file.sources.referenced)
            );
        }
        if let Some(signers) = file
            .signers
            .as_ref()
            .filter(|signers| signers.value.is_empty())
        {
            let hint = "write [serving], [client] or [serving, client]";
            return Err(Diagnostic::new("signers is empty", hint).at(signers.referenced));
        }

        let mut sources: Vec<SourceSpec> = Vec::new();
        for (entries, enriches) in [(file.sources.value, false), (file.enrich, true)] {
            for (name, kind) in entries.0 {
                let source = check_source(name.value, kind, enriches, folder, &sources, &tree);
                sources.push(source.map_err(|fault| fault.at(name.referenced))?);
            }
        }
        let mut rules: Vec<Arc<Rule>> = Vec::new();
        for (rule, written) in file
            .rules
            .into_iter()
            .flatten()
            .zip(items_at(&tree, "/rules"))
        {
            check_rule(&rule, &rules, &sources)?;
            check_blanks(&rule, written)?;
            rules.push(Arc::new(rule.value));
        }
        if rules.is_empty() {
            rules.push(Arc::new(Rule::catch_all()));
        }

        let or =
            |span: Option<Span>, seconds| span.map_or(Duration::from_secs(seconds), |span| span.0);
        let policy = Self {
            warnings: Vec::new(),
            signers: file
                .signers
                .map_or_else(|| vec![Signer::Serving], |signers| signers.value),
            grace: or(file.grace, 5 * 60),
            on_refusal: file.on_refusal,
            foreign_requesters: file.foreign_requesters,
            max_lifetime: or(file.max_lifetime, 367 * 24 * 60 * 60),
            max_stale: or(file.max_stale, 60 * 60),
            bootstrappers: file.bootstrappers,
            reserved: file.reserved,
            dns: file.dns,
            join: file.join,
            ledger: match file.ledger {
                Some(LedgerKey::Switch(false)) => None,
                Some(LedgerKey::Switch(true)) | None => Some(LedgerSettings::default()),
                Some(LedgerKey::Settings(settings)) => Some(settings),
            },
            sources,
            rules,
        };
        Ok(Self {
            warnings: warnings::of(&policy, &tree),
            ..policy
        })
    }
}
