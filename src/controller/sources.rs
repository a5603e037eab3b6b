//! Runs a task for each source, and publishes the inventory whenever one of them changes it.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::{Notify, mpsc, watch};
use tokio::task::{AbortHandle, JoinError, JoinSet, spawn_blocking};
use tokio::time::{Instant, sleep, sleep_until};
use tracing::{Instrument, trace_span, warn};

use super::Context;
use super::context::FIRST_ANSWER;
use super::listings::{Asking, Listing};
use super::reload::{FilesSeen, Reload};
use super::sink::{Answer, Sink};
use crate::cluster::WantedAsOf;
use crate::fleet::{Fleet, Health, Inventory};
use crate::model::Snapshot;
use crate::policy::{Policy, SourceSpec};
use crate::sources::api::Nudges;
use crate::sources::{Loaded, News, Reader};

/// Under constant churn, a build is followed by a rest so many times as long, up to a limit.
const REST_PER_BUILD: u32 = 4;
const LONGEST_REST: Duration = Duration::from_millis(300);

struct Source {
    spec: SourceSpec,
    sink: Rc<Sink>,
    /// `None` for a file, which the reloader reads.
    task: Option<AbortHandle>,
    asking: Asking,
}

struct Sources {
    context: Rc<Context>,
    policy: Arc<Policy>,
    policy_as_of: Instant,
    /// In the policy's order.
    sources: Vec<Source>,
    tasks: JoinSet<()>,
    asking_files: Asking,
    changed: Rc<Notify>,
    /// Until then, nothing is published while a source is untried.
    patient_until: Instant,
    /// What the published fleet was built from.
    built_from: Vec<Arc<Snapshot>>,
    /// The names that it lacks, as last logged.
    shortfall: Option<String>,
}

pub(super) async fn run(
    context: Rc<Context>,
    loaded: Loaded,
    opened: Instant,
    mut reloads: mpsc::Receiver<FilesSeen>,
    asking_files: Asking,
) {
    let mut this = Sources {
        context,
        policy: loaded.policy.clone(),
        policy_as_of: opened,
        sources: Vec::new(),
        tasks: JoinSet::new(),
        asking_files,
        changed: Rc::default(),
        patient_until: Instant::now(),
        built_from: Vec::new(),
        shortfall: None,
    };
    this.take_files(FilesSeen {
        reload: Some(loaded.into()),
        as_of: opened,
    });
    loop {
        let is_waiting = this.has_untried() && Instant::now() < this.patient_until;
        if !is_waiting && this.publish().await.is_err() {
            return;
        }
        tokio::select! {
            Some(files) = reloads.recv() => this.take_files(files),
            () = this.changed.notified() => {}
            () = sleep_until(this.patient_until), if is_waiting => {}
            Some(ended) = this.tasks.join_next() => {
                let was_removed = ended.is_err_and(|error| error.is_cancelled());
                if !was_removed {
                    return;
                }
            }
        }
    }
}

impl Sources {
    fn has_untried(&self) -> bool {
        let is_untried = |source: &Source| source.sink.answer().health == Health::Untried;
        self.sources.iter().any(is_untried)
    }

    fn take_files(&mut self, FilesSeen { reload, as_of }: FilesSeen) {
        if let Some(reload) = reload {
            self.adopt(reload);
        }
        self.policy_as_of = as_of;
        for source in &self.sources {
            if source.task.is_none() {
                source.sink.publish(News::Current { as_of, due: as_of });
            }
        }
    }

    /// A source whose settings are unchanged keeps its task and its answer.
    fn adopt(
        &mut self,
        Reload {
            policy,
            files,
            fault,
        }: Reload,
    ) {
        self.context.board.borrow_mut().policy_fault = fault;
        if self.sources.is_empty() || policy.warnings != self.policy.warnings {
            for warning in &policy.warnings {
                warn!(detail = %warning, "policy warning");
            }
        }
        let mut old = std::mem::take(&mut self.sources);
        for (spec, file) in policy.sources.iter().zip(files) {
            let is_same =
                |source: &Source| source.spec.name == spec.name && source.spec.kind == spec.kind;
            let source = match old.iter().position(is_same) {
                Some(index) => old.remove(index),
                None => self.start(spec),
            };
            if let Some(file) = file {
                source
                    .sink
                    .publish(News::Answer(file.map(Arc::unwrap_or_clone)));
            }
            self.sources.push(source);
        }
        for source in old {
            self.stop(source);
        }
        self.policy = policy;
    }

    fn start(&mut self, spec: &SourceSpec) -> Source {
        let context = &self.context;
        let sink = Rc::new(Sink::new(
            spec.name.clone(),
            context.clone(),
            self.changed.clone(),
        ));
        let tasks_sink = sink.clone();
        let publish = move |news| tasks_sink.publish(news);
        let demands = context.freshness.demands();
        let mut asking = Asking::new(*demands.borrow());
        let span = trace_span!("watch", source = spec.name);
        let hub = context.hub.clone();
        let kind = spec.kind.clone();
        let follow = match spec.kind.reader() {
            Reader::Objects(objects) => {
                let wanted_as_of = asking.wanted_as_of.clone();
                let wanted = wanted_as_of.subscribe();
                let client = context.client.clone();
                let follow = match hub.filter(|_| kind.is_in_management_cluster()) {
                    Some(hub) => async move {
                        hub.readers
                            .follow_objects(*objects, &kind, &hub.name, wanted, publish)
                            .await
                    }
                    .boxed_local(),
                    None => objects.follow(client, wanted, publish).boxed_local(),
                };
                Some(until_either_ends(follow, relay(demands, wanted_as_of)).boxed_local())
            }
            Reader::Api(api) => {
                let (nudges, follow) = match hub {
                    Some(hub) => {
                        let shared = hub.readers.api(&kind, api);
                        (
                            shared.nudges.clone(),
                            async move { shared.follow(publish).await }.boxed_local(),
                        )
                    }
                    None => {
                        let nudges = Nudges::default();
                        (nudges.clone(), api.follow(nudges, publish).boxed_local())
                    }
                };
                asking.asked = nudges.join;
                let refusals =
                    nudge_on(context.refresh_wanted.subscribe(), demands, nudges.refusal);
                Some(until_either_ends(follow, refusals).boxed_local())
            }
            Reader::File(_) => {
                asking = self.asking_files.clone();
                None
            }
        };
        let task = follow.map(|follow| self.tasks.spawn_local(follow.instrument(span)));
        self.patient_until = Instant::now() + FIRST_ANSWER;
        Source {
            spec: spec.clone(),
            sink,
            task,
            asking,
        }
    }

    fn stop(&self, source: Source) {
        if let Some(task) = source.task {
            task.abort();
        }
        let metrics = &self.context.metrics;
        let labels = [&source.spec.name];
        _ = metrics.source_up.remove_label_values(&labels);
        _ = metrics.machines.remove_label_values(&labels);
        _ = metrics.source_failures.remove_label_values(&labels);
    }

    /// Changes that come while the fleet is built are taken together by the next build.
    async fn publish(&mut self) -> Result<(), JoinError> {
        let began = Instant::now();
        let answers: Vec<_> = self
            .sources
            .iter()
            .map(|source| source.sink.answer())
            .collect();
        let snapshots: Vec<_> = answers
            .iter()
            .map(|answer| answer.snapshot.clone())
            .collect();
        let health: Vec<_> = answers.iter().map(|answer| answer.health.clone()).collect();
        match self.published_from(&snapshots) {
            Some(published) if published.health == health => {}
            Some(published) => self.set_inventory(published.fleet, snapshots, health),
            None => {
                let policy = self.policy.clone();
                let parts = snapshots.clone();
                let fleet = spawn_blocking(move || Fleet::new(&policy, &parts)).await?;
                self.set_inventory(Arc::new(fleet), snapshots, health);
            }
        }
        self.mark_freshness(&answers);
        self.publish_listings(answers);
        sleep((began.elapsed() * REST_PER_BUILD).min(LONGEST_REST)).await;
        Ok(())
    }

    /// The published inventory, if its fleet was built from this policy and these snapshots.
    fn published_from(&self, snapshots: &[Arc<Snapshot>]) -> Option<Inventory> {
        let published = self.context.inventory.borrow().clone()?;
        let mut pairs = self.built_from.iter().zip(snapshots);
        let is_same = Arc::ptr_eq(&published.policy, &self.policy)
            && pairs.all(|(old, new)| Arc::ptr_eq(old, new));
        is_same.then_some(published)
    }

    fn set_inventory(
        &mut self,
        fleet: Arc<Fleet>,
        snapshots: Vec<Arc<Snapshot>>,
        health: Vec<Health>,
    ) {
        let shortfall = fleet.shortfall();
        if shortfall != self.shortfall
            && let Some(detail) = &shortfall
        {
            warn!(%detail, "names are past a limit");
        }
        self.shortfall = shortfall;
        let metrics = &self.context.metrics;
        for ((source, snapshot), health) in self.sources.iter().zip(&snapshots).zip(&health) {
            let labels = [&source.spec.name];
            let machines = snapshot.machines.len() as i64;
            metrics
                .source_up
                .with_label_values(&labels)
                .set(health.is_up().into());
            metrics.machines.with_label_values(&labels).set(machines);
        }
        self.context.inventory.send_replace(Some(Inventory {
            policy: self.policy.clone(),
            fleet,
            health,
        }));
        self.built_from = snapshots;
    }

    fn publish_listings(&self, answers: Vec<Answer>) {
        let mut listings = Vec::new();
        for ((spec, source), answer) in self.policy.sources.iter().zip(&self.sources).zip(answers) {
            listings.push(Listing {
                source: spec.id,
                confirmed_at: answer.as_of,
                affordable_at: answer.affordable_at,
                asking: source.asking.clone(),
            });
        }
        self.context.listings.send_replace(listings);
    }

    /// The sources are as current as the oldest of them, and of the policy.
    fn mark_freshness(&self, answers: &[Answer]) {
        let as_of = answers.iter().filter_map(|answer| answer.as_of);
        let due = answers.iter().filter_map(|answer| answer.due);
        self.context.freshness.mark(|marks| {
            marks.sources = as_of.chain([self.policy_as_of]).min();
            marks.sources_due = due.chain([self.policy_as_of]).min();
        });
    }
}

/// What is demanded of all sources is demanded of each.
async fn relay(mut of_all: WantedAsOf, of_one: watch::Sender<Instant>) {
    while of_all.changed().await.is_ok() {
        of_one.send_replace(Instant::now());
    }
}

async fn until_either_ends(first: impl Future<Output = ()>, second: impl Future<Output = ()>) {
    tokio::select! {
        () = first => {}
        () = second => {}
    }
}

/// A refusal, or a demand for freshness, has an API asked early.
async fn nudge_on(
    mut refresh_wanted: watch::Receiver<()>,
    mut demand: WantedAsOf,
    nudge: Arc<Notify>,
) {
    loop {
        let asked = tokio::select! {
            asked = refresh_wanted.changed() => asked,
            asked = demand.changed() => asked,
        };
        if asked.is_err() {
            return;
        }
        nudge.notify_one();
    }
}
