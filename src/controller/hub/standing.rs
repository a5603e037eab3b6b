//! What a cluster has of its hub, and what it tells the hub of itself.

use std::fmt::Display;
use std::sync::Arc;

use tokio::sync::watch;

use crate::cluster::SecretError;
use crate::controller::Context;
use crate::controller::status::Summary;
use crate::policy::ClusterName;
use crate::sources::SharedReaders;

#[derive(Clone)]
pub(crate) struct Membership {
    pub(in crate::controller) name: ClusterName,
    pub(in crate::controller) readers: Arc<SharedReaders>,
    pub(super) standing: watch::Sender<Standing>,
}

impl Membership {
    pub(in crate::controller) fn report(&self, standing: Standing) {
        set_if_other(&self.standing, standing);
    }
}

/// Wakes nobody for a value that is there already.
pub(super) fn set_if_other<T: PartialEq>(channel: &watch::Sender<T>, value: T) {
    if *channel.borrow() != value {
        channel.send_replace(value);
    }
}

#[derive(Clone, PartialEq)]
pub(in crate::controller) enum Standing {
    Starting,
    Unguarded(Cause),
    /// By `csr-warden hub leave`.
    Left,
    /// Another replica, or another install, holds the Lease.
    Standby(Summary),
    DryRun(Summary),
    Leading(Summary),
}

/// Why a cluster is not ready.
#[derive(Clone, PartialEq)]
pub(in crate::controller) struct Cause {
    pub reason: &'static str,
    pub message: String,
}

impl Cause {
    pub(super) fn unreachable(error: impl ToString) -> Self {
        Self {
            reason: "Unreachable",
            message: error.to_string(),
        }
    }

    pub(super) fn new_kubeconfig_fails(error: impl Display) -> Self {
        Self {
            reason: "KubeconfigInvalid",
            message: format!(
                "the last kubeconfig stays in use, since the Secret's does not work: {error}"
            ),
        }
    }

    pub(super) const DROPPED: &str = "NoEntry";

    pub(super) fn dropped(cluster: &ClusterName) -> Self {
        Self {
            reason: Self::DROPPED,
            message: format!(
                "no entry fits it any more, and it keeps its last one only until the hub restarts; \
                 add an entry, or run: csr-warden hub leave {cluster}"
            ),
        }
    }
}

impl From<SecretError> for Cause {
    fn from(error: SecretError) -> Self {
        Self {
            reason: if error.is_missing() {
                "NoKubeconfig"
            } else {
                "KubeconfigInvalid"
            },
            message: error.to_string(),
        }
    }
}

impl Standing {
    pub(in crate::controller) fn of(context: &Context) -> Self {
        if context.dry_run {
            Self::DryRun(Summary::of(context))
        } else if context.leadership.is_leader() {
            Self::Leading(Summary::of(context))
        } else if let Some(error) = context.leadership.failure() {
            Self::Unguarded(Cause::unreachable(format!(
                "cannot take the Lease: {error}"
            )))
        } else {
            Self::Standby(Summary::of_standby(context))
        }
    }
}
