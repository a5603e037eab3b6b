//! The stored record of a proof: the end of the approval's message. An annotation would not do,
//! since the requester can write any.

use std::fmt;
use std::net::IpAddr;

use strum::VariantArray;

use crate::model::{KeyKind, MachineKey, Method, TokenId};

/// What showed that a bootstrap was its machine's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProvenBy {
    Key(MachineKey),
    Address(IpAddr),
    /// One that binds no other machine.
    Token(TokenId),
}

impl ProvenBy {
    pub(crate) fn method(self) -> &'static str {
        match self {
            Self::Key(key) => key.method().as_str(),
            Self::Address(_) => Method::Address.as_str(),
            Self::Token(_) => "token",
        }
    }

    /// The key, the address or the token's ID.
    pub(crate) fn value(self) -> String {
        match self {
            Self::Key(key) => key.to_string(),
            Self::Address(address) => address.to_string(),
            Self::Token(token) => token.to_string(),
        }
    }

    /// The text to end an approval's message with.
    pub(crate) fn note(self) -> String {
        format!("; proven by {self}")
    }

    /// What an approval's message records. Nothing else may read that text.
    pub(crate) fn noted_in(message: &str) -> Option<Self> {
        let (_, value) = message.rsplit_once(' ')?;
        let mut readings = Vec::new();
        for kind in KeyKind::VARIANTS {
            readings.extend(kind.read_keys(value).into_iter().flatten().map(Self::Key));
        }
        readings.extend(value.parse().map(Self::Address));
        readings.extend(value.parse().map(Self::Token));
        readings
            .into_iter()
            .find(|proof| message.ends_with(&proof.note()))
    }
}

impl fmt::Display for ProvenBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key(key) => write!(f, "{} key {key}", self.method()),
            Self::Address(_) | Self::Token(_) => write!(f, "{} {}", self.method(), self.value()),
        }
    }
}
