//! The second model, second half: who may have what. Each answer is a search through every claim.

use std::collections::BTreeSet;

use super::generate::{ADDRESSES, NAMES, POOLS, sans};
use super::machines::{Listed, Machine, machines, normal};
use super::zoo::{Kind, Node, Question, Record, Rule, State, TOKEN, Word, Zoo, is_address};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Outcome {
    Approve,
    Wait,
    Deny,
}

/// The best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Live,
    Deleting,
    Shared,
    OfNode,
    Extra,
    Reported,
    ExtraOfNode,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    NodeName,
    /// A name or hostname, which makes another's node name ambiguous.
    Listed,
    San,
}

#[derive(Debug)]
struct Claim {
    machine: usize,
    value: String,
    rank: Rank,
    /// If not, it only keeps the value from others.
    grants: bool,
    role: Role,
    /// It holds without the silent sources.
    heard: bool,
}

pub(super) struct Model<'a> {
    zoo: &'a Zoo,
    pub machines: Vec<Machine>,
    claims: Vec<Claim>,
}

fn inside(network: Option<Word>, address: &str) -> bool {
    network.is_some_and(|start| address.starts_with(start))
}

fn shares(rule: &Rule, value: &str) -> bool {
    rule.shared == Some(value) || rule.dns_names.contains(&value)
}

fn in_bounds(rule: &Rule, value: &str) -> bool {
    if is_address(value) {
        rule.within.is_none() || inside(rule.within, value)
    } else {
        rule.within_names
            .is_none_or(|letters| letters.contains(&value[..1]))
    }
}

/// What the templates make of one value, which stands for the placeholder `key`.
fn fill(templates: &[Word], key: &str, value: &str) -> Vec<String> {
    let (key, value) = if is_address(value) {
        ("{ip-dashed}", value.replace('.', "-"))
    } else {
        (key, value.into())
    };
    templates
        .iter()
        .filter(|template| template.contains(key))
        .map(|template| template.replace(key, &value))
        .collect()
}

impl<'a> Model<'a> {
    pub(super) fn new(zoo: &'a Zoo) -> Self {
        let mut model = Self {
            zoo,
            machines: machines(zoo),
            claims: Vec::new(),
        };
        model.claims = (0..model.machines.len())
            .flat_map(|m| model.listed_claims(m))
            .collect();
        // A Node yields to an inventory's machine that has its name.
        let is_listed = |name| {
            model
                .claims
                .iter()
                .any(|claim| claim.rank < Rank::Shared && claim.value == name)
        };
        model
            .machines
            .retain(|machine| machine.node.is_none() || !is_listed(machine.name()));
        model.claims = (0..model.machines.len())
            .flat_map(|m| model.listed_claims(m))
            .collect();
        let rest: Vec<_> = (0..model.machines.len())
            .flat_map(|m| model.other_claims(m))
            .collect();
        model.claims.extend(rest);
        model
    }

    fn rule(&self, m: usize) -> Option<&'a Rule> {
        self.machines[m]
            .rule(&self.zoo.rules)
            .map(|place| &self.zoo.rules[place])
    }

    /// What inventories give a machine, and what its rule's templates make of that.
    fn listed_claims(&self, m: usize) -> Vec<Claim> {
        let machine = &self.machines[m];
        let mut claims = Vec::new();
        let rank = match machine.node {
            Some(_) => Rank::OfNode,
            None if machine.is_deleting() => Rank::Deleting,
            None => Rank::Live,
        };
        let dns_names = self.rule(m).map_or(&[][..], |rule| &rule.dns_names);
        let node_names = if machine.node.is_some() {
            &["{name}"]
        } else {
            self.rule(m).map_or(&[][..], |r| r.node_names)
        };
        let granting = machine
            .records
            .iter()
            .chain(&machine.enriched)
            .map(|listed| (listed, !listed.1.skipped));
        for (at, ((source, record), grants)) in granting
            .chain(machine.doubted.iter().map(|l| (l, false)))
            .enumerate()
        {
            let heard = grants && !self.zoo.sources[*source].is_silent();
            let mut claim = |values: Vec<String>, role| {
                claims.extend(values.into_iter().map(|value| Claim {
                    machine: m,
                    value,
                    rank,
                    grants,
                    role,
                    heard,
                }));
            };
            let name = (at == 0 && !record.skipped).then_some(("{name}", &record.name));
            let values = record
                .hostnames
                .iter()
                .chain(&record.addresses)
                .map(|value| ("{hostname}", value));
            for (key, &value) in name.into_iter().chain(values) {
                claim(vec![value.into()], Role::Listed);
                claim(fill(dns_names, key, value), Role::San);
                claim(fill(node_names, key, value), Role::NodeName);
            }
            claim(
                ADDRESSES
                    .iter()
                    .filter(|a| inside(record.network, a))
                    .map(|&a| a.into())
                    .collect(),
                Role::San,
            );
        }
        claims
    }

    /// The Nodes that may speak for a machine, and the name of the one that surely does.
    fn nodes_of(&self, m: usize) -> (Vec<&Node>, Option<Word>) {
        let enriches = self
            .zoo
            .sources
            .iter()
            .any(|s| s.enrich && s.kind == Kind::Nodes && s.state != State::Gone);
        let is_heard = enriches || self.machines[m].node.is_some();
        let speaks =
            |node: &&Node| node.selected && is_heard && self.holders(node.name).contains(&m);
        let nodes: Vec<_> = self.zoo.nodes.iter().filter(speaks).collect();
        let only = nodes
            .first()
            .map(|node| node.name)
            .filter(|name| nodes.len() == 1 && self.holders(name).len() == 1);
        (nodes, only)
    }

    /// What its kubelets say, and what its rule leaves open.
    fn other_claims(&self, m: usize) -> Vec<Claim> {
        let Some(rule) = self
            .rule(m)
            .filter(|_| !self.machines[m].records[0].1.skipped)
        else {
            return Vec::new();
        };
        let own = &self.machines[m].node;
        let (nodes, only) = self.nodes_of(m);
        let sure = only.is_some();
        let mut claims = Vec::new();
        let mut claim = |value, rank, grants| {
            claims.push(Claim {
                machine: m,
                value,
                rank,
                grants,
                role: Role::San,
                heard: false,
            })
        };
        for node in &nodes {
            for &value in &node.reports {
                let vouched = rule.within_names.is_some() && in_bounds(rule, value);
                if is_address(value) || vouched || node.name.split('.').next() == Some(value) {
                    claim(value.into(), Rank::Reported, sure);
                }
                if is_address(value) && in_bounds(rule, value) {
                    fill(&rule.dns_names, "", value)
                        .into_iter()
                        .for_each(|name| claim(name, Rank::Reported, sure));
                }
            }
        }
        for value in sans().filter(|value| shares(rule, value)) {
            claim(value.into(), Rank::Shared, true);
        }
        for value in sans().filter(|value| inside(rule.extra, value)) {
            claim(
                value.into(),
                if own.is_some() {
                    Rank::ExtraOfNode
                } else {
                    Rank::Extra
                },
                true,
            );
        }
        claims
    }

    fn rivals(&self, claim: &Claim) -> impl Iterator<Item = &Claim> {
        let competes =
            |other: &&Claim| ![Rank::Shared, Rank::Extra, Rank::ExtraOfNode].contains(&other.rank);
        let others = self
            .claims
            .iter()
            .filter(|other| other.machine != claim.machine && other.value == claim.value);
        others
            .filter(|other| other.rank <= claim.rank)
            .filter(competes)
    }

    fn stands(&self, claim: &Claim) -> bool {
        let m = claim.machine;
        let value = claim.value.as_str();
        // A doubtful record's rule may not be its machine's.
        let sharing = |m: usize| {
            !self.machines[m].closed && self.rule(m).is_some_and(|rule| rule.shared == Some(value))
        };
        let beaten = self
            .rivals(claim)
            .any(|other| !(sharing(m) && sharing(other.machine)));
        let on_its_word = matches!(
            claim.rank,
            Rank::OfNode | Rank::Reported | Rank::ExtraOfNode
        );
        // A machine's Node has made its claims, in which a name counts only if something vouches
        // for it.
        let reports = |node: &Node| {
            node.reports.contains(&value)
                && (is_address(value)
                    || !(0..self.machines.len()).any(|m| self.nodes_of(m).1 == Some(node.name)))
        };
        let contests = |node: &Node| {
            (node.name == value && on_its_word || reports(node) && claim.rank >= Rank::Reported)
                && !self.holders(node.name).contains(&m)
        };
        let shared = on_its_word && self.zoo.rules.iter().any(|rule| shares(rule, value));
        claim.grants && !beaten && !shared && !self.zoo.nodes.iter().any(contests)
    }

    /// A name that is made of a reported address needs that address.
    fn is_founded(&self, claim: &Claim) -> bool {
        let m = claim.machine;
        let rule = self.rule(claim.machine).unwrap();
        let is_reported =
            |node: &&Node| node.reports.contains(&&*claim.value) && rule.within_names.is_some();
        let makes_it = |c: &Claim| {
            is_address(&c.value) && fill(&rule.dns_names, "", &c.value).contains(&claim.value)
        };
        claim.rank != Rank::Reported
            || !claim.value.starts_with("at-")
            || self.nodes_of(m).0.iter().any(is_reported)
            || self
                .claims
                .iter()
                .any(|c| c.machine == m && makes_it(c) && self.stands(c))
    }

    /// The machines that have the best claim to this node name.
    fn holders(&self, name: &str) -> BTreeSet<usize> {
        let claims = || {
            self.claims
                .iter()
                .filter(|c| c.grants && c.role == Role::NodeName && c.value == name)
        };
        let best = claims().map(|claim| claim.rank).min();
        claims()
            .filter(|claim| Some(claim.rank) == best)
            .map(|claim| claim.machine)
            .collect()
    }

    /// The machine that alone has this node name.
    pub(super) fn named(&self, name: &str) -> Option<usize> {
        let mut claims = self
            .claims
            .iter()
            .filter(|c| c.grants && c.role == Role::NodeName && c.value == name);
        let claim = claims.find(|claim| self.rivals(claim).all(|other| other.role == Role::San))?;
        Some(claim.machine).filter(|&m| !self.machines[m].closed && self.rule(m).is_some())
    }

    /// Whether usable inventories give the machine each of these, whoever else has them.
    pub(super) fn lists(&self, m: usize, values: &[Word]) -> bool {
        values.iter().all(|&value| {
            self.claims
                .iter()
                .any(|c| c.machine == m && c.value == value && c.heard)
        })
    }

    /// Whether an inventory lists the address for this machine, and nothing gives it to another.
    pub(super) fn answers_alone_at(&self, m: usize, address: Word) -> bool {
        let machine = &self.machines[m];
        let mut records = machine.records.iter().chain(&machine.enriched);
        let is_listed =
            records.any(|(_, record)| !record.skipped && record.addresses.contains(&address));
        let is_anothers =
            |c: &Claim| c.machine != m && c.value == address && c.rank <= Rank::Deleting;
        let is_shared = self.zoo.rules.iter().any(|rule| shares(rule, address));
        is_listed && !is_shared && !self.claims.iter().any(is_anothers)
    }

    /// The first law's exception. `values` starts with the node name.
    fn despite_silence(&self, m: usize, values: &[Word], bootstrap: bool, nodes: &[Node]) -> bool {
        let machine = &self.machines[m];
        let rules = &self.zoo.rules;
        let changes_rule = |source: usize| {
            let pools = POOLS.iter().copied().map(Some).chain([None]);
            pools
                .flat_map(|pool| {
                    NAMES.iter().map(move |&name| Record {
                        name,
                        pool,
                        ..Record::default()
                    })
                })
                .any(|record| {
                    let mut records: Vec<Listed> =
                        [&machine.records[..], &[(source, record)]].concat();
                    records.sort_by_key(|(source, _)| *source);
                    Machine {
                        records,
                        ..Machine::default()
                    }
                    .rule(rules)
                        != machine.rule(rules)
                })
        };
        // One more hostname could make a Node that seems to be nobody's this machine's.
        let is_stray = |node: &Node| {
            self.holders(node.name)
                .iter()
                .all(|&m| self.machines[m].node.is_some())
        };
        let age = |name: &str| {
            self.zoo
                .nodes
                .iter()
                .position(|node| node.name == name)
                .unwrap_or(usize::MAX)
        };
        let rule = self.rule(m).unwrap();
        let looks_its_own = |node: &Node| {
            let is_namesake = |c: &Claim| {
                c.role == Role::NodeName
                    && c.grants
                    && c.value.split('.').next() == node.name.split('.').next()
            };
            let by_name = self.claims.iter().any(|c| c.machine == m && is_namesake(c));
            let is_older = node.hours_down.is_none() && age(node.name) <= age(values[0]);
            !rule.rename && is_older && self.is_its_id(m, node).unwrap_or(by_name)
        };
        let could_have_joined = rule.node_names.contains(&"{hostname}")
            && nodes
                .iter()
                .any(|node| is_stray(node) && (bootstrap || looks_its_own(node)));
        let is_named = self
            .claims
            .iter()
            .any(|c| c.machine == m && c.value == values[0] && c.heard && c.role == Role::NodeName);
        self.zoo
            .sources
            .iter()
            .enumerate()
            .filter(|(_, source)| source.is_silent())
            .all(|(place, source)| {
                let could_restrict = match (source.kind, source.enrich) {
                    (Kind::Nodes, _) => false,
                    (_, true) => bootstrap || could_have_joined,
                    (kind, false) => {
                        machine.id().is_some()
                            && (kind != Kind::File || bootstrap || changes_rule(place))
                    }
                };
                let lists_it = machine.records.iter().any(|(source, _)| *source == place);
                let is_live = machine.node.is_none() && !machine.is_deleting();
                is_live && !lists_it && !could_restrict && is_named && self.lists(m, values)
            })
    }

    /// `None` where providerIDs do not tell.
    fn is_its_id(&self, m: usize, node: &Node) -> Option<bool> {
        let ours = self.machines[m].any_id()?;
        let theirs = normal(node.id)?;
        (ours == theirs || self.machines[m].id().is_some() || self.is_predecessor(m, node))
            .then_some(ours == theirs)
    }

    fn is_predecessor(&self, m: usize, node: &Node) -> bool {
        let scheme = |id: &str| id.split(':').next().map(str::to_owned);
        self.machines[m]
            .any_id()
            .zip(normal(node.id))
            .is_some_and(|(a, b)| a != b && scheme(&a) == scheme(&b))
    }

    /// Every request is past its grace.
    pub(super) fn decide(&self, question: &Question) -> Outcome {
        // For a bootstrap, a source is silent from its first failure.
        let shaky = self
            .zoo
            .sources
            .iter()
            .position(|source| source.state == State::Shaky);
        if let (Question::Bootstrap(_), Some(shaky)) = (question, shaky) {
            let mut stricter = self.zoo.clone();
            stricter.sources[shaky].state = State::Stale;
            return Model::new(&stricter).decide(question);
        }
        let all_up = self
            .zoo
            .sources
            .iter()
            .all(|source| source.state == State::Up);
        let refusal = if all_up { Outcome::Deny } else { Outcome::Wait };
        let name = question.node();
        let bootstrap = matches!(question, Question::Bootstrap(_));
        let Some(m) = self.named(name) else {
            return refusal;
        };
        let machine = &self.machines[m];
        let rule = self.rule(m).unwrap();
        let has_own_name = |node: &&Node| {
            self.claims
                .iter()
                .any(|c| c.machine == m && c.role == Role::NodeName && c.value == node.name)
        };
        let mut nodes = self.zoo.nodes.iter().filter(has_own_name);
        let only_reported = |san: &Word| {
            let best = self
                .claims
                .iter()
                .filter(|c| c.machine == m && c.value == *san && c.grants && c.rank != Rank::Extra);
            let is_shared_address = |c: &&Claim| c.rank == Rank::Shared && is_address(san);
            best.filter(|c| !is_shared_address(c)).map(|c| c.rank).min() == Some(Rank::Reported)
        };
        let reporter = self
            .nodes_of(m)
            .1
            .filter(|_| question.values().get(1).is_some_and(only_reported));
        let counts = |node: &Node| node.name == name || Some(node.name) == reporter;
        if !bootstrap
            && nodes
                .clone()
                .any(|node| counts(node) && self.is_predecessor(m, node))
        {
            return Outcome::Wait;
        }
        let allowed = match *question {
            Question::Renewal(_) => true,
            Question::Serving(_, san) => {
                in_bounds(rule, san)
                    && self.claims.iter().any(|c| {
                        c.machine == m && c.value == san && self.stands(c) && self.is_founded(c)
                    })
            }
            Question::Bootstrap(_) => {
                let is_live = machine.node.is_none() && !machine.is_deleting();
                rule.bootstrap && is_live && machine.users().all(|user| user == TOKEN)
            }
        };
        let taken = if bootstrap {
            nodes.any(|node| {
                self.is_predecessor(m, node)
                    || node
                        .hours_down
                        .zip(rule.rejoin_hours)
                        .is_none_or(|(down, enough)| down < enough)
            })
        } else {
            let up = |node: &&Node| {
                node.hours_down.is_none()
                    && !self.is_predecessor(m, node)
                    && self.named(node.name).is_none_or(|owner| owner == m)
            };
            !rule.rename && nodes.find(up).is_some_and(|oldest| oldest.name != name)
        };
        if !allowed {
            refusal
        } else if taken || !self.despite_silence(m, &question.values(), bootstrap, &self.zoo.nodes)
        {
            Outcome::Wait
        } else {
            Outcome::Approve
        }
    }

    /// The rule that a new Node gets, if it is its machine's only one.
    pub(super) fn joins(&self, node: &Node) -> Option<usize> {
        let m = self.named(node.name)?;
        let machine = &self.machines[m];
        let all_up = self
            .zoo
            .sources
            .iter()
            .all(|source| source.kind == Kind::Nodes || source.state == State::Up);
        let fits = !machine.is_deleting()
            && self.is_its_id(m, node) != Some(false)
            && (machine.node.is_none() || all_up);
        // A plan is made with no other Node in sight.
        machine
            .rule(&self.zoo.rules)
            .filter(|_| fits && self.despite_silence(m, &[node.name], false, &[]))
    }
}
