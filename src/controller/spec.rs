//! All that is needed to guard one cluster.

use std::collections::HashMap;
use std::path::PathBuf;

use tracing::{Span, error_span, trace_span};

use super::webhook::OwnCertificate;
use crate::cluster::Target;

#[derive(Clone, Debug)]
pub struct ClusterSpec {
    /// `None` for a process's only cluster, whose series and log lines need no name.
    pub name: Option<ClusterName>,
    /// Where its credentials are.
    pub target: Target,
    pub policy: PathBuf,
    pub options: Options,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ClusterName {
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Judge and log, but write nothing.
    pub dry_run: bool,
    /// Write only while holding the Lease.
    pub leader_elect: bool,
    /// Report it when the API server does not keep other approvers out.
    pub expect_enforcement: bool,
    /// Of the Lease and the RevocationSet. `None` for the namespace of the credentials.
    pub namespace: Option<String>,
    /// The webhook's certificate, if this process has made it.
    pub own_certificate: Option<OwnCertificate>,
    /// The webhook taints nothing under a policy that gives Nodes nothing.
    pub webhook_if_needed: bool,
}

impl ClusterSpec {
    /// The labels that each of its series gets.
    pub(super) fn labels(&self) -> HashMap<String, String> {
        let Some(ClusterName { namespace, name }) = self.name.clone() else {
            return HashMap::new();
        };
        HashMap::from([
            ("cluster".into(), name),
            ("cluster_namespace".into(), namespace),
        ])
    }

    /// A name shows in the log at every level. Every other span shows only at `trace`.
    pub(super) fn span(&self) -> Span {
        match &self.name {
            Some(ClusterName { namespace, name }) => {
                error_span!("cluster", cluster = name, cluster_namespace = namespace)
            }
            None => trace_span!("cluster"),
        }
    }
}
