//! Reads and writes the ledger's two kinds of object. Every write carries the version that was read.

use http::Method;
use http::header::CONTENT_TYPE;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kube::{Client, Error};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::{Kind, Objects, Query, ReadError, bounded};
use crate::ledger::{Identity, NodeIdentity, RevocationSet, Unreadable, rewrite};

const API_VERSION: &str = "csr-warden.io/v1";
const IDENTITIES: &str = "/apis/csr-warden.io/v1/nodeidentities";
/// Of the one RevocationSet.
const SET_NAME: &str = "csr-warden";

impl Query {
    pub(crate) fn identities() -> Self {
        Self::all(Kind::built_in(
            "csr-warden.io",
            "NodeIdentity",
            "nodeidentities",
        ))
    }
}

async fn call<T: DeserializeOwned>(
    client: &Client,
    method: Method,
    path: &str,
    body: Option<Value>,
) -> kube::Result<T> {
    let request = http::Request::builder()
        .method(method)
        .uri(path)
        .header(CONTENT_TYPE, "application/json");
    let body = body
        .map(|body| body.to_string().into_bytes())
        .unwrap_or_default();
    client
        .request(request.body(body).map_err(Error::HttpError)?)
        .await
}

async fn find<T: DeserializeOwned>(client: &Client, path: &str) -> kube::Result<Option<T>> {
    match call(client, Method::GET, path, None).await {
        Err(Error::Api(status)) if status.code == http::StatusCode::NOT_FOUND => Ok(None),
        object => object.map(Some),
    }
}

/// Whether the API server says that it has no CRD for NodeIdentities. In any doubt, it has one.
pub(crate) async fn is_ledger_missing(client: &Client) -> bool {
    match bounded(find::<IgnoredAny>(client, &format!("{IDENTITIES}?limit=1"))).await {
        Ok(list) => list.is_none(),
        // Access is checked before the path is. Discovery is open to every user.
        Err(error) if error.is_forbidden() => {
            match bounded(find::<APIResourceList>(
                client,
                &format!("/apis/{API_VERSION}"),
            ))
            .await
            {
                Ok(Some(served)) => served
                    .resources
                    .iter()
                    .all(|resource| resource.kind != "NodeIdentity"),
                Ok(None) => true,
                Err(_) => false,
            }
        }
        Err(_) => false,
    }
}

impl Objects {
    /// Every NodeIdentity, each reduced as it arrives. `None` if the CRD is not installed.
    pub(crate) async fn identities<V>(
        &self,
        mut reduce: impl FnMut(NodeIdentity) -> V,
    ) -> Result<Option<Vec<V>>, ReadError> {
        match (
            self.read(&Query::identities(), |object| Some(reduce(object)))
                .await,
            self,
        ) {
            (Ok(identities), _) => Ok(Some(identities)),
            (Err(_), Self::Live(client)) if is_ledger_missing(client).await => Ok(None),
            (Err(error), _) => Err(error),
        }
    }
}

pub(crate) async fn find_identity(
    client: &Client,
    node: &str,
) -> kube::Result<Option<NodeIdentity>> {
    find(client, &format!("{IDENTITIES}/{node}")).await
}

pub(crate) async fn delete_identity(client: &Client, node: &str, version: u64) -> kube::Result<()> {
    let options = json!({"preconditions": {"resourceVersion": version.to_string()}});
    call::<IgnoredAny>(
        client,
        Method::DELETE,
        &format!("{IDENTITIES}/{node}"),
        Some(options),
    )
    .await
    .map(drop)
}

/// What the API server does with a field that the installed CRD lacks.
#[derive(Clone, Copy)]
pub(crate) enum NewFields {
    MayBeDropped,
    Required,
}

/// An object as it was read. Its metadata is written back as it was, with whatever others have put there.
#[derive(Default, Deserialize)]
struct Original {
    /// `None` for one that does not exist.
    metadata: Option<Value>,
    #[serde(default)]
    spec: serde_json::Map<String, Value>,
}

impl Original {
    async fn replace<R: DeserializeOwned>(
        &self,
        client: &Client,
        (kind, collection, name): (&str, &str, &str),
        spec: Value,
        new_fields: NewFields,
    ) -> kube::Result<R> {
        let (method, path) = match self.metadata {
            Some(_) => (Method::PUT, format!("{collection}/{name}")),
            None => (Method::POST, collection.into()),
        };
        let validation = match new_fields {
            NewFields::MayBeDropped => "Ignore",
            NewFields::Required => "Strict",
        };
        let metadata = self
            .metadata
            .clone()
            .unwrap_or_else(|| json!({"name": name}));
        let body =
            json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec});
        call(
            client,
            method,
            &format!("{path}?fieldManager=csr-warden&fieldValidation={validation}"),
            Some(body),
        )
        .await
    }
}

/// A NodeIdentity that has been read in order to be written. One that does not exist reads as empty.
pub(crate) struct IdentityObject<'a> {
    client: &'a Client,
    node: &'a str,
    original: Original,
}

impl<'a> IdentityObject<'a> {
    /// The next save leaves it out.
    pub(crate) fn drop_annotation(&mut self, key: &str) {
        let annotations = self
            .original
            .metadata
            .as_mut()
            .and_then(|metadata| metadata.get_mut("annotations"));
        if let Some(Value::Object(annotations)) = annotations {
            annotations.remove(key);
        }
    }

    /// For one that is taken not to exist.
    pub(crate) fn new(client: &'a Client, node: &'a str) -> Self {
        Self {
            client,
            node,
            original: Original::default(),
        }
    }

    pub(crate) async fn read(client: &'a Client, node: &'a str) -> kube::Result<Self> {
        let original = find(client, &format!("{IDENTITIES}/{node}"))
            .await?
            .unwrap_or_default();
        Ok(Self {
            client,
            node,
            original,
        })
    }

    pub(crate) fn exists(&self) -> bool {
        self.original.metadata.is_some()
    }

    fn spec(&self) -> Value {
        Value::Object(self.original.spec.clone())
    }

    pub(crate) fn identity(&self) -> Result<Identity, Unreadable> {
        Identity::read(&self.spec().to_string())
    }

    pub(crate) async fn save(
        &self,
        identity: &Identity,
        new_fields: NewFields,
    ) -> kube::Result<NodeIdentity> {
        self.save_spec(rewrite(&self.spec(), identity), new_fields)
            .await
    }

    /// Adds these revocations to one that cannot be read, and leaves the rest as it is.
    pub(crate) async fn append_revocations(&self, of: &Identity) -> kube::Result<NodeIdentity> {
        let mut spec = self.original.spec.clone();
        if let Value::Array(revocations) = spec.entry("revocations").or_insert(json!([])) {
            revocations.extend(of.revocations.iter().map(|revocation| json!(revocation)));
        }
        self.save_spec(spec.into(), NewFields::Required).await
    }

    async fn save_spec(&self, spec: Value, new_fields: NewFields) -> kube::Result<NodeIdentity> {
        self.original
            .replace(
                self.client,
                ("NodeIdentity", IDENTITIES, self.node),
                spec,
                new_fields,
            )
            .await
    }
}

/// The RevocationSet of a namespace. One that does not exist reads as empty.
pub(crate) struct SetObject<'a> {
    client: &'a Client,
    collection: String,
    original: Original,
    pub nodes: RevocationSet,
}

impl<'a> SetObject<'a> {
    pub(crate) async fn read(client: &'a Client, namespace: &str) -> kube::Result<Self> {
        let collection = format!("/apis/{API_VERSION}/namespaces/{namespace}/revocationsets");
        let mut original: Original = find(client, &format!("{collection}/{SET_NAME}"))
            .await?
            .unwrap_or_default();
        let nodes = original
            .spec
            .remove("nodes")
            .map(serde_json::from_value)
            .transpose();
        Ok(Self {
            client,
            collection,
            original,
            nodes: nodes.map_err(Error::SerdeError)?.unwrap_or_default(),
        })
    }

    /// Writes only if it differs.
    pub(crate) async fn save(&self, wanted: &RevocationSet) -> kube::Result<()> {
        if self.nodes == *wanted {
            return Ok(());
        }
        let mut spec = self.original.spec.clone();
        spec.insert("nodes".into(), json!(wanted));
        let place = ("RevocationSet", self.collection.as_str(), SET_NAME);
        self.original
            .replace::<IgnoredAny>(self.client, place, spec.into(), NewFields::MayBeDropped)
            .await
            .map(drop)
    }
}
