//! Gathers those who have the same change into one line.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Serialize;

use super::rule::NODE_NAME;
use super::term::{Difference, Direction, Pattern, Term};
use crate::text::{list, quoted};

/// Up to so many machines with a listed value each keep a line each.
const FEW: usize = 10;
/// As many as a list shows.
const SHOWN: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Holder {
    Anyone,
    /// Any machine that a source may come to list.
    AnyMachine,
    /// The machine that a record in a file is for, and that is not known yet or has no node name.
    Record,
    Machine,
    /// One that has a node name under only one of the two policies.
    AddedMachine,
    RemovedMachine,
}

#[derive(Clone, Debug)]
pub(crate) struct Change {
    pub direction: Direction,
    pub holder: Holder,
    /// The machines, or for [`Holder::AnyMachine`] their sources and rules.
    pub names: Vec<Arc<str>>,
    pub kind: &'static str,
    pub value: String,
    predicate: String,
    /// The same with no machine's own value in it.
    pattern: Option<Pattern>,
    near: String,
}

impl Change {
    /// From a machine that stays.
    pub(crate) fn takes_a_node_name(&self) -> bool {
        (self.kind, self.direction) == (NODE_NAME.name, Direction::Narrowed)
            && self.holder != Holder::RemovedMachine
    }

    /// One printable line.
    pub(crate) fn sentence(&self) -> String {
        let machines = |adjective: &str| match self.names.len() {
            1 => format!("{adjective}machine {}", quoted(&self.names, "and")),
            2..=SHOWN => format!("{adjective}machines {}", quoted(&self.names, "and")),
            many => format!(
                "{many} {adjective}machines ({})",
                quoted(&self.names, "and")
            ),
        };
        let subject = match self.holder {
            Holder::Anyone => "anyone".into(),
            Holder::AnyMachine => format!("any machine of {}", list(&self.names, "or")),
            Holder::Record => format!("the future machine of record {}", quoted(&self.names, "or")),
            Holder::Machine => machines(""),
            Holder::AddedMachine => machines("new "),
            Holder::RemovedMachine => machines("former "),
        };
        format!("{subject} {}", self.predicate)
    }
}

/// In the order in which they were found.
#[derive(Default)]
pub(super) struct Changes {
    all: Vec<Change>,
    places: HashMap<(Holder, String), usize>,
}

impl Changes {
    pub(super) fn add<'d>(
        &mut self,
        holder: Holder,
        name: &str,
        differences: impl IntoIterator<Item = &'d Difference>,
    ) {
        let name = Arc::<str>::from(name);
        for difference in differences {
            let predicate = difference.predicate(|term| &term.value);
            let place = *self
                .places
                .entry((holder, predicate.clone()))
                .or_insert(self.all.len());
            if place == self.all.len() {
                let Term {
                    kind,
                    value,
                    pattern,
                    near,
                    ..
                } = &difference.term;
                let general = || {
                    difference.predicate(|term| match &term.pattern {
                        Some(Pattern::Made(text) | Pattern::Listed(text)) => text,
                        None => &term.value,
                    })
                };
                let pattern = pattern.as_ref().map(|pattern| match pattern {
                    Pattern::Made(_) => Pattern::Made(general()),
                    Pattern::Listed(_) => Pattern::Listed(general()),
                });
                let direction = difference.direction();
                let value = value.clone();
                self.all.push(Change {
                    direction,
                    holder,
                    names: Vec::new(),
                    kind: kind.name,
                    value,
                    predicate,
                    pattern,
                    near: near.clone(),
                });
            }
            if holder != Holder::Anyone
                && let Some(change) = self.all.get_mut(place)
            {
                change.names.push(name.clone());
            }
        }
    }

    pub(super) fn sorted(mut self) -> Vec<Change> {
        for change in &mut self.all {
            change.names.sort();
            change.names.dedup();
        }
        // What many machines have in common is what a reviewer must not miss.
        self.all.sort_by_key(|change| {
            (
                change.direction,
                change.holder,
                std::cmp::Reverse(change.names.len()),
            )
        });
        self.all
    }
}

/// Makes one change of those that differ only in each machine's own value.
pub(crate) fn fold(changes: &[Change]) -> Vec<Change> {
    let mut places = HashMap::new();
    let mut groups = BTreeMap::<_, Vec<&Change>>::new();
    for (index, change) in changes.iter().enumerate() {
        // A value that several machines have is nobody's own.
        let pattern = change
            .pattern
            .as_ref()
            .filter(|p| matches!(p, Pattern::Made(_)) || change.names.len() == 1);
        let place = pattern.map_or(index, |pattern| {
            *places.entry((change.holder, pattern)).or_insert(index)
        });
        groups.entry(place).or_default().push(change);
    }
    let folded = groups.into_values().flat_map(|group| {
        let (general, apart, usual) = match group.first().and_then(|first| first.pattern.as_ref()) {
            Some(Pattern::Made(general)) if group.len() > 1 => (general, Vec::new(), group),
            Some(Pattern::Listed(general)) if group.len() > FEW => {
                let (odd, usual) = odd_ones(group);
                (general, odd, usual)
            }
            _ => return Vec::from_iter(group.into_iter().cloned()),
        };
        let names = usual
            .iter()
            .flat_map(|change| change.names.clone())
            .collect();
        let more = if usual.len() > SHOWN {
            " (--all lists them)"
        } else {
            ""
        };
        let predicate = format!(
            "{general}: {}{more}",
            list(usual.iter().map(|change| &change.value), "and")
        );
        let one = usual.first().map(|first| Change {
            names,
            predicate,
            ..(*first).clone()
        });
        one.into_iter().chain(apart.into_iter().cloned()).collect()
    });
    Changes {
        all: folded.collect(),
        ..Changes::default()
    }
    .sorted()
}

/// Parts a few from the usual ones: the values that lie far from the rest, and those of a machine
/// with more than most.
fn odd_ones(group: Vec<&Change>) -> (Vec<&Change>, Vec<&Change>) {
    let mut counts = HashMap::<_, usize>::new();
    let mut sizes = BTreeMap::<_, usize>::new();
    for change in &group {
        *counts.entry(&change.names).or_default() += 1;
    }
    let sort = |change: &Change| {
        (
            std::cmp::Reverse(counts.get(&change.names)),
            change.near.clone(),
        )
    };
    for change in &group {
        *sizes.entry(sort(change)).or_default() += 1;
    }
    let mut sorts = Vec::from_iter(sizes);
    sorts.sort_by_key(|(_, size)| *size);
    sorts.pop();
    let mut room = FEW;
    sorts.retain(|(_, size)| room.checked_sub(*size).map(|left| room = left).is_some());
    group
        .iter()
        .partition(|change| sorts.iter().any(|(odd, _)| *odd == sort(change)))
}
