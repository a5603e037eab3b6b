//! How each Node's machine was proven when it last joined, as the ledger has it.

use std::collections::{BTreeMap, HashMap, HashSet};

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
    let by_node = |object: NodeIdentity| Some((object.meta.name.clone(), last_bootstrap(object)?));
    let identities = objects.identities(by_node).await?;
    let recorded: HashMap<_, _> = identities.into_iter().flatten().flatten().collect();
    let mut machines_of_requester = HashMap::<_, HashSet<_>>::new();
    for bootstrap in recorded.values() {
        let machines = machines_of_requester.entry(&bootstrap.requester);
        machines.or_default().insert(&bootstrap.machine);
    }
    // A verdict sees only the machines of its moment, and a token's other one may have gone by then.
    let is_shared_token = |bootstrap: &Bootstrap, proof: &Proven| {
        let machines = machines_of_requester.get(&bootstrap.requester);
        proof.method == "token" && machines.is_some_and(|machines| machines.len() > 1)
    };

    let mut proofs = Vec::new();
    for node in cluster.nodes.keys() {
        let (method, key) = match recorded.get(node) {
            Some(bootstrap) => match &bootstrap.proof {
                Some(proof) if !is_shared_token(bootstrap, proof) => {
                    (proof.method.clone(), Some(proof.key.clone()))
                }
                _ => (NO_PROOF.into(), None),
            },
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

struct Bootstrap {
    machine: Option<Box<str>>,
    requester: String,
    proof: Option<Proven>,
}

fn last_bootstrap(object: NodeIdentity) -> Option<Bootstrap> {
    let certificates = object.identity.ok()?.certificates;
    let last = certificates
        .into_iter()
        .rfind(|certificate| certificate.is_bootstrap())?;
    let details = last.details?;
    Some(Bootstrap {
        machine: last.machine,
        requester: details.requester,
        proof: details.proof,
    })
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
