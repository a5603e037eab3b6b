//! Signs that the cluster has an inventory which needs no list kept by hand.

use super::yaml::quoted;
use crate::model::{AnyObject, is_node_name};

/// Local objects sort before a Node's hint of the same thing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum BetterSource {
    ClusterApi {
        cluster: String,
        namespace: String,
        /// Its Machines are not in this cluster.
        elsewhere: bool,
    },
    Karpenter,
}

impl BetterSource {
    /// From one of Cluster API's Machines.
    pub(crate) fn of_machine(machine: &AnyObject) -> Option<Self> {
        Self::cluster_api(
            machine.text("/spec/clusterName")?,
            machine.meta.namespace.as_deref()?,
            false,
        )
    }

    /// A workload cluster holds no Machines, but Cluster API annotates its Nodes.
    pub(crate) fn of_node(node: &AnyObject) -> Option<Self> {
        if node.meta.labels.contains_key("karpenter.sh/nodepool") {
            return Some(Self::Karpenter);
        }
        let annotation =
            |name| node.text(&format!("/metadata/annotations/cluster.x-k8s.io~1{name}"));
        Self::cluster_api(
            annotation("cluster-name")?,
            annotation("cluster-namespace")?,
            true,
        )
    }

    fn cluster_api(cluster: &str, namespace: &str, elsewhere: bool) -> Option<Self> {
        let source = Self::ClusterApi {
            cluster: cluster.into(),
            namespace: namespace.into(),
            elsewhere,
        };
        (is_node_name(cluster) && is_node_name(namespace)).then_some(source)
    }

    /// At most one of each kind. A management cluster holds many clusters' Machines, so the Cluster
    /// that the Nodes name comes first.
    pub(crate) fn choose(mut signs: Vec<Self>) -> Vec<Self> {
        signs.sort();
        signs.dedup();
        let named_by_nodes = signs.iter().find_map(|sign| match sign {
            Self::ClusterApi {
                cluster,
                namespace,
                elsewhere: true,
            } => {
                let here = Self::cluster_api(cluster, namespace, false)
                    .filter(|here| signs.contains(here));
                here.or_else(|| Some(sign.clone()))
            }
            _ => None,
        });
        let cluster_api =
            named_by_nodes.or_else(|| signs.iter().find(|sign| **sign != Self::Karpenter).cloned());
        cluster_api
            .into_iter()
            .chain(signs.into_iter().filter(|sign| *sign == Self::Karpenter))
            .collect()
    }

    /// A sentence, and then the entries for `sources`.
    pub(crate) fn advice(&self) -> Vec<String> {
        match self {
            Self::ClusterApi {
                cluster,
                namespace,
                elsewhere,
            } => {
                let cluster = quoted(cluster);
                let namespace = quoted(namespace);
                let (whose, kubeconfig) = if *elsewhere {
                    (
                        "the management cluster's Machines",
                        ", kubeconfig: /etc/management/kubeconfig",
                    )
                } else {
                    ("its Machines, if they are this cluster's,", "")
                };
                vec![
                    format!(
                        "Cluster API is in use. To follow {whose} instead of the file, make \
                         this the source:"
                    ),
                    format!(
                        "capi: {{clusterApi: {{cluster: {cluster}, namespace: \
                         {namespace}{kubeconfig}}}}}"
                    ),
                ]
            }
            Self::Karpenter => vec![
                "Karpenter is in use, and no file keeps up with it. Make these the sources (a \
                 NodeClaim has no addresses), with nodeNames [\"{hostname}\"]:"
                    .into(),
                "karpenter: {karpenter: {}}".into(),
                "aws: {ec2: {filters: {tag-key: [kubernetes.io/cluster/CLUSTER]}}}".into(),
            ],
        }
    }
}
