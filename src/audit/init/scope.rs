//! How much a first policy may decide. Its machines stand in a file, which no autoscaler keeps up
//! with, so where something else makes machines it must stop none of them.

use super::BetterSource;
use crate::decision::ClusterFacts;
use crate::model::Node;

/// What makes a cluster's machines, by the start of a label that it gives their Nodes.
const PLATFORMS: [(&str, &str); 6] = [
    ("eks.amazonaws.com/", "EKS"),
    ("alpha.eksctl.io/", "EKS"),
    ("cloud.google.com/gke-", "GKE"),
    ("kubernetes.azure.com/cluster", "AKS"),
    ("node.openshift.io/", "OpenShift"),
    ("kops.k8s.io/", "kOps"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// It decides who joins, and denies.
    Joins,
    /// It approves the serving certificates of the machines in the file, and leaves all else to
    /// this, which makes machines.
    ServingOnly(&'static str),
}

impl Scope {
    /// `server_version` is the API server's, in which EKS and GKE name themselves.
    pub(crate) fn of(
        cluster: &ClusterFacts,
        better: &[BetterSource],
        server_version: &str,
    ) -> Self {
        let maker = match better.first() {
            Some(BetterSource::ClusterApi { .. }) => Some("Cluster API"),
            Some(BetterSource::Karpenter) => Some("Karpenter"),
            None if server_version.contains("-eks") => Some("EKS"),
            None if server_version.contains("-gke") => Some("GKE"),
            None => cluster.nodes.values().filter_map(platform).min(),
        };
        maker.map_or(Self::Joins, Self::ServingOnly)
    }

    /// The policy's lines.
    pub(super) fn settings(self) -> String {
        match self {
            Self::Joins => "# With `client`, only the machines in the file can join.\n\
                            signers: [serving, client]\n"
                .into(),
            Self::ServingOnly(maker) => format!(
                "# {maker} makes machines that the file lacks, so this decides no join and denies nothing.\n\
                 # With a source that follows them, remove onRefusal and, if they join by token, add `client`.\n\
                 signers: [serving]\nonRefusal: leavePending\n"
            ),
        }
    }

    /// What `init` says that it did. `machines` is the machine file's path.
    pub(crate) fn summary(self, machines: &str) -> String {
        match self {
            Self::Joins => format!(
                "The policy has signers: [serving, client], so it decides who joins. Add each new \
                 machine to {machines} first, or it cannot."
            ),
            Self::ServingOnly(maker) => format!(
                "{maker} makes this cluster's machines, and no file keeps up with it. So the policy \
                 leaves client out of its signers and denies nothing: it stops no machine from \
                 joining, and approves serving certificates only for those in {machines}."
            ),
        }
    }
}

fn platform(node: &Node) -> Option<&'static str> {
    for (key, _) in node.meta.labels.iter() {
        for (start, platform) in PLATFORMS {
            if key.starts_with(start) {
                return Some(platform);
            }
        }
    }
    None
}
