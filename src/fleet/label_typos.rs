//! Labels that miss a rule by their spelling alone, as when a spreadsheet capitalises its header.

use super::{Entry, Inventory};
use crate::text::Quoted;

impl Inventory {
    /// The policy's warnings, and those that need its machines.
    pub(crate) fn warnings(&self) -> Vec<String> {
        [
            self.policy.warnings.clone(),
            self.label_typos(),
            self.labels_left_out(),
            Vec::from_iter(self.fleet.shortfall().into_iter().chain(self.keyless())),
        ]
        .concat()
    }

    /// A line for each label in a rule's `match` that some machine has only in another case or with spaces.
    pub(crate) fn label_typos(&self) -> Vec<String> {
        let alike = |a: &str, b: &str| a.trim().eq_ignore_ascii_case(b.trim());
        let wanted = self
            .policy
            .rules
            .iter()
            .flat_map(|rule| rule.selects.labels.iter().map(move |l| (rule, l)));
        let typos = wanted.filter_map(|(rule, (key, value))| {
            let typo = |Entry { machine, .. }: &Entry| {
                let (near_key, near_value) =
                    machine.labels.iter().find(|(k, v)| alike(k, key) && alike(v, value))?;
                (machine.labels.get(key) != Some(value.as_str())).then(|| {
                    format!(
                        "rule {} matches the label {}, but machine {} has {}; labels compare exactly",
                        rule.name,
                        Quoted(format!("{key}={value}")),
                        Quoted(&machine.name),
                        Quoted(format!("{near_key}={near_value}"))
                    )
                })
            };
            self.fleet.entries().iter().find_map(typo)
        });
        typos.collect()
    }
}
