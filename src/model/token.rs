//! A bootstrap token, as far as it is ever kept: its ID.

use std::fmt;

use crate::text::{BadValue, NO_TOKEN, TOKEN_ID_BYTES, TOKEN_SECRET_BYTES};

/// A token's user is this and the token's ID.
pub const TOKEN_USER_PREFIX: &str = "system:bootstrap:";

/// The part of a token before the dot. It is no secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TokenId([u8; TOKEN_ID_BYTES]);

// The message never repeats the text, which may be a secret with a typo.
crate::text::parsed!(TokenId, |text| {
    let text = text.trim();
    let id = match text.split_once('.') {
        Some((id, secret)) if secret.len() == TOKEN_SECRET_BYTES => id,
        _ => text,
    };
    Self::new(id).ok_or_else(|| BadValue {
        problem: NO_TOKEN.into(),
        hint: "write the six lower-case letters and digits before the token's dot".into(),
    })
});

impl TokenId {
    fn new(id: &str) -> Option<Self> {
        let id: [u8; TOKEN_ID_BYTES] = id.as_bytes().try_into().ok()?;
        let is_allowed = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
        id.iter().all(is_allowed).then_some(Self(id))
    }

    /// `None` for a user that is no token.
    pub fn of_user(user: &str) -> Option<Self> {
        Self::new(user.strip_prefix(TOKEN_USER_PREFIX)?)
    }

    pub fn user(self) -> String {
        format!("{TOKEN_USER_PREFIX}{self}")
    }
}

impl fmt::Display for TokenId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.0))
    }
}

/// Why the token of a machine that has one of its own is not known. It reads after "since".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum TokenGap {
    #[error("the KubeadmConfig that it refers to is not there")]
    NoConfig,
    #[error("it does not own the KubeadmConfig that it refers to")]
    NotOwned,
    #[error("its KubeadmConfig has no token for a join")]
    NotMade,
    #[error("what its KubeadmConfig has for a token is none")]
    Malformed,
    #[error("its record has no bootstrapToken")]
    NotInRecord,
}
