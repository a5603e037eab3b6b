//! Why a file was not examined.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use regex::Regex;

use crate::kubelet::TextPlace;
use crate::text::Diagnostic;

/// A shorter text is valid base64 too often by chance.
const SHORTEST_ENCODED: usize = 16;

#[derive(Debug)]
pub enum NotExamined {
    /// Nothing in it is meant for a kubelet.
    NoSettings,
    Unsupported(Unsupported, TextPlace),
    Unreadable(Diagnostic),
}

/// Ways to configure a kubelet that lint recognises but does not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unsupported {
    Bottlerocket,
    K3s,
    Rke2,
    /// The two share their config file's keys.
    K3sOrRke2,
    K0s,
    Eksctl,
    Ignition,
    PowerShell,
    Encoded,
    /// One with flags, in a file that is no environment file and is not seen to write one.
    Variable,
}

impl Unsupported {
    /// Recognises one by words that only it puts in a text.
    pub(super) fn of(text: &str) -> Option<Self> {
        static BOTTLEROCKET: LazyLock<Regex> =
            pattern!(r#"(?m)^\s*(\[+"?settings"?[.\]]|settings\.kubernetes\.)|\bapiclient set\b"#);
        static RANCHER: LazyLock<Regex> = pattern!(
            r#"(?m)--kubelet-arg\b|get\.(k3s|rke2)\.io|^[\s{]*"?(kubelet-arg|node-label|node-taint|tls-san|write-kubeconfig-mode)\+?"?:"#
        );
        let names = |name: &str| text.to_ascii_lowercase().contains(name);
        let joined = text.replace(['\n', '\r'], "");
        if BOTTLEROCKET.is_match(text) {
            Some(Self::Bottlerocket)
        } else if RANCHER.is_match(text) {
            Some(match (names("k3s"), names("rke2")) {
                (true, false) => Self::K3s,
                (false, true) => Self::Rke2,
                _ => Self::K3sOrRke2,
            })
        } else if names("-kubeletextraargs") {
            Some(Self::PowerShell)
        } else if joined.len() >= SHORTEST_ENCODED && STANDARD.decode(joined.trim()).is_ok() {
            Some(Self::Encoded)
        } else {
            None
        }
    }
}

impl From<Diagnostic> for NotExamined {
    fn from(fault: Diagnostic) -> Self {
        Self::Unreadable(fault)
    }
}

impl From<NotExamined> for Diagnostic {
    fn from(refusal: NotExamined) -> Self {
        let (what, place) = match refusal {
            NotExamined::Unreadable(fault) => return fault,
            NotExamined::Unsupported(what, place) => (what, place),
            NotExamined::NoSettings => {
                let hint = "give it a kubelet, kubeadm, nodeadm, kind or Talos config, a Cluster \
                    API or Karpenter manifest, a systemd environment file or drop-in, or a script \
                    or user data that writes one";
                return Self::new("this is not a kubelet's configuration", hint);
            }
        };
        let as_flags =
            "to check its kubelet flags, put them in a file as KUBELET_ARGS=--name=value ...";
        let (name, hint) = match what {
            Unsupported::Bottlerocket => (
                "Bottlerocket's settings",
                "Bottlerocket checks them itself as it boots",
            ),
            Unsupported::K3s => ("k3s configuration", as_flags),
            Unsupported::Rke2 => ("RKE2 configuration", as_flags),
            Unsupported::K3sOrRke2 => ("k3s or RKE2 configuration", as_flags),
            Unsupported::K0s => ("k0s configuration", as_flags),
            Unsupported::Ignition => (
                "a Butane config for Ignition",
                "lint the unit or config inside it by itself",
            ),
            Unsupported::Eksctl => ("an eksctl config", as_flags),
            Unsupported::PowerShell => ("a PowerShell script", as_flags),
            Unsupported::Variable => (
                "a kubelet's variable in a script or other code",
                "lint the environment file that it ends up in, or this assignment by itself",
            ),
            Unsupported::Encoded => (
                "encoded user data (base64 or gzip)",
                "decode it, and lint the result",
            ),
        };
        place.diagnostic(format!("this is {name}, which lint does not read"), hint)
    }
}
