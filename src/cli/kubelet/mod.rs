mod lint;
mod render;

use super::{Failure, Status};

/// Write or check the configuration that a kubelet joins with
#[derive(clap::Subcommand)]
pub enum Command {
    Render(Box<render::Args>),
    Lint(lint::Args),
}

pub async fn run(command: Command) -> Result<Status, Failure> {
    match command {
        Command::Render(args) => render::run(*args).await,
        Command::Lint(args) => lint::run(&args),
    }
}
