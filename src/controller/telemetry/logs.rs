//! Sets up the log.

use std::io::{self, IsTerminal};

use prometheus::IntCounter;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::log_queue::LogQueue;

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub(crate) enum LogFormat {
    #[default]
    Text,
    Json,
}

/// Logs to standard error through a queue, which must be drained before the process ends.
pub(in crate::controller) fn start_logging(
    format: LogFormat,
    level: LevelFilter,
    dropped: IntCounter,
) -> io::Result<LogQueue> {
    let queue = LogQueue::start(io::stderr(), dropped)?;
    let writer = queue.clone();
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(move || writer.clone())
        .with_target(false);
    let has_colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let lines = match format {
        LogFormat::Text => lines.with_ansi(has_colour).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    // Libraries stay silent at every level: they print replies, headers and keys.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    tracing_subscriber::registry().with(lines).with(ours).init();
    Ok(queue)
}
