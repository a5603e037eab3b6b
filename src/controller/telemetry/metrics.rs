use std::sync::OnceLock;

use prometheus::core::Collector;
use prometheus::{
    HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry,
    Result,
};

use crate::decision::{Class, Reason, Verdict};
use crate::policy::Signer;

/// Makes each row a field of `Metrics`, registered with that name, those labels and that help.
macro_rules! metrics {
    (@new $kind:ident, $opts:expr) => { $kind::with_opts($opts) };
    (@new $kind:ident, $opts:expr, $labels:expr) => { $kind::new($opts, &$labels) };
    ($($field:ident: $kind:ident($name:literal $(, $labels:expr)?) $help:literal,)*) => {
        /// No label holds a node's or a CSR's name.
        pub struct Metrics {
            pub registry: Registry,
            pub latency: HistogramVec,
            $(pub $field: $kind,)*
        }

        fn register(registry: Registry, latency: HistogramVec) -> Result<Metrics> {
            $(let $field = add(&registry, metrics!(@new $kind, opts($name, $help) $(, $labels)?)?)?;)*
            Ok(Metrics { latency: add(&registry, latency)?, registry, $($field,)* })
        }
    };
}

metrics! {
    decisions: IntCounterVec("decisions_total", ["signer", "verdict", "reason"])
        "Verdicts, once for each CSR and reason.",
    pending: IntGaugeVec("pending_requests", ["reason"]) "CSRs that are waiting.",
    oldest_pending: IntGauge("oldest_pending_seconds") "The age of the oldest CSR that is waiting.",
    unreported: IntCounter("unreported_total")
        "Refusals and errors left out of Events and the log by their rate limit.",
    source_up: IntGaugeVec("source_up", ["source"]) "1 while a source's answer is current.",
    machines: IntGaugeVec("machines", ["source"]) "Records in a source's last good answer.",
    reloads: IntCounterVec("policy_reloads_total", ["result"]) "Reloads of the policy and its files.",
    policy_valid: IntGauge("policy_valid") "0 while the policy or a file of it on disk is bad.",
    competing_approvers: IntGauge("competing_approvers")
        "Bindings that get client CSRs approved past the policy.",
    bypassed: IntCounterVec("bypassed_total", ["signer", "reason"])
        "CSRs that another approved and the policy refuses.",
    leader: IntGauge("leader") "1 on the replica that decides.",
    api_errors: IntCounterVec("api_errors_total", ["operation"]) "Failed calls to the API server.",
    watch_up: IntGaugeVec("watch_up", ["resource"]) "1 while a watch on the cluster is current.",
    node_updates: IntCounterVec("node_updates_total", ["result"]) "Writes to Nodes.",
    joining_nodes: IntGauge("joining_nodes") "Nodes behind the join taint.",
    oldest_joining: IntGauge("oldest_joining_seconds") "The age of the oldest Node behind the join taint.",
    webhook_requests: IntCounterVec("webhook_requests_total", ["result"]) "Calls to the webhook.",
}

const LATENCY_BUCKETS: [f64; 14] = [
    0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1., 2.5, 10., 30., 120., 360., 900.,
];

fn opts(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("csr_warden")
}

fn add<C: Collector + Clone + 'static>(to: &Registry, collector: C) -> Result<C> {
    to.register(Box::new(collector.clone())).map(|()| collector)
}

/// One for the process, as the log is.
pub(super) fn log_lines_dropped() -> Result<IntCounter> {
    static COUNTER: OnceLock<IntCounter> = OnceLock::new();
    let new = IntCounter::with_opts(opts(
        "log_lines_dropped_total",
        "Lines that standard error did not take.",
    ))?;
    Ok(COUNTER.get_or_init(|| new).clone())
}

impl Metrics {
    /// Registers a counter for which the released struct has no field.
    pub(crate) fn add_source_failures(&self) -> Result<IntCounterVec> {
        let opts = opts("source_failures_total", "Failed attempts to read a source.");
        add(&self.registry, IntCounterVec::new(opts, &["source"])?)
    }

    /// The same for gauges.
    pub(crate) fn add_gauges(
        &self,
        name: &str,
        help: &str,
        labels: &[&str],
    ) -> Result<IntGaugeVec> {
        add(&self.registry, IntGaugeVec::new(opts(name, help), labels)?)
    }

    /// Registers `enforced`, `enforcement_faults` and `overrides_total`.
    pub(crate) fn add_enforcement(&self) -> Result<(IntGaugeVec, IntGaugeVec, IntCounterVec)> {
        let enforced = self.add_gauges(
            "enforced",
            "1 while the API server keeps other approvers out.",
            &["signer"],
        )?;
        let help = "1 while enforcement does not fit the policy.";
        let faults = self.add_gauges("enforcement_faults", help, &["signer", "fault"])?;
        let overrides = opts(
            "overrides_total",
            "CSRs that an administrator approved and the policy refuses.",
        );
        let overrides = add(&self.registry, IntCounterVec::new(overrides, &["signer"])?)?;
        Signer::ALL
            .iter()
            .for_each(|signer| _ = overrides.with_label_values(&[signer.as_str()]));
        Ok((enforced, faults, overrides))
    }

    pub fn new(dry_run: bool) -> Result<Self> {
        let registry = Registry::new();
        #[cfg(target_os = "linux")]
        registry.register(Box::new(
            prometheus::process_collector::ProcessCollector::for_self(),
        ))?;
        let constant =
            |opts, value| add(&registry, IntGauge::with_opts(opts)?).map(|gauge| gauge.set(value));
        constant(
            opts("dry_run", "1 when nothing is written."),
            dry_run.into(),
        )?;
        add(&registry, log_lines_dropped()?)?;
        let version = env!("CARGO_PKG_VERSION");
        constant(
            opts("build_info", "The running version.").const_label("version", version),
            1,
        )?;
        let help = "Time from a CSR's creation to its approval or denial.";
        let latency = HistogramOpts::from(opts("decision_latency_seconds", help));
        register(
            registry,
            HistogramVec::new(latency.buckets(LATENCY_BUCKETS.into()), &["signer"])?,
        )
        .inspect(Self::start_at_zero)
    }

    pub(crate) fn add_counter(&self, name: &str, help: &str) -> Result<IntCounter> {
        add(&self.registry, IntCounter::with_opts(opts(name, help))?)
    }

    pub(crate) fn add_unwritable(&self) -> Result<IntCounter> {
        self.add_counter(
            "unwritable_requests_total",
            "CSRs that were left because they cannot be written to.",
        )
    }

    /// `increase()` misses a counter's first step unless the series was there before it.
    fn start_at_zero(&self) {
        for (signer, reason) in Signer::ALL
            .iter()
            .flat_map(|signer| Reason::ALL.iter().map(|reason| (signer.as_str(), *reason)))
        {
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
            self.latency.with_label_values(&[signer]);
        }
        for (counters, values) in [
            (&self.reloads, ["success", "failure"].as_slice()),
            (
                &self.api_errors,
                &["approval", "event", "lease", "ledger", "node", "watch"],
            ),
            (
                &self.node_updates,
                &["success", "conflict", "failure", "dry_run"],
            ),
            (&self.webhook_requests, &["tainted", "unchanged", "invalid"]),
        ] {
            values
                .iter()
                .for_each(|value| _ = counters.with_label_values(&[value]));
        }
        self.policy_valid.set(1);
    }
}
