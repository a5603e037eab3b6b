//! Turns a table of metrics into a struct that is registered, and dropped, as one.

use prometheus::core::{MetricVec, MetricVecBuilder};
use prometheus::{
    HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Result,
};

const BUCKET_SECONDS: [f64; 14] = [
    0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1., 2.5, 10., 30., 120., 360., 900.,
];

/// A row is `field: Type("name", labels, from_zero) "help"`. `from_zero` gives the values of a
/// single label whose series are there from the start. It and `labels` may be left out.
macro_rules! metric_table {
    ($(#[$doc:meta])* $table:ident {
        $($field:ident: $kind:ident($name:literal $(, $labels:expr $(, $from_zero:expr)?)?)
            $help:literal,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone)]
        pub(in crate::controller) struct $table {
            $(pub $field: prometheus::$kind,)*
        }

        impl $table {
            /// Every series gets the `constant` labels.
            pub(in crate::controller) fn new(
                constant: &std::collections::HashMap<String, String>,
            ) -> prometheus::Result<Self> {
                $(
                    let opts = prometheus::Opts::new($name, $help)
                        .namespace("csr_warden")
                        .const_labels(constant.clone());
                    let labels: &[&[&str]] = &[$(&$labels)?];
                    let $field: prometheus::$kind =
                        super::metric_table::Metric::make(opts, &labels.concat())?;
                    $($(super::metric_table::start_at_zero(&$field, $from_zero);)?)?
                )*
                Ok(Self { $($field,)* })
            }
        }

        impl prometheus::core::Collector for $table {
            fn desc(&self) -> Vec<&prometheus::core::Desc> {
                [$(self.$field.desc(),)*].concat()
            }

            fn collect(&self) -> Vec<prometheus::proto::MetricFamily> {
                [$(self.$field.collect(),)*].into_iter().flatten().collect()
            }
        }
    };
}
pub(super) use metric_table;

/// `increase()` misses a counter's first step unless the series was there before it.
pub(super) fn start_at_zero<'a>(
    metric: &MetricVec<impl MetricVecBuilder>,
    values: impl IntoIterator<Item = &'a str>,
) {
    for value in values {
        metric.with_label_values(&[value]);
    }
}

/// One way to make each type of metric.
pub(super) trait Metric: Sized {
    fn make(opts: Opts, labels: &[&str]) -> Result<Self>;
}

impl Metric for IntCounter {
    fn make(opts: Opts, _: &[&str]) -> Result<Self> {
        Self::with_opts(opts)
    }
}

impl Metric for IntGauge {
    fn make(opts: Opts, _: &[&str]) -> Result<Self> {
        Self::with_opts(opts)
    }
}

impl Metric for IntCounterVec {
    fn make(opts: Opts, labels: &[&str]) -> Result<Self> {
        Self::new(opts, labels)
    }
}

impl Metric for IntGaugeVec {
    fn make(opts: Opts, labels: &[&str]) -> Result<Self> {
        Self::new(opts, labels)
    }
}

impl Metric for HistogramVec {
    fn make(opts: Opts, labels: &[&str]) -> Result<Self> {
        let opts = HistogramOpts::from(opts).buckets(BUCKET_SECONDS.into());
        Self::new(opts, labels)
    }
}
