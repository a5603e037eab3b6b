use std::io::IsTerminal;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::prelude::*;

use super::log_queue::LogQueue;
use super::metrics::log_lines_dropped;

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// Logs to standard error. Libraries stay silent at every level: they print replies, headers and keys.
/// One that blocks holds nothing up. Drain the queue before the process ends.
pub(crate) fn start_queued_logging(
    format: LogFormat,
    level: LevelFilter,
) -> std::io::Result<LogQueue> {
    let queue = LogQueue::start(
        std::io::stderr(),
        log_lines_dropped().map_err(std::io::Error::other)?,
    )?;
    let writer = queue.clone();
    log_to(move || writer.clone(), format, level);
    Ok(queue)
}

fn log_to(
    writer: impl for<'w> MakeWriter<'w> + Send + Sync + 'static,
    format: LogFormat,
    level: LevelFilter,
) {
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(writer)
        .with_target(false);
    let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let lines = match format {
        LogFormat::Text => lines.with_ansi(colour).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(ours).init();
}
