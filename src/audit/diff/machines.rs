//! What each machine of today is granted, by the decision's own checks.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::IpAddr;
use std::ops::Range;

use super::addresses::{AddressRanges, Shift};
use super::fold::{Changes, Holder};
use super::holding::Holding;
use super::pairs::{both, pair};
use super::rule::{ADDRESS, SHARE};
use super::term::Sense::Grant;
use super::term::{Difference, against};
use crate::decision::{Facts, Permission, Reach};
use crate::fleet::Entry;

/// Up to so many ranges that change for all of a kind are told anew for a machine that lists one of
/// them. More are told by the network around them anyway.
const RETOLD: usize = 256;

/// One machine under both policies.
struct Member<'a> {
    sides: [Option<&'a Holding<'a>>; 2],
    /// The ranges that it has a claim on under either.
    claims: Vec<Range<usize>>,
}

pub(super) fn compare(facts: [Facts; 2], changes: &mut Changes) {
    let sides = facts.map(|facts| (facts, Reach::new(facts)));
    let holdings = sides.each_ref().map(|(facts, reach)| {
        Vec::from_iter(
            facts
                .inventory
                .fleet
                .entries()
                .iter()
                .filter_map(|entry| Holding::new(*facts, reach, entry)),
        )
    });
    let holdings = holdings.each_ref().map(Vec::as_slice);
    // A machine may have been renamed, and two may have one name.
    let pairs = pair(holdings, 3, |pass, holding| {
        let name = (pass != 2).then(|| {
            holding
                .entry
                .machine
                .name
                .trim_end_matches('.')
                .to_ascii_lowercase()
        });
        (name, (pass != 1).then_some(&holding.node_names))
    });

    let claimed = Vec::from_iter(
        facts
            .iter()
            .flat_map(|facts| facts.inventory.fleet.claimed()),
    );
    let networks = sides.iter().flat_map(|(_, reach)| reach.networks());
    let ranges = AddressRanges::new(networks.chain(claimed.iter().map(|(network, _)| *network)));
    let mut claims: HashMap<*const Entry, Vec<_>> = HashMap::new();
    for (network, entry) in claimed {
        claims
            .entry(entry)
            .or_default()
            .push(ranges.within(network))
    }

    // Machines that are alike fare alike where they have no claim, so one of them is asked for all.
    let mut places = HashMap::new();
    let mut kinds = BTreeMap::<usize, Vec<Member>>::new();
    for (index, sides) in pairs
        .into_iter()
        .map(|pair| both(holdings, pair))
        .enumerate()
    {
        let own = sides
            .iter()
            .flatten()
            .filter_map(|side| claims.remove(&std::ptr::from_ref(side.entry)));
        let place = *places
            .entry(sides.map(|side| side.map(Holding::likeness)))
            .or_insert(index);
        kinds.entry(place).or_default().push(Member {
            sides,
            claims: own.flatten().collect(),
        });
    }
    for members in kinds.values() {
        compare_alike(members, &ranges, changes);
    }
}

fn compare_alike(members: &[Member], ranges: &AddressRanges, changes: &mut Changes) {
    let Some(first) = members.first() else { return };
    let rules = first.sides.map(|side| side.map(|side| &side.rule.serving));
    let grounds =
        rules.map(|rule| Vec::from_iter(rule.into_iter().flat_map(|rule| rule.networks())));
    let grounds = grounds.each_ref().map(Vec::as_slice);
    let open = rules
        .iter()
        .flatten()
        .flat_map(|rule| rule.extra_networks.iter().chain(&rule.shared_addresses));
    let open = BTreeSet::from_iter(open.flat_map(|network| ranges.within(*network)));
    let common = Vec::from_iter(open.into_iter().filter_map(|range| {
        let member = members
            .iter()
            .find(|member| !member.claims.iter().any(|claim| claim.contains(&range)))?;
        ranges.shift(range, |ip| member.permission(ip))
    }));
    let tell = |shifts: &[Shift]| {
        let is_shared = |(range, [from, to]): &Shift| {
            let [old, new] = rules;
            let rule = if to > from { new } else { old };
            rule.zip(ranges.start(*range))
                .is_some_and(|(rule, address)| rule.shares(address))
        };
        let (shared, own): (Vec<_>, Vec<_>) = shifts.iter().copied().partition(is_shared);
        [
            ranges.describe(ADDRESS, &own, grounds),
            ranges.describe(SHARE, &shared, grounds),
        ]
        .concat()
    };
    let told = tell(&common);

    // With resolveAll, withinNetworks bounds what a name resolves to as well.
    let mut answers = Vec::new();
    if let [Some(old), Some(new)] = rules.map(|rule| rule.filter(|rule| rule.resolve_all)) {
        let permission = |ip| [old, new].map(|rule| Permission::from(rule.bounds(ip)));
        let shifts = Vec::from_iter(
            ranges
                .all()
                .filter_map(|range| ranges.shift(range, permission)),
        );
        let grounds = grounds
            .map(|some| Vec::from_iter(some.iter().copied().chain(super::addresses::everything())));
        let kind = Grant.many("resolveAll", "have a name that resolves to");
        answers = ranges.describe(kind, &shifts, grounds.each_ref().map(Vec::as_slice));
    }

    for member in members {
        let (holder, Some(named)) = (match member.sides {
            [None, new] => (Holder::AddedMachine, new),
            [old, None] => (Holder::RemovedMachine, old),
            [_, new] => (Holder::Machine, new),
        }) else {
            continue;
        };
        let (apart, own) = member.apart_from(&common, ranges);
        let retold = (!apart.is_empty() && common.len() <= RETOLD).then(|| {
            tell(&Vec::from_iter(
                common
                    .iter()
                    .copied()
                    .filter(|(range, _)| !apart.contains(range)),
            ))
        });
        let terms = against(member.sides, Holding::terms);
        let differences = [&terms, &own, retold.as_ref().unwrap_or(&told), &answers];
        changes.add(
            holder,
            &named.entry.machine.name,
            differences.into_iter().flatten(),
        );
    }
}

impl Member<'_> {
    fn permission(&self, address: IpAddr) -> [Permission; 2] {
        self.sides
            .map(|side| side.map_or(Permission::No, |side| side.address(address)))
    }

    /// The ranges in which it does not share the `common` shift, and what happens to it there.
    fn apart_from(
        &self,
        common: &[Shift],
        ranges: &AddressRanges,
    ) -> (BTreeSet<usize>, Vec<Difference>) {
        let mut apart = BTreeSet::new();
        let mut shifts = Vec::new();
        for range in BTreeSet::from_iter(self.claims.iter().cloned().flatten()) {
            let usual = common
                .binary_search_by_key(&range, |(at, _)| *at)
                .ok()
                .and_then(|at| common.get(at));
            let own = ranges.shift(range, |ip| self.permission(ip));
            if own.as_ref() != usual {
                apart.extend(usual.map(|_| range));
                shifts.extend(own);
            }
        }
        let listed = self
            .sides
            .map(|side| side.map_or(&[][..], |side| &side.entry.machine.networks));
        (apart, ranges.describe_listed(ADDRESS, &shifts, listed))
    }
}
