//! The labels that a rule gives one machine's Node.

use std::collections::BTreeMap;

use super::{Entry, Inventory};
use crate::model::{LabelKey, LabelValue};
use crate::policy::{Policy, Rule, fill_label};
use crate::text::{Quoted, count};

#[derive(Default)]
pub(crate) struct NodeLabels {
    pub given: BTreeMap<LabelKey, LabelValue>,
    /// The templates that give no valid value, each with the reason.
    pub left_out: Vec<(LabelKey, String)>,
}

impl Entry {
    pub(crate) fn node_labels(&self, policy: &Policy, rule: &Rule) -> NodeLabels {
        let trusts_name = policy
            .sources
            .get(self.source())
            .is_some_and(|source| !source.capabilities.names_itself);
        let mut labels = NodeLabels::default();
        for (key, value) in &rule.node.labels {
            match fill_label(value, &self.machine, trusts_name) {
                Ok(value) => _ = labels.given.insert(key.clone(), value),
                Err(why) => labels.left_out.push((key.clone(), why)),
            }
        }
        labels
    }
}

impl Inventory {
    /// A line for each label of a rule that some machines go without.
    pub(super) fn labels_left_out(&self) -> Vec<String> {
        let mut found = BTreeMap::new();
        for entry in self.fleet.entries() {
            let Some(rule) = entry
                .rule
                .as_ref()
                .filter(|rule| rule.node.labels.values().any(LabelValue::is_template))
            else {
                continue;
            };
            for (key, why) in entry.node_labels(&self.policy, rule).left_out {
                found
                    .entry((&rule.name, key))
                    .or_insert((0, &entry.machine.name, why))
                    .0 += 1;
            }
        }
        let lines = found
            .into_iter()
            .map(|((rule, key), (machines, first, why))| {
                format!(
                    "rule {rule} leaves the label {key} off {}, such as {}: {why}",
                    count(machines, "machine"),
                    Quoted(first)
                )
            });
        lines.collect()
    }
}
