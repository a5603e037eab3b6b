//! How each Node's machine was proven when it last joined, as the ledger has it.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use crate::cli::output::paragraph;
use crate::cluster::{Objects, ReadError};
use crate::decision::ClusterFacts;
use crate::ledger::{NodeIdentity, Proven};
use crate::text::{count, list, printable};

#[derive(Serialize)]
pub(super) struct NodeProof {
    node: String,
    /// A method, or one of the two below.
    method: String,
    key: Option<String>,
}

const NO_PROOF: &str = "none";
/// The ledger has no bootstrap of it.
const UNRECORDED: &str = "unrecorded";

/// By node name.
pub(super) async fn read(
    objects: &Objects,
    cluster: &ClusterFacts,
) -> Result<Vec<NodeProof>, ReadError> {
    let by_node = |object: NodeIdentity| (object.meta.name.clone(), last_bootstraps_proof(object));
    let mut recorded: HashMap<_, _> = objects
        .identities(by_node)
        .await?
        .into_iter()
        .flatten()
        .collect();
    let mut proofs = Vec::new();
    for node in cluster.nodes.keys() {
        let (method, key) = match recorded.remove(node).flatten() {
            Some(Some(Proven { method, key })) => (method, Some(key)),
            Some(None) => (NO_PROOF.into(), None),
            None => (UNRECORDED.into(), None),
        };
        proofs.push(NodeProof {
            node: node.clone(),
            method,
            key,
        });
    }
    proofs.sort_by(|one, other| one.node.cmp(&other.node));
    Ok(proofs)
}

/// `None` if it has no bootstrap.
fn last_bootstraps_proof(object: NodeIdentity) -> Option<Option<Proven>> {
    let certificates = object.identity.ok()?.certificates;
    let last = certificates
        .into_iter()
        .rfind(|certificate| certificate.is_bootstrap())?;
    Some(last.details?.proof)
}

/// A line for each method. It says nothing where the ledger has no bootstrap at all.
pub(super) fn show(proofs: &[NodeProof], all: bool) -> String {
    if proofs.iter().all(|proof| proof.method == UNRECORDED) {
        return String::new();
    }
    let mut by_method = BTreeMap::<_, Vec<_>>::new();
    for proof in proofs {
        by_method
            .entry(proof.method.as_str())
            .or_default()
            .push(proof.node.as_str());
    }
    let mut text = String::new();
    for (method, nodes) in by_method {
        let how = match method {
            NO_PROOF => "joined with no proof".into(),
            UNRECORDED => "no join in the ledger".into(),
            method => format!("proven by {method}"),
        };
        let names = if all {
            nodes.join(", ")
        } else {
            list(&nodes, "and")
        };
        text += &paragraph(
            &printable(&format!("{how}: {names} ({})", count(nodes.len(), "Node"))),
            0,
        );
        text += "\n";
    }
    text
}
