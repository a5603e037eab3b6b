//! Names the machines, and puts those that need the same things under one rule.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::claims::{Claims, Values};
use crate::decision::ClusterFacts;
use crate::model::{HostName, first_label};
use crate::text::{Quoted, count};

/// Past this many, a rule for each suffix makes the policy longer, not clearer.
const SUFFIXES: usize = 8;
/// The rule for machines with no `rule` label. It comes last, and shares nothing.
pub(super) const DEFAULT_RULE: &str = "default";

/// A rule and its machines.
pub(super) struct Group<'a> {
    pub rule: String,
    /// With its dot. Each machine's node name is its name followed by this.
    pub suffix: &'a str,
    /// Each machine also reports its name followed by each of these.
    pub dns_suffixes: BTreeSet<&'a str>,
    pub shared: Values,
    pub machines: Vec<(&'a str, &'a Claims)>,
}

/// In the policy's order.
pub(super) fn groups<'a>(nodes: &'a [Claims], cluster: &ClusterFacts) -> Vec<Group<'a>> {
    let mut members: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (claims, (name, suffix)) in nodes.iter().zip(split_names(nodes, cluster)) {
        members
            .entry((&claims.shared, suffix))
            .or_default()
            .push((name, claims));
    }
    // With a choice of suffixes none is the default: a new machine with no label gets its bare
    // name.
    let suffixes: BTreeSet<_> = members.keys().map(|(_, suffix)| *suffix).collect();
    let usual = suffixes
        .first()
        .copied()
        .filter(|_| suffixes.len() == 1)
        .unwrap_or_default();
    let nothing = Values::default();
    let rest = members.remove(&(&nothing, usual)).unwrap_or_default();

    let mut domains = 0;
    let mut shares = 0;
    let mut groups = Vec::new();
    for ((shared, suffix), machines) in members {
        let (word, number) = if shared.is_empty() {
            ("domain", &mut domains)
        } else {
            ("shared", &mut shares)
        };
        *number += 1;
        groups.push(Group::new(
            format!("{word}-{number}"),
            suffix,
            shared.clone(),
            machines,
        ));
    }
    groups.push(Group::new(
        DEFAULT_RULE.into(),
        usual,
        Values::default(),
        rest,
    ));
    groups
}

impl<'a> Group<'a> {
    fn new(
        rule: String,
        suffix: &'a str,
        shared: Values,
        machines: Vec<(&'a str, &'a Claims)>,
    ) -> Self {
        let reported = machines.iter().map(|(name, claims)| {
            let suffixes = claims
                .own
                .names
                .iter()
                .filter_map(|host| host.as_str().strip_prefix(name));
            suffixes
                .filter(|suffix| suffix.starts_with('.'))
                .collect::<BTreeSet<_>>()
        });
        let common = reported
            .reduce(|common, next| &common & &next)
            .filter(|_| machines.len() > 1);
        Self {
            rule,
            suffix,
            dns_suffixes: common.unwrap_or_default(),
            shared,
            machines,
        }
    }

    /// What the rule makes of its machines' names, in sentences.
    pub(super) fn patterns(&self) -> impl Iterator<Item = String> {
        let rule = &self.rule;
        let machines = count(self.machines.len(), "machine");
        let adds = format!(
            "Rule {rule} adds the suffix {} to the names of {machines}. Each may also serve under \
             its bare name.",
            Quoted(self.suffix)
        );
        let serves = move |end| {
            format!(
                "Rule {rule} lets {machines} serve under the suffix {}.",
                Quoted(end)
            )
        };
        let has_suffix = !self.suffix.is_empty() && !self.machines.is_empty();
        has_suffix
            .then_some(adds)
            .into_iter()
            .chain(self.dns_suffixes.iter().map(serves))
    }

    /// The names that a machine reports and that neither its name nor the rule gives it.
    pub(super) fn hostnames(
        &self,
        name: &str,
        claims: &'a Claims,
    ) -> impl Iterator<Item = &'a HostName> {
        let is_given = move |rest: &str| rest.is_empty() || self.dns_suffixes.contains(rest);
        claims
            .own
            .names
            .iter()
            .filter(move |host| !host.as_str().strip_prefix(name).is_some_and(is_given))
    }
}

/// Each Node's name as its machine's name and a suffix, which is empty unless it is a common one.
fn split_names<'a>(nodes: &'a [Claims], cluster: &ClusterFacts) -> Vec<(&'a str, &'a str)> {
    // A machine owns its name, so a short one must be nobody else's.
    let mut uses: HashMap<&str, usize> = cluster
        .api
        .server_names
        .iter()
        .map(|name| (name.as_str(), 1))
        .collect();
    for Claims {
        node, own, shared, ..
    } in nodes
    {
        let names = own
            .names
            .iter()
            .chain(&shared.names)
            .chain([node])
            .map(HostName::as_str);
        for name in names
            .chain(first_label(node.as_str()))
            .collect::<BTreeSet<_>>()
        {
            *uses.entry(name).or_default() += 1;
        }
    }
    let split = |claims: &'a Claims| {
        let whole = claims.node.as_str();
        let short = first_label(whole).filter(|short| uses.get(short) == Some(&1));
        whole.split_at(short.unwrap_or(whole).len())
    };

    let mut sizes: BTreeMap<&str, usize> = BTreeMap::new();
    for (_, suffix) in nodes
        .iter()
        .map(split)
        .filter(|(_, suffix)| !suffix.is_empty())
    {
        *sizes.entry(suffix).or_default() += 1;
    }
    let mut common: Vec<_> = sizes
        .into_iter()
        .filter(|(_, size)| *size > 1 || nodes.len() == 1)
        .collect();
    common.sort_by_key(|(_, size)| Reverse(*size));
    common.truncate(SUFFIXES);
    let settle = |claims: &'a Claims| match split(claims) {
        (short, suffix) if common.iter().any(|(known, _)| *known == suffix) => (short, suffix),
        _ => (claims.node.as_str(), ""),
    };
    nodes.iter().map(settle).collect()
}
