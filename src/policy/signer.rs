//! The two signers that kubelets ask for certificates.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumCount, IntoStaticStr};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Deserialize,
    Serialize,
    JsonSchema,
    EnumCount,
    IntoStaticStr,
)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum Signer {
    Serving,
    Client,
}

impl Signer {
    pub const ALL: [Self; Self::COUNT] = [Self::Serving, Self::Client];

    /// The kubelet signer with this `spec.signerName`.
    pub fn named(signer_name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|signer| signer.signer_name() == signer_name)
    }

    pub fn signer_name(self) -> &'static str {
        match self {
            Self::Serving => "kubernetes.io/kubelet-serving",
            Self::Client => "kubernetes.io/kube-apiserver-client-kubelet",
        }
    }

    /// Its name in policies and metrics.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
