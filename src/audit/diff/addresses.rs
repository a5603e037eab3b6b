//! Compares what is granted of the whole address space, by one address of each range that is
//! treated alike.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::ops::Range;

use super::term::{Difference, Kind, Pattern};
use crate::decision::Permission;
use crate::model::Network;

/// Addresses that take more networks than this to spell out are told by the one network around
/// them.
const PIECES: usize = 6;

/// A range, with its permission under the old policy and under the new.
pub(super) type Shift = (usize, [Permission; 2]);

/// The address space, cut at the edges of some networks. It holds where each range starts.
pub(super) struct AddressRanges(Vec<IpAddr>);

impl AddressRanges {
    pub(super) fn new(networks: impl IntoIterator<Item = Network>) -> Self {
        let edges = networks
            .into_iter()
            .flat_map(|network| [Some(network.first()), step(network.last(), 1)]);
        let mut starts = Vec::from_iter(
            edges
                .flatten()
                .chain(everything().map(|network| network.first())),
        );
        starts.sort_unstable();
        starts.dedup();
        Self(starts)
    }

    pub(super) fn all(&self) -> Range<usize> {
        0..self.0.len()
    }

    pub(super) fn within(&self, network: Network) -> Range<usize> {
        self.0.partition_point(|start| *start < network.first())
            ..self.0.partition_point(|start| *start <= network.last())
    }

    /// `permission` is asked about a range's first address.
    pub(super) fn shift(
        &self,
        range: usize,
        permission: impl FnOnce(IpAddr) -> [Permission; 2],
    ) -> Option<Shift> {
        Some((range, permission(*self.0.get(range)?))).filter(|(_, [old, new])| old != new)
    }

    fn ends(&self, range: usize) -> Option<(IpAddr, IpAddr)> {
        let first = *self.0.get(range)?;
        let next = self
            .0
            .get(range + 1)
            .filter(|next| next.is_ipv4() == first.is_ipv4());
        Some((
            first,
            next.and_then(|next| step(*next, -1))
                .unwrap_or(Network::around(first, 0)?.last()),
        ))
    }

    /// `shifts` are in order. Each is told within the smallest of `grounds` that holds it on the
    /// side that grants more, or else by itself.
    pub(super) fn describe(
        &self,
        kind: Kind,
        shifts: &[Shift],
        grounds: [&[Network]; 2],
    ) -> Vec<Difference> {
        self.tell(kind, shifts, grounds)
            .map(|(difference, _)| difference)
            .collect()
    }

    /// The same, for addresses that each machine has its own of.
    pub(super) fn describe_listed(
        &self,
        kind: Kind,
        shifts: &[Shift],
        listed: [&[Network]; 2],
    ) -> Vec<Difference> {
        let told = self
            .tell(kind, shifts, listed)
            .map(|(mut difference, network)| {
                let (family, near) = if network.first().is_ipv4() {
                    ("IPv4", 16)
                } else {
                    ("IPv6", 32)
                };
                // The length shows, so that one vast network cannot hide among many small ones.
                difference.term.pattern =
                    Some(Pattern::Listed(if network.first() == network.last() {
                        "a listed or reported address".into()
                    } else {
                        format!("a listed {family} /{}", network.length())
                    }));
                difference.term.near = String::from_iter(
                    Network::around(network.first(), near).map(|n| n.to_string()),
                );
                difference
            });
        told.collect()
    }

    pub(super) fn start(&self, range: usize) -> Option<IpAddr> {
        self.0.get(range).copied()
    }

    fn tell(
        &self,
        kind: Kind,
        shifts: &[Shift],
        [old, new]: [&[Network]; 2],
    ) -> impl Iterator<Item = (Difference, Network)> {
        let mut groups: BTreeMap<_, Vec<(IpAddr, IpAddr)>> = BTreeMap::new();
        for ((first, last), [from, to]) in shifts
            .iter()
            .filter_map(|(at, permission)| Some((self.ends(*at)?, *permission)))
        {
            let grounds = if to > from { new } else { old }
                .iter()
                .filter(|network| network.contains(first));
            let ground = grounds
                .max_by_key(|network| network.length())
                .copied()
                .unwrap_or(Network::single(first));
            let runs = groups.entry((ground, from, to)).or_default();
            match runs.last_mut() {
                Some((_, end)) if step(*end, 1) == Some(first) => *end = last,
                _ => runs.push((first, last)),
            }
        }
        groups.into_iter().flat_map(move |((_, from, to), runs)| {
            let proviso = match (from.min(to), from.max(to)) {
                (Permission::IfDnsConfirms, _) => " without DNS confirming it",
                (_, Permission::IfDnsConfirms) => " if DNS confirms it",
                _ => "",
            };
            spell(&runs).into_iter().map(move |(text, network)| {
                let term = kind.of(text + proviso);
                (
                    if to > from {
                        term.gained()
                    } else {
                        term.lost()
                    },
                    network,
                )
            })
        })
    }
}

pub(super) fn everything() -> impl Iterator<Item = Network> {
    [Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into()]
        .into_iter()
        .filter_map(|ip| Network::around(ip, 0))
}

/// `runs` are in order, each with its first address and its last.
fn spell(runs: &[(IpAddr, IpAddr)]) -> Vec<(String, Network)> {
    let pieces = Vec::from_iter(runs.iter().flat_map(|run| pieces(*run)).take(PIECES + 1));
    let around = runs
        .first()
        .zip(runs.last())
        .and_then(|((first, _), (_, last))| {
            (0..=128)
                .rev()
                .filter_map(|length| Network::around(*first, length))
                .find(|network| network.contains(*last))
        });
    let Some(around) = around.filter(|_| pieces.len() > PIECES) else {
        let name = |network: &Network| {
            if network.first() == network.last() {
                format!("the address {network}")
            } else {
                format!("any address in {network}")
            }
        };
        return pieces.iter().map(|piece| (name(piece), *piece)).collect();
    };
    let size = |(first, last): (IpAddr, IpAddr)| (bits(last) - bits(first)) as f64 + 1.0;
    let is_most =
        2.0 * runs.iter().copied().map(size).sum::<f64>() > size((around.first(), around.last()));
    vec![(
        format!(
            "{} addresses in {around}",
            if is_most { "most" } else { "some" }
        ),
        around,
    )]
}

/// The fewest networks that make up a run.
fn pieces((first, last): (IpAddr, IpAddr)) -> impl Iterator<Item = Network> {
    let widest = move |start: IpAddr| {
        let mut around = (0..=128).filter_map(|length| Network::around(start, length));
        around.find(|network| network.first() == start && network.last() <= last)
    };
    std::iter::successors(widest(first), move |piece| widest(step(piece.last(), 1)?))
}

fn bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(v4) => v4.to_bits().into(),
        IpAddr::V6(v6) => v6.to_bits(),
    }
}

/// `None` past the end of its family.
fn step(address: IpAddr, by: i8) -> Option<IpAddr> {
    Some(match address {
        IpAddr::V4(v4) => Ipv4Addr::from_bits(v4.to_bits().checked_add_signed(by.into())?).into(),
        IpAddr::V6(v6) => Ipv6Addr::from_bits(v6.to_bits().checked_add_signed(by.into())?).into(),
    })
}
