//! Reads, writes and deletes the objects that a hub installs.

use k8s_openapi::api::core::v1::Secret;
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, PostParams,
};
use kube::{Api, Client, ResourceExt};
use serde_json::Value;

use super::InstallError;
use super::objects::{ADMISSION, INSTALLED_BY, Served};
use crate::cluster::{CallError, Kind, bounded, served_version};

/// An object as it should be, and where it is kept.
pub(super) struct Stored {
    api: Api<DynamicObject>,
    wanted: DynamicObject,
    pub kind: String,
    pub name: String,
}

impl Stored {
    pub(super) fn all(client: &Client, objects: Vec<Value>) -> Result<Vec<Self>, InstallError> {
        objects
            .into_iter()
            .map(|object| Self::new(client, object))
            .collect()
    }

    fn new(client: &Client, object: Value) -> Result<Self, InstallError> {
        let wanted: DynamicObject = serde_json::from_value(object)?;
        let types = wanted.types.clone().unwrap_or_default();
        let (group, version) = types
            .api_version
            .rsplit_once('/')
            .unwrap_or(("", &types.api_version));
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, &types.kind));
        let api = match wanted.namespace() {
            Some(namespace) => Api::namespaced_with(client.clone(), &namespace, &resource),
            None => Api::all_with(client.clone(), &resource),
        };
        Ok(Self {
            api,
            name: wanted.name_any(),
            wanted,
            kind: types.kind,
        })
    }

    pub(super) fn is_admission(&self) -> bool {
        self.kind.contains("AdmissionPolicy")
    }

    pub(super) async fn create_if_missing(&self) -> Result<(), InstallError> {
        match bounded(self.api.create(&PostParams::default(), &self.wanted)).await {
            Err(error) if !error.is_conflict() => Err(self.failed("create", error)),
            _ => Ok(()),
        }
    }

    /// What others have added to its metadata stays, and so does the account's mark. Says whether
    /// it could: an object is left alone for as long as a Helm release has it.
    pub(super) async fn make_as_wanted(&self) -> Result<bool, InstallError> {
        let Some(mut object) = self.read().await? else {
            return self.create_if_missing().await.map(|()| true);
        };
        if self.is_in_a_release(&object).await? {
            return Ok(false);
        }
        for (key, value) in self.wanted.labels().clone() {
            object.labels_mut().entry(key).or_insert(value);
        }
        for (key, value) in self.wanted.annotations().clone() {
            object.annotations_mut().entry(key).or_insert(value);
        }
        if let (Value::Object(present), Value::Object(wanted)) =
            (&mut object.data, &self.wanted.data)
        {
            present.extend(wanted.clone());
        }
        // The API server stores nothing, and tells no watch, if that changes nothing.
        let written = bounded(
            self.api
                .replace(&self.name, &PostParams::default(), &object),
        )
        .await;
        written
            .map(|_| true)
            .map_err(|error| self.failed("update", error))
    }

    pub(super) async fn is_a_hubs(&self) -> Result<bool, InstallError> {
        match self.read().await? {
            Some(object) if object.annotations().contains_key(INSTALLED_BY) => {
                Ok(!self.is_in_a_release(&object).await?)
            }
            _ => Ok(false),
        }
    }

    /// Helm marks each object with its release, which it keeps in Secrets.
    async fn is_in_a_release(&self, object: &DynamicObject) -> Result<bool, InstallError> {
        let mark = |key: &str| {
            object
                .annotations()
                .get(&format!("meta.helm.sh/release-{key}"))
        };
        let (Some(name), Some(namespace)) = (mark("name"), mark("namespace")) else {
            return Ok(false);
        };
        let secrets: Api<Secret> = Api::namespaced(self.api.clone().into_client(), namespace);
        let of_release = ListParams::default()
            .labels(&format!("owner=helm,name={name}"))
            .limit(1);
        let found = bounded(secrets.list_metadata(&of_release)).await;
        Ok(!found
            .map_err(|error| self.failed("find the Helm release of", error))?
            .items
            .is_empty())
    }

    /// Says whether it was there. What Helm has installed under the same name stays.
    pub(super) async fn delete_if_a_hubs(&self) -> Result<bool, InstallError> {
        if !self.is_a_hubs().await? {
            return Ok(false);
        }
        match bounded(self.api.delete(&self.name, &DeleteParams::default())).await {
            Err(error) if !error.is_not_found() => Err(self.failed("delete", error)),
            _ => Ok(true),
        }
    }

    async fn read(&self) -> Result<Option<DynamicObject>, InstallError> {
        bounded(self.api.get_opt(&self.name))
            .await
            .map_err(|error| self.failed("read", error))
    }

    fn failed(&self, verb: &str, cause: CallError) -> InstallError {
        InstallError::Call {
            what: format!("{verb} {} {}", self.kind, self.name),
            cause,
        }
    }
}

pub(super) async fn served(client: &Client) -> Result<Served, InstallError> {
    let validating = Kind::custom(ADMISSION, &["v1"], "ValidatingAdmissionPolicy");
    let mutating = Kind::custom(ADMISSION, &["v1", "v1beta1"], "MutatingAdmissionPolicy");
    Ok(Served {
        validating: served_version(client, &validating).await?.is_some(),
        mutating: served_version(client, &mutating).await?,
    })
}
