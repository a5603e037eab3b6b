//! The JSON in which a bootstrap carries its proof.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use super::Flaw;
use crate::model::{Attached, Method};

const VERSION: u8 = 1;

/// Each method uses some of the optional fields. Bytes are in base64.
#[derive(Default, Deserialize, Serialize)]
pub(super) struct Annotation {
    v: u8,
    method: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub challenge: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
}

impl Annotation {
    pub(super) fn new(method: Method) -> Self {
        Self {
            v: VERSION,
            method: method.as_str().into(),
            ..Self::default()
        }
    }

    pub(super) fn read(attached: &Attached) -> Result<Self, Flaw> {
        let text = attached.text.as_ref().ok_or(Flaw::TooLarge)?;
        let annotation: Self = serde_json::from_str(text).map_err(|_| Flaw::Malformed)?;
        if annotation.v != VERSION {
            return Err(Flaw::Malformed);
        }
        Ok(annotation)
    }

    pub(super) fn method(&self) -> Result<Method, Flaw> {
        self.method.parse().map_err(|_| Flaw::UnknownMethod)
    }

    pub(super) fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

/// The bytes in a field that the method requires.
pub(super) fn decode(field: Option<String>) -> Result<Vec<u8>, Flaw> {
    let text = field.ok_or(Flaw::Malformed)?;
    STANDARD.decode(text).map_err(|_| Flaw::Malformed)
}

pub(super) fn encode(bytes: &[u8]) -> String {
    STANDARD.encode(bytes)
}
