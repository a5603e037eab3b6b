//! The methods of attestation.

use schemars::JsonSchema;
use serde::Deserialize;
use strum::{EnumString, IntoStaticStr};

use super::KeyKind;

/// How a machine proves which one it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, EnumString, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Method {
    Ssh,
    Tpm,
    Address,
}

impl Method {
    /// Where a machine listens for the call to its address, unless its rule says otherwise.
    pub const DEFAULT_PORT: u16 = 977;
    /// Only root may listen on these, so no other user of the machine can answer for it.
    pub const PRIVILEGED_PORTS: std::ops::Range<u16> = 1..1024;

    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

impl From<KeyKind> for Method {
    fn from(kind: KeyKind) -> Self {
        match kind {
            KeyKind::Ssh => Self::Ssh,
            KeyKind::Tpm => Self::Tpm,
        }
    }
}
