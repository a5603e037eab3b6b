//! Write access that is missing is missing for every Node, so one write at a time tries for it.

use std::time::Duration;

use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use kube::Client;
use serde_json::json;
use tokio::time::Instant;

use crate::cluster::{Backoff, CallError, bounded};

const PAUSES: Backoff = Backoff::millis(1000, 60_000);
const REMINDER_GAP: Duration = Duration::from_secs(600);

/// Whether the authorizer refused a write. Admission also answers 403, but perhaps for one Node alone.
pub(super) async fn is_missing(
    client: &Client,
    node: &str,
    result: &Result<(), CallError>,
) -> bool {
    let ask = async {
        let wish = json!({"spec": {"resourceAttributes": {"verb": "patch", "resource": "nodes", "name": node}}});
        let reviews =
            kube::core::Request::new("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews");
        let request = reviews.create(&Default::default(), wish.to_string().into());
        client
            .request::<SelfSubjectAccessReview>(request.map_err(kube::Error::BuildRequest)?)
            .await
    };
    matches!(
        result,
        Err(CallError {
            code: Some(403),
            ..
        })
    ) && bounded(ask)
        .await
        .is_ok_and(|review| review.status.is_some_and(|status| !status.allowed))
}

/// The time from a refusal until a write succeeds.
pub(super) struct Lockout {
    next_try: Instant,
    tries: u32,
    next_reminder: Instant,
}

impl Lockout {
    pub fn new(now: Instant) -> Self {
        Self {
            next_try: now + PAUSES.after(1),
            tries: 1,
            next_reminder: now,
        }
    }

    /// Takes the turn to write, or gives the time of the next one.
    pub fn take_turn(&mut self, now: Instant) -> Result<(), Instant> {
        if now < self.next_try {
            return Err(self.next_try);
        }
        self.tries += 1;
        self.next_try = now + PAUSES.after(self.tries);
        Ok(())
    }

    pub fn take_reminder(&mut self, now: Instant) -> bool {
        let is_due = now >= self.next_reminder;
        if is_due {
            self.next_reminder = now + REMINDER_GAP;
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_hour_without_access_costs_a_write_a_minute_and_six_log_lines() {
        let start = Instant::now();
        let mut lockout = Lockout::new(start);
        let wishes = (0..360_000).map(|n| start + Duration::from_millis(10) * n);
        let tries: Vec<_> = wishes
            .filter(|now| lockout.take_turn(*now).is_ok())
            .collect();
        assert_eq!(tries.len(), 64);
        assert_eq!(
            tries
                .into_iter()
                .filter(|now| lockout.take_reminder(*now))
                .count(),
            6
        );
    }
}
