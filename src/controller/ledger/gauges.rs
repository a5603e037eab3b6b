//! Shows the ledger's figures as metrics.

use jiff::Timestamp;

use crate::controller::telemetry::Metrics;
use crate::ledger::{Figures, State};
use crate::policy::Signer;

pub(super) fn set(metrics: &Metrics, figures: &Figures, now: Timestamp) {
    for signer in Signer::ALL {
        let name = signer.as_str();
        for state in State::ALL.map(State::as_str) {
            let count = figures.certificates.get(&(signer, state));
            let gauge = metrics.certificates.with_label_values(&[name, state]);
            gauge.set(count.copied().unwrap_or(0) as i64);
        }
        let overdue = figures.overdue.get(&signer).copied().unwrap_or(0);
        let gauge = metrics.overdue.with_label_values(&[name]);
        gauge.set(overdue as i64);
        match figures.soonest_expiry.get(&signer) {
            Some(at) => {
                let gauge = metrics.soonest_expiry.with_label_values(&[name]);
                gauge.set(at.duration_since(now).as_secs());
            }
            None => _ = metrics.soonest_expiry.remove_label_values(&[name]),
        }
    }
}

pub(super) fn clear(metrics: &Metrics) {
    metrics.certificates.reset();
    metrics.soonest_expiry.reset();
    metrics.overdue.reset();
}
