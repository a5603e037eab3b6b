//! Keeps a join configuration to the token that binds its machine.

use super::{Discovery, Join};
use crate::model::TokenId;
use crate::text::{Diagnostic, Quoted};

/// Refuses a token with which the machine could not join, and says which one it needs.
pub(super) fn check(
    join: Join,
    discovery: &Discovery,
    notes: &mut Vec<String>,
) -> Result<(), Diagnostic> {
    let Some(entry) = join.machine else {
        if is_for_cluster_api(join) {
            notes.push("in a Cluster API template leave discovery out, so that each Machine gets a token of its own".into());
        }
        return Ok(());
    };
    let Some(own) = entry.bootstrap_users().find_map(TokenId::of_user) else {
        return Ok(());
    };
    let bound = format!(
        "machine {} may join only with the token whose ID is {own}",
        Quoted(&entry.machine.name)
    );
    match discovery
        .token
        .as_ref()
        .map(|token| token.parse::<TokenId>())
    {
        Some(Ok(given)) if given != own => Err(Diagnostic::new(bound, "give that one as --token")),
        Some(_) => Ok(()),
        None => {
            notes.push(bound);
            Ok(())
        }
    }
}

fn is_for_cluster_api(join: Join) -> bool {
    let wanted = join.rule.selects.source.as_ref();
    let mut sources = join.policy.sources.iter();
    sources.any(|source| {
        source.capabilities.has_own_tokens
            && wanted.is_none_or(|wanted| wanted.value == source.name)
    })
}
