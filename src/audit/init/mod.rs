//! A first policy and machine file, made from a cluster's Nodes.

mod better_sources;
mod cases;
mod claims;
mod layout;
mod scope;
#[cfg(test)]
mod tests;
mod write;
mod yaml;

use jiff::Timestamp;

pub(crate) use better_sources::BetterSource;
pub(crate) use cases::{CASES_FILE, first_cases};
pub(crate) use scope::Scope;

use crate::decision::ClusterFacts;
use crate::fleet::Inventory;
use crate::text::limits;
use claims::Survey;
use layout::Group;

pub(crate) const POLICY_FILE: &str = "policy.yaml";
pub(crate) const MACHINES_FILE: &str = "machines.yaml";

pub(crate) struct FirstPolicy {
    pub policy: String,
    pub machines: String,
    /// What `policy` and `machines` give when they are read back.
    pub inventory: Inventory,
    /// The patterns that became rules.
    pub patterns: Vec<String>,
    /// What was shared between machines, and what was left out, each as a printable line.
    pub warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum InitError {
    #[error(
        "so many Nodes share names or addresses that their rules pass the limit of {}",
        limits::size(limits::POLICY_BYTES)
    )]
    TooLarge,
    /// What was written is no sound policy or machine file.
    #[error("{0}")]
    NotReadBack(String),
}

impl FirstPolicy {
    /// `read_back` takes a policy and its machine file.
    pub(crate) fn write(
        cluster: &ClusterFacts,
        better: &[BetterSource],
        scope: Scope,
        now: Timestamp,
        read_back: fn(&str, &str) -> Result<Inventory, String>,
    ) -> Result<Self, InitError> {
        let blank = read_back(
            &write::policy(&[], &[], Scope::Joins),
            &write::machines(&[]),
        )
        .map_err(InitError::NotReadBack)?;
        let survey = Survey::take(cluster, &blank, now);
        let groups = layout::groups(&survey.nodes, cluster);
        let policy = write::policy(&groups, better, scope);
        let machines = write::machines(&groups);
        if policy.len() > limits::POLICY_BYTES {
            return Err(InitError::TooLarge);
        }
        let patterns = groups.iter().flat_map(Group::patterns).collect();
        let inventory = read_back(&policy, &machines).map_err(InitError::NotReadBack)?;
        Ok(Self {
            policy,
            machines,
            inventory,
            patterns,
            warnings: survey.warnings,
        })
    }
}
