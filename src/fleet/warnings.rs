//! What is allowed but probably not meant, and shows only once a policy meets its machines.

use std::collections::BTreeMap;

use super::{Entry, Fleet, Inventory};
use crate::model::LabelValue;
use crate::policy::{Rule, TooManyNames};
use crate::text::{Quoted, count, quoted};

/// The machines of one rule that go without one label.
struct LeftOut<'a> {
    machines: usize,
    first_machine: &'a str,
    first_reason: String,
}

impl Inventory {
    /// The policy's warnings, and those that need its machines.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let mut warnings = self.policy.warnings.clone();
        warnings.extend(self.label_typos());
        warnings.extend(self.labels_left_out());
        warnings.extend(self.fleet.shortfall());
        warnings.extend(self.keyless());
        warnings
    }

    /// A line for each label in a rule's `match` that some machine has only in another case or with
    /// spaces, as when a spreadsheet capitalises its header.
    fn label_typos(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for rule in &self.policy.rules {
            for (key, value) in &rule.selects.labels {
                let mut entries = self.fleet.entries().iter();
                lines.extend(entries.find_map(|entry| label_typo(rule, key, value, entry)));
            }
        }
        lines
    }

    /// A line for each label of a rule that some machines go without.
    fn labels_left_out(&self) -> Vec<String> {
        let mut by_label = BTreeMap::new();
        for entry in self.fleet.entries() {
            let Some(rule) = &entry.rule else {
                continue;
            };
            if !rule.node.labels.values().any(LabelValue::is_template) {
                continue;
            }
            for (key, reason) in entry.node_labels(&self.policy, rule).left_out {
                let left_out = by_label.entry((&rule.name, key)).or_insert(LeftOut {
                    machines: 0,
                    first_machine: &entry.machine.name,
                    first_reason: reason,
                });
                left_out.machines += 1;
            }
        }
        let mut lines = Vec::new();
        for ((rule, key), left_out) in by_label {
            lines.push(format!(
                "rule {rule} leaves the label {key} off {}, such as {}: {}",
                count(left_out.machines, "machine"),
                Quoted(left_out.first_machine),
                left_out.first_reason
            ));
        }
        lines
    }

    /// A line about the machines that must prove themselves and cannot, once every source of keys
    /// has answered.
    fn keyless(&self) -> Option<String> {
        let may_lack_keys = self
            .source_health()
            .any(|(source, health)| source.capabilities.has_keys && !health.is_up());
        if may_lack_keys {
            return None;
        }
        let keyless = self.fleet.entries().iter().filter(|e| is_keyless(e));
        let names = quoted(keyless.map(|entry| &entry.machine.name), "or");
        if names.is_empty() {
            return None;
        }
        Some(format!(
            "client.attestation asks for a key, but none is listed for {names}; a machine without \
             one cannot join"
        ))
    }
}

impl Fleet {
    /// Which machines the fleet's limit has cut short, in a sentence.
    pub(crate) fn shortfall(&self) -> Option<String> {
        let cut_short = self
            .entries()
            .iter()
            .filter(|entry| !entry.unexpanded.is_empty() && entry.overflow.is_none());
        let names = quoted(cut_short.map(|entry| &entry.machine.name), "and");
        if names.is_empty() {
            return None;
        }
        Some(format!(
            "{}, so only the first of their node names work for {names}; use fewer templates or \
             placeholders",
            TooManyNames::ForFleet
        ))
    }
}

fn label_typo(rule: &Rule, key: &str, value: &str, entry: &Entry) -> Option<String> {
    let labels = &entry.machine.labels;
    if labels.get(key) == Some(value) {
        return None;
    }
    let alike = |a: &str, b: &str| a.trim().eq_ignore_ascii_case(b.trim());
    let (near_key, near_value) = labels
        .iter()
        .find(|(near_key, near_value)| alike(near_key, key) && alike(near_value, value))?;
    Some(format!(
        "rule {} matches the label {}, but machine {} has {}; labels compare exactly",
        rule.name,
        Quoted(format!("{key}={value}")),
        Quoted(&entry.machine.name),
        Quoted(format!("{near_key}={near_value}"))
    ))
}

/// Whether its rule takes only keys, and it has no key for any of the rule's methods.
fn is_keyless(entry: &Entry) -> bool {
    let Some(rule) = &entry.rule else {
        return false;
    };
    let methods = &rule.client.attestation;
    rule.client.needs_proof()
        && rule.client.callback.is_none()
        && !entry.self_reported
        && !entry.keys().any(|key| methods.contains(&key.method()))
}
