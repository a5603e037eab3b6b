//! `csr-warden identify`.

use serde_json::Value;

use super::{Exit, Failure, output};
use crate::enroll::{self, Keys, Prover, STRONGEST_FIRST};
use crate::model::{HostName, KeyKind};

/// On a machine: print its entry for a machine file, with the keys that `enroll` would use
#[derive(clap::Args)]
#[command(after_help = "Example:\n  csr-warden identify --name worker-1")]
pub(super) struct Args {
    #[command(flatten)]
    keys: Keys,
    /// The machine's name [default: the hostname]
    #[arg(long)]
    name: Option<String>,
    /// An entry of machines.yaml, or a header and a row of machines.csv
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Yaml,
    Csv,
}

pub(super) fn run(args: Args) -> Result<Exit, Failure> {
    let name = match args.name {
        Some(name) => name,
        None => enroll::hostname()?,
    };
    if let Err(bad) = name.parse::<HostName>() {
        return Err(format!("{}; give another with --name", bad.problem).into());
    }
    let provers = args.keys.provers(None, output::warning)?;
    output::print(&match args.output {
        Format::Yaml => entry(&name, &provers),
        Format::Csv => table(&name, &provers),
    })?;
    Ok(Exit::Fine)
}

/// As JSON each value is quoted, so YAML cannot take it for a number or a boolean.
fn entry(name: &str, provers: &[Prover]) -> String {
    let mut entry = format!("  - name: {}\n", Value::from(name));
    for kind in STRONGEST_FIRST {
        let keys = keys_for(kind, provers);
        if !keys.is_empty() {
            entry += &format!("    {}: {}\n", kind.field(), Value::from(keys));
        }
    }
    entry
}

/// Every machine gives the same columns. Neither a host name nor a key needs quotes.
fn table(name: &str, provers: &[Prover]) -> String {
    let header = STRONGEST_FIRST.map(KeyKind::field).join(",");
    let cells = STRONGEST_FIRST.map(|kind| keys_for(kind, provers).join(" "));
    format!("name,{header}\n{name},{}\n", cells.join(","))
}

fn keys_for(kind: KeyKind, provers: &[Prover]) -> Vec<String> {
    let keys = provers.iter().filter_map(Prover::key);
    keys.filter(|key| key.kind == kind)
        .map(|key| key.to_string())
        .collect()
}
