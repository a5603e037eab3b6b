//! Sends a patch to a Node.

use std::rc::Rc;

use http::header::{ACCEPT, CONTENT_TYPE};
use kube::Client;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::access;
use crate::cluster::CallError;
use crate::controller::{Context, METADATA_ONLY};
use crate::join::Plan;
use crate::model::Meta;

pub(super) struct Write {
    pub node: Meta,
    pub plan: Plan,
    pub patch: Value,
    /// It lifts the join taint although no certificate was seen.
    pub lifts_on_silence: bool,
}

pub(super) struct Written {
    pub write: Write,
    pub result: Result<(), CallError>,
    /// It failed for want of access to any Node.
    pub is_locked_out: bool,
}

impl Write {
    pub(super) async fn send(self, context: Rc<Context>) -> Written {
        let name = &self.node.name;
        let call = patch_node(&context.client, name, &self.patch);
        let result = context.leadership.write(call).await;
        let is_forbidden = result.as_ref().is_err_and(CallError::is_forbidden);
        Written {
            is_locked_out: is_forbidden && access::is_missing(&context.client, name).await,
            write: self,
            result,
        }
    }
}

/// Sends a JSON patch, which is a list, or a merge patch.
pub(crate) async fn patch_node(client: &Client, name: &str, patch: &Value) -> kube::Result<()> {
    let content_type = if patch.is_array() {
        "application/json-patch+json"
    } else {
        "application/merge-patch+json"
    };
    let request = http::Request::patch(format!("/api/v1/nodes/{name}?fieldManager=csr-warden"))
        .header(CONTENT_TYPE, content_type)
        .header(ACCEPT, METADATA_ONLY)
        .body(patch.to_string().into_bytes())
        .map_err(kube::Error::HttpError)?;
    client.request::<IgnoredAny>(request).await?;
    Ok(())
}
