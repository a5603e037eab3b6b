use http::header::{ACCEPT, CONTENT_TYPE};
use kube::Client;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::controller::METADATA_ONLY;

/// Sends a JSON patch, which is a list, or a merge patch.
pub async fn patch_node(client: &Client, name: &str, patch: &Value) -> kube::Result<()> {
    let kind = if patch.is_array() {
        "application/json-patch+json"
    } else {
        "application/merge-patch+json"
    };
    let request = http::Request::patch(format!("/api/v1/nodes/{name}?fieldManager=csr-warden"))
        .header(CONTENT_TYPE, kind)
        .header(ACCEPT, METADATA_ONLY)
        .body(patch.to_string().into_bytes());
    client
        .request::<IgnoredAny>(request.map_err(kube::Error::HttpError)?)
        .await
        .map(drop)
}
