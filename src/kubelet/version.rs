//! Kubernetes versions, and the flags and fields that came or went between the supported ones.

use std::fmt;
use std::str::FromStr;

use Change::{Added, Dropped};

use crate::text::BadValue;

/// A minor version of Kubernetes 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u16);

impl Version {
    pub const OLDEST: Self = Self(30);
    /// The last whose flags are all in the table. A later kubelet may have more.
    pub const NEWEST: Self = Self(34);
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}

impl FromStr for Version {
    type Err = BadValue;

    /// Takes `1.34`, and `v1.34.3-eks-1` as a Node reports it.
    fn from_str(text: &str) -> Result<Self, BadValue> {
        let rest = text.strip_prefix('v').unwrap_or(text).strip_prefix("1.");
        let minor = rest.and_then(|rest| rest.split(['.', '-', '+']).next()?.parse().ok());
        minor
            .map(Self)
            .filter(|version| *version >= Self::OLDEST)
            .ok_or_else(|| {
                let hint = format!("give {} or later, as in {}", Self::OLDEST, Self::NEWEST);
                BadValue::new(text, "a supported version", hint)
            })
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Change {
    Added(Version),
    Dropped(Version),
}

pub(super) const KUBEADM_V1BETA4: Change = Added(Version(31));
pub(super) const IN_TREE_CLOUD_PROVIDERS: Change = Dropped(Version(31));

pub(super) fn of_flag(name: &str) -> Option<Change> {
    Some(match name {
        "fail-cgroupv1" => Added(Version(31)),
        "iptables-drop-bit" | "iptables-masquerade-bit" | "keep-terminated-pod-volumes" => {
            Dropped(Version(31))
        }
        "cloud-config" | "register-schedulable" => Dropped(Version(34)),
        "pod-infra-container-image" => Dropped(Version(35)),
        _ => return None,
    })
}

pub(super) fn of_field(path: &str) -> Option<Change> {
    Some(Added(Version(match path {
        "failCgroupV1" => 31,
        "crashLoopBackOff" | "singleProcessOOMKill" => 32,
        "imagePullCredentialsVerificationPolicy"
        | "mergeDefaultEvictionSettings"
        | "preloadedImagesVerificationAllowlist"
        | "userNamespaces" => 33,
        "memoryReservationPolicy" | "tlsCurvePreferences" => 36,
        "defaultPodSysctls" => 37,
        _ => return None,
    })))
}
