//! Finds the machine for each Node of a `nodes` source under `enrich`, by its node name.

use std::collections::HashMap;
use std::sync::Arc;

use super::unexpanded::UnexpandedIndex;
use super::{ClaimSource, Entry, Purpose, Standing};
use crate::model::{Machine, Snapshot};
use crate::policy::Policy;

/// What each Node reports, by the Node's name.
pub(super) struct Reports<'a>(HashMap<&'a str, Report<'a>>);

struct Report<'a> {
    node: &'a Machine,
    /// One for each machine that has the Node's name as a node name, best first.
    claims: Vec<ClaimSource>,
}

impl<'a> Reports<'a> {
    pub(super) fn new(policy: &Policy, snapshots: &'a [Arc<Snapshot>], entries: &[Entry]) -> Self {
        let mut reports = Self(HashMap::new());
        for (source, snapshot) in policy.sources.iter().zip(snapshots) {
            if source.enriches && source.is_self_reported() {
                for node in &snapshot.machines {
                    let claims = Vec::new();
                    reports.0.insert(&node.name, Report { node, claims });
                }
            }
        }
        reports.add_claims(entries);
        reports
    }

    fn add_claims(&mut self, entries: &[Entry]) {
        let mut cut_short = UnexpandedIndex::default();
        for entry in entries {
            for name in &entry.node_names {
                if let Some(report) = self.0.get_mut(name.as_str()) {
                    report.claims.push(entry.claim_source(Standing::Own));
                }
            }
            for unexpanded in &entry.unexpanded {
                cut_short.add(unexpanded, entry);
            }
        }
        for (name, report) in &mut self.0 {
            for entry in cut_short.on_node_name(name, Purpose::Identity) {
                let is_counted = entry.node_names.iter().any(|own| own.as_str() == *name);
                if !is_counted {
                    report.claims.push(entry.claim_source(Standing::Own));
                }
            }
            report.claims.sort_unstable();
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The Nodes with one of the machine's node names, on which no other has a better claim.
    pub(super) fn fitting(&self, entry: &Entry) -> Vec<&'a Machine> {
        let own_claim = entry.claim_source(Standing::Own);
        let mut nodes = Vec::new();
        for name in &entry.node_names {
            if let Some(report) = self.0.get(name.as_str())
                && report.claims.first() == Some(&own_claim)
            {
                nodes.push(report.node);
            }
        }
        nodes
    }

    /// The machine's Node, if only one fits it and that one fits no other machine.
    pub(super) fn surely_of(&self, entry: &Entry) -> Option<&'a Machine> {
        let [node] = self.fitting(entry)[..] else {
            return None;
        };
        match self.0.get(node.name.as_str())?.claims[..] {
            [best, second, ..] if best == second => None,
            _ => Some(node),
        }
    }
}
