//! `csr-warden identify`.

use serde_json::Value;

use super::{Exit, Failure, output};
use crate::enroll::{self, Keys};
use crate::model::HostName;

/// On a machine: print its entry for a machine file, with the keys that `enroll` would use
#[derive(clap::Args)]
#[command(after_help = "Example:\n  csr-warden identify --name worker-1")]
pub(super) struct Args {
    #[command(flatten)]
    keys: Keys,
    /// The machine's name [default: the hostname]
    #[arg(long)]
    name: Option<String>,
}

pub(super) fn run(args: Args) -> Result<Exit, Failure> {
    let name = match args.name {
        Some(name) => name,
        None => enroll::hostname()?,
    };
    if let Err(bad) = name.parse::<HostName>() {
        return Err(format!("{}; give another with --name", bad.problem).into());
    }
    // As JSON the name is quoted, so YAML cannot take it for a number or a boolean.
    let mut entry = format!("  - name: {}\n", Value::from(name));
    for prover in args.keys.provers(None, output::warning)? {
        let key = prover.key();
        entry += &format!("    {}: [\"{key}\"]\n", key.method.field());
    }
    output::print(&entry)?;
    Ok(Exit::Fine)
}
