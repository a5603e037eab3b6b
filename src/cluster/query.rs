use futures::AsyncBufRead;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kube::Client;
use serde::de::DeserializeOwned;

use super::connect::Expected;
use super::connect::{bounded, describe};
use crate::policy::Selector;
use crate::text::printable;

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
#[derive(Clone, Debug)]
pub struct Query {
    pub kind: Kind,
    /// `None` for all.
    pub namespace: Option<String>,
    pub name: Option<&'static str>,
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

    /// `verbs` are those that the caller needs on the resource.
    pub(super) async fn locate(
        self,
        client: Client,
        verbs: &'static str,
    ) -> Result<Collection, ReadError> {
        let Kind {
            group,
            versions,
            name,
            plural,
        } = &self.kind;
        for version in versions {
            let root = if group.is_empty() {
                format!("/api/{version}")
            } else {
                format!("/apis/{group}/{version}")
            };
            let found = match plural {
                Some(plural) => Some((plural.to_string(), true)),
                None => match bounded(get::<APIResourceList>(&client, &root)).await {
                    Err(error) if error.code == Some(404) => None,
                    served => (served
                        .map_err(|error| ReadError::Failed(error.message))?
                        .resources
                        .into_iter())
                    .find(|each| each.kind == *name && !each.name.contains('/'))
                    .map(|each| (each.name, each.namespaced)),
                },
            };
            let Some((plural, namespaced)) = found else {
                continue;
            };
            let namespace = self.namespace.clone().filter(|_| namespaced);
            let scope = namespace
                .as_ref()
                .map(|namespace| format!("/namespaces/{namespace}"))
                .unwrap_or_default();
            let path = format!("{root}{scope}/{plural}");
            let resource = if group.is_empty() {
                plural
            } else {
                format!("{plural}.{group}")
            };
            return Ok(Collection {
                client,
                path,
                resource,
                verbs,
                query: Self { namespace, ..self },
            });
        }
        Err(ReadError::NotServed(self.kind))
    }
}

/// Why objects could not be read. It displays as one line that says what to fix.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ReadError {
    #[error("the cluster does not serve {} in {}/{}; install its CRD ({}.{})",
        printable(&.0.name), .0.group, .0.versions.join(" or "),
        .0.plural.map_or_else(|| printable(&.0.name.to_lowercase()) + "s", String::from), .0.group)]
    NotServed(Kind),
    #[error("{0}")]
    Failed(String),
}

impl From<ReadError> for String {
    fn from(error: ReadError) -> Self {
        error.to_string()
    }
}

/// A query in the API server's own terms.
pub(super) struct Collection {
    client: Client,
    query: Query,
    path: String,
    resource: String,
    verbs: &'static str,
}

impl Collection {
    pub async fn get<T: DeserializeOwned>(&self, options: &[(&str, &str)]) -> Result<T, ReadError> {
        get(&self.client, &self.uri(options))
            .await
            .map_err(|error| self.explain(&error))
    }

    pub async fn stream(
        &self,
        options: &[(&str, &str)],
        reply: Expected,
    ) -> Result<impl AsyncBufRead + use<>, ReadError> {
        let uri = self.uri(options);
        let stream = async { self.client.request_stream(reply.of(request(&uri)?)).await };
        stream.await.map_err(|error| self.explain(&error))
    }

    fn uri(&self, options: &[(&str, &str)]) -> String {
        let name = self
            .query
            .name
            .map(|name| format!("metadata.name={name}"))
            .unwrap_or_default();
        let selectors = [
            ("labelSelector", self.query.selector.as_str()),
            ("fieldSelector", &name),
        ];
        let given = options
            .iter()
            .chain(&selectors)
            .filter(|(_, value)| !value.is_empty());
        format!(
            "{}?{}",
            self.path,
            form_urlencoded::Serializer::new(String::new())
                .extend_pairs(given)
                .finish()
        )
    }

    pub fn explain(&self, error: &kube::Error) -> ReadError {
        let (
            Self {
                query,
                resource,
                verbs,
                ..
            },
            cause,
        ) = (self, describe(error));
        match error {
            kube::Error::Api(status) if status.code == 404 => {
                ReadError::NotServed(query.kind.clone())
            }
            kube::Error::Api(status) if status.code == 403 => {
                let name = query
                    .name
                    .map(|name| format!(" named {name}"))
                    .unwrap_or_default();
                let scope = query
                    .namespace
                    .as_ref()
                    .map_or("cluster-wide".into(), |ns| format!("in namespace {ns}"));
                ReadError::Failed(format!(
                    "grant {verbs} on {resource}{name} {scope} (RBAC): {cause}"
                ))
            }
            _ => ReadError::Failed(format!("cannot read {resource}: {cause}")),
        }
    }
}

fn request(uri: &str) -> kube::Result<http::Request<Vec<u8>>> {
    http::Request::get(uri)
        .body(Vec::new())
        .map_err(kube::Error::HttpError)
}

pub(super) async fn get<T: DeserializeOwned>(client: &Client, uri: &str) -> kube::Result<T> {
    client.request(request(uri)?).await
}
