//! Is every SAN the machine's? Reserved ones are skipped here, since `reserved` has refused them.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::net::IpAddr;

use super::faults::{AddressFault, NameFault};
use super::{Findings, Reason, Subject, reserved, verify_dns};
use crate::fleet::{ClaimSource, Loss, Standing};
use crate::model::HostName;

pub(super) fn check(subject: &Subject, findings: &mut Findings) {
    let case = subject.case;
    findings.checking([Reason::DNSNameNotAllowed, Reason::AddressNotAllowed]);

    let name_check = NameCheck::new(subject);
    for name in &case.names {
        if reserved::of_name(case, name).is_none()
            && let Some(fault) = name_check.fault(name)
        {
            findings.refuse(fault, subject);
        }
    }
    if let Some(most) = subject.rule.serving.max_dns_names
        && case.content.dns_names.len() > most
    {
        findings.refuse(NameFault::TooMany(&case.content.dns_names, most), subject);
    }

    let mut claims = Vec::new();
    for &address in &case.addresses {
        if reserved::of_address(case, address).is_some() {
            continue;
        }
        match check_address(subject, address) {
            Ok(claim) => claims.push((address, claim)),
            Err(fault) => findings.refuse(fault, (subject, address)),
        }
    }

    if findings.is_clean() {
        verify_dns::check(subject, &claims, findings);
    }
}

/// Checks DNS names for one machine.
pub(super) struct NameCheck<'s, 'a> {
    subject: &'s Subject<'a>,
    /// The names that its Node's report gives it, worked out when they are first needed.
    reported_names: OnceCell<HashSet<HostName>>,
}

impl<'s, 'a> NameCheck<'s, 'a> {
    pub(super) fn new(subject: &'s Subject<'a>) -> Self {
        Self {
            subject,
            reported_names: OnceCell::new(),
        }
    }

    /// What is wrong with the name, if anything.
    pub(super) fn fault(&self, name: &'a HostName) -> Option<NameFault<'a>> {
        let subject = self.subject;
        let standing = subject.entry.name_standing(name.as_str());
        if let Err(loss) = subject.fleet().name_word(subject.entry, name.as_str()) {
            return Some(explain_lost_name(subject, name, loss));
        }
        if is_outside_within_names(subject, name) {
            return Some(NameFault::Outside(name));
        }
        if lacks_node_name_prefix(subject, name) {
            return Some(NameFault::LacksPrefix(name));
        }
        let is_listed = standing == Some(Standing::Own) && !subject.entry.self_reported;
        let is_api_servers = subject.case.cluster.api.server_names.contains(name);
        if is_api_servers && !is_listed && !subject.is_control_plane() {
            return Some(NameFault::ApiServers(name));
        }
        if standing == Some(Standing::Reported) && !self.reported_names().contains(name) {
            return Some(NameFault::OfAnothersAddress(name));
        }
        None
    }

    /// A reported address that the machine may not have makes no name for it either.
    fn reported_names(&self) -> &HashSet<HostName> {
        let subject = self.subject;
        let may_have = |address| {
            reserved::of_address(subject.case, address).is_none()
                && check_address(subject, address).is_ok()
        };
        self.reported_names
            .get_or_init(|| HashSet::from_iter(subject.entry.reported_names(may_have)))
    }
}

fn explain_lost_name<'a>(
    subject: &Subject<'a>,
    name: &'a HostName,
    loss: Loss<'a>,
) -> NameFault<'a> {
    match loss {
        Loss::Rival(rival, rivals_claim) => {
            if subject.entry.name_standing(name.as_str()).is_none() {
                NameFault::Anothers(name, rival)
            } else if rivals_claim.is_kubelets() && rival.reported.is_some() {
                NameFault::Reported(name, rival)
            } else {
                NameFault::Contested(name, rival)
            }
        }
        Loss::ToRule(rule) => NameFault::AnotherRules(name, rule),
        Loss::NotGiven => NameFault::NotGiven(
            name,
            is_outside_within_names(subject, name),
            lacks_node_name_prefix(subject, name),
        ),
    }
}

fn is_outside_within_names(subject: &Subject, name: &HostName) -> bool {
    let patterns = &subject.rule.serving.within_names;
    let name = name.as_str();
    !patterns.is_empty() && !patterns.iter().any(|pattern| pattern.matches(name))
}

fn lacks_node_name_prefix(subject: &Subject, name: &HostName) -> bool {
    if !subject.rule.serving.require_node_name_prefix {
        return false;
    }
    match name.as_str().strip_prefix(subject.node_name) {
        // A bare prefix would give node `worker-1` the names of `worker-10`.
        Some(rest) => !rest.is_empty() && !rest.starts_with(['.', '-']),
        None => true,
    }
}

/// Gives the source of the machine's claim to the address, if it may have it.
pub(super) fn check_address<'a>(
    subject: &Subject<'a>,
    address: IpAddr,
) -> Result<ClaimSource, AddressFault<'a>> {
    let claim = match subject.fleet().address_word(subject.entry, address) {
        Ok(claim) => claim,
        Err(loss) => return Err(explain_lost_address(subject, address, loss)),
    };
    if !subject.rule.serving.bounds(address) {
        return Err(AddressFault::Outside);
    }
    let is_api_servers = subject.case.cluster.is_api_server_address(address);
    if is_api_servers && !claim.is_listed() && !subject.is_control_plane() {
        return Err(AddressFault::ApiServers);
    }
    Ok(claim)
}

fn explain_lost_address<'a>(
    subject: &Subject<'a>,
    address: IpAddr,
    loss: Loss<'a>,
) -> AddressFault<'a> {
    let serving = &subject.rule.serving;
    match loss {
        Loss::Rival(rival, _) => {
            let standing = subject.entry.address_standing(address);
            if standing.is_some() && rival.address_standing(address) == Some(Standing::Reported) {
                AddressFault::Reported(rival)
            } else if standing == Some(Standing::Own) || serving.shares(address) {
                AddressFault::Contested(rival)
            } else {
                AddressFault::Anothers(rival)
            }
        }
        Loss::ToRule(rule) => AddressFault::AnotherRules(rule),
        Loss::NotGiven => AddressFault::NotGiven(!serving.bounds(address)),
    }
}
