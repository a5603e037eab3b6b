//! What the kubelet will make of its flags.

use std::path::PathBuf;

use super::LocalError;
use crate::kubelet::{NAME_FLAG, flag_values};
use crate::model::is_node_name;

const HOSTNAME_FILE: &str = "/proc/sys/kernel/hostname";

/// The hostname, as the kubelet reads it.
pub(crate) fn hostname() -> Result<String, LocalError> {
    let text = std::fs::read_to_string(HOSTNAME_FILE)
        .map_err(|error| LocalError::Read(HOSTNAME_FILE.into(), error))?;
    Ok(text.trim().to_lowercase())
}

/// Each flag's name and value, in their order.
pub(crate) struct KubeletFlags(Vec<(String, String)>);

impl KubeletFlags {
    pub(crate) fn new(arguments: &[String]) -> Self {
        Self(flag_values(arguments))
    }

    pub(crate) fn node_name(&self) -> Result<String, LocalError> {
        let name = match self.value(NAME_FLAG) {
            Some(name) => name.to_lowercase(),
            None => hostname()?,
        };
        if !is_node_name(&name) {
            return Err(LocalError::BadNodeName(name));
        }
        Ok(name)
    }

    pub(crate) fn path(&self, flag: &str, default: &str) -> PathBuf {
        self.value(flag).unwrap_or(default).into()
    }

    /// The last value wins, and an empty one is none.
    fn value(&self, flag: &str) -> Option<&str> {
        let (_, value) = self.0.iter().rfind(|(name, _)| name == flag)?;
        Some(value.trim()).filter(|value| !value.is_empty())
    }
}
