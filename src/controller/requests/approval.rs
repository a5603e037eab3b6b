//! Reads one CSR, and writes to its `approval` subresource.

use std::collections::BTreeMap;

use http::header::{ACCEPT, CONTENT_TYPE};
use kube::{Client, Error};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::cluster::csr_path;
use crate::controller::METADATA_ONLY;
use crate::decision::{Decision, Reason, Verdict};
use crate::model::{Csr, NodeRef, WAITED_ON, WAITS_FOR};

/// What is written to a CSR.
pub(super) enum Writing {
    Decision {
        decision: Decision,
        /// Stands in for the decision's own, since every node and token can read it.
        public_message: Option<String>,
    },
    /// So that the next leader knows of the wait too.
    WaitsOn(NodeRef),
    /// For the machine, whose token can read no Event.
    WaitsFor(Reason),
}

/// The API server ignores the spec of a write but takes its metadata and conditions, so those are
/// sent as they are.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Body {
    api_version: String,
    kind: String,
    /// Unparsed, since a megabyte of labels would take twenty.
    metadata: BTreeMap<String, Box<RawValue>>,
    status: Conditions,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Conditions {
    conditions: Vec<Value>,
}

pub(super) async fn get<T: DeserializeOwned>(client: &Client, name: &str) -> kube::Result<T> {
    let request = http::Request::get(csr_path(name)).body(Vec::new());
    let request = request.map_err(Error::HttpError)?;
    client.request(request).await
}

/// The write carries the version that was judged, so it fails if anyone has touched the CSR since.
pub(super) async fn put(client: &Client, csr: &Csr, writing: &Writing) -> kube::Result<()> {
    let present = if csr.bare {
        Body::default()
    } else {
        get(client, &csr.meta.name).await?
    };
    let body = present.with(csr, writing).map_err(Error::SerdeError)?;
    let path = csr_path(&csr.meta.name);
    // Checking for unknown fields makes the API server read the body twice.
    let uri = format!("{path}/approval?fieldManager=csr-warden&fieldValidation=Ignore");
    let request = http::Request::put(uri)
        .header(CONTENT_TYPE, "application/json")
        .header(ACCEPT, METADATA_ONLY)
        .body(body)
        .map_err(Error::HttpError)?;
    client.request_text(request).await?;
    Ok(())
}

impl Body {
    /// Its JSON after the change.
    fn with(mut self, csr: &Csr, writing: &Writing) -> serde_json::Result<Vec<u8>> {
        self.api_version = "certificates.k8s.io/v1".into();
        self.kind = "CertificateSigningRequest".into();
        self.set_metadata("name", &csr.meta.name)?;
        self.set_metadata("resourceVersion", &csr.meta.resource_version)?;
        if let Some(prefix) = &csr.meta.generate_name {
            self.set_metadata("generateName", prefix)?;
        }
        match writing {
            Writing::Decision {
                decision,
                public_message,
            } => self.status.conditions.push(json!({
                "type": if decision.verdict == Verdict::Approve { "Approved" } else { "Denied" },
                "status": "True",
                "reason": decision.reason,
                "message": public_message.as_ref().unwrap_or(&decision.message),
            })),
            Writing::WaitsOn(NodeRef { name, uid }) => {
                self.annotate(WAITED_ON, format!("{name}/{uid}"))?
            }
            Writing::WaitsFor(reason) => self.annotate(WAITS_FOR, reason.as_str().into())?,
        }
        serde_json::to_vec(&self)
    }

    fn annotate(&mut self, key: &str, value: String) -> serde_json::Result<()> {
        let mut annotations = self.annotations()?;
        annotations.insert(key.into(), value);
        self.set_metadata("annotations", &annotations)
    }

    fn annotations(&self) -> serde_json::Result<BTreeMap<String, String>> {
        match self.metadata.get("annotations") {
            Some(annotations) => serde_json::from_str(annotations.get()),
            None => Ok(BTreeMap::new()),
        }
    }

    fn set_metadata(&mut self, key: &str, value: &impl Serialize) -> serde_json::Result<()> {
        self.metadata.insert(key.into(), to_raw_value(value)?);
        Ok(())
    }
}
