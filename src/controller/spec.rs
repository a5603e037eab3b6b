//! All that is needed to guard one cluster.

use std::collections::HashMap;
use std::path::PathBuf;

use tracing::{Span, error_span, trace_span};

use super::hub::Membership;
use super::webhook::OwnCertificate;
use crate::cluster::Target;
use crate::policy::ClusterName;

#[derive(Clone)]
pub(crate) struct ClusterSpec {
    /// `None` for a process's only cluster, whose series and log lines need no name.
    pub hub: Option<Membership>,
    /// Where its credentials are.
    pub target: Target,
    pub policy: PathBuf,
    pub options: Options,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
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
    pub(super) fn name(&self) -> Option<&ClusterName> {
        self.hub.as_ref().map(|hub| &hub.name)
    }

    /// The labels that each of its series gets.
    pub(super) fn labels(&self) -> HashMap<String, String> {
        let Some(ClusterName { namespace, name }) = self.name().cloned() else {
            return HashMap::new();
        };
        HashMap::from([
            ("cluster".into(), name),
            ("cluster_namespace".into(), namespace),
        ])
    }

    /// A name shows in the log at every level. Every other span shows only at `trace`.
    pub(super) fn span(&self) -> Span {
        match self.name() {
            Some(ClusterName { namespace, name }) => {
                error_span!("cluster", cluster = name, cluster_namespace = namespace)
            }
            None => trace_span!("cluster"),
        }
    }
}
