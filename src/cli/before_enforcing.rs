//! `validate --before-enforcing`. Once other approvers are shut out, a Node that the policy refuses
//! gets no certificate from anyone. So the install that first shuts them out looks at the Nodes. A
//! later one does not, since taking a machine out of the inventory is how it is retired.
//!
//! Any install needs a source that answers. Pods that keep running would not show that it has none.

use super::audit::{enforcement, examine};
use super::inputs::{Inputs, warn_of_failing_sources};
use super::{Exit, Failure, output};
use crate::audit::Input;
use crate::cluster::Target;
use crate::ledger::LedgerCache;
use crate::sources::Loaded;
use crate::text::{Quoted, count, quoted};

/// A pod's termination message holds only the end of its log, so the summary comes last.
const REFUSALS_SHOWN: usize = 5;

pub(super) async fn check(loaded: Loaded, target: &Target) -> Result<Exit, Failure> {
    let inputs = Inputs::connect(target).await?;
    let enforcement = enforcement(&inputs.objects).await;
    if let Some(error) = enforcement.error() {
        return Err(format!("cannot tell whether enforcement is on already: {error}").into());
    }
    let mut new_signers = Vec::new();
    for &signer in &loaded.policy.signers {
        if !enforcement.has_begun(signer) {
            new_signers.push(signer.as_str());
        }
    }
    let mut listing = loaded
        .policy
        .sources
        .iter()
        .filter(|source| !source.enriches);
    if new_signers.is_empty() && listing.any(|source| source.capabilities.in_file) {
        return Ok(Exit::Fine);
    }
    let inventory = inputs.gather(loaded).await.inventory;
    if !inventory
        .source_health()
        .any(|(source, health)| !source.enriches && health.is_up())
    {
        warn_of_failing_sources(&inventory);
        output::error(
            "no source of machines answers, so no request could be approved\n  \
             hint: mend one, or install with validatePolicy=false",
        );
        return Ok(Exit::NotFine);
    }
    if new_signers.is_empty() {
        return Ok(Exit::Fine);
    }

    let cluster = inputs.cluster_facts().await?;
    let input = Input {
        inventory: &inventory,
        cluster: &cluster,
        bypasses: &[],
        now: inputs.now().await?,
    };
    // With no ledger, since a revoked node is meant to be refused.
    let mut refusals = examine(input, &LedgerCache::default(), Vec::new())
        .await
        .report
        .failures;
    refusals.retain(|refusal| {
        let node = cluster.nodes.get(&refusal.node);
        let is_up = node.is_some_and(|node| node.down_since().is_none());
        is_up && new_signers.contains(&refusal.signer)
    });
    refusals.dedup_by(|a, b| a.node == b.node);
    if refusals.is_empty() {
        return Ok(Exit::Fine);
    }

    for refusal in refusals.iter().take(REFUSALS_SHOWN) {
        let node = Quoted(&refusal.node);
        output::error(&format!(
            "Node {node}: {}: {}",
            refusal.reason, refusal.message
        ));
    }
    output::error(&format!(
        "enforcing this policy would leave {} without certificates: {}\n  \
         hint: mend the policy or its sources until `csr-warden audit` passes them, revoke a Node \
         that is not yours, or install with enforce.enabled=false",
        count(refusals.len(), "running Node"),
        quoted(refusals.iter().map(|refusal| &refusal.node), "and")
    ));
    Ok(Exit::NotFine)
}
