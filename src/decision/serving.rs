//! Is every SAN the machine's?

use std::cell::LazyCell;
use std::collections::HashSet;
use std::net::IpAddr;

use super::faults::{AddressFault, NameFault};
use super::{Findings, Reason, Subject, reserved, verify_dns};
use crate::fleet::{ClaimSource, Loss, Standing};
use crate::model::HostName;

pub(super) fn check<'a>(subject: &Subject<'a>, found: &mut Findings) {
    let (case, serving) = (subject.case, &subject.rule.serving);
    found.checking([Reason::DNSNameNotAllowed, Reason::AddressNotAllowed]);
    let names = case
        .names
        .iter()
        .filter(|name| reserved::of_name(case, name).is_none());
    let most = serving
        .max_dns_names
        .filter(|most| case.content.dns_names.len() > *most);
    let faults = names.filter_map(name_check(subject));
    faults
        .chain(most.map(|most| NameFault::TooMany(&case.content.dns_names, most)))
        .for_each(|fault| found.refuse(fault, subject));

    let mut words = Vec::new();
    for &address in case
        .addresses
        .iter()
        .filter(|ip| reserved::of_address(case, **ip).is_none())
    {
        match address_word(subject, address) {
            Ok(word) => words.push((address, word)),
            Err(fault) => found.refuse(fault, (subject, address)),
        }
    }
    if found.violations.is_empty() {
        verify_dns::check(subject, &words, found);
    }
}

/// What is wrong with a name, if anything.
pub(super) fn name_check<'a>(
    subject: &Subject<'a>,
) -> impl Fn(&'a HostName) -> Option<NameFault<'a>> {
    // A reported address that the machine may not have makes no name for it either.
    let is_its = move |ip| {
        reserved::of_address(subject.case, ip).is_none() && address_word(subject, ip).is_ok()
    };
    let reported =
        LazyCell::new(move || HashSet::<_>::from_iter(subject.entry.reported_names(is_its)));
    move |name| {
        name_fault(subject, name).or_else(|| {
            let is_reported =
                subject.entry.name_standing(name.as_str()) == Some(Standing::Reported);
            (is_reported && !reported.contains(name)).then_some(NameFault::OfAnothersAddress(name))
        })
    }
}

/// A bare prefix would give node `worker-1` the names of `worker-10`.
fn continues(name: &HostName, node_name: &str) -> bool {
    name.as_str()
        .strip_prefix(node_name)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '-']))
}

fn name_fault<'a>(subject: &Subject<'a>, name: &'a HostName) -> Option<NameFault<'a>> {
    let Subject {
        case, entry, rule, ..
    } = subject;
    let patterns = &rule.serving.within_names;
    let is_outside = !patterns.is_empty()
        && !patterns
            .iter()
            .any(|pattern| pattern.matches(name.as_str()));
    let lacks_prefix = rule.serving.require_node_name_prefix && !continues(name, subject.node_name);
    let is_api = case.cluster.api.server_names.contains(name) && !subject.is_control_plane();
    match case.inventory.fleet.name_word(entry, name.as_str()) {
        Err(Loss::Rival(rival, word))
            if word.is_kubelets()
                && rival.reported.is_some()
                && entry.name_standing(name.as_str()).is_some() =>
        {
            Some(NameFault::Reported(name, rival))
        }
        Err(Loss::Rival(rival, _)) if entry.name_standing(name.as_str()).is_some() => {
            Some(NameFault::Contested(name, rival))
        }
        Err(Loss::Rival(rival, _)) => Some(NameFault::Anothers(name, rival)),
        Err(Loss::ToRule(rule)) => Some(NameFault::AnotherRules(name, rule)),
        Err(Loss::NotGiven) => Some(NameFault::NotGiven(name, is_outside, lacks_prefix)),
        Ok(_) if is_outside => Some(NameFault::Outside(name)),
        Ok(_) if lacks_prefix => Some(NameFault::LacksPrefix(name)),
        Ok(_)
            if entry.name_standing(name.as_str()) == Some(Standing::Own)
                && !entry.self_reported =>
        {
            None
        }
        Ok(_) => is_api.then_some(NameFault::ApiServers(name)),
    }
}

pub(super) fn address_word<'a>(
    subject: &Subject<'a>,
    address: IpAddr,
) -> Result<ClaimSource, AddressFault<'a>> {
    let Subject {
        case, entry, rule, ..
    } = subject;
    let (is_outside, standing) = (
        !rule.serving.bounds(address),
        entry.address_standing(address),
    );
    let is_api =
        case.cluster.api.server_addresses.contains(&address) && !subject.is_control_plane();
    match case.inventory.fleet.address_word(entry, address) {
        Err(Loss::Rival(rival, _))
            if standing.is_some()
                && rival.address_standing(address) == Some(Standing::Reported) =>
        {
            Err(AddressFault::Reported(rival))
        }
        Err(Loss::Rival(rival, _))
            if standing == Some(Standing::Own) || rule.serving.shares(address) =>
        {
            Err(AddressFault::Contested(rival))
        }
        Err(Loss::Rival(rival, _)) => Err(AddressFault::Anothers(rival)),
        Err(Loss::ToRule(rule)) => Err(AddressFault::AnotherRules(rule)),
        Err(Loss::NotGiven) => Err(AddressFault::NotGiven(is_outside)),
        Ok(_) if is_outside => Err(AddressFault::Outside),
        Ok(word) if is_api && !word.is_listed() => Err(AddressFault::ApiServers),
        Ok(word) => Ok(word),
    }
}
