//! Leader election on a Lease. It compares no clocks: a standby times how long the Lease has gone
//! unchanged, and the leader gives up its claim well before that time is over.

use std::convert::Infallible;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::PostParams;
use kube::{Api, Client};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::{info, warn};

use crate::cluster::{CallError, bounded};
use crate::controller::telemetry::Metrics;

const LEASE_NAME: &str = "csr-warden";
const LEASE_SECONDS: i32 = 15;
/// How long after sending a renewal the leader may write.
const CLAIM: Duration = Duration::from_secs(10);
const RENEW: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_secs(1);
const ATTEMPT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq)]
enum Claim {
    Standby,
    Until(Instant),
    /// There is no election.
    Always,
}

/// The right to write. It runs out by itself.
#[derive(Clone)]
pub(super) struct Leadership(watch::Receiver<Claim>);

impl Leadership {
    pub fn is_leader(&self) -> bool {
        match *self.0.borrow() {
            Claim::Standby => false,
            Claim::Until(end) => Instant::now() < end,
            Claim::Always => true,
        }
    }

    /// Waits until the claim is renewed, won or lost.
    pub async fn changed(&mut self) {
        if self.0.changed().await.is_err() {
            std::future::pending().await
        }
    }

    /// Makes a call only as the leader, and abandons it when the claim runs out.
    pub async fn write<T>(
        &self,
        call: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, CallError> {
        let lost = || CallError::without_reply("this replica's claim to lead ran out");
        let claim = *self.0.borrow();
        match claim {
            Claim::Always => bounded(call).await,
            Claim::Until(end) if Instant::now() < end => {
                timeout_at(end, bounded(call)).await.map_err(|_| lost())?
            }
            Claim::Until(_) | Claim::Standby => Err(lost()),
        }
    }
}

pub(super) struct Elector {
    /// `None` without an election.
    leases: Option<Api<Lease>>,
    identity: String,
    claim: watch::Sender<Claim>,
    metrics: Metrics,
    /// The version of a Lease that another holds, and when it expires if it stays unchanged.
    held: Option<(Option<String>, Instant)>,
    failing: bool,
}

impl Elector {
    pub fn new(client: &Client, namespace: Option<&str>, metrics: &Metrics) -> (Self, Leadership) {
        let leases = namespace.map(|namespace| Api::namespaced(client.clone(), namespace));
        let (claim, leadership) = watch::channel(if leases.is_some() {
            Claim::Standby
        } else {
            Claim::Always
        });
        metrics.leader.set(leases.is_none().into());
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| LEASE_NAME.into());
        let identity = format!(
            "{host}_{:016x}",
            RandomState::new().hash_one(std::process::id())
        );
        let elector = Self {
            leases,
            identity,
            claim,
            metrics: metrics.clone(),
            held: None,
            failing: false,
        };
        (elector, Leadership(leadership))
    }

    pub async fn run(&mut self) -> Infallible {
        let Some(leases) = self.leases.clone() else {
            return std::future::pending().await;
        };
        loop {
            let sent = Instant::now();
            let claim = *self.claim.borrow();
            let end = if let Claim::Until(end) = claim {
                end
            } else {
                sent + CLAIM
            };
            let attempt = timeout_at(end.min(sent + ATTEMPT), self.contend(&leases)).await;
            let attempt =
                attempt.unwrap_or_else(|_| Err(CallError::without_reply("no answer in time")));
            let fault = attempt
                .as_ref()
                .err()
                .filter(|error| error.code != Some(409));
            if let Some(error) = fault {
                self.metrics.api_errors.with_label_values(&["lease"]).inc();
                if !self.failing {
                    warn!(%error, "cannot read or write the Lease");
                }
            }
            self.failing = fault.is_some();
            match attempt {
                Ok(true) => self.set(Claim::Until(sent + CLAIM)),
                Err(_) if Instant::now() + POLL < end => {}
                Ok(false) | Err(_) => self.set(Claim::Standby),
            }
            sleep(if matches!(attempt, Ok(true)) {
                RENEW
            } else {
                POLL
            })
            .await;
        }
    }

    fn set(&self, claim: Claim) {
        match (self.claim.send_replace(claim), claim) {
            (Claim::Standby, Claim::Until(_)) => info!(identity = self.identity, "leading"),
            (Claim::Until(_), Claim::Standby) => {
                warn!(identity = self.identity, "no longer leading")
            }
            _ => {}
        }
        self.metrics.leader.set((claim != Claim::Standby).into());
    }

    /// Takes or renews the Lease unless another holds it. Each write carries the version that was read.
    async fn contend(&mut self, leases: &Api<Lease>) -> Result<bool, CallError> {
        let found = bounded(leases.get_opt(LEASE_NAME)).await?;
        let exists = found.is_some();
        let mut lease = found.unwrap_or_default();
        let spec = lease.spec.get_or_insert_default();
        let holder = spec.holder_identity.as_deref().unwrap_or_default();
        let ours = holder == self.identity;
        let version = &lease.metadata.resource_version;
        if exists && (ours || holder.is_empty()) {
            self.held = None;
        } else if exists && self.held.as_ref().is_none_or(|(seen, _)| seen != version) {
            let seconds = spec
                .lease_duration_seconds
                .unwrap_or(LEASE_SECONDS)
                .unsigned_abs();
            self.held = Some((
                version.clone(),
                Instant::now() + Duration::from_secs(seconds.into()),
            ));
        }
        // This holds for a Lease that was deleted, too: its holder does not know yet.
        if self
            .held
            .as_ref()
            .is_some_and(|(_, expires)| Instant::now() < *expires)
        {
            return Ok(false);
        }

        let now = Some(MicroTime(jiff::Timestamp::now()));
        if !ours {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = now.clone();
            spec.lease_transitions = Some(
                spec.lease_transitions
                    .map_or(0, |count| count.saturating_add(1)),
            );
        }
        (spec.renew_time, spec.lease_duration_seconds) = (now, Some(LEASE_SECONDS));
        lease.metadata.name = Some(LEASE_NAME.into());
        match exists {
            true => bounded(leases.replace(LEASE_NAME, &PostParams::default(), &lease)).await?,
            false => bounded(leases.create(&PostParams::default(), &lease)).await?,
        };
        Ok(true)
    }

    /// Lets a standby take over at once. Call it after the last write.
    pub async fn release(self) {
        let Some(leases) = &self.leases else { return };
        let release = async {
            loop {
                let mut lease = leases.get(LEASE_NAME).await?;
                if lease
                    .spec
                    .get_or_insert_default()
                    .holder_identity
                    .take()
                    .as_ref()
                    != Some(&self.identity)
                {
                    return Ok(());
                }
                match leases
                    .replace(LEASE_NAME, &PostParams::default(), &lease)
                    .await
                {
                    // A renewal that was abandoned on its way has landed meanwhile.
                    Err(kube::Error::Api(status)) if status.code == 409 => {}
                    done => return done.map(drop),
                }
            }
        };
        if !matches!(timeout(RENEW, release).await, Ok(Ok(())))
            && *self.claim.borrow() != Claim::Standby
        {
            warn!("could not release the Lease; it will expire");
        }
    }
}
