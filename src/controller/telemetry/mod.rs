//! Metrics, health endpoints and logs.

mod http;
mod log_queue;
mod logs;
mod metrics;

pub use http::serve;
pub use logs::LogFormat;
pub(crate) use logs::start_queued_logging;
pub use metrics::Metrics;
