//! Finds the cluster's Nodes and the API server's own names and addresses.

use serde_json::Value;

use super::{Kind, Objects, Query, ReadError};
use crate::decision::{ApiIdentity, ClusterFacts};
use crate::fleet::Health;
use crate::model::{Address, AnyObject, HostName, Node, items_at, text_at};
use crate::text::parse_yaml;

/// The objects that say how the API server is reached.
pub fn api_queries() -> [Query; 3] {
    [
        Query::named(
            Kind::built_in("", "Service", "services"),
            Some("default"),
            "kubernetes",
        ),
        Query::named(
            Kind::built_in("discovery.k8s.io", "EndpointSlice", "endpointslices"),
            Some("default"),
            "kubernetes",
        ),
        Query::named(
            Kind::built_in("", "ConfigMap", "configmaps"),
            Some("kube-public"),
            "cluster-info",
        ),
    ]
}

impl Query {
    /// ValidatingAdmissionPolicies and their bindings.
    pub(crate) fn admission() -> [Self; 2] {
        [
            ("ValidatingAdmissionPolicy", "validatingadmissionpolicies"),
            (
                "ValidatingAdmissionPolicyBinding",
                "validatingadmissionpolicybindings",
            ),
        ]
        .map(|(kind, plural)| {
            Self::all(Kind::built_in("admissionregistration.k8s.io", kind, plural))
        })
    }
}

/// Reads them by their fields, since the items of a list carry no kind.
pub fn api_identity<'a>(objects: impl IntoIterator<Item = &'a AnyObject>) -> ApiIdentity {
    let address = |text: &str| {
        text.trim_matches(['[', ']'])
            .parse::<Address>()
            .ok()
            .map(|address| address.0)
    };
    let mut identity = ApiIdentity::default();
    for object in objects {
        let cluster_ips = object
            .items("/spec/clusterIPs")
            .iter()
            .filter_map(Value::as_str);
        let cluster_ips = cluster_ips.chain(object.text("/spec/clusterIP"));
        identity
            .service_addresses
            .extend(cluster_ips.filter_map(address));

        let groups = object
            .items("/endpoints")
            .iter()
            .chain(object.items("/subsets"));
        let endpoints = groups.flat_map(|group| {
            [
                items_at(group, "/addresses"),
                items_at(group, "/notReadyAddresses"),
            ]
        });
        let endpoints = endpoints
            .flatten()
            .filter_map(|each| each.as_str().or_else(|| text_at(each, "/ip")));
        identity
            .server_addresses
            .extend(endpoints.filter_map(address));

        let config: Value = object
            .text("/data/kubeconfig")
            .and_then(|t| parse_yaml(t, "").ok())
            .unwrap_or_default();
        let servers = items_at(&config, "/clusters")
            .iter()
            .filter_map(|each| text_at(each, "/cluster/server"));
        for host in
            servers.filter_map(|server| Some(server.parse::<http::Uri>().ok()?.host()?.to_owned()))
        {
            identity.server_addresses.extend(address(&host));
            identity.server_names.extend(HostName::parse(&host));
        }
    }
    identity
}

impl Objects {
    /// Reads once what the controller keeps current.
    pub async fn facts(&self) -> Result<ClusterFacts, ReadError> {
        let nodes = self
            .read(&Query::nodes(), |node: Node| {
                Some((node.meta.name.clone(), node))
            })
            .await?;
        let mut queries = Vec::from(api_queries());
        if matches!(self, Self::Dumped(_)) {
            queries.push(Query::named(
                Kind::built_in("", "Endpoints", "endpoints"),
                Some("default"),
                "kubernetes",
            ));
        }
        let mut objects: Vec<AnyObject> = Vec::new();
        for query in &queries {
            objects.extend(self.read(query, Some).await?);
        }
        let mut facts = ClusterFacts {
            nodes: nodes.into_iter().collect(),
            nodes_health: Health::Up,
            api: api_identity(&objects),
            api_health: Health::Up,
            ..ClusterFacts::default()
        };
        facts.index_control_plane();
        Ok(facts)
    }
}
