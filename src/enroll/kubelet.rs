//! What the kubelet will make of its flags.

use std::path::PathBuf;

use crate::kubelet::{NAME_FLAG, flag_values};
use crate::model::is_node_name;
use crate::text::Quoted;

pub struct KubeletFlags(Vec<(String, String)>);

/// As the kubelet reads it.
pub fn hostname() -> Result<String, String> {
    let path = std::path::Path::new("/proc/sys/kernel/hostname");
    Ok(std::fs::read_to_string(path)
        .map_err(|error| super::cannot("read", path, error))?
        .trim()
        .to_lowercase())
}

impl KubeletFlags {
    pub fn new(arguments: &[String]) -> Self {
        Self(flag_values(arguments))
    }

    fn last(&self, flag: &str) -> Option<&str> {
        self.0
            .iter()
            .rfind(|(name, _)| name == flag)
            .map(|(_, value)| value.trim())
            .filter(|value| !value.is_empty())
    }

    pub fn node_name(&self) -> Result<String, String> {
        let name = self
            .last(NAME_FLAG)
            .map_or_else(hostname, |name| Ok(name.to_lowercase()))?;
        match is_node_name(&name) {
            true => Ok(name),
            false => Err(format!(
                "{} is no valid node name; give the kubelet another with --{NAME_FLAG}",
                Quoted(name)
            )),
        }
    }

    /// The default is kubeadm's.
    pub fn path(&self, flag: &str, default: &str) -> PathBuf {
        self.last(flag).unwrap_or(default).into()
    }
}
