mod fleet;
mod leader;
mod proofs;
pub(super) mod table;

use std::collections::HashMap;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;

use super::inputs::{Gathered, Inputs, require_readable};
use super::output::{self, Format};
use super::progress::during;
use super::{Exit, Failure, dumps};
use crate::audit::bypass::{self, Binding, Bypass};
use crate::audit::enforcement::{Account, AccountName, Enforcement, Guard, GuardBinding};
use crate::audit::{self, Audit, Forecast, Input, Item, Report};
use crate::cli::hub_view::{HubView, PolicyChoice};
use crate::cluster::{Objects, Query, ReadError, Target, api_queries};
use crate::decision::{Facts, Ledger};
use crate::evidence::decide_all;
use crate::fleet::Inventory;
use crate::ledger::LedgerCache;
use crate::model::AnyObject;
use crate::policy::{Policy, Signer};
use crate::sources::Loaded;
use crate::text::{count, list};

/// Find out whether every Node would get its next certificates, and change nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    csr-warden audit --policy policy.yaml\n  \
    csr-warden audit --policy policy.yaml --context prod -o json > audit.json\n  \
    csr-warden audit --hub hub.yaml\n  \
    kubectl get nodes,services,endpointslices -o yaml | csr-warden audit --policy policy.yaml -")]
pub(super) struct Args {
    #[command(flatten)]
    policy: PolicyChoice,
    /// How to print the report
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    /// Print every row, however many have one cause
    #[arg(long)]
    all: bool,
    /// Fail unless the API server keeps other approvers out, as the chart has it do
    #[arg(long, env = "CSR_WARDEN_EXPECT_ENFORCEMENT", value_parser = BoolishValueParser::new())]
    expect_enforcement: bool,
    /// What `kubectl get -o yaml` or `-o json` printed, in place of a cluster (- is standard input)
    #[arg(value_name = "FILE", conflicts_with = "hub")]
    dumps: Vec<PathBuf>,
    #[command(flatten)]
    target: Target,
}

#[derive(serde::Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    report: &'a Report,
    enforced: &'a [&'a str],
    proofs: &'a [proofs::NodeProof],
    #[serde(rename = "notSeen", skip_serializing_if = "Vec::is_empty")]
    not_seen: Vec<String>,
}

/// One cluster's audit.
struct Examined {
    audit: Audit,
    enforced: Vec<&'static str>,
    proofs: Vec<proofs::NodeProof>,
    not_seen: Vec<String>,
}

impl Examined {
    fn text(&self, all: bool) -> String {
        table::show(&self.audit, &self.proofs, &self.enforced, all)
    }

    fn json(&self) -> Json<'_> {
        Json {
            report: &self.audit.report,
            enforced: &self.enforced,
            proofs: &self.proofs,
            not_seen: self.not_seen.clone(),
        }
    }
}

pub(super) async fn run(args: Args) -> Result<Exit, Failure> {
    let PolicyChoice { policy, hub } = &args.policy;
    let examined = match (&hub.hub, &hub.cluster, policy) {
        (Some(hub), None, _) => return fleet::run(&args, &HubView::open(hub, &args.target)?).await,
        (Some(hub), Some(cluster), _) => {
            let view = HubView::open(hub, &args.target)?;
            fleet::examine_member(&view, cluster, &view.entry(cluster).await?).await?
        }
        (None, _, policy) => {
            let loaded = Loaded::read(policy.as_ref().ok_or("give --policy or --hub")?)?;
            let inputs = if args.dumps.is_empty() {
                Inputs::connect(&args.target).await?
            } else {
                Inputs::read_dumps(&args.dumps)?
            };
            examine_cluster(loaded, inputs, args.expect_enforcement).await?
        }
    };
    match args.output {
        Format::Text => output::print(&examined.text(args.all))?,
        Format::Json => output::json(&examined.json())?,
    }
    Ok(Exit::fine_if(examined.audit.report.ok))
}

async fn examine_cluster(
    loaded: Loaded,
    inputs: Inputs,
    expects_enforcement: bool,
) -> Result<Examined, Failure> {
    let objects = &inputs.objects;
    if objects.lacks(&Query::nodes()) {
        return Err(
            "the input holds no Node\n  hint: add what `kubectl get nodes -o yaml` prints".into(),
        );
    }
    if let Some(why) = dumps::cut_off(objects) {
        return Err(why.into());
    }
    let cluster = inputs.cluster_facts().await?;
    let enforcement = during("reading the admission policies", enforcement(objects)).await;
    let faults = enforcement.faults(Some(&loaded.policy), expects_enforcement);
    let bypasses = during(
        "reading the role bindings",
        bypasses(objects, &loaded.policy, &enforcement),
    )
    .await?;
    if let Some(error) = enforcement
        .error()
        .filter(|_| faults.is_empty() && !bypasses.is_empty())
    {
        output::warning(&format!("enforcement counts as not in force: {error}"));
    }
    let Gathered { inventory, skipped } = inputs.gather(loaded).await;
    output::warnings(&inventory.warnings());
    output::warnings(&skipped);
    let not_seen = if matches!(objects, Objects::Live(_)) {
        Vec::new()
    } else {
        gaps(objects, &inventory, &enforcement)
    };
    output::warnings(&not_seen);

    let now = inputs.now().await?;
    let cache = inputs.ledger(now).await?;
    require_readable(&cache, |_| true)?;
    let mut findings: Vec<_> = faults.into_iter().map(audit::enforcement_fault).collect();
    findings.extend(during("looking for a leader", leader::findings(objects, now)).await);
    let audit = examine(
        Input {
            inventory: &inventory,
            cluster: &cluster,
            bypasses: &bypasses,
            now,
        },
        &cache,
        findings,
    )
    .await;
    let enforced = Signer::ALL
        .into_iter()
        .filter(|signer| enforcement.covers(*signer));
    let enforced: Vec<_> = enforced.map(Signer::as_str).collect();
    let proofs = during("reading the ledger", proofs::read(objects, &cluster)).await?;
    Ok(Examined {
        audit,
        enforced,
        proofs,
        not_seen,
    })
}

pub(super) async fn examine(input: Input<'_>, cache: &LedgerCache, findings: Vec<Item>) -> Audit {
    let facts = Facts {
        ledger: Some(Ledger::just_read(cache)),
        ..input.facts()
    };
    let step = format!("judging {}", count(input.cluster.nodes.len(), "Node"));
    during(&step, async {
        let forecasts = Forecast::all(input);
        let requests: Vec<_> = forecasts.iter().map(|forecast| &forecast.request).collect();
        audit::examine(
            input,
            cache,
            findings,
            forecasts
                .iter()
                .zip(decide_all(&requests, facts, Default::default()).await),
        )
    })
    .await
}

/// What the dumps lack, and the report therefore cannot speak of.
fn gaps(objects: &Objects, inventory: &Inventory, enforcement: &Enforcement) -> Vec<String> {
    let policy = &inventory.policy;
    let [service, endpoints, _] = api_queries();
    let wanted = [
        (
            policy.signers.contains(&Signer::Serving),
            vec![service, endpoints],
            "the API server's addresses are not guarded",
        ),
        (
            may_be_bypassed(policy, enforcement),
            Query::rbac().into(),
            "a binding that bypasses the policy is not seen",
        ),
        (
            policy.ledger.is_some(),
            vec![Query::identities()],
            "no node counts as revoked or retired",
        ),
    ];
    let kinds = wanted.into_iter().filter_map(|(matters, queries, loss)| {
        let lacking = list(
            queries
                .iter()
                .filter(|query| objects.lacks(query))
                .map(|query| &query.kind.name),
            "or",
        );
        (matters && !lacking.is_empty()).then(|| format!("the input holds no {lacking}, so {loss}"))
    });
    dumps::empty_sources(inventory).chain(kinds).collect()
}

pub(super) async fn enforcement(objects: &Objects) -> Enforcement {
    match read_enforcement(objects).await {
        Ok(enforcement) => enforcement,
        // Before Kubernetes 1.30.
        Err(ReadError::NotServed(_)) => Enforcement::default(),
        Err(error) => Enforcement::unreadable(error.into()),
    }
}

async fn read_enforcement(objects: &Objects) -> Result<Enforcement, ReadError> {
    let [guards, bindings] = Query::admission();
    let guards = objects.read(&guards, Guard::read).await?;
    let bindings = objects.read(&bindings, GuardBinding::read).await?;
    let mut accounts = HashMap::new();
    for binding in &bindings {
        if let Some(name) = &binding.account
            && guards.iter().any(|guard| guard.name == binding.guard)
        {
            let query = Query::service_account(&name.namespace, &name.name);
            if let Some(account) = objects.read(&query, Account::read).await?.pop() {
                accounts.insert(name, account);
            }
        }
    }
    let account_named =
        |name: &AccountName| accounts.get(name).cloned().unwrap_or(Account::Missing);
    Ok(Enforcement::of(&guards, &bindings, account_named, None))
}

/// No binding matters to a policy that says it leaves joins to Kubernetes, or once enforcement has
/// disarmed them.
fn may_be_bypassed(policy: &Policy, enforcement: &Enforcement) -> bool {
    if policy.signers.contains(&Signer::Client) {
        !enforcement.covers(Signer::Client)
    } else {
        !policy.states_signers
    }
}

async fn bypasses(
    objects: &Objects,
    policy: &Policy,
    enforcement: &Enforcement,
) -> Result<Vec<Bypass>, ReadError> {
    if !may_be_bypassed(policy, enforcement) {
        return Ok(Vec::new());
    }
    let [roles, bindings] = Query::rbac();
    let granting = |role: AnyObject| bypass::grants_nodeclient(&role).then_some(role.meta.name);
    let roles = objects.read(&roles, granting).await?;
    let bypassing = |binding| {
        Binding::read(binding)
            .filter(|b| roles.contains(&b.role))?
            .bypass(&policy.bootstrappers)
    };
    objects.read(&bindings, bypassing).await
}
