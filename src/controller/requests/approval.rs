//! Reads one CSR, and writes to its `approval` subresource.

use std::collections::BTreeMap;

use http::header::{ACCEPT, CONTENT_TYPE};
use kube::{Client, Error};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::cluster::{Expected, csr_path};
use crate::controller::METADATA_ONLY;
use crate::decision::{Decision, Verdict};
use crate::model::{Csr, NodeRef, WAITED_ON};

/// What is written to a CSR.
pub(super) enum Writing {
    Decision(Decision),
    /// So that the next leader knows of the wait too.
    WaitsOn(NodeRef),
}

/// The API server ignores the spec of a write but takes its metadata and conditions, so those are sent as they are.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Written {
    api_version: String,
    kind: String,
    /// Unparsed, since a megabyte of labels would take twenty.
    metadata: BTreeMap<String, Box<RawValue>>,
    status: Status,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Value>,
}

pub(super) async fn get<T: DeserializeOwned>(
    client: &Client,
    name: &str,
    reply: Expected,
) -> kube::Result<T> {
    client
        .request(
            reply.of(http::Request::get(csr_path(name))
                .body(Vec::new())
                .map_err(Error::HttpError)?),
        )
        .await
}

/// The write carries the version that was judged, so it fails if anyone has touched the CSR since.
pub(super) async fn put(
    client: &Client,
    csr: &Csr,
    writing: &Writing,
    size: Expected,
) -> kube::Result<()> {
    let present = if csr.bare {
        Written::default()
    } else {
        get(client, &csr.meta.name, size).await?
    };
    // Checking for unknown fields makes the API server read the body twice.
    let uri = format!(
        "{}/approval?fieldManager=csr-warden&fieldValidation=Ignore",
        csr_path(&csr.meta.name)
    );
    let request = http::Request::put(uri)
        .header(CONTENT_TYPE, "application/json")
        .header(ACCEPT, METADATA_ONLY);
    let request = request.body(body(present, csr, writing).map_err(Error::SerdeError)?);
    client
        .request_text(request.map_err(Error::HttpError)?)
        .await
        .map(drop)
}

fn body(
    Written {
        mut metadata,
        mut status,
        ..
    }: Written,
    csr: &Csr,
    writing: &Writing,
) -> serde_json::Result<Vec<u8>> {
    let meta = &csr.meta;
    let prefix = meta
        .generate_name
        .as_ref()
        .map(|prefix| ("generateName", prefix));
    for (key, value) in [
        ("name", &meta.name),
        ("resourceVersion", &meta.resource_version),
    ]
    .into_iter()
    .chain(prefix)
    {
        metadata.insert(key.into(), to_raw_value(value)?);
    }
    match writing {
        Writing::Decision(decision) => status.conditions.push(json!({
            "type": if decision.verdict == Verdict::Approve { "Approved" } else { "Denied" },
            "status": "True",
            "reason": decision.reason,
            "message": decision.message,
        })),
        Writing::WaitsOn(NodeRef { name, uid }) => {
            let present = metadata
                .get("annotations")
                .map_or("{}", |annotations| annotations.get());
            let mut annotations: BTreeMap<String, String> = serde_json::from_str(present)?;
            annotations.insert(WAITED_ON.into(), format!("{name}/{uid}"));
            metadata.insert("annotations".into(), to_raw_value(&annotations)?);
        }
    }
    let (api_version, kind) = (
        "certificates.k8s.io/v1".into(),
        "CertificateSigningRequest".into(),
    );
    serde_json::to_vec(&Written {
        api_version,
        kind,
        metadata,
        status,
    })
}
