//! The names that a limit keeps out of the index. They are matched against their templates when asked for, so they
//! contest other claims as if they were in it.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use super::claims::Claim;
use super::{Entry, Standing};
use crate::model::Machine;
use crate::policy::{Rule, Template, openings_of};

/// The end of one of a machine's lists.
#[derive(Clone, Debug)]
pub(super) struct Unexpanded {
    pub rule: Arc<Rule>,
    pub of_node_names: bool,
    /// The first template that has not given all of its names.
    pub from: usize,
    /// What fills them, and on what ground.
    pub machine: Arc<Machine>,
    pub standing: Standing,
}

impl Unexpanded {
    pub fn templates(&self) -> &[Template] {
        let all = if self.of_node_names {
            &self.rule.node_names
        } else {
            &self.rule.serving.dns_names
        };
        all.get(self.from..).unwrap_or_default()
    }

    pub fn name_standing(&self, name: &str) -> Option<Standing> {
        let giving = self
            .templates()
            .iter()
            .filter(|t| t.openings(name).next().is_some() && t.gives(&self.machine, name));
        giving
            .map(|template| {
                if self.is_common(template) {
                    Standing::Common
                } else {
                    self.standing
                }
            })
            .min()
    }

    fn is_common(&self, template: &Template) -> bool {
        !self.of_node_names && template.is_constant()
    }
}

/// By rule, list and first template.
#[derive(Debug, Default)]
pub(super) struct Rests(BTreeMap<(String, bool, usize), Alike>);

#[derive(Debug, Default)]
struct Alike {
    members: Vec<(Unexpanded, Claim)>,
    /// The members by the hash of each value that their names can open with. It grows with the inventory, and not
    /// with the number of templates.
    by_opening: BTreeSet<(u64, usize)>,
}

impl Rests {
    /// The claims are for the entry at `index`.
    pub fn add(&mut self, entry: &Entry, index: usize) {
        for rest in &entry.rests {
            let alike = self
                .0
                .entry((rest.rule.name.clone(), rest.of_node_names, rest.from))
                .or_default();
            let openings = openings_of(rest.templates(), &rest.machine);
            alike.by_opening.extend(
                openings
                    .iter()
                    .map(|value| (hash(value), alike.members.len())),
            );
            alike.members.push((
                rest.clone(),
                Claim {
                    word: entry.word(rest.standing),
                    entry: index,
                },
            ));
        }
    }

    pub fn on_name(&self, name: &str) -> Vec<&Claim> {
        self.on(name, |rest, template| !rest.is_common(template))
    }

    pub fn on_node_name(&self, name: &str, or_linked: bool) -> Vec<&Claim> {
        self.on(name, |rest, template| {
            rest.of_node_names && (or_linked || !template.follows_node_ref())
        })
    }

    fn on(&self, name: &str, counts: impl Fn(&Unexpanded, &Template) -> bool) -> Vec<&Claim> {
        let mut claims = Vec::new();
        for Alike {
            members,
            by_opening,
        } in self.0.values()
        {
            let Some((first, _)) = members.first() else {
                continue;
            };
            for template in first
                .templates()
                .iter()
                .filter(|template| counts(first, template))
            {
                let keys = template.openings(name).map(hash);
                let found = keys.flat_map(|key| by_opening.range((key, 0)..=(key, usize::MAX)));
                let found = found.filter_map(|(_, member)| members.get(*member));
                claims.extend(
                    found
                        .filter(|(rest, _)| template.gives(&rest.machine, name))
                        .map(|(_, claim)| claim),
                );
            }
        }
        claims
    }
}

fn hash(value: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
