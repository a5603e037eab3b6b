//! One of a hub's clusters, and what a policy means when it is read for that cluster.

use std::fmt;

use super::source::SourceKind;
use crate::model::is_node_name;
use crate::text::{BadValue, Diagnostic, Quoted};

/// It stands for the cluster's name, anywhere in a policy.
pub(super) const PLACEHOLDER: &str = "{cluster}";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClusterName {
    /// Of its Cluster. Empty if Cluster API does not manage it.
    pub namespace: String,
    pub name: String,
}

crate::text::parsed!(ClusterName, |text| {
    let (namespace, name) = text.split_once('/').unwrap_or(("", text));
    if !text.splitn(2, '/').all(is_node_name) {
        return Err(BadValue::new(text, "a cluster", "write NAMESPACE/NAME"));
    }
    Ok(Self {
        namespace: namespace.into(),
        name: name.into(),
    })
});

impl ClusterName {
    /// The namespace of its Cluster, if it has one.
    pub fn managed_in(&self) -> Option<&str> {
        Some(self.namespace.as_str()).filter(|namespace| !namespace.is_empty())
    }

    /// Holds a source of cluster objects to this cluster's, so that no other's Machines decide its
    /// requests. One with a kubeconfig reads what it names.
    pub(super) fn confine(&self, source: &str, kind: &mut SourceKind) -> Result<(), Diagnostic> {
        let Some(own_namespace) = self.managed_in() else {
            return Ok(());
        };
        let settle = |key: &str, written: &mut String, own: &str| {
            if !written.is_empty() && written != own {
                let written = Quoted(&*written);
                let message =
                    format!("source {source} has {key} {written}, and is read for {self}");
                return Err(Diagnostic::new(
                    message,
                    format!("remove {key}: a hub fills it in"),
                ));
            }
            *written = own.into();
            Ok(())
        };
        if let SourceKind::ClusterApi(settings) = kind
            && settings.kubeconfig.is_none()
        {
            settle("cluster", &mut settings.cluster, &self.name)?;
        }
        match kind.management_namespace() {
            Some(namespace) => settle(
                "namespace",
                namespace.get_or_insert_default(),
                own_namespace,
            ),
            None => Ok(()),
        }
    }
}

impl fmt::Display for ClusterName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.managed_in() {
            Some(namespace) => write!(f, "{namespace}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}
