//! The metrics of certificates that have been approved.

use jiff::Timestamp;
use prometheus::{IntCounter, IntGauge, IntGaugeVec};

use crate::controller::telemetry::Metrics;
use crate::ledger::{Figures, State};
use crate::policy::Signer;

pub(in crate::controller) struct Gauges {
    certificates: IntGaugeVec,
    soonest_expiry: IntGaugeVec,
    overdue: IntGaugeVec,
    pub(super) lost_revocations: IntCounter,
    /// These two need no ledger.
    pub unissued: IntGauge,
    pub retired_nodes: IntGauge,
}

impl Gauges {
    pub fn new(metrics: &Metrics) -> prometheus::Result<Self> {
        let plain = |name, help| {
            metrics
                .add_gauges(name, help, &[])?
                .get_metric_with_label_values::<&str>(&[])
        };
        let by_signer = |name, help| metrics.add_gauges(name, help, &["signer"]);
        Ok(Self {
            certificates: metrics.add_gauges(
                "certificates",
                "Certificates in the ledger.",
                &["signer", "state"],
            )?,
            soonest_expiry: by_signer(
                "soonest_expiry_seconds",
                "Time until a present Node's certificate expires.",
            )?,
            overdue: by_signer(
                "overdue_certificates",
                "Present Nodes that should have renewed by now.",
            )?,
            lost_revocations: metrics.add_counter(
                "lost_revocations_total",
                "Revocations that went from the ledger with no undo.",
            )?,
            unissued: plain(
                "unissued_requests",
                "CSRs that were approved over a minute ago and are not signed.",
            )?,
            retired_nodes: plain(
                "retired_nodes",
                "Nodes whose machine has left the inventory or been replaced.",
            )?,
        })
    }

    pub(super) fn set(&self, figures: &Figures, now: Timestamp) {
        for (signer, name) in Signer::ALL.map(|signer| (signer, signer.as_str())) {
            for state in State::ALL.map(State::as_str) {
                let count = figures
                    .certificates
                    .get(&(signer, state))
                    .copied()
                    .unwrap_or(0);
                self.certificates
                    .with_label_values(&[name, state])
                    .set(count as i64);
            }
            self.overdue
                .with_label_values(&[name])
                .set(figures.overdue.get(&signer).copied().unwrap_or(0) as i64);
            match figures.soonest_expiry.get(&signer) {
                Some(at) => self
                    .soonest_expiry
                    .with_label_values(&[name])
                    .set(at.duration_since(now).as_secs()),
                None => _ = self.soonest_expiry.remove_label_values(&[name]),
            }
        }
    }

    pub(super) fn clear(&self) {
        [&self.certificates, &self.soonest_expiry, &self.overdue]
            .into_iter()
            .for_each(IntGaugeVec::reset);
    }
}
