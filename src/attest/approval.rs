//! The stored record of a proof: the end of the approval's message. An annotation would not do,
//! since the requester can write any.

use strum::VariantArray;

use crate::model::{MachineKey, Method};

/// The text to end an approval's message with.
pub(crate) fn note_of_proof(key: MachineKey) -> String {
    format!("; proven by {} key {key}", key.method.as_str())
}

/// The method and key that an approval's message records. Nothing else may read that text.
pub(crate) fn proof_noted_in(message: &str) -> Option<MachineKey> {
    let (_, last_word) = message.rsplit_once(' ')?;
    for method in Method::VARIANTS {
        for key in method.read_keys(last_word).unwrap_or_default() {
            if message.ends_with(&note_of_proof(key)) {
                return Some(key);
            }
        }
    }
    None
}
