//! A CSR as the API server sent it: with its size, and without what would make it large to keep.

use std::sync::Arc;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::attest::Status;
use crate::model::{Csr, Meta, Object};
use crate::policy::Signer;
use crate::text::{clip, limits};

/// The longest name of most kinds of object. A CSR's requester may choose one of any length.
pub(super) const USUAL_NAME_BYTES: usize = 253;
/// How much is kept of a name that is too long to write to.
const STUB_BYTES: usize = 64;

#[derive(Clone)]
pub(super) struct Received {
    pub csr: Csr,
    /// Of its JSON.
    pub bytes: usize,
    /// The status, once a kubelet signer has put a certificate there.
    pub signed: Option<Status>,
}

#[derive(Deserialize)]
struct Signed {
    status: Status,
}

/// A name that is too long to write to gives way to its start and its UID, with a `/` that no real
/// name has.
pub(super) fn is_writable(name: &str) -> bool {
    !name.contains('/')
}

fn shorten_names(csr: &mut Csr) {
    let prefix = csr.meta.generate_name.as_ref();
    if prefix.is_some_and(|prefix| prefix.len() > USUAL_NAME_BYTES) {
        csr.meta.generate_name = None;
        // A write has to read the prefix again.
        csr.bare = false;
    }
    if csr.meta.name.len() > limits::WRITABLE_NAME_BYTES {
        let stub = clip(std::mem::take(&mut csr.meta.name), STUB_BYTES);
        csr.meta.name = format!("{stub}/{}", csr.meta.uid);
        if let Some(request) = Arc::get_mut(&mut csr.request) {
            request.name = csr.meta.name.clone();
        }
    }
}

fn signed_status(csr: &Csr, json: &str) -> Option<Status> {
    if !csr.issued || Signer::named(&csr.request.signer_name).is_none() {
        return None;
    }
    let signed: Signed = serde_json::from_str(json).ok()?;
    Some(signed.status)
}

impl<'de> Deserialize<'de> for Received {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(from)?.get();
        let mut csr: Csr = serde_json::from_str(json).map_err(D::Error::custom)?;
        shorten_names(&mut csr);
        Ok(Self {
            signed: signed_status(&csr, json),
            bytes: json.len(),
            csr,
        })
    }
}

impl Object for Received {
    fn meta(&self) -> &Meta {
        &self.csr.meta
    }
}
