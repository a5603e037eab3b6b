//! The second model, first half: which machines the records make. It shares no code with the
//! product.

use super::zoo::{Kind, Node, Record, Rule, State, Word, Zoo};

/// A record, and the place of its source.
pub(super) type Listed = (usize, Record);

#[derive(Clone, Debug, Default)]
pub(super) struct Machine {
    /// The earliest first.
    pub records: Vec<Listed>,
    /// Enrich records that grant it their values, and those that only restrict it.
    pub enriched: Vec<Listed>,
    pub doubted: Vec<Listed>,
    /// The Node that it is, if a `nodes` source lists it.
    pub node: Option<Node>,
    /// It gets nothing, and only keeps its values from others.
    pub closed: bool,
}

pub(super) fn normal(id: Option<Word>) -> Option<String> {
    Some(
        id?.replace("hrobot://", "hcloud://bm-")
            .replace("azure:///VM", "azure:///vm"),
    )
}

impl Machine {
    fn of(records: &[&Listed]) -> Self {
        Self {
            records: records.iter().copied().cloned().collect(),
            closed: records[0].1.skipped,
            ..Self::default()
        }
    }

    pub(super) fn name(&self) -> Word {
        self.records[0].1.name
    }

    pub(super) fn id(&self) -> Option<String> {
        normal(self.records[0].1.id)
    }

    pub(super) fn any_id(&self) -> Option<String> {
        self.id().or(self
            .enriched
            .iter()
            .find_map(|(_, record)| normal(record.id)))
    }

    pub(super) fn is_deleting(&self) -> bool {
        self.records.iter().any(|(_, record)| record.deleting)
    }

    pub(super) fn users(&self) -> impl Iterator<Item = Word> {
        self.records
            .iter()
            .chain(&self.enriched)
            .chain(&self.doubted)
            .filter_map(|(_, record)| record.user)
    }

    /// The place of the first rule that fits.
    pub(super) fn rule(&self, rules: &[Rule]) -> Option<usize> {
        let pool = self.records.iter().find_map(|(_, record)| record.pool);
        rules.iter().position(|rule| {
            rule.if_source
                .is_none_or(|wanted| self.records.iter().any(|(source, _)| *source == wanted))
                && rule
                    .if_name
                    .is_none_or(|letters| letters.contains(&self.name()[..1]))
                && rule.if_pool.is_none_or(|wanted| pool == Some(wanted))
        })
    }

    /// Enrichment prefers the lowest.
    fn standing(&self) -> (bool, bool) {
        (self.node.is_some(), self.is_deleting())
    }

    fn fits(&self, record: &Record) -> bool {
        match (self.id(), normal(record.id)) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => !record.skipped && !self.records[0].1.skipped && self.name() == record.name,
        }
    }
}

fn listed(zoo: &Zoo, enrich: bool) -> Vec<Listed> {
    let sources = zoo
        .sources
        .iter()
        .enumerate()
        .filter(|(_, source)| source.enrich == enrich);
    sources
        .flat_map(|(place, source)| {
            source
                .seen()
                .iter()
                .map(move |record| (place, record.clone()))
        })
        .collect()
}

pub(super) fn machines(zoo: &Zoo) -> Vec<Machine> {
    let mut machines = merged(&listed(zoo, false));
    for (place, source) in zoo.sources.iter().enumerate() {
        if source.kind == Kind::Nodes && !source.enrich && source.state != State::Gone {
            machines.extend(
                zoo.nodes
                    .iter()
                    .filter(|node| node.selected)
                    .map(|node| Machine {
                        records: vec![(
                            place,
                            Record {
                                name: node.name,
                                pool: node.pool,
                                ..Record::default()
                            },
                        )],
                        node: Some(node.clone()),
                        ..Machine::default()
                    }),
            );
        }
    }
    enrich(&mut machines, &listed(zoo, true));
    machines
}

fn merged(all: &[Listed]) -> Vec<Machine> {
    let same_id = |a: &Listed, b: &Listed| a.1.id.is_some() && normal(a.1.id) == normal(b.1.id);
    // The deleting records of a reused host are its last machine's, in whichever source.
    let succeeds = |a: &Listed| {
        all.iter()
            .any(|b| a.0 == b.0 && same_id(a, b) && !a.1.deleting && b.1.deleting)
    };
    let apart = |a: &Listed| a.1.deleting && all.iter().any(|b| same_id(a, b) && succeeds(b));
    let mut machines = Vec::new();
    for one in all {
        let is_kin = |other: &&Listed| {
            std::ptr::eq(one, *other) || same_id(one, other) && apart(one) == apart(other)
        };
        let mut kin: Vec<_> = all.iter().filter(is_kin).cloned().collect();
        let leads = all
            .iter()
            .find(is_kin)
            .is_some_and(|first| std::ptr::eq(first, one));
        // Other sources' records of the host still bind that machine.
        let binds = |other: &&Listed| {
            apart(one) && same_id(one, other) && kin.iter().all(|own| own.0 != other.0)
        };
        let binding = all.iter().filter(binds).map(|(at, record)| {
            (
                *at,
                Record {
                    skipped: true,
                    ..record.clone()
                },
            )
        });
        let binding: Vec<_> = binding.collect();
        kin.extend(binding);
        kin.sort_by_key(|(source, _)| *source);
        if kin.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            machines.push(Machine {
                closed: true,
                ..Machine::of(&[one])
            });
        } else if leads {
            machines.push(Machine::of(&Vec::from_iter(&kin)));
        }
    }
    machines
}

fn enrich(machines: &mut Vec<Machine>, all: &[Listed]) {
    let fitting = |(_, record): &Listed| -> Vec<usize> {
        let best = machines
            .iter()
            .filter(|m| m.fits(record))
            .map(Machine::standing)
            .min();
        (0..machines.len())
            .filter(|&m| machines[m].fits(record) && Some(machines[m].standing()) == best)
            .collect()
    };
    let fits: Vec<_> = all.iter().map(fitting).collect();
    for (one, fit) in all.iter().zip(&fits) {
        for &m in fit {
            let rivals = all
                .iter()
                .zip(&fits)
                .filter(|(other, fit)| other.0 == one.0 && fit.contains(&m));
            let twins = all
                .iter()
                .filter(|b| b.0 == one.0 && b.1.id.is_some() && normal(b.1.id) == normal(one.1.id));
            if twins.count() < 2 && fit.len() == 1 && rivals.count() == 1 && !one.1.skipped {
                machines[m].enriched.push(one.clone());
            } else {
                machines[m].doubted.push(one.clone());
            }
        }
        if fit.is_empty() && one.1.skipped {
            machines.push(Machine::of(&[one]));
        }
    }
}
