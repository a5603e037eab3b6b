use std::collections::HashSet;
use std::hash::Hash;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;

use super::merge::{Record, Records};
use super::shares::{ExpansionBudget, UNLIMITED};
use super::unexpanded::Unexpanded;
use crate::model::{HostName, Machine, first_label};
use crate::policy::{
    Policy, Rule, Template, TooManyNames, count_all, expand_all, expand_within, weigh_all,
};

/// A machine with its rule and the names that the rule gives it.
#[derive(Clone, Debug)]
pub struct Entry {
    /// What inventories say of it, merged and enriched.
    pub machine: Arc<Machine>,
    /// The addresses that its kubelet reports, and those of its hostnames that count.
    pub reported: Option<Box<Machine>>,
    /// It comes from a `nodes` source.
    pub self_reported: bool,
    pub rule: Option<Arc<Rule>>,
    /// In the rule's order.
    pub node_names: Vec<HostName>,
    /// Node names from `{nodeRef}`, which count for serving only.
    pub linked_names: Vec<HostName>,
    /// Its rule's templates were past the limit for one machine, and gave it no node name.
    pub overflow: Option<TooManyNames>,
    /// The names that its serving certificate may hold, sorted.
    dns_names: Vec<(HostName, Standing)>,
    /// What a limit has kept out of those lists, and out of the next.
    pub(super) rests: Vec<Unexpanded>,
    pub(super) disputed_rests: Vec<Unexpanded>,
    /// The node names in those, made only for a machine that a bootstrap asks for.
    unindexed: OnceLock<Vec<HostName>>,
    /// The node names that its disputed records would add. A Node with one may be its own.
    pub(super) disputed_names: Vec<HostName>,
    pub(super) records: Records,
}

/// On what ground a machine has a name or an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// An inventory or a template gives it to this machine.
    Own,
    /// A `dnsNames` entry with no placeholder gives it to all of the rule's machines.
    Common,
    /// Only its kubelet says so.
    Reported,
}

impl Entry {
    /// It has no names from templates until [`Self::expand`]. `node` is its record in `enrich: nodes`.
    pub(super) fn assemble(policy: &Policy, records: Records, node: Option<&Machine>) -> Self {
        let source = |record: &Record| policy.sources.get(record.source);
        let self_reported = source(&records.first).is_some_and(|source| source.is_self_reported());
        let machine = combine(&records, self_reported);
        let listed_by = |name: &str| {
            records
                .listed()
                .filter_map(source)
                .any(|source| source.name == name)
        };
        let is_bystander = self_reported && records.first.skipped;
        let rule = policy
            .rules
            .iter()
            .find(|rule| !is_bystander && rule.selects.fits(&machine, listed_by))
            .cloned();
        let node = if self_reported {
            Some(&*records.first.machine)
        } else {
            node
        };
        Self {
            reported: node.map(|node| {
                Box::new(if is_bystander {
                    node.clone()
                } else {
                    credible(node, rule.as_deref())
                })
            }),
            dns_names: Vec::new(),
            node_names: Vec::new(),
            linked_names: Vec::new(),
            disputed_names: Vec::new(),
            overflow: None,
            rests: Vec::new(),
            disputed_rests: Vec::new(),
            unindexed: OnceLock::new(),
            machine,
            self_reported,
            rule,
            records,
        }
    }

    /// The templates for its node names, and those for more DNS names.
    fn templates<'r>(&self, rule: &'r Rule) -> (&'r [Template], &'r [Template]) {
        (
            if self.self_reported {
                &[]
            } else {
                &rule.node_names
            },
            &rule.serving.dns_names,
        )
    }

    /// The shares that all of its names would take.
    pub(super) fn demand(&self) -> ExpansionBudget {
        let Some(rule) = &self.rule else {
            return [0; 3];
        };
        let (node_names, dns_names) = self.templates(rule);
        let report = self.bounded_report(|_| true);
        let reported = report.map_or(0, |node| weigh_all(dns_names, &node));
        [
            weigh_all(node_names, &self.machine),
            weigh_all(dns_names, &self.machine),
            reported,
        ]
    }

    /// What templates may use of its kubelet's report, when only these of the reported addresses count.
    fn bounded_report(&self, counts: impl Fn(IpAddr) -> bool) -> Option<Machine> {
        let (rule, node) = self.rule.as_ref().zip(self.reported.as_deref())?;
        let addresses = node
            .addresses
            .iter()
            .copied()
            .filter(|ip| rule.serving.bounds(*ip) && counts(*ip));
        Some(Machine {
            name: self.machine.name.clone(),
            addresses: addresses.collect(),
            ..node.clone()
        })
    }

    pub(super) fn expand(&mut self, shares: ExpansionBudget) {
        self.dns_names
            .extend(self.machine.own_names().map(|name| (name, Standing::Own)));
        let reported = self.reported.iter().flat_map(|node| &node.hostnames);
        self.dns_names
            .extend(reported.map(|name| (name.clone(), Standing::Reported)));
        if let Some(rule) = self.rule.clone() {
            self.apply(&rule, shares);
        }
        self.dns_names.sort();
        self.dns_names
            .dedup_by(|later, earlier| later.0 == earlier.0);
        self.dns_names.shrink_to_fit();
        self.node_names.shrink_to_fit();
        self.linked_names.shrink_to_fit();
    }

    fn apply(&mut self, rule: &Arc<Rule>, shares: ExpansionBudget) {
        let (node_templates, dns_templates) = self.templates(rule);
        self.overflow = count_all(node_templates, &self.machine)
            .and(count_all(dns_templates, &self.machine))
            .err();
        let [for_node_names, for_dns_names, for_report] = if self.overflow.is_some() {
            [0; 3]
        } else {
            shares
        };
        // A kubelet that reports too much loses only the names made of its report.
        let report = self
            .bounded_report(|_| true)
            .filter(|node| count_all(dns_templates, node).is_ok());
        let mut expand = |of_node_names, machine: &Arc<Machine>, standing, share| {
            let templates = if of_node_names {
                node_templates
            } else {
                dns_templates
            };
            let (names, from) = expand_within(templates, machine, share);
            let rest = |from| Unexpanded {
                rule: rule.clone(),
                of_node_names,
                from,
                machine: machine.clone(),
                standing,
            };
            self.rests.extend(from.map(rest));
            names
        };
        let node_names = expand(true, &self.machine, Standing::Own, for_node_names);
        let dns_names = expand(false, &self.machine, Standing::Own, for_dns_names);
        let reported =
            report.map(|node| expand(false, &Arc::new(node), Standing::Reported, for_report));

        if self.self_reported {
            self.node_names.extend(HostName::parse(&self.machine.name));
        }
        for (name, template) in node_names {
            let list = if template.follows_node_ref() {
                &mut self.linked_names
            } else {
                &mut self.node_names
            };
            list.push(name.clone());
            self.dns_names.push((name, Standing::Own));
        }
        dedup(&mut self.node_names);
        for (name, template) in dns_names {
            self.dns_names.push((
                name,
                if template.is_constant() {
                    Standing::Common
                } else {
                    Standing::Own
                },
            ));
        }
        self.dns_names.extend(
            reported
                .into_iter()
                .flatten()
                .map(|(name, _)| (name, Standing::Reported)),
        );
    }

    /// The same machine as it would be with only some of the `enrich` sources.
    pub fn enriched_only_by(&self, policy: &Policy, keep: impl Fn(usize) -> bool) -> Self {
        let mut records = self.records.clone();
        records.enriching.retain(|record| keep(record.source));
        let nodes_kept = policy
            .sources
            .iter()
            .enumerate()
            .all(|(i, s)| !s.is_self_reported() || keep(i));
        let mut lean = Self::assemble(
            policy,
            records,
            self.reported.as_deref().filter(|_| nodes_kept),
        );
        lean.expand(UNLIMITED);
        lean
    }

    /// The same machine as it would be if every disputed record were its own.
    pub(super) fn with_disputed(&self, policy: &Policy) -> Self {
        let mut records = self.records.clone();
        for record in std::mem::take(&mut records.disputed) {
            let enriches = policy
                .sources
                .get(record.source)
                .is_some_and(|source| source.enriches);
            let list = if enriches {
                &mut records.enriching
            } else {
                &mut records.merged
            };
            list.push(Record {
                skipped: false,
                ..record
            });
        }
        Self::assemble(policy, records, self.reported.as_deref())
    }

    /// Every name under which a Node may be this machine's.
    pub(crate) fn possible_node_names(&self) -> impl Iterator<Item = &HostName> {
        self.indexed_node_names().chain(
            self.unindexed
                .get_or_init(|| self.unindexed_node_names(true)),
        )
    }

    pub(super) fn indexed_node_names(&self) -> impl Iterator<Item = &HostName> {
        self.node_names
            .iter()
            .chain(&self.linked_names)
            .chain(&self.disputed_names)
    }

    /// The node names that it has or may have, but that the fleet's limit has kept out of its lists.
    pub(super) fn unindexed_node_names(&self, or_linked: bool) -> Vec<HostName> {
        let rests = self
            .rests
            .iter()
            .chain(&self.disputed_rests)
            .filter(|rest| rest.of_node_names);
        let names =
            rests.flat_map(|rest| expand_all(rest.templates(), &rest.machine).unwrap_or_default());
        let names = names.filter(|(_, template)| or_linked || !template.follows_node_ref());
        names
            .map(|(name, _)| name)
            .filter(|name| !self.node_names.contains(name))
            .collect()
    }

    /// Each record that names a `bootstrapUser` binds, so two that differ let nobody in.
    pub(crate) fn bootstrap_users(&self) -> impl Iterator<Item = &str> {
        let records = self
            .records
            .listed()
            .chain(&self.records.enriching)
            .chain(&self.records.disputed);
        records.filter_map(|record| record.machine.bootstrap_user.as_deref())
    }

    /// Its own, or else the one that `enrich` has for it, which tells its Node from its predecessor's.
    pub(crate) fn provider_id(&self) -> Option<&str> {
        let enriching = self.records.enriching.iter().map(|record| &record.machine);
        std::iter::once(&self.machine)
            .chain(enriching)
            .find_map(|machine| machine.provider_id.as_deref())
    }

    /// When its deletion began, if a source says so.
    pub(crate) fn deleted_at(&self) -> Option<Timestamp> {
        self.records
            .listed()
            .filter_map(|record| record.deleted_at)
            .min()
    }

    /// The names that its kubelet's report gives it, when only these of the reported addresses count.
    pub(crate) fn reported_names(&self, counts: impl Fn(IpAddr) -> bool) -> Vec<HostName> {
        let Some((rule, bounded)) = self.rule.as_ref().zip(self.bounded_report(counts)) else {
            return Vec::new();
        };
        let made = expand_all(&rule.serving.dns_names, &bounded)
            .into_iter()
            .flatten();
        made.map(|(name, _)| name)
            .chain(bounded.hostnames)
            .collect()
    }

    /// A source has its providerID twice.
    pub(crate) fn is_doubled(&self) -> bool {
        self.records.doubled
    }

    /// It is no machine, but a skipped record or a Node that only keeps its values from others.
    pub(crate) fn is_skipped(&self) -> bool {
        self.records.first.skipped
    }

    /// The source that names it, as an index into the policy's sources.
    pub fn source(&self) -> usize {
        self.records.first.source
    }

    /// Whether this source, other than by enriching, has a record of it.
    pub fn is_listed_by(&self, source: usize) -> bool {
        self.records.listed().any(|record| record.source == source)
    }

    pub fn dns_names(&self) -> impl Iterator<Item = (&HostName, Standing)> {
        self.dns_names
            .iter()
            .map(|(name, standing)| (name, *standing))
    }

    pub fn name_standing(&self, name: &str) -> Option<Standing> {
        let indexed = self.indexed_standing(name);
        let better = self.rests.iter().filter(|_| indexed != Some(Standing::Own));
        better
            .filter_map(|rest| rest.name_standing(name))
            .chain(indexed)
            .min()
    }

    pub(super) fn indexed_standing(&self, name: &str) -> Option<Standing> {
        let index = self
            .dns_names
            .binary_search_by(|(known, _)| known.as_str().cmp(name))
            .ok()?;
        Some(self.dns_names.get(index)?.1)
    }

    pub fn address_standing(&self, address: IpAddr) -> Option<Standing> {
        if self.machine.owns(address) {
            return Some(Standing::Own);
        }
        self.reported
            .as_ref()
            .filter(|node| node.owns(address))
            .map(|_| Standing::Reported)
    }
}

fn combine(records: &Records, self_reported: bool) -> Arc<Machine> {
    if records.merged.is_empty() && records.enriching.is_empty() && !self_reported {
        return records.first.machine.clone();
    }
    let mut whole = Machine::clone(&records.first.machine);
    if self_reported {
        (whole.hostnames, whole.addresses) = (Vec::new(), Vec::new());
    }
    for Record { machine, .. } in &records.merged {
        whole.labels = machine.labels.iter().chain(whole.labels.iter()).collect();
        whole.created_at = whole.created_at.or(machine.created_at);
        whole.bootstrap_user = whole
            .bootstrap_user
            .or_else(|| machine.bootstrap_user.clone());
        whole.infra_name = whole.infra_name.or_else(|| machine.infra_name.clone());
        whole.node_ref = whole.node_ref.or_else(|| machine.node_ref.clone());
        whole.deleting |= machine.deleting;
    }
    for Record { machine, .. } in records
        .merged
        .iter()
        .chain(&records.enriching)
        .filter(|r| !r.skipped)
    {
        whole.hostnames.extend_from_slice(&machine.hostnames);
        whole.addresses.extend_from_slice(&machine.addresses);
        whole.networks.extend_from_slice(&machine.networks);
    }
    whole.bootstrap_user = whole.bootstrap_user.or_else(|| {
        records
            .enriching
            .iter()
            .find_map(|r| r.machine.bootstrap_user.clone())
    });
    dedup(&mut whole.hostnames);
    dedup(&mut whole.addresses);
    dedup(&mut whole.networks);
    Arc::new(whole)
}

/// A kubelet can report any hostname, so one counts only if the Node's name or the rule vouches for it.
fn credible(node: &Machine, rule: Option<&Rule>) -> Machine {
    let patterns = rule.map_or(&[][..], |rule| &rule.serving.within_names);
    let vouched = |name: &&HostName| {
        Some(name.as_str()) == first_label(&node.name)
            || patterns.iter().any(|p| p.matches(name.as_str()))
    };
    Machine {
        name: node.name.clone(),
        hostnames: node.hostnames.iter().filter(vouched).cloned().collect(),
        addresses: node.addresses.clone(),
        ..Machine::default()
    }
}

/// Keeps the first of equal items, in order.
fn dedup<T: Clone + Eq + Hash>(items: &mut Vec<T>) {
    if items.len() > 1 {
        let mut seen = HashSet::new();
        items.retain(|item| seen.insert(item.clone()));
    }
}
