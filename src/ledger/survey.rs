//! A pass over the whole ledger: its figures, and which objects to write or delete.

use std::collections::HashSet;

use super::{Figures, Identity, LedgerCache, State, Surroundings};
use crate::policy::{LedgerSettings, Signer};

#[derive(Default)]
pub struct Survey {
    pub figures: Figures,
    /// The objects that are behind, the most urgent last.
    pub to_write: Vec<String>,
    /// With the version that may go.
    pub to_delete: Vec<(String, u64)>,
}

/// Why an object is to be written, the most urgent last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    UnrecordedNode,
    ChangedState,
    NewCertificate,
    Revoked,
}

impl LedgerCache {
    /// With no `settings` it writes only news and revoked names, and deletes nothing.
    pub fn survey(&self, settings: Option<LedgerSettings>, around: Surroundings) -> Survey {
        let mut survey = Survey::default();
        let mut behind = Vec::new();
        let mut dispensable = Vec::new();
        for node in self.names() {
            let has_news = self.unwritten.contains_key(node);
            let is_kept_up = settings.is_some() || has_news || self.has_revocations(node);
            if self.unreadable(node).is_some() || !is_kept_up {
                continue;
            }
            let Some(identity) = self.get(node) else {
                continue;
            };
            let mut identity = identity.into_owned();
            identity.assess(node, around);
            survey.figures.add(node, &identity, around);

            if let Some(stored) = self.stored.get(node) {
                for (signer, count) in Signer::ALL.into_iter().zip(stored.left_out) {
                    survey.figures.count(signer, State::Expired, count);
                }
                if let Some(settings) =
                    settings.filter(|_| !has_news && !around.nodes.contains_key(node))
                {
                    if identity.is_past(settings, around.now) {
                        survey.to_delete.push((node.clone(), stored.version));
                        continue;
                    }
                    if let Some(since) = identity.dispensable_since(node, around) {
                        dispensable.push((since, node, stored.version));
                    }
                }
            }
            if has_news || self.readable(node) != Some(&identity) {
                behind.push((urgency(&identity, has_news), node));
            }
        }

        if let Some(settings) = settings {
            let kept = self.names().count() - survey.to_delete.len();
            dispensable.sort_unstable();
            dispensable.truncate(kept.saturating_sub(settings.max_nodes.get()));
            for node in around.nodes.keys() {
                let is_recorded =
                    self.stored.contains_key(node) || self.unwritten.contains_key(node);
                if !is_recorded && around.machine_of(node).is_some() {
                    behind.push((Urgency::UnrecordedNode, node));
                }
            }
        }
        let evicted: HashSet<_> = dispensable.iter().map(|(_, node, _)| *node).collect();
        survey.to_delete.extend(
            dispensable
                .iter()
                .map(|(_, node, version)| (node.to_string(), *version)),
        );
        behind.retain(|(_, node)| !evicted.contains(node));
        behind.sort_unstable();
        survey.to_write = behind.into_iter().map(|(_, node)| node.clone()).collect();
        survey
    }
}

fn urgency(identity: &Identity, has_news: bool) -> Urgency {
    if !identity.revocations.is_empty() {
        Urgency::Revoked
    } else if has_news {
        Urgency::NewCertificate
    } else {
        Urgency::ChangedState
    }
}

impl Identity {
    /// What a stored identity is to become.
    pub fn update(
        &mut self,
        node: &str,
        news: &Self,
        settings: Option<LedgerSettings>,
        around: Surroundings,
    ) {
        self.merge(news);
        if let Some(settings) = settings {
            self.drop_past(settings, around.now);
        }
        self.trim(around.now);
        self.assess(node, around);
    }
}
