//! Finds where the API server keeps the objects of a query, and reads from there.

use futures::AsyncBufRead;
use http::StatusCode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kube::Client;
use serde::de::DeserializeOwned;

use super::call::bounded;
use super::describe::describe;
use super::{Kind, Query, ReadError};

/// A query in the API server's own terms.
pub(super) struct Collection {
    client: Client,
    query: Query,
    path: String,
    resource: String,
    verbs: &'static str,
}

impl Collection {
    /// `verbs` are those that the caller needs on the resource.
    pub(super) async fn locate(
        client: Client,
        query: Query,
        verbs: &'static str,
    ) -> Result<Self, ReadError> {
        let group = &query.kind.group;
        for version in &query.kind.versions {
            let root = if group.is_empty() {
                format!("/api/{version}")
            } else {
                format!("/apis/{group}/{version}")
            };
            let Some(Resource {
                plural,
                is_namespaced,
            }) = discover(&client, &root, &query.kind).await?
            else {
                continue;
            };
            let namespace = query.namespace.clone().filter(|_| is_namespaced);
            let path = match &namespace {
                Some(namespace) => format!("{root}/namespaces/{namespace}/{plural}"),
                None => format!("{root}/{plural}"),
            };
            let resource = if group.is_empty() {
                plural
            } else {
                format!("{plural}.{group}")
            };
            return Ok(Self {
                client,
                query: Query { namespace, ..query },
                path,
                resource,
                verbs,
            });
        }
        Err(ReadError::NotServed(query.kind))
    }

    pub(super) async fn get<T: DeserializeOwned>(
        &self,
        options: &[(&str, &str)],
    ) -> Result<T, ReadError> {
        get(&self.client, &self.uri(options))
            .await
            .map_err(|error| self.explain(&error))
    }

    pub(super) async fn stream(
        &self,
        options: &[(&str, &str)],
    ) -> Result<impl AsyncBufRead + use<>, ReadError> {
        let uri = self.uri(options);
        // Boxed here and in `get`, so that a watch does not keep the room that a call takes.
        let stream = Box::pin(async { self.client.request_stream(request(&uri)?).await });
        stream.await.map_err(|error| self.explain(&error))
    }

    fn uri(&self, options: &[(&str, &str)]) -> String {
        let name = self
            .query
            .name
            .as_ref()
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

    pub(super) fn explain(&self, error: &kube::Error) -> ReadError {
        let cause = describe(error);
        match error {
            kube::Error::Api(status) if status.code == StatusCode::NOT_FOUND => {
                ReadError::NotServed(self.query.kind.clone())
            }
            kube::Error::Api(status) if status.code == StatusCode::FORBIDDEN => {
                ReadError::Forbidden {
                    right: self.right(),
                    cause,
                }
            }
            _ => ReadError::Failed {
                resource: self.resource.clone(),
                cause,
            },
        }
    }

    /// What RBAC must allow, such as "list on nodes cluster-wide".
    fn right(&self) -> String {
        let mut right = format!("{} on {}", self.verbs, self.resource);
        if let Some(name) = &self.query.name {
            right += &format!(" named {name}");
        }
        match &self.query.namespace {
            Some(namespace) => format!("{right} in namespace {namespace}"),
            None => format!("{right} cluster-wide"),
        }
    }
}

struct Resource {
    plural: String,
    is_namespaced: bool,
}

/// How the group and version at `root` serve the kind, if they do. A built-in kind needs no call.
async fn discover(client: &Client, root: &str, kind: &Kind) -> Result<Option<Resource>, ReadError> {
    if let Some(plural) = kind.plural() {
        return Ok(Some(Resource {
            plural: plural.into(),
            is_namespaced: true,
        }));
    }
    let served = match bounded(get::<APIResourceList>(client, root)).await {
        Ok(served) => served,
        Err(error) if error.is_not_found() => return Ok(None),
        Err(error) => return Err(ReadError::Discovery(error)),
    };
    for resource in served.resources {
        let is_subresource = resource.name.contains('/');
        if resource.kind == kind.name && !is_subresource {
            return Ok(Some(Resource {
                plural: resource.name,
                is_namespaced: resource.namespaced,
            }));
        }
    }
    Ok(None)
}

fn request(uri: &str) -> kube::Result<http::Request<Vec<u8>>> {
    http::Request::get(uri)
        .body(Vec::new())
        .map_err(kube::Error::HttpError)
}

pub(super) async fn get<T: DeserializeOwned>(client: &Client, uri: &str) -> kube::Result<T> {
    Box::pin(client.request(request(uri)?)).await
}

/// The first of the kind's versions that the API server has.
pub(crate) async fn served_version(
    client: &Client,
    kind: &Kind,
) -> Result<Option<String>, ReadError> {
    for version in &kind.versions {
        let root = format!("/apis/{}/{version}", kind.group);
        if discover(client, &root, kind).await?.is_some() {
            return Ok(Some(version.clone()));
        }
    }
    Ok(None)
}
