//! Which thing in the old policy is which in the new.

use std::collections::HashMap;
use std::hash::Hash;

use serde_json::Value;

use crate::policy::{Policy, SourceSpec};

/// A thing's index on the old side and on the new. One that was added or removed has only one.
pub(super) type Pair = [Option<usize>; 2];

/// Pairs those that have the same `key(0, _)`, then of the rest those with the same `key(1, _)`,
/// and so on.
pub(super) fn pair<'t, T, K: Eq + Hash>(
    [old, new]: [&'t [T]; 2],
    keys: usize,
    key: impl Fn(usize, &'t T) -> K,
) -> Vec<Pair> {
    let mut pairs: Vec<Pair> = (0..new.len()).map(|index| [None, Some(index)]).collect();
    let mut unpaired = vec![true; old.len()];
    for pass in 0..keys {
        let mut waiting: HashMap<K, Vec<(usize, &mut bool)>> = HashMap::new();
        for ((index, thing), is_unpaired) in old
            .iter()
            .enumerate()
            .zip(&mut unpaired)
            .rev()
            .filter(|(_, u)| **u)
        {
            waiting
                .entry(key(pass, thing))
                .or_default()
                .push((index, is_unpaired));
        }
        for ([partner, _], thing) in pairs
            .iter_mut()
            .zip(new)
            .filter(|([partner, _], _)| partner.is_none())
        {
            if let Some((index, is_unpaired)) =
                waiting.get_mut(&key(pass, thing)).and_then(Vec::pop)
            {
                *partner = Some(index);
                *is_unpaired = false;
            }
        }
    }
    pairs.extend(
        (0..)
            .zip(unpaired)
            .filter(|(_, is)| *is)
            .map(|(index, _)| [Some(index), None]),
    );
    pairs
}

pub(super) fn both<T>([old, new]: [&[T]; 2], [from, to]: Pair) -> [Option<&T>; 2] {
    [
        from.and_then(|index| old.get(index)),
        to.and_then(|index| new.get(index)),
    ]
}

/// A source may have been renamed or given other settings.
pub(crate) fn sources(policies: [&Policy; 2]) -> Vec<Pair> {
    pair(
        policies.map(|policy| policy.sources.as_slice()),
        3,
        |pass, source| {
            let name = (pass != 1).then_some(&source.name);
            (
                source.enriches,
                name,
                (pass != 2).then(|| (kind(source), settings(source))),
            )
        },
    )
}

pub(super) fn kind(source: &SourceSpec) -> &str {
    source
        .written
        .as_object()
        .and_then(|kinds| kinds.keys().next())
        .map_or("", String::as_str)
}

/// Those that may have a say in which machines it gives.
pub(super) fn settings(source: &SourceSpec) -> Vec<(&String, &Value)> {
    let all = source
        .written
        .get(kind(source))
        .and_then(Value::as_object)
        .into_iter()
        .flatten();
    let mut all = Vec::from_iter(all.filter(|(key, value)| *key != "interval" && !value.is_null()));
    all.sort_by_key(|(key, _)| *key);
    all
}
