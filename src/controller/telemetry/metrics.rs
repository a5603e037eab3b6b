//! Every metric. A new one is a row here. No label holds a node's or a CSR's name.

use std::collections::HashMap;

use prometheus::core::Collector;
use prometheus::proto::{LabelPair, Metric, MetricFamily};
use prometheus::{Registry, Result};

use super::metric_table::metric_table;
use crate::controller::ClusterSpec;
use crate::decision::{Class, Reason, Verdict};
use crate::policy::Signer;

metric_table! {
    /// Those that a process has once.
    ProcessMetrics {
        build_info: IntGaugeVec("build_info", ["version"]) "The running version.",
        log_lines_dropped: IntCounter("log_lines_dropped_total")
            "Lines that standard error did not take.",
        webhook_requests: IntCounterVec("webhook_requests_total", ["result"],
            ["tainted", "unchanged", "invalid"]) "Calls to the webhook.",
    }
}

metric_table! {
    /// Those that a hub has once.
    HubMetrics {
        clusters: IntGaugeVec("hub_cluster", ["cluster", "cluster_namespace", "state"])
            "1 for the state of each cluster that the hub knows of.",
        file_valid: IntGauge("hub_file_valid") "0 while the hub file on disk is bad.",
        errors: IntCounterVec("hub_errors_total", ["operation"], ["clusters", "status"])
            "Failed calls to the management cluster.",
    }
}

metric_table! {
    /// Those that each cluster has.
    Metrics {
        // The controller.
        dry_run: IntGauge("dry_run") "1 when nothing is written.",
        leader: IntGauge("leader") "1 on the replica that decides.",
        watch_up: IntGaugeVec("watch_up", ["resource"])
            "1 while a watch on the cluster is current.",
        api_errors: IntCounterVec("api_errors_total", ["operation"],
            ["approval", "event", "lease", "ledger", "node", "watch"])
            "Failed calls to the API server.",
        unreported: IntCounter("unreported_total")
            "Refusals and errors left out of Events and the log by their rate limit.",

        // The policy and its sources.
        policy_valid: IntGauge("policy_valid") "0 while the policy or a file of it on disk is bad.",
        reloads: IntCounterVec("policy_reloads_total", ["result"], ["success", "failure"])
            "Reloads of the policy and its files.",
        source_up: IntGaugeVec("source_up", ["source"]) "1 while a source's answer is current.",
        source_failures: IntCounterVec("source_failures_total", ["source"])
            "Failed attempts to read a source.",
        machines: IntGaugeVec("machines", ["source"]) "Records in a source's last good answer.",

        // Requests.
        decisions: IntCounterVec("decisions_total", ["signer", "verdict", "reason"])
            "Verdicts, once for each CSR and reason.",
        latency: HistogramVec("decision_latency_seconds", ["signer"], signers())
            "Time from a CSR's creation to its approval or denial.",
        pending: IntGaugeVec("pending_requests", ["reason"]) "CSRs that are waiting.",
        oldest_pending: IntGauge("oldest_pending_seconds")
            "The age of the oldest CSR that is waiting.",
        unwritable: IntCounter("unwritable_requests_total")
            "CSRs that were left because they cannot be written to.",
        unissued: IntGauge("unissued_requests")
            "CSRs that were approved over a minute ago and are not signed.",

        // Other approvers.
        competing_approvers: IntGauge("competing_approvers")
            "Bindings that get client CSRs approved past the policy.",
        bypassed: IntCounterVec("bypassed_total", ["signer", "reason"])
            "CSRs that another approved and the policy refuses.",
        overrides: IntCounterVec("overrides_total", ["signer"], signers())
            "CSRs that an administrator approved and the policy refuses.",
        enforced: IntGaugeVec("enforced", ["signer"])
            "1 while the API server keeps other approvers out.",
        enforcement_faults: IntGaugeVec("enforcement_faults", ["signer", "fault"])
            "1 while enforcement does not fit the policy.",

        // Nodes.
        node_updates: IntCounterVec("node_updates_total", ["result"],
            ["success", "conflict", "failure", "dry_run"]) "Writes to Nodes.",
        joining_nodes: IntGauge("joining_nodes") "Nodes behind the join taint.",
        oldest_joining: IntGauge("oldest_joining_seconds")
            "The age of the oldest Node behind the join taint.",
        joined_around: IntGauge("joined_around_nodes")
            "Nodes that another approver let join while the policy refused them.",
        retired_nodes: IntGauge("retired_nodes")
            "Nodes whose machine has left the inventory or been replaced.",

        // The ledger.
        certificates: IntGaugeVec("certificates", ["signer", "state"])
            "Certificates in the ledger.",
        soonest_expiry: IntGaugeVec("soonest_expiry_seconds", ["signer"])
            "Time until a present Node's certificate expires.",
        overdue: IntGaugeVec("overdue_certificates", ["signer"])
            "Present Nodes that should have renewed by now.",
        lost_revocations: IntCounter("lost_revocations_total")
            "Revocations that went from the ledger with no undo.",
    }
}

fn signers() -> impl Iterator<Item = &'static str> {
    Signer::ALL.into_iter().map(|signer| signer.as_str())
}

fn label_values(series: &Metric) -> impl Iterator<Item = &str> {
    series.get_label().iter().map(LabelPair::value)
}

impl ProcessMetrics {
    pub(in crate::controller) fn register(registry: &Registry) -> Result<Self> {
        #[cfg(target_os = "linux")]
        registry.register(Box::new(
            prometheus::process_collector::ProcessCollector::for_self(),
        ))?;
        let metrics = Self::new(&HashMap::new())?;
        let version = env!("CARGO_PKG_VERSION");
        metrics.build_info.with_label_values(&[version]).set(1);
        registry.register(Box::new(metrics.clone()))?;
        Ok(metrics)
    }
}

impl Metrics {
    pub(in crate::controller) fn for_cluster(spec: &ClusterSpec) -> Result<Self> {
        let metrics = Self::new(&spec.labels())?;
        metrics.dry_run.set(spec.options.dry_run.into());
        metrics.policy_valid.set(1);
        Ok(metrics)
    }

    /// With a series at zero for each reason that has none yet. Those are most of a cluster's
    /// series, so they are made for the occasion and not kept.
    pub(super) fn families(&self) -> Result<Vec<MetricFamily>> {
        let constant = self
            .leader
            .desc()
            .into_iter()
            .flat_map(|desc| &desc.const_label_pairs);
        let all = Self::new(
            &constant
                .map(|pair| (pair.name().into(), pair.value().into()))
                .collect(),
        )?;
        for signer in signers() {
            for reason in Reason::ALL.iter() {
                all.start_reason_at_zero(signer, *reason);
            }
        }
        let mut families = self.collect();
        for (family, mut at_zero) in families.iter_mut().zip(all.collect()) {
            let series = family.mut_metric();
            // The sort is stable, so of two with the same labels the one that counts is kept.
            series.extend(at_zero.take_metric());
            series.sort_by(|one, other| label_values(one).cmp(label_values(other)));
            series.dedup_by(|later, earlier| label_values(later).eq(label_values(earlier)));
        }
        families.retain(|family| !family.get_metric().is_empty());
        Ok(families)
    }

    pub(in crate::controller) fn count_api_error(&self, operation: &str) {
        self.api_errors.with_label_values(&[operation]).inc();
    }

    /// Makes a series for each verdict that the reason can come with.
    fn start_reason_at_zero(&self, signer: &str, reason: Reason) {
        let verdicts: &[Verdict] = match reason.class() {
            Class::NotOurs if reason == Reason::OtherSigner => &[Verdict::Ignore],
            Class::NotOurs => &[Verdict::Ignore, Verdict::Deny, Verdict::Wait],
            Class::Final | Class::Late => &[Verdict::Deny, Verdict::Wait],
            Class::Held => &[Verdict::Wait],
            Class::Sound => &[Verdict::Approve],
        };
        for verdict in verdicts {
            self.decisions
                .with_label_values(&[signer, verdict.as_str(), reason.as_str()]);
        }
        if verdicts.contains(&Verdict::Wait) {
            self.pending.with_label_values(&[reason.as_str()]);
            self.bypassed.with_label_values(&[signer, reason.as_str()]);
        }
    }
}
