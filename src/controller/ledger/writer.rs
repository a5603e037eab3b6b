//! Brings the NodeIdentity objects up to date, behind the approvals.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures::future::join_all;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::{info, warn};

use super::{follow, gauges};
use crate::cluster::{Backoff, CallError, IdentityObject, NewFields, bounded, delete_identity};
use crate::controller::Context;
use crate::ledger::ACCEPTED;
use crate::ledger::Survey;

const WRITES: usize = 4;
/// While requests await their turn, one write is made in this time.
const BEHIND_APPROVALS: Duration = Duration::from_millis(250);
const SHORTEST_GAP: Duration = Duration::from_millis(200);
/// Time alone changes a certificate's state.
const LONGEST_GAP: Duration = Duration::from_secs(5);
/// However large the ledger, surveys take one part of a core in so many.
const SURVEY_SHARE: u32 = 50;
/// etcd keeps each version of an object whole. So one of more bytes than this rests after a write, and takes its
/// news in batches.
const SMALL_OBJECT: usize = 8 << 10;
const BYTES_PER_SECOND_OF_REST: usize = 2 << 10;
const LONGEST_REST: Duration = Duration::from_secs(120);

enum Task {
    Write(String),
    Delete(String, u64),
}

struct Writer<'a> {
    context: &'a Context,
    /// Calls that have failed in a row.
    failures: u32,
    /// Those whose last write failed go last, so that a few which always do hold up no others.
    troubled: HashSet<String>,
    resting_until: HashMap<String, Instant>,
}

pub(super) async fn run(context: &Context) {
    let mut inventory = context.inventory.subscribe();
    let mut writer = Writer {
        context,
        failures: 0,
        troubled: HashSet::new(),
        resting_until: HashMap::new(),
    };
    context.warmed_up().await;
    loop {
        let began = Instant::now();
        let tasks = writer.plan();
        let next = began + (began.elapsed() * SURVEY_SHARE).max(SHORTEST_GAP);
        writer.carry_out(tasks, began + LONGEST_GAP).await;
        sleep_until(next).await;
        tokio::select! {
            () = context.ledger.changed.notified() => {}
            _ = inventory.changed() => {}
            () = sleep_until(began + LONGEST_GAP) => {}
        }
    }
}

impl Writer<'_> {
    /// Surveys the ledger, and gives what is to be done, the most urgent first.
    fn plan(&mut self) -> Vec<Task> {
        let context = self.context;
        let survey = context.with_ledger(|settings, around| {
            context.ledger.kept.borrow().cache.survey(settings, around)
        });
        let Survey {
            figures,
            mut to_write,
            mut to_delete,
        } = survey.unwrap_or_default();
        let kept = context.ledger.kept.borrow();
        if kept.was_listed && kept.is_recording() {
            gauges::set(&context.metrics, &figures, context.now());
        } else {
            gauges::clear(&context.metrics);
        }
        // A name that has a Node is never dropped, so none is while the Nodes are in doubt.
        if !context.cluster.borrow().nodes_health.is_up() {
            to_delete.clear();
        }

        self.resting_until.retain(|_, end| *end > Instant::now());
        // An object that has gone is made again at once.
        to_write.retain(|node| {
            !self.resting_until.contains_key(node) || kept.cache.version(node).is_none()
        });
        self.troubled = to_write
            .iter()
            .filter(|node| self.troubled.contains(*node))
            .cloned()
            .collect();
        to_write.sort_by_key(|node| !self.troubled.contains(node));
        let deletions = to_delete
            .into_iter()
            .map(|(node, version)| Task::Delete(node, version));
        to_write
            .into_iter()
            .rev()
            .map(Task::Write)
            .chain(deletions)
            .collect()
    }

    async fn carry_out(&mut self, tasks: Vec<Task>, deadline: Instant) {
        let context = self.context;
        let mut tasks = tasks.into_iter().peekable();
        while tasks.peek().is_some() && may_write(context) && Instant::now() < deadline {
            let is_busy = context.has_backlog.get();
            let at_once = if is_busy || self.failures > 0 {
                1
            } else {
                WRITES
            };
            let batch: Vec<_> = tasks.by_ref().take(at_once).collect();
            let results = join_all(batch.iter().map(|task| perform(context, task))).await;

            let mut errors = Vec::new();
            for (Task::Write(node) | Task::Delete(node, _), result) in
                batch.into_iter().zip(results)
            {
                match result {
                    Ok(bytes) if bytes > SMALL_OBJECT => {
                        let rest = Duration::from_secs((bytes / BYTES_PER_SECOND_OF_REST) as u64);
                        self.resting_until
                            .insert(node, Instant::now() + rest.min(LONGEST_REST));
                    }
                    Ok(_) => {}
                    // The watch is about to show what the conflict was with.
                    Err(error) if error.is_conflict() => {}
                    Err(error) => {
                        self.troubled.insert(node);
                        errors.push(error);
                    }
                }
            }
            match errors.into_iter().max_by_key(|error| error.retry_after) {
                Some(error) => {
                    self.failures += 1;
                    failed(context, &error);
                    sleep(
                        error
                            .retry_after
                            .max(Backoff::millis(100, 2000).after(self.failures)),
                    )
                    .await;
                }
                None => self.failures = 0,
            }
            if is_busy {
                sleep(BEHIND_APPROVALS).await;
            }
        }
    }
}

pub(super) fn may_write(context: &Context) -> bool {
    let kept = context.ledger.kept.borrow();
    let is_current =
        kept.health.is_up() && !kept.is_missing && kept.as_of >= Some(context.freshness.resumed());
    !context.dry_run
        && is_current
        && context.leadership.is_leader()
        && context.freshness.is_settled()
}

pub(super) fn failed(context: &Context, error: &CallError) {
    context
        .metrics
        .api_errors
        .with_label_values(&["ledger"])
        .inc();
    if context.reporter.allows("the ledger") {
        warn!(%error, "cannot write the ledger; will try again");
    }
}

/// Gives about how many bytes it wrote.
async fn perform(context: &Context, task: &Task) -> Result<usize, CallError> {
    match task {
        Task::Write(node) => write(context, node).await,
        Task::Delete(node, version) => delete(context, node, *version).await.map(|()| 0),
    }
}

async fn delete(context: &Context, node: &str, version: u64) -> Result<(), CallError> {
    // A Node may have registered since the survey.
    if context.cluster.borrow().nodes.contains_key(node) {
        return Ok(());
    }
    match context
        .leadership
        .write(delete_identity(&context.client, node, version))
        .await
    {
        Ok(()) => info!(node, "dropped from the ledger"),
        Err(error) if error.is_not_found() => {}
        Err(error) => return Err(error),
    }
    Ok(())
}

async fn write(context: &Context, node: &str) -> Result<usize, CallError> {
    let shared = &context.ledger;
    let version = shared.kept.borrow().cache.version(node);
    let mut object = match version {
        Some(_) => bounded(IdentityObject::read(&context.client, node)).await?,
        None => IdentityObject::new(&context.client, node),
    };
    // The watch is about to show that it has been damaged or deleted, and what that took away.
    let Ok(mut identity) = object.identity() else {
        return Ok(0);
    };
    if version.is_some() && !object.exists() {
        return Ok(0);
    }
    let news = shared.kept.borrow().cache.news(node);
    if news.joined_around > identity.joined_around {
        object.drop_annotation(ACCEPTED);
    }
    context.with_ledger(|settings, around| identity.update(node, &news, settings, around));
    if !object.exists() && identity.is_empty() {
        shared.quietly(|kept| kept.cache.written(node, &news, context.now()));
        return Ok(0);
    }
    let saved = context
        .leadership
        .write(object.save(&identity, NewFields::MayBeDropped))
        .await?;
    shared.quietly(|kept| {
        kept.cache.written(node, &news, context.now());
        kept.cache.store(
            node,
            follow::abridge(&context.reporter, saved, context.now()),
            context.now(),
        );
    });
    Ok(identity.weight())
}
