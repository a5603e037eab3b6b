//! A CSR as the API server sent it: with its size, and without what would make it large to keep.

use std::sync::Arc;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::attest::Status;
use crate::model::{Csr, Meta, Object};
use crate::policy::Signer;
use crate::text::{clip, limits};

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

/// A name that is too long to write to gives way to its start and its UID, with a `/` that no real name has.
pub(super) fn is_writable(name: &str) -> bool {
    !name.contains('/')
}

impl<'de> Deserialize<'de> for Received {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(from)?.get();
        let mut csr: Csr = serde_json::from_str(json).map_err(D::Error::custom)?;
        csr.bare &= csr
            .meta
            .generate_name
            .take_if(|prefix| prefix.len() > 253)
            .is_none();
        if csr.meta.name.len() > limits::WRITABLE_NAME_BYTES {
            csr.meta.name = format!("{}/{}", clip(csr.meta.name, 64), csr.meta.uid);
            Arc::get_mut(&mut csr.request)
                .into_iter()
                .for_each(|request| request.name = csr.meta.name.clone());
        }
        let is_signed = csr.issued && Signer::named(&csr.request.signer_name).is_some();
        let signed = is_signed
            .then(|| serde_json::from_str::<Signed>(json).ok())
            .flatten();
        Ok(Self {
            csr,
            bytes: json.len(),
            signed: signed.map(|signed| signed.status),
        })
    }
}

impl Object for Received {
    fn meta(&self) -> &Meta {
        &self.csr.meta
    }
}
