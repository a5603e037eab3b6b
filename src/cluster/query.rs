//! Which objects to read.

use crate::policy::Selector;

/// A kind of object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kind {
    pub group: String,
    /// Most preferred first.
    pub versions: Vec<String>,
    pub name: String,
    /// Known for built-in kinds. For the others the API server is asked.
    plural: Option<&'static str>,
}

impl Kind {
    pub fn built_in(group: &str, name: &str, plural: &'static str) -> Self {
        Self {
            plural: Some(plural),
            ..Self::custom(group, &["v1"], name)
        }
    }

    pub fn custom(group: &str, versions: &[&str], name: &str) -> Self {
        let versions = versions.iter().map(ToString::to_string).collect();
        Self {
            group: group.into(),
            versions,
            name: name.into(),
            plural: None,
        }
    }

    /// The resource's name, for a built-in kind.
    pub fn plural(&self) -> Option<&'static str> {
        self.plural
    }
}

/// Which objects to read.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub kind: Kind,
    /// `None` for all.
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub selector: Selector,
}

impl Query {
    pub fn all(kind: Kind) -> Self {
        Self {
            kind,
            namespace: None,
            name: None,
            selector: Selector::default(),
        }
    }

    /// One object. RBAC can confine a list or a watch to it. `namespace` is `None` for a kind that
    /// has none.
    pub(crate) fn named(kind: Kind, namespace: Option<&str>, name: &str) -> Self {
        Self {
            namespace: namespace.map(String::from),
            name: Some(name.into()),
            ..Self::all(kind)
        }
    }

    pub(crate) fn service_account(namespace: &str, name: &str) -> Self {
        let kind = Kind::built_in("", "ServiceAccount", "serviceaccounts");
        Self::named(kind, Some(namespace), name)
    }

    pub(crate) fn guarded_clusters() -> Self {
        Self::all(Kind::built_in(
            "csr-warden.io",
            "GuardedCluster",
            "guardedclusters",
        ))
    }

    /// Cluster API's Clusters.
    pub(crate) fn clusters(namespace: &str) -> Self {
        Self {
            namespace: Some(namespace.into()),
            ..Self::all(Kind::custom(
                "cluster.x-k8s.io",
                &["v1beta2", "v1beta1"],
                "Cluster",
            ))
        }
    }

    pub fn csrs() -> Self {
        let kind = Kind::built_in(
            "certificates.k8s.io",
            "CertificateSigningRequest",
            "certificatesigningrequests",
        );
        Self::all(kind)
    }

    pub fn nodes() -> Self {
        Self::all(Kind::built_in("", "Node", "nodes"))
    }

    /// ClusterRoles and ClusterRoleBindings.
    pub(crate) fn rbac() -> [Self; 2] {
        [
            ("ClusterRole", "clusterroles"),
            ("ClusterRoleBinding", "clusterrolebindings"),
        ]
        .map(|(kind, plural)| Self::all(Kind::built_in("rbac.authorization.k8s.io", kind, plural)))
    }
}
