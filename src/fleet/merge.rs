//! Finds which records under `sources` are one machine: those with the same providerID.

use std::collections::HashMap;
use std::sync::Arc;

use super::records::{Record, Records};
use crate::model::{ProviderIds, Snapshot};
use crate::policy::Policy;

/// Groups every record of `sources`, in an order that does not depend on the snapshots' own.
pub(super) fn group(
    policy: &Policy,
    snapshots: &[Arc<Snapshot>],
    ids: &ProviderIds,
) -> Vec<Records> {
    let mut groups = Vec::new();
    let mut by_provider_id: HashMap<String, Vec<Record>> = HashMap::new();
    for (source, snapshot) in policy.sources.iter().zip(snapshots) {
        if source.enriches {
            continue;
        }
        for record in Record::all(source.id, snapshot) {
            // A Node that the selector leaves out is no machine. It only contests others' reports.
            if record.skipped && source.is_self_reported() {
                continue;
            }
            match &record.machine.provider_id {
                Some(id) => by_provider_id
                    .entry(ids.normal(id).into_owned())
                    .or_insert_with(|| Vec::with_capacity(1))
                    .push(record),
                None => groups.push(Records::alone(record)),
            }
        }
    }
    for mut records in by_provider_id.into_values() {
        records.sort_unstable();
        if is_reused_host(&records) {
            join(take_predecessor(&mut records), &mut groups);
        }
        join(records, &mut groups);
    }
    groups.sort_unstable_by(|a, b| a.first.cmp(&b.first));
    groups
}

fn by_source(sorted: &[Record]) -> impl Iterator<Item = &[Record]> {
    sorted.chunk_by(|a, b| a.source == b.source)
}

/// A host that is used again has, in one source, a deleting record beside its live one.
fn is_reused_host(sorted: &[Record]) -> bool {
    by_source(sorted).any(|records| {
        records.iter().any(|record| record.machine.deleting)
            && records.iter().any(|record| !record.machine.deleting)
    })
}

fn is_doubled(sorted: &[Record]) -> bool {
    by_source(sorted).any(|records| records.len() > 1)
}

/// Takes out the records of the machine that had a reused host before.
fn take_predecessor(sorted: &mut Vec<Record>) -> Vec<Record> {
    let mut predecessor: Vec<Record> = sorted
        .extract_if(.., |record| record.machine.deleting)
        .collect();
    if is_doubled(&predecessor) {
        return predecessor;
    }
    // What other sources say of the host still restricts the predecessor, but gives it nothing.
    let mut from_other_sources = Vec::new();
    for live in sorted.iter() {
        if predecessor.iter().all(|own| own.source != live.source) {
            from_other_sources.push(Record {
                skipped: true,
                ..live.clone()
            });
        }
    }
    predecessor.extend(from_other_sources);
    predecessor.sort_unstable();
    predecessor
}

/// Makes one machine of the records that share a providerID. If one source has two of them, each
/// record becomes a doubtful machine of its own.
fn join(sorted: Vec<Record>, groups: &mut Vec<Records>) {
    let doubled = is_doubled(&sorted);
    let mut records = sorted.into_iter();
    let Some(first) = records.next() else {
        return;
    };
    let later: Vec<Record> = records.collect();

    let mut group = Records::alone(first);
    if doubled {
        for record in &later {
            groups.push(Records {
                doubled,
                ..Records::alone(record.clone())
            });
        }
        group.doubled = true;
        group.disputed = later;
    } else {
        let skipped = later.iter().filter(|record| record.skipped);
        group.disputed = skipped.cloned().collect();
        group.merged = later;
    }
    groups.push(group);
}
