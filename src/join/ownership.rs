//! What csr-warden owns on a Node. This is a stored format, which docs/joining.md describes.
//!
//! A kubelet can rewrite its annotations and managedFields, so the record is in labels that
//! NodeRestriction closes to it. A label's value cannot hold another's key, so it holds digests.
//! Only what a policy names is ever recorded, so they need to withstand accidents and no more.

use std::collections::{BTreeMap, BTreeSet};

use aws_lc_rs::digest::{SHA256, digest};

use super::{Hold, spelled};
use crate::model::{Labels, Node, NodeTaint, RECORD_PREFIX, kubelet_may_set};

const HEAD: &str = "record";
const FROM_INVENTORY: &str = "v1";
const FROM_NODES: &str = "v1-nodes";
const OWNS_PREFIX: &str = "owns-";
/// With dots between them they fill the 63 characters of a value.
const DIGESTS_PER_LABEL: usize = 4;

/// Stands for one label or taint, with its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Digest(u64);

impl Digest {
    pub(super) fn label(key: &str, value: &str) -> Self {
        Self::of(&format!("label {key}={value}"))
    }

    pub(super) fn taint(taint: &NodeTaint) -> Self {
        Self::of(&format!("taint {}", spelled(taint)))
    }

    /// The first 15 hex digits of the SHA-256.
    fn of(text: &str) -> Self {
        let sum = digest(&SHA256, text.as_bytes());
        Self(
            sum.as_ref()
                .first_chunk()
                .map_or(0, |first| u64::from_be_bytes(*first) >> 4),
        )
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Ownership {
    /// Its machine came from a `nodes` source.
    pub self_reported: bool,
    pub owns: BTreeSet<Digest>,
}

impl Ownership {
    pub(super) fn read(node: &Node) -> Result<Option<Self>, Hold> {
        let self_reported = match labels_of(node).find(|(name, _)| *name == HEAD) {
            None => return Ok(None),
            Some((_, FROM_INVENTORY)) => false,
            Some((_, FROM_NODES)) => true,
            Some((_, version)) => {
                return Err(Hold::UnknownRecord {
                    version: version.into(),
                });
            }
        };
        let lists = labels_of(node).filter(|(name, _)| name.starts_with(OWNS_PREFIX));
        let digests = lists.flat_map(|(_, list)| list.split('.'));
        let owns = digests
            .filter_map(|owned| u64::from_str_radix(owned, 16).ok().map(Digest))
            .collect();
        Ok(Some(Self {
            self_reported,
            owns,
        }))
    }

    /// The labels to set, and with `None` to remove, so that the Node holds this record.
    pub(super) fn changes(&self, node: &Node) -> BTreeMap<String, Option<String>> {
        let head = if self.self_reported {
            FROM_NODES
        } else {
            FROM_INVENTORY
        };
        let digests: Vec<_> = self
            .owns
            .iter()
            .map(|Digest(owned)| format!("{owned:015x}"))
            .collect();
        let lists = digests.chunks(DIGESTS_PER_LABEL).enumerate();
        let wanted =
            lists.map(|(index, list)| (format!("{OWNS_PREFIX}{index}"), Some(list.join("."))));
        let old = labels_of(node).map(|(name, _)| (name.to_owned(), None));
        let mut changes = BTreeMap::new();
        for (name, value) in old.chain([(HEAD.into(), Some(head.into()))]).chain(wanted) {
            changes.insert(format!("{RECORD_PREFIX}{name}"), value);
        }
        changes.retain(|key, value| node.meta.labels.get(key) != value.as_deref());
        changes
    }
}

fn labels_of(node: &Node) -> impl Iterator<Item = (&str, &str)> {
    node.meta
        .labels
        .iter()
        .filter_map(|(key, value)| Some((key.strip_prefix(RECORD_PREFIX)?, value)))
}

/// The labels that may choose a Node's rule: not those that its kubelet could have set, nor those
/// that a rule set, since two rules could then hand the Node back and forth for ever.
pub fn independent_labels(node: &Node) -> Labels {
    let owns = Ownership::read(node)
        .ok()
        .flatten()
        .unwrap_or_default()
        .owns;
    let is_independent = |(key, value): &(&str, &str)| {
        !kubelet_may_set(key)
            && !key.starts_with(RECORD_PREFIX)
            && !owns.contains(&Digest::label(key, value))
    };
    node.meta.labels.iter().filter(is_independent).collect()
}
