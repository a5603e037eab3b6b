mod cases;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::check::{self, Row, read_ledger, warn_of_sources};
use super::output::{self, BAD, Format, GOOD, shown};
use super::{Exit, Failure};
use crate::cluster::{Dump, Objects, Query, api_queries};
use crate::decision::{Answers, Decision, Facts, Ledger, Question, judge};
use crate::evidence::decide_all;
use crate::model::{Address, HostName, Node, Request, Snapshot};
use crate::sources::{Loaded, ask_all, assemble, query_of, read_policy};
use crate::text::{Diagnostic, Quoted, count, limits, list};
use cases::{CaseFile, Expectation};

/// Run example requests against a policy, without a cluster
#[derive(clap::Args)]
#[command(after_help = "Example:\n  csr-warden test cases.yaml\n\n\
    A file of cases:\n  \
    policy: policy.yaml\n  \
    cases:\n    \
    - {name: its own address, node: w1, dns: [w1], ips: [192.0.2.1], expect: Approve}\n    \
    - {name: a stranger, kind: bootstrap, node: w9, expect: Deny UnknownMachine}")]
pub struct Args {
    /// Files of cases
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// How to print the results
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
}

struct Outcome {
    line: u64,
    expected: Expectation,
    request: Request,
    decision: Decision,
}

#[derive(Serialize)]
struct Json<'a> {
    file: String,
    line: u64,
    ok: bool,
    expected: String,
    #[serde(flatten)]
    row: Row<'a>,
}

impl Outcome {
    fn is_ok(&self) -> bool {
        self.expected.is_met(&self.decision)
    }
}

pub async fn run(args: Args) -> Result<Exit, Failure> {
    let (mut ran, mut last_fault) = (Vec::new(), None);
    for path in &args.files {
        match run_file(path).await {
            Ok(outcomes) if args.output == Format::Text => {
                output::print(&show(path, &outcomes))?;
                ran.push((path, outcomes));
            }
            Ok(outcomes) => ran.push((path, outcomes)),
            Err(fault) => last_fault
                .replace(fault)
                .into_iter()
                .for_each(|earlier| output::error(&earlier.to_string())),
        }
    }
    let all = ran
        .iter()
        .flat_map(|(path, outcomes)| outcomes.iter().map(move |outcome| (path, outcome)));
    if args.output == Format::Json {
        output::json(&Vec::from_iter(all.clone().map(|(path, outcome)| Json {
            file: path.display().to_string(),
            line: outcome.line,
            ok: outcome.is_ok(),
            expected: outcome.expected.to_string(),
            row: check::row((&outcome.request, &outcome.decision)),
        })))?;
    }
    last_fault.map_or(
        Ok(Exit::fine_if(
            all.into_iter().all(|(_, outcome)| outcome.is_ok()),
        )),
        Err,
    )
}

async fn run_file(path: &Path) -> Result<Vec<Outcome>, Failure> {
    let text = output::read_input(path, limits::CASES_BYTES)?;
    let here = |fault: Diagnostic| fault.in_file(path, &text);
    let CaseFile {
        policy,
        objects,
        answers,
        resolves,
        now,
        cases,
    } = CaseFile::parse(&text).map_err(here)?;

    let policy_path = path.parent().unwrap_or(Path::new("")).join(&policy.value);
    if !policy_path.is_file() {
        let message = format!("there is no policy at {}", shown(&policy_path));
        return Err(here(
            Diagnostic::new(message, "a relative path starts at this file's folder")
                .at(policy.referenced),
        )
        .into());
    }
    let mut policy = read_policy(&policy_path)?;
    // So that each verdict is the one that would last.
    policy.grace = Duration::ZERO;
    let loaded = Loaded::with_files(Arc::new(policy))?;
    let policy = loaded.policy.clone();

    let of_sources = policy.sources.iter().filter_map(query_of);
    let queries = Vec::from_iter(
        of_sources
            .chain(api_queries())
            .chain([Query::nodes(), Query::identities()]),
    );
    let mut dump = Dump::default();
    for object in objects.into_iter().flatten() {
        let at = |fault: Diagnostic| here(fault.at(object.referenced));
        let mut alone = Dump::default();
        alone.add_document(object.value.clone()).map_err(at)?;
        alone
            .all::<Node>(&Query::nodes())
            .map_err(|why| at(Diagnostic::new(why, "write it as kubectl prints it")))?;
        if let Some([version, kind]) = alone.unread(&queries).map(|both| both.map(Quoted)) {
            let (path, line) = (shown(path), object.referenced.line());
            output::warning(&format!(
                "{path}, line {line}: nothing reads the kind {kind} of apiVersion {version}"
            ));
        }
        dump.add_document(object.value).map_err(at)?;
    }
    let mut given = HashMap::new();
    for (name, records) in answers {
        if policy.sources.iter().all(|source| source.name != name) {
            let hint = format!(
                "use {}",
                list(policy.sources.iter().map(|source| &source.name), "or")
            );
            let fault = Diagnostic::new(format!("the policy has no source {}", Quoted(name)), hint);
            return Err(here(fault.at(records.referenced)).into());
        }
        let machines = records
            .value
            .into_iter()
            .map(|record| Arc::new(record.into()))
            .collect();
        given.insert(name, Arc::new(Snapshot::of(machines)));
    }

    let (objects, now) = (
        Objects::Dumped(dump),
        now.map_or_else(Timestamp::now, |time| time.0),
    );
    let cluster = objects.facts().await?;
    let answers = ask_all(loaded, &objects, |source| {
        given.get(&source.name).cloned().map(Ok)
    })
    .await;
    let (inventory, skipped) = assemble(policy, answers);
    warn_of_sources(&inventory, &skipped);
    let cache = read_ledger(&objects, now).await?;
    let facts = Facts {
        ledger: Some(Ledger::just_read(&cache)),
        ..Facts::new(&inventory, &cluster, now)
    };

    let requests = Vec::from_iter(
        cases
            .value
            .iter()
            .map(|case| case.value.request(&inventory.policy, now)),
    );
    let answers = resolves
        .map(|zone| resolve(&requests, facts, &zone))
        .unwrap_or_default();
    let decisions = decide_all(&Vec::from_iter(&requests), facts, answers).await;
    let outcomes =
        cases
            .value
            .iter()
            .zip(requests)
            .zip(decisions)
            .map(|((case, request), decision)| Outcome {
                line: case.referenced.line(),
                expected: case.value.expect,
                request,
                decision,
            });
    Ok(outcomes.collect())
}

/// Answers from `zone` whatever the requests would have DNS asked.
fn resolve(requests: &[Request], facts: Facts, zone: &BTreeMap<HostName, Vec<Address>>) -> Answers {
    let none = Answers::default();
    let questions = requests
        .iter()
        .flat_map(|request| judge(request, facts, &none).questions);
    let dns = questions.filter_map(Question::into_lookup).map(|lookup| {
        let addresses = zone
            .get(&lookup.name)
            .into_iter()
            .flatten()
            .map(|address| address.0);
        let addresses = addresses
            .filter(|address| address.is_ipv6() == lookup.ipv6)
            .collect();
        (lookup, Ok(addresses))
    });
    Answers {
        dns: dns.collect(),
        ..Answers::default()
    }
}

fn show(path: &Path, outcomes: &[Outcome]) -> String {
    let (path, all) = (shown(path), count(outcomes.len(), "case"));
    let failed = outcomes.iter().filter(|outcome| !outcome.is_ok());
    let details = failed.clone().map(
        |Outcome {
             line,
             expected,
             request,
             decision,
         }| {
            format!(
                "{path}, line {line}: {BAD}expected {expected}{BAD:#}\n{}\n",
                check::show((request, decision))
            )
        },
    );
    let summary = match failed.count() {
        0 => format!("{path}: {GOOD}ok{GOOD:#}, {all}\n"),
        failed => format!("{path}: {BAD}FAIL{BAD:#}, {failed} of {all}\n"),
    };
    details.chain([summary]).collect()
}
