//! The names that a limit keeps out of the index. A name that is asked for is matched against their
//! templates, so they contest other claims just as if they were in the index.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Purpose, Standing};
use crate::model::{Machine, digest};
use crate::policy::{Rule, Template, openings_of};

/// One of a rule's two lists of templates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TemplateList {
    DnsNames,
    NodeNames,
}

/// The end of a list of templates, which was not expanded for one machine.
#[derive(Clone, Debug)]
pub(super) struct Unexpanded {
    pub rule: Arc<Rule>,
    pub list: TemplateList,
    /// The position of the first template that has not given all of its names.
    pub from: usize,
    /// The values for the placeholders.
    pub machine: Arc<Machine>,
    /// The ground on which the machine has those values.
    pub standing: Standing,
}

impl Unexpanded {
    pub(super) fn templates(&self) -> &[Template] {
        let all = match self.list {
            TemplateList::DnsNames => &self.rule.serving.dns_names,
            TemplateList::NodeNames => &self.rule.node_names,
        };
        all.get(self.from..).unwrap_or_default()
    }

    /// The best ground on which these templates give the name, if any does.
    pub(super) fn name_standing(&self, name: &str) -> Option<Standing> {
        self.templates()
            .iter()
            // This test is cheap, and rules out most templates.
            .filter(|template| template.openings(name).next().is_some())
            .filter(|template| template.gives(&self.machine, name))
            .map(|template| self.standing_by(template))
            .min()
    }

    fn standing_by(&self, template: &Template) -> Standing {
        if self.list == TemplateList::DnsNames && template.is_constant() {
            Standing::Common
        } else {
            self.standing
        }
    }
}

/// Finds the unexpanded templates that give a name, and returns the `T` that each was added with.
#[derive(Debug)]
pub(super) struct UnexpandedIndex<T>(BTreeMap<Cut, Group<T>>);

/// Where expansion stopped. Machines with the same cut have the same templates left.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Cut {
    rule: String,
    list: TemplateList,
    from: usize,
}

#[derive(Debug)]
struct Group<T> {
    members: Vec<(Unexpanded, T)>,
    /// The hash of each value that a member's names can open with, and that member's position. It
    /// grows with the inventory, and not with the number of templates.
    by_opening: BTreeSet<(u64, usize)>,
}

impl<T> Default for UnexpandedIndex<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Copy> UnexpandedIndex<T> {
    pub(super) fn add(&mut self, unexpanded: &Unexpanded, owner: T) {
        let cut = Cut {
            rule: unexpanded.rule.name.clone(),
            list: unexpanded.list,
            from: unexpanded.from,
        };
        let group = self.0.entry(cut).or_insert_with(|| Group {
            members: Vec::new(),
            by_opening: BTreeSet::new(),
        });
        let position = group.members.len();
        for opening in openings_of(unexpanded.templates(), &unexpanded.machine) {
            group.by_opening.insert((digest(&opening), position));
        }
        group.members.push((unexpanded.clone(), owner));
    }

    /// Those who have the name, other than in common with all machines of their rule.
    pub(super) fn on_name(&self, name: &str) -> Vec<T> {
        self.search(name, |unexpanded, template| {
            unexpanded.standing_by(template) != Standing::Common
        })
    }

    /// Those who have it as a node name.
    pub(super) fn on_node_name(&self, name: &str, purpose: Purpose) -> Vec<T> {
        self.search(name, |unexpanded, template| {
            unexpanded.list == TemplateList::NodeNames && purpose.counts(template)
        })
    }

    fn search(&self, name: &str, counts: impl Fn(&Unexpanded, &Template) -> bool) -> Vec<T> {
        let mut owners = Vec::new();
        for group in self.0.values() {
            let Some((any_member, _)) = group.members.first() else {
                continue;
            };
            for template in any_member.templates() {
                if counts(any_member, template) {
                    group.search(template, name, &mut owners);
                }
            }
        }
        owners
    }
}

impl<T: Copy> Group<T> {
    /// Adds the members to which `template` gives `name`.
    fn search(&self, template: &Template, name: &str, owners: &mut Vec<T>) {
        for key in template.openings(name).map(digest) {
            for (_, position) in self.by_opening.range((key, 0)..=(key, usize::MAX)) {
                if let Some((unexpanded, owner)) = self.members.get(*position)
                    && template.gives(&unexpanded.machine, name)
                {
                    owners.push(*owner);
                }
            }
        }
    }
}
