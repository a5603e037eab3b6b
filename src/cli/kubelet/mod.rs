mod lint;
mod render;

use super::{Exit, Failure};

/// Write or check the configuration that a kubelet joins with
#[derive(clap::Subcommand)]
pub(super) enum Command {
    Render(Box<render::Args>),
    Lint(lint::Args),
}

pub(super) async fn run(command: Command) -> Result<Exit, Failure> {
    match command {
        Command::Render(args) => render::run(*args).await,
        Command::Lint(args) => lint::run(&args),
    }
}
