//! Whose each bootstrap token is. One that several machines have binds them, and proves nothing.

use std::collections::HashMap;

use super::{Entry, Fleet};
use crate::model::{TokenGap, TokenId};
use crate::policy::{Policy, SourceId, SourceSpec};

impl Entry {
    /// Why a token that would bind it is not known.
    pub(crate) fn token_gap(&self, policy: &Policy) -> Option<TokenGap> {
        let mut records = self.records.possible();
        if let Some(gap) = records.find_map(|record| record.machine.token_gap) {
            return Some(gap);
        }
        let mut enriching = policy.sources.iter().filter(|source| source.enriches);
        let awaits_record = enriching.any(SourceSpec::requires_tokens);
        (awaits_record && self.bootstrap_users().next().is_none()).then_some(TokenGap::NotInRecord)
    }

    /// Whether this source says who may bootstrap it.
    pub(crate) fn is_bound_by(&self, source: SourceId) -> bool {
        let mut records = self.records.possible();
        records.any(|record| record.source == source && record.machine.bootstrap_user.is_some())
    }

    fn tokens(&self) -> impl Iterator<Item = TokenId> {
        self.bootstrap_users().filter_map(TokenId::of_user)
    }
}

impl Fleet {
    /// The token that is bound to this machine, and to no other.
    pub(crate) fn own_token(&self, entry: &Entry) -> Option<TokenId> {
        let token = entry.tokens().next()?;
        (self.machines_with_token(token) == 1).then_some(token)
    }

    pub(crate) fn machines_with_token(&self, token: TokenId) -> usize {
        let counts = self.token_counts.get_or_init(|| {
            let mut counts = HashMap::new();
            for entry in &self.entries {
                let mut tokens: Vec<_> = entry.tokens().collect();
                tokens.sort_unstable();
                tokens.dedup();
                for token in tokens {
                    *counts.entry(token).or_default() += 1;
                }
            }
            counts
        });
        counts.get(&token).copied().unwrap_or_default()
    }
}
