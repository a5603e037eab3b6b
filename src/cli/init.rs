use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::audit::{examine, table};
use super::inputs::Inputs;
use super::output::{self, shown};
use super::progress::during;
use super::{Exit, Failure};
use crate::audit::Input;
use crate::audit::init::{
    BetterSource, CASES_FILE, FirstPolicy, MACHINES_FILE, POLICY_FILE, Scope, first_cases,
};
use crate::cluster::{Objects, Query, ReadError, Target, bounded};
use crate::model::AnyObject;
use crate::sources::kinds::{cluster_api, karpenter};
use crate::sources::read_back;
use crate::text::count;

/// Write a first policy, machine file and cases from the cluster's Nodes
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  csr-warden init warden && csr-warden audit --policy warden/policy.yaml"
)]
pub(super) struct Args {
    /// The folder for policy.yaml, machines.yaml and cases.yaml; it is created if need be, and no
    /// file is overwritten
    dir: PathBuf,
    #[command(flatten)]
    target: Target,
}

pub(super) async fn run(args: Args) -> Result<Exit, Failure> {
    let [machines_path, policy_path, cases_path] =
        [MACHINES_FILE, POLICY_FILE, CASES_FILE].map(|name| args.dir.join(name));
    for path in [&policy_path, &machines_path, &cases_path] {
        if path.symlink_metadata().is_ok() {
            let path = shown(path);
            return Err(
                format!("{path} exists, and init overwrites nothing; name another folder").into(),
            );
        }
    }
    let client = args.target.connect().await?;
    let inputs = Inputs::of(Objects::Live(client.clone()));
    let cluster = inputs.cluster_facts().await?;
    let (better, unread) = during(
        "looking for Cluster API and Karpenter",
        better_sources(&inputs.objects),
    )
    .await;
    let version = bounded(client.apiserver_version()).await?;
    let scope = Scope::of(&cluster, &better, &version.git_version);
    let first = FirstPolicy::write(&cluster, &better, scope, Timestamp::now(), read_back)?;
    let input = Input {
        inventory: &first.inventory,
        cluster: &cluster,
        bypasses: &[],
        now: Timestamp::now(),
    };
    let audit = examine(input, &Default::default(), Vec::new()).await;
    let report = &audit.report;
    let cases = first_cases(&first.inventory, &cluster, Timestamp::now());
    create(
        &args.dir,
        &[
            (&machines_path, &first.machines),
            (&policy_path, &first.policy),
            (&cases_path, &cases),
        ],
    )?;

    output::warnings(&unread);
    output::warnings(&first.warnings);
    let policy = shown(&policy_path);
    let machines = shown(&machines_path);
    let mut lines = vec![format!(
        "Wrote {policy}, and {machines} with {}.",
        count(report.summary.machines, "machine")
    )];
    lines.extend(first.patterns);
    lines.push(match report.summary.nodes {
        0 => "\nThe cluster has no Node yet.".into(),
        _ => "\nThe names and addresses came from the Nodes, and a kubelet can report anything: check them."
            .into(),
    });
    lines.push(scope.summary(&machines));
    lines.push(format!(
        "`csr-warden test {}` holds later changes to a first set of examples.",
        shown(&cases_path)
    ));
    lines.extend(
        better
            .iter()
            .map(|source| format!("\n{}", source.advice().join("\n  "))),
    );
    if !report.ok {
        lines.push(format!(
            "\nThese do not pass yet:\n\n{}",
            table::problems(&audit, false).trim_end()
        ));
    }
    lines.push(format!("\nNext: csr-warden audit --policy {policy}\n"));
    output::print(&lines.join("\n"))?;
    Ok(Exit::fine_if(report.ok))
}

/// Also gives what could not be read. Cluster API and Karpenter show on their Nodes too.
async fn better_sources(objects: &Objects) -> (Vec<BetterSource>, Vec<String>) {
    let machines = Query::all(cluster_api::kind());
    let claims = Query::all(karpenter::kind());
    let answers = [
        objects
            .read(&Query::nodes(), |node| BetterSource::of_node(&node))
            .await,
        objects
            .read(&machines, |machine| BetterSource::of_machine(&machine))
            .await,
        objects
            .read(&claims, |_: AnyObject| Some(BetterSource::Karpenter))
            .await,
    ];
    let mut signs = Vec::new();
    let mut unread = Vec::new();
    for answer in answers {
        match answer {
            Ok(more) => signs.extend(more),
            Err(ReadError::NotServed(_)) => {}
            Err(why) => unread.push(format!(
                "cannot tell whether a better source than a file exists: {why}"
            )),
        }
    }
    (BetterSource::choose(signs), unread)
}

#[derive(Debug, thiserror::Error)]
#[error("cannot create {}: {cause}", shown(path))]
struct CreateError {
    path: PathBuf,
    cause: io::Error,
}

/// Creates all of the files or none, and never opens one that is there.
fn create(dir: &Path, files: &[(&Path, &str)]) -> Result<(), CreateError> {
    let failed = |path: &Path, cause| CreateError {
        path: path.into(),
        cause,
    };
    let was_there = dir.exists();
    fs::create_dir_all(dir).map_err(|cause| failed(dir, cause))?;
    let mut made = Vec::new();
    for (path, text) in files {
        let written = File::create_new(path).and_then(|mut file| {
            made.push(path);
            file.write_all(text.as_bytes())?;
            file.sync_all()
        });
        if let Err(cause) = written {
            for path in made {
                _ = fs::remove_file(path);
            }
            if !was_there {
                _ = fs::remove_dir(dir);
            }
            return Err(failed(path, cause));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_appears_meanwhile_is_kept_and_the_other_is_taken_back() {
        let dir = tempfile::tempdir().unwrap();
        let [first, second] = ["first", "second"].map(|name| dir.path().join(name));
        fs::write(&second, "theirs").unwrap();
        let error = create(dir.path(), &[(&first, "ours"), (&second, "ours")]).unwrap_err();
        assert!(error.to_string().contains("second: File exists"), "{error}");
        assert!(!first.exists());
        assert_eq!(fs::read_to_string(second).unwrap(), "theirs");
    }
}
