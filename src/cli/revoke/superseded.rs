//! `--superseded` keeps the line of the machine's last bootstrap, so that had better be the right one.

use jiff::Timestamp;

use super::Objection;
use super::names::{Known, Machine};
use crate::cli::Failure;
use crate::cluster::{Objects, Query};
use crate::ledger::Identity;
use crate::model::{Csr, Outcome};

pub(super) async fn objection(
    objects: &Objects,
    known: &Known,
    machine: &Machine,
    now: Timestamp,
) -> Result<Option<Objection>, Failure> {
    let names = &machine.node_names;
    let identities: Vec<_> = names
        .iter()
        .filter_map(|name| known.identities.get(name))
        .collect();
    let last = identities
        .iter()
        .filter_map(|identity| identity.superseded_by)
        .max();
    let Some(last) = last else {
        return Ok(Some(Objection::NothingSuperseded));
    };

    let is_later_bootstrap = |csr: Csr| {
        let node = &csr.request.applicant.as_ref()?.node;
        let is_approved = matches!(csr.outcome, Outcome::Approved { .. });
        let is_machines = names.iter().any(|name| name == node.as_str());
        csr.request
            .created_at
            .filter(|at| is_approved && is_machines && *at > last.requested_at)
    };
    let mut later = objects.read(&Query::csrs(), is_later_bootstrap).await?;
    for certificate in identities
        .iter()
        .flat_map(|identity| &identity.certificates)
    {
        if certificate.is_bootstrap() && certificate.issued_at > last.issued_at {
            later.push(certificate.issued_at);
        }
    }
    if let Some(at) = later.into_iter().max() {
        return Ok(Some(Objection::LaterBootstrap(at)));
    }
    if identities
        .iter()
        .any(|identity| identity.last_bootstrap_has_old_key())
    {
        return Ok(Some(Objection::SameKey));
    }
    let has_work = |identity: &&Identity| identity.has_superseded_keys(now);
    if !identities.iter().any(has_work) {
        return Ok(Some(Objection::NothingSuperseded));
    }
    Ok(None)
}
