//! Write access that is missing is missing for every Node, so one write at a time tries for it.

use std::time::Duration;

use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview};
use kube::api::PostParams;
use kube::{Api, Client};
use tokio::time::Instant;

use crate::cluster::{Backoff, bounded};

const RETRIES: Backoff = Backoff::millis(1000, 60_000);
const REMINDER_GAP: Duration = Duration::from_secs(600);

/// Whether a 403 was the authorizer's. Admission answers so too, but perhaps for one Node alone.
pub(super) async fn is_missing(client: &Client, node: &str) -> bool {
    let mut review = SelfSubjectAccessReview::default();
    review.spec.resource_attributes = Some(ResourceAttributes {
        verb: Some("patch".into()),
        resource: Some("nodes".into()),
        name: Some(node.into()),
        ..ResourceAttributes::default()
    });
    let reviews = Api::all(client.clone());
    match bounded(reviews.create(&PostParams::default(), &review)).await {
        Ok(review) => review.status.is_some_and(|status| !status.allowed),
        Err(_) => false,
    }
}

/// The time from a refusal until a write succeeds.
pub(super) struct Lockout {
    next_try: Instant,
    tries: u32,
    next_reminder: Instant,
}

impl Lockout {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            next_try: now + RETRIES.after(1),
            tries: 1,
            next_reminder: now,
        }
    }

    /// Takes the turn to write, or gives the time of the next one.
    pub(super) fn take_turn(&mut self, now: Instant) -> Result<(), Instant> {
        if now < self.next_try {
            return Err(self.next_try);
        }
        self.tries += 1;
        self.next_try = now + RETRIES.after(self.tries);
        Ok(())
    }

    pub(super) fn take_reminder(&mut self, now: Instant) -> bool {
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
