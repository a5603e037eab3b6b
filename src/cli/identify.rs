use serde_json::Value;

use super::{Exit, Failure, output};
use crate::enroll::{self, Keys};
use crate::model::HostName;

/// On a machine: print its entry for a machine file, with the keys that `enroll` would use
#[derive(clap::Args)]
#[command(after_help = "Example:\n  csr-warden identify --name worker-1")]
pub struct Args {
    #[command(flatten)]
    keys: Keys,
    /// The machine's name [default: the hostname]
    #[arg(long)]
    name: Option<String>,
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let name = args.name.map_or_else(enroll::hostname, Ok)?;
    name.parse::<HostName>()
        .map_err(|bad| format!("{}; give another with --name", bad.problem))?;
    let mut entry = format!("  - name: {}\n", Value::from(name));
    for key in args
        .keys
        .provers(None, output::warning)?
        .iter()
        .map(enroll::Prover::key)
    {
        entry += &format!("    {}: [\"{key}\"]\n", key.method.field());
    }
    output::print(&entry).map(|()| Exit::Fine)
}
