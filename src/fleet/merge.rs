//! Finds which records under `sources` are one machine.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;

use crate::model::{Machine, ProviderIds, Snapshot};
use crate::policy::Policy;

/// One source's record of a machine.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Record {
    /// An index into the policy's sources.
    pub source: usize,
    /// Its source made no machine of it.
    pub skipped: bool,
    pub machine: Arc<Machine>,
    pub deleted_at: Option<Timestamp>,
}

impl Record {
    pub fn all(source: usize, snapshot: &Snapshot) -> impl Iterator<Item = Self> {
        let lists = [(false, &snapshot.machines), (true, &snapshot.skipped)].into_iter();
        lists.flat_map(move |(skipped, all)| {
            all.iter().map(move |m| Self {
                source,
                skipped,
                machine: m.clone(),
                deleted_at: snapshot.deletions.get(&m.name).copied(),
            })
        })
    }
}

/// The records of one machine.
#[derive(Clone, Debug)]
pub struct Records {
    /// From the earliest source, which names the machine.
    pub first: Record,
    /// From later sources, in their order. A skipped one gives no name or address, and is disputed too.
    pub merged: Vec<Record>,
    pub enriching: Vec<Record>,
    /// Those that may be its own or not. They give it nothing, but bind it and keep their values from others.
    pub disputed: Vec<Record>,
    /// A source has its providerID twice.
    pub doubled: bool,
}

impl Records {
    pub fn alone(first: Record) -> Self {
        Self {
            first,
            merged: Vec::new(),
            enriching: Vec::new(),
            disputed: Vec::new(),
            doubled: false,
        }
    }

    pub fn listed(&self) -> impl Iterator<Item = &Record> {
        std::iter::once(&self.first).chain(&self.merged)
    }

    pub fn is_deleting(&self) -> bool {
        self.listed().any(|record| record.machine.deleting)
    }
}

/// Groups every record of `sources`, in an order that does not depend on the snapshots' own.
pub fn group(policy: &Policy, snapshots: &[Arc<Snapshot>], ids: &ProviderIds) -> Vec<Records> {
    let mut groups = Vec::new();
    let mut by_provider: HashMap<Cow<str>, Vec<Record>> = HashMap::new();
    for (index, (source, snapshot)) in policy
        .sources
        .iter()
        .zip(snapshots)
        .enumerate()
        .filter(|(_, (s, _))| !s.enriches)
    {
        // The Nodes that a selector leaves out are no machines, and only contest reports.
        let machines = snapshot.machines.iter().chain(&snapshot.skipped);
        for (record, machine) in Record::all(index, snapshot)
            .zip(machines)
            .filter(|(r, _)| !(r.skipped && source.is_self_reported()))
        {
            match &machine.provider_id {
                Some(id) => by_provider
                    .entry(ids.normal(id))
                    .or_insert_with(|| Vec::with_capacity(1))
                    .push(record),
                None => groups.push(Records::alone(record)),
            }
        }
    }
    for mut records in by_provider.into_values() {
        records.sort_unstable();
        // A host that is used again has a deleting record beside its live one in a source.
        let is_mixed = |same: &[Record]| {
            same.iter().any(|r| r.machine.deleting) && same.iter().any(|r| !r.machine.deleting)
        };
        if records.chunk_by(|a, b| a.source == b.source).any(is_mixed) {
            let mut last: Vec<_> = records
                .extract_if(.., |record| record.machine.deleting)
                .collect();
            // What other sources say of the host still binds its last machine, and gives it nothing.
            let others = records
                .iter()
                .filter(|live| last.iter().all(|own| own.source != live.source));
            let others = others.filter(|_| !is_doubled(&last));
            last.extend(Vec::from_iter(others.map(|live| Record {
                skipped: true,
                ..live.clone()
            })));
            last.sort_unstable();
            join(last, &mut groups);
        }
        join(records, &mut groups);
    }
    groups.sort_unstable_by(|a, b| a.first.cmp(&b.first));
    groups
}

fn is_doubled(sorted: &[Record]) -> bool {
    sorted
        .chunk_by(|a, b| a.source == b.source)
        .any(|same| same.len() > 1)
}

/// Makes one machine of the records with a providerID or, if a source has two, a doubtful one of each.
fn join(records: Vec<Record>, groups: &mut Vec<Records>) {
    let doubled = is_doubled(&records);
    let mut records = records.into_iter();
    let Some(first) = records.next().map(Records::alone) else {
        return;
    };
    let rest: Vec<_> = records.collect();
    if doubled {
        groups.extend(rest.iter().map(|record| Records {
            doubled,
            ..Records::alone(record.clone())
        }));
        groups.push(Records {
            doubled,
            disputed: rest,
            ..first
        });
    } else {
        let disputed = rest
            .iter()
            .filter(|record| record.skipped)
            .cloned()
            .collect();
        groups.push(Records {
            merged: rest,
            disputed,
            ..first
        });
    }
}
