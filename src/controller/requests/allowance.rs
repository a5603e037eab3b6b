//! Shares a fixed amount of memory among requesters. Whoever has most gives way, lowest rank first.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Where a pool has so many clusters or more, none takes more than one such share of it.
const LARGEST_SHARES: usize = 4;

/// Memory that all of a process's clusters draw on. Once it is spent, those above an equal share give
/// way, so together they hold at most twice the limit, and one cluster's flood costs no other its share.
pub(super) struct Pool {
    limit: usize,
    total: AtomicUsize,
    clusters: AtomicUsize,
}

impl Pool {
    pub(super) const fn new(limit: usize) -> Self {
        Self {
            limit,
            total: AtomicUsize::new(0),
            clusters: AtomicUsize::new(0),
        }
    }

    fn has_room_for(&self, one_clusters_total: usize) -> bool {
        let clusters = self.clusters.load(Relaxed);
        let is_spent = self.total.load(Relaxed) > self.limit;
        let shares = if is_spent {
            clusters
        } else {
            clusters.min(LARGEST_SHARES)
        };
        one_clusters_total * shares <= self.limit
    }
}

pub(super) struct Allowance<R> {
    pool: &'static Pool,
    /// So many CSRs of each requester are kept whatever the limit.
    always_kept: usize,
    total: usize,
    /// By requester and rank.
    items: BTreeMap<(Arc<str>, R), Item>,
    usage: HashMap<Arc<str>, Usage>,
    /// The requesters that have more than is always kept, by their bytes.
    largest: BTreeSet<(usize, Arc<str>)>,
}

struct Item {
    name: Arc<str>,
    bytes: usize,
}

/// What one requester has.
#[derive(Default)]
struct Usage {
    count: usize,
    bytes: usize,
}

impl<R: Ord + Default + Copy> Allowance<R> {
    pub(super) fn new(pool: &'static Pool, always_kept: usize) -> Self {
        pool.clusters.fetch_add(1, Relaxed);
        Self {
            pool,
            always_kept,
            total: 0,
            items: BTreeMap::new(),
            usage: HashMap::new(),
            largest: BTreeSet::new(),
        }
    }

    /// Counts a CSR, in place of the requester's one of the same rank.
    pub(super) fn add(&mut self, requester: &Arc<str>, rank: R, name: Arc<str>, bytes: usize) {
        self.remove(requester, rank);
        self.items
            .insert((requester.clone(), rank), Item { name, bytes });
        self.total += bytes;
        self.pool.total.fetch_add(bytes, Relaxed);
        self.change_usage(requester, |usage| {
            usage.count += 1;
            usage.bytes += bytes;
        });
    }

    pub(super) fn remove(&mut self, requester: &Arc<str>, rank: R) {
        let Some(item) = self.items.remove(&(requester.clone(), rank)) else {
            return;
        };
        self.total -= item.bytes;
        self.pool.total.fetch_sub(item.bytes, Relaxed);
        self.change_usage(requester, |usage| {
            usage.count -= 1;
            usage.bytes -= item.bytes;
        });
    }

    /// The CSR that has to go next, if any does.
    pub(super) fn excess(&self) -> Option<Arc<str>> {
        if self.pool.has_room_for(self.total) {
            return None;
        }
        let (_, requester) = self.largest.last()?;
        let lowest_rank = (requester.clone(), R::default());
        let (_, item) = self.items.range(lowest_rank..).next()?;
        Some(item.name.clone())
    }

    fn change_usage(&mut self, requester: &Arc<str>, change: impl FnOnce(&mut Usage)) {
        let mut usage = self.usage.remove(requester).unwrap_or_default();
        self.largest.remove(&(usage.bytes, requester.clone()));
        change(&mut usage);
        if usage.count > self.always_kept {
            self.largest.insert((usage.bytes, requester.clone()));
        }
        if usage.count > 0 {
            self.usage.insert(requester.clone(), usage);
        }
    }
}

impl<R> Drop for Allowance<R> {
    fn drop(&mut self) {
        self.pool.total.fetch_sub(self.total, Relaxed);
        self.pool.clusters.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flooded_clusters_share_one_bound_and_each_keeps_its_share() {
        static POOL: Pool = Pool::new(1000);
        let mut clusters: Vec<_> = (0..10).map(|_| Allowance::new(&POOL, 2)).collect();
        let flooder = "flooder".into();
        for cluster in &mut clusters {
            for arrival in 0..2000_u64 {
                cluster.add(&flooder, arrival, arrival.to_string().into(), 1);
                while let Some(name) = cluster.excess() {
                    cluster.remove(&flooder, name.parse().unwrap());
                }
            }
        }
        let totals: Vec<_> = clusters.iter().map(|cluster| cluster.total).collect();
        assert_eq!(totals, [&[250; 4][..], &[100; 6]].concat());
        drop(clusters);
        assert_eq!(POOL.total.load(Relaxed), 0);
    }

    #[test]
    fn the_largest_requester_gives_way_oldest_first_and_never_its_last_two() {
        static POOL: Pool = Pool::new(100);
        let mut allowance = Allowance::new(&POOL, 2);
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
            allowance.add(
                &requester.into(),
                arrival,
                arrival.to_string().into(),
                bytes,
            );
            while let Some(arrival) = allowance
                .excess()
                .map(|name| name.parse::<usize>().unwrap())
            {
                allowance.remove(&sizes[arrival].0.into(), arrival as u64);
                gone.push(arrival);
            }
        }
        assert_eq!((gone, allowance.total), (vec![3, 4, 0], 122));
    }
}
