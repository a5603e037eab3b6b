//! Gives a machine its names: its own, its kubelet's, and those of its rule's templates.

use std::net::IpAddr;
use std::sync::Arc;

use super::assemble::remove_repeats;
use super::budget::ExpansionBudget;
use super::unexpanded::{TemplateList, Unexpanded};
use super::{Entry, Purpose, Standing};
use crate::model::{HostName, Machine};
use crate::policy::{Rule, Template, count_all, expand_all, expand_within, weigh_all};

impl Entry {
    /// The budget that all of its names would take.
    pub(super) fn wanted_budget(&self) -> ExpansionBudget {
        let Some(rule) = &self.rule else {
            return ExpansionBudget::NONE;
        };
        let dns_templates = &rule.serving.dns_names;
        ExpansionBudget {
            node_names: weigh_all(self.node_templates(rule), &self.for_node_names),
            dns_names: weigh_all(dns_templates, &self.machine),
            reported_names: match self.bounded_report(rule) {
                Some(report) => weigh_all(dns_templates, &report),
                None => 0,
            },
        }
    }

    /// Fills its lists of names. What exceeds the budget is kept as unexpanded templates.
    pub(super) fn expand(&mut self, budget: ExpansionBudget) {
        for name in self.machine.own_names() {
            self.dns_names.push((name, Standing::Own));
        }
        if let Some(report) = &self.reported {
            for name in &report.hostnames {
                self.dns_names.push((name.clone(), Standing::Reported));
            }
        }
        if let Some(rule) = self.rule.clone() {
            self.expand_rule(&rule, budget);
        }
        // Of equal names, the one with the best standing sorts first, and stays.
        self.dns_names.sort();
        self.dns_names
            .dedup_by(|(later, _), (earlier, _)| later == earlier);
        self.dns_names.shrink_to_fit();
        self.node_names.shrink_to_fit();
        self.linked_names.shrink_to_fit();
    }

    fn expand_rule(&mut self, rule: &Arc<Rule>, mut budget: ExpansionBudget) {
        let node_count = count_all(self.node_templates(rule), &self.for_node_names);
        let dns_count = count_all(&rule.serving.dns_names, &self.machine);
        self.overflow = node_count.and(dns_count).err();
        if self.overflow.is_some() {
            budget = ExpansionBudget::NONE;
        }
        self.expand_node_names(rule, budget.node_names);
        self.expand_dns_names(rule, budget.dns_names);
        self.expand_report(rule, budget.reported_names);
    }

    fn expand_node_names(&mut self, rule: &Arc<Rule>, budget: usize) {
        if self.self_reported {
            self.node_names.extend(HostName::parse(&self.machine.name));
        }
        let (names, cut_at) =
            expand_within(self.node_templates(rule), &self.for_node_names, budget);
        for (name, template) in names {
            if template.follows_node_ref() {
                self.linked_names.push(name.clone());
            } else {
                self.node_names.push(name.clone());
            }
            self.dns_names.push((name, Standing::Own));
        }
        remove_repeats(&mut self.node_names);
        if let Some(from) = cut_at {
            self.unexpanded.push(Unexpanded {
                rule: rule.clone(),
                list: TemplateList::NodeNames,
                from,
                machine: self.for_node_names.clone(),
                standing: Standing::Own,
            });
        }
    }

    fn expand_dns_names(&mut self, rule: &Arc<Rule>, budget: usize) {
        let (names, cut_at) = expand_within(&rule.serving.dns_names, &self.machine, budget);
        for (name, template) in names {
            if template.is_constant() {
                self.dns_names.push((name, Standing::Common));
            } else {
                self.dns_names.push((name, Standing::Own));
            }
        }
        if let Some(from) = cut_at {
            self.unexpanded.push(Unexpanded {
                rule: rule.clone(),
                list: TemplateList::DnsNames,
                from,
                machine: self.machine.clone(),
                standing: Standing::Own,
            });
        }
    }

    fn expand_report(&mut self, rule: &Arc<Rule>, budget: usize) {
        let Some(report) = self.bounded_report(rule) else {
            return;
        };
        // A kubelet that reports too much loses only the names that are made of its report.
        if count_all(&rule.serving.dns_names, &report).is_err() {
            return;
        }
        let (names, cut_at) = expand_within(&rule.serving.dns_names, &report, budget);
        for (name, _) in names {
            self.dns_names.push((name, Standing::Reported));
        }
        if let Some(from) = cut_at {
            self.unexpanded.push(Unexpanded {
                rule: rule.clone(),
                list: TemplateList::DnsNames,
                from,
                machine: Arc::new(report),
                standing: Standing::Reported,
            });
        }
    }

    /// A machine that is only a Node has that Node's name, whatever `nodeNames` says.
    fn node_templates<'r>(&self, rule: &'r Rule) -> &'r [Template] {
        if self.self_reported {
            &[]
        } else {
            &rule.node_names
        }
    }

    /// Its kubelet's report as templates may use it: with no address outside `withinNetworks`.
    fn bounded_report(&self, rule: &Rule) -> Option<Machine> {
        let mut report = self.reported.as_deref()?.clone();
        report.name.clone_from(&self.machine.name);
        report.addresses.retain(|ip| rule.serving.bounds(*ip));
        Some(report)
    }

    /// The names that its kubelet's report gives it, from only the addresses that `counts` accepts.
    pub(crate) fn reported_names(&self, counts: impl Fn(IpAddr) -> bool) -> Vec<HostName> {
        let Some(rule) = &self.rule else {
            return Vec::new();
        };
        let Some(mut report) = self.bounded_report(rule) else {
            return Vec::new();
        };
        report.addresses.retain(|ip| counts(*ip));
        let expanded = expand_all(&rule.serving.dns_names, &report).unwrap_or_default();
        let names = expanded.into_iter().map(|(name, _)| name);
        names.chain(report.hostnames).collect()
    }

    /// The node names that it has or may have, but that the fleet's limit has kept out of its
    /// lists.
    pub(super) fn unindexed_node_names(&self, purpose: Purpose) -> Vec<HostName> {
        let mut names = Vec::new();
        for unexpanded in self.unexpanded.iter().chain(&self.disputed_unexpanded) {
            if unexpanded.list != TemplateList::NodeNames {
                continue;
            }
            let expanded = expand_all(unexpanded.templates(), &unexpanded.machine);
            for (name, template) in expanded.unwrap_or_default() {
                if purpose.counts(template) && !self.node_names.contains(&name) {
                    names.push(name);
                }
            }
        }
        names
    }
}
