//! Runs a task for each source, and publishes the inventory whenever one of them changes it.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, mpsc, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::Instant;
use tracing::warn;

use super::Context;
use super::context::FIRST_ANSWER;
use super::reload::Reload;
use super::sink::{Answer, Sink};
use crate::cluster::WantedAsOf;
use crate::fleet::{Fleet, Health, Inventory};
use crate::model::Snapshot;
use crate::policy::{Policy, SourceSpec};
use crate::sources::api::ApiSource;
use crate::sources::{Loaded, News, Reader, kind_of};

struct Slot {
    source: SourceSpec,
    sink: Sink,
    task: Option<AbortHandle>,
}

struct Supervisor {
    context: Rc<Context>,
    policy: Arc<Policy>,
    policy_as_of: Instant,
    slots: Vec<Slot>,
    tasks: JoinSet<()>,
    changed: Arc<Notify>,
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
    mut reloads: mpsc::Receiver<(Option<Reload>, Instant)>,
) {
    let mut supervisor = Supervisor {
        policy: loaded.policy.clone(),
        policy_as_of: opened,
        slots: Vec::new(),
        tasks: JoinSet::new(),
        changed: Arc::default(),
        patient_until: Instant::now(),
        built_from: Vec::new(),
        shortfall: None,
        context,
    };
    supervisor.adopt(loaded.into());
    supervisor.files_were_so(opened);
    loop {
        let untried = supervisor
            .slots
            .iter()
            .any(|slot| slot.sink.answer.borrow().health == Health::Untried);
        let holding = untried && Instant::now() < supervisor.patient_until;
        if !holding && supervisor.publish().await.is_none() {
            return;
        }
        tokio::select! {
            Some((reload, as_of)) = reloads.recv() => {
                reload.into_iter().for_each(|reload| supervisor.adopt(reload));
                supervisor.files_were_so(as_of);
            }
            () = supervisor.changed.notified() => {}
            () = tokio::time::sleep_until(supervisor.patient_until), if holding => {}
            Some(ended) = supervisor.tasks.join_next() => if !ended.is_err_and(|error| error.is_cancelled()) {
                return;
            },
        }
    }
}

impl Supervisor {
    /// A source whose settings are unchanged keeps its task and its answer.
    fn adopt(&mut self, Reload { policy, files }: Reload) {
        if self.slots.is_empty() || policy.warnings != self.policy.warnings {
            policy
                .warnings
                .iter()
                .for_each(|warning| warn!(detail = %warning, "policy warning"));
        }
        let mut old = std::mem::take(&mut self.slots);
        for (source, file) in policy.sources.iter().zip(files) {
            let kept = old
                .extract_if(.., |slot| {
                    slot.source.name == source.name && kind_of(&slot.source) == kind_of(source)
                })
                .next();
            let slot = kept.unwrap_or_else(|| self.start(source));
            let answer = file.map(|file| file.map(Arc::unwrap_or_clone));
            answer
                .into_iter()
                .for_each(|answer| slot.sink.publish(News::Answer(answer)));
            self.slots.push(slot);
        }
        for slot in old {
            slot.task.iter().for_each(AbortHandle::abort);
            for gauge in [
                &self.context.metrics.source_up,
                &self.context.metrics.machines,
            ] {
                _ = gauge.remove_label_values(&[&slot.source.name]);
            }
            _ = self
                .context
                .metrics
                .source_failures
                .remove_label_values(&[&slot.source.name]);
        }
        self.policy = policy;
    }

    fn files_were_so(&mut self, as_of: Instant) {
        self.policy_as_of = as_of;
        for slot in self.slots.iter().filter(|slot| slot.task.is_none()) {
            slot.sink.publish(News::Current { as_of, due: as_of });
        }
    }

    fn start(&mut self, source: &SourceSpec) -> Slot {
        let sink = Sink {
            name: source.name.clone(),
            context: self.context.clone(),
            answer: watch::Sender::default(),
            changed: self.changed.clone(),
        };
        let to = sink.clone();
        let publish = move |news| to.publish(news);
        let task = match kind_of(source).reader() {
            Reader::Objects(objects) => Some(self.tasks.spawn_local(objects.follow(
                self.context.client.clone(),
                self.context.freshness.demands(),
                publish,
            ))),
            Reader::Api(api) => Some(self.tasks.spawn_local(poll(
                api,
                self.context.refresh_wanted.subscribe(),
                self.context.freshness.demands(),
                publish,
            ))),
            Reader::File(_) => None,
        };
        self.patient_until = Instant::now() + FIRST_ANSWER;
        Slot {
            source: source.clone(),
            sink,
            task,
        }
    }

    /// Changes that come while the fleet is built are taken together by the next build.
    async fn publish(&mut self) -> Option<()> {
        let answers = Vec::from_iter(
            self.slots
                .iter()
                .map(|slot| slot.sink.answer.borrow().clone()),
        );
        let (snapshots, health): (Vec<_>, Vec<_>) = answers
            .iter()
            .map(|a| (a.snapshot.clone(), a.health.clone()))
            .unzip();
        let same_snapshots = self
            .built_from
            .iter()
            .zip(&snapshots)
            .all(|(old, new)| Arc::ptr_eq(old, new));
        let current = self.context.inventory.borrow().clone();
        let current =
            current.filter(|current| Arc::ptr_eq(&current.policy, &self.policy) && same_snapshots);
        let started = Instant::now();
        if current
            .as_ref()
            .is_none_or(|current| current.health != health)
        {
            let (policy, from) = (self.policy.clone(), snapshots.clone());
            let fleet = match current {
                Some(current) => current.fleet,
                None => Arc::new(
                    tokio::task::spawn_blocking(move || Fleet::new(&policy, &from))
                        .await
                        .ok()?,
                ),
            };
            let shortfall = fleet.shortfall();
            if let Some(detail) = shortfall.as_ref().filter(|_| shortfall != self.shortfall) {
                warn!(%detail, "names are past a limit");
            }
            self.shortfall = shortfall;
            let metrics = &self.context.metrics;
            for ((source, snapshot), health) in
                self.policy.sources.iter().zip(&snapshots).zip(&health)
            {
                metrics
                    .source_up
                    .with_label_values(&[&source.name])
                    .set(health.is_up().into());
                metrics
                    .machines
                    .with_label_values(&[&source.name])
                    .set(snapshot.machines.len() as i64);
            }
            self.context.inventory.send_replace(Some(Inventory {
                policy: self.policy.clone(),
                fleet,
                health,
            }));
            self.built_from = snapshots;
        }
        let oldest = |time: fn(&Answer) -> Option<Instant>| {
            answers
                .iter()
                .filter_map(time)
                .chain([self.policy_as_of])
                .min()
        };
        self.context.freshness.mark(|marks| {
            (marks.sources, marks.sources_due) = (oldest(|a| a.as_of), oldest(|a| a.due))
        });
        // Under constant churn, builds take a fraction of a core and no more.
        tokio::time::sleep((started.elapsed() * 4).min(Duration::from_millis(300))).await;
        Some(())
    }
}

async fn poll(
    api: ApiSource,
    mut refresh_wanted: watch::Receiver<()>,
    mut demand: WantedAsOf,
    publish: impl Fn(News),
) {
    let nudge = Arc::new(Notify::new());
    let relay = async {
        while tokio::select! { asked = refresh_wanted.changed() => asked, asked = demand.changed() => asked }
            .is_ok()
        {
            nudge.notify_one();
        }
    };
    tokio::join!(api.follow(nudge.clone(), publish), relay);
}
