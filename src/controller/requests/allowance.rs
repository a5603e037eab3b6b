//! Shares a fixed amount of memory among requesters. Whoever has most gives way, lowest rank first.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

pub(super) struct Allowance<R> {
    limit: usize,
    /// So many CSRs of each requester are kept whatever the limit, since a kubelet has two at a time.
    kept: usize,
    total: usize,
    /// Each CSR's name and bytes, by its requester and its rank.
    items: BTreeMap<(Arc<str>, R), (Arc<str>, usize)>,
    /// Each requester's CSRs and bytes.
    shares: HashMap<Arc<str>, (usize, usize)>,
    /// The requesters that have more than is always kept, by their bytes.
    largest: BTreeSet<(usize, Arc<str>)>,
}

impl<R: Ord + Default> Allowance<R> {
    pub fn new(limit: usize, kept: usize) -> Self {
        let (items, shares, largest) = Default::default();
        Self {
            limit,
            kept,
            total: 0,
            items,
            shares,
            largest,
        }
    }

    /// Counts a CSR with this name and size, or with `None` no longer.
    pub fn set(&mut self, requester: &Arc<str>, rank: R, item: Option<(Arc<str>, usize)>) {
        let (key, new) = (
            (requester.clone(), rank),
            item.as_ref().map(|(_, bytes)| *bytes),
        );
        let old = match item {
            Some(item) => self.items.insert(key, item),
            None => self.items.remove(&key),
        };
        let old = old.map(|(_, bytes)| bytes);
        let (count, bytes) = self.shares.remove(requester).unwrap_or_default();
        self.largest.remove(&(bytes, requester.clone()));
        let count = count + usize::from(new.is_some()) - usize::from(old.is_some());
        let [bytes, total] =
            [bytes, self.total].map(|sum| sum + new.unwrap_or(0) - old.unwrap_or(0));
        self.total = total;
        self.shares
            .extend((count > 0).then(|| (requester.clone(), (count, bytes))));
        self.largest
            .extend((count > self.kept).then(|| (bytes, requester.clone())));
    }

    /// The CSR that has to go next, if any does.
    pub fn excess(&self) -> Option<Arc<str>> {
        let (_, requester) = self.largest.last().filter(|_| self.total > self.limit)?;
        self.items
            .range((requester.clone(), R::default())..)
            .next()
            .map(|(_, (name, _))| name.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_requester_gives_way_oldest_first_and_never_its_last_two() {
        let mut allowance = Allowance::new(100, 2);
        let sizes = [
            ("small", 1),
            ("small", 1),
            ("small", 1),
            ("big", 60),
            ("big", 30),
            ("big", 60),
            ("big", 60),
        ];
        let mut gone = Vec::new();
        for (arrival, (requester, bytes)) in (0..).zip(sizes) {
            allowance.set(
                &requester.into(),
                arrival,
                Some((arrival.to_string().into(), bytes)),
            );
            while let Some(arrival) = allowance
                .excess()
                .map(|name| name.parse::<usize>().unwrap())
            {
                allowance.set(&sizes[arrival].0.into(), arrival as u64, None);
                gone.push(arrival);
            }
        }
        assert_eq!((gone, allowance.total), (vec![3, 4, 0], 122));
    }
}
