//! The labels that a rule gives one machine's Node.

use std::collections::BTreeMap;

use super::Entry;
use crate::model::{LabelKey, LabelValue};
use crate::policy::{Policy, Rule, fill_label};

#[derive(Default)]
pub(crate) struct NodeLabels {
    pub given: BTreeMap<LabelKey, LabelValue>,
    /// The templates that give no valid value, each with the reason.
    pub left_out: Vec<(LabelKey, String)>,
}

impl Entry {
    pub(crate) fn node_labels(&self, policy: &Policy, rule: &Rule) -> NodeLabels {
        let trusts_name = policy
            .source(self.source_id())
            .is_some_and(|source| !source.capabilities.names_itself);
        let mut labels = NodeLabels::default();
        for (key, template) in &rule.node.labels {
            match fill_label(template, &self.machine, trusts_name) {
                Ok(value) => {
                    labels.given.insert(key.clone(), value);
                }
                Err(why) => labels.left_out.push((key.clone(), why.to_string())),
            }
        }
        labels
    }
}
