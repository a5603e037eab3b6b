//! Keeps a source silent while its Cluster is paused. `clusterctl move` then deletes the Machines
//! and makes them anew, which says nothing of the machines.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use crate::cluster::{Objects, Query, Seen, Update};
use crate::model::{AnyObject, Machine, Snapshot};
use crate::policy::ClusterName;
use crate::sources::News;

/// After a move, a Machine has no status until its controller has seen to it.
const STATUS_RETURNS_WITHIN: Duration = Duration::from_mins(2);

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(in crate::sources) enum Silence {
    #[error("its Cluster is paused")]
    Paused,
    #[error("its Cluster is gone")]
    Gone,
    #[error("its Cluster was paused, and not every Machine is back with its addresses")]
    Resuming,
    #[error("cannot tell whether its Cluster is paused: {0}")]
    Unread(String),
}

pub(super) fn is_paused(cluster: &AnyObject) -> bool {
    let json = &cluster.json;
    json.pointer("/spec/paused")
        .is_some_and(|paused| paused == true)
        || json
            .pointer("/metadata/annotations/cluster.x-k8s.io~1paused")
            .is_some()
}

fn silence_of(is_paused: Option<&bool>) -> Result<(), Silence> {
    match is_paused {
        Some(false) => Ok(()),
        Some(true) => Err(Silence::Paused),
        None => Err(Silence::Gone),
    }
}

/// For a command that reads once.
pub(in crate::sources) async fn refuse_if_paused(
    management: &Objects,
    cluster: &ClusterName,
) -> Result<(), Silence> {
    let query = Query {
        name: Some(cluster.name.clone()),
        ..Query::clusters(&cluster.namespace)
    };
    let read = management
        .read(&query, |cluster| Some(is_paused(&cluster)))
        .await;
    silence_of(
        read.map_err(|error| Silence::Unread(error.to_string()))?
            .first(),
    )
}

/// Makes one source of the watch on its objects and the watch on its Cluster.
#[derive(Default)]
pub(super) struct PauseGate {
    /// Each is `None` until its watch has answered or failed.
    objects: Option<Result<Snapshot, String>>,
    cluster: Option<Result<(), Silence>>,
    objects_as_of: Option<Instant>,
    cluster_as_of: Option<Instant>,
    /// When the last pause was seen to end.
    resumed_at: Option<Instant>,
    has_seen_it_run: bool,
    /// When each machine of the last good answer was made.
    created_at: HashMap<String, Timestamp>,
    /// Those that had no address before the pause either.
    had_no_address: HashSet<String>,
    /// Those that have not been seen to go while the Cluster ran, and so may be from before a move.
    from_before_pause: HashSet<String>,
}

impl PauseGate {
    pub(super) fn take_objects(&mut self, news: News, publish: &impl Fn(News)) {
        match news {
            News::Answer(answer) => {
                self.objects = Some(answer);
                self.publish_answer(publish);
            }
            News::Current { as_of, .. } => self.objects_as_of = Some(as_of),
            News::Affordable(_) => {}
        }
        self.publish_time(publish);
    }

    pub(super) fn take_cluster(&mut self, seen: Seen<Update<bool>>, publish: &impl Fn(News)) {
        let cluster = match seen {
            Seen::Current(as_of) => {
                self.cluster_as_of = Some(as_of);
                return self.publish_time(publish);
            }
            Seen::Change(Update::Listed(own)) => silence_of(own.values().next()),
            Seen::Change(Update::Changed(_, is_paused)) => silence_of(is_paused.as_ref()),
            Seen::Change(Update::Failed(error)) => Err(Silence::Unread(error)),
        };
        let before = self.cluster.replace(cluster);
        if matches!(before, Some(Err(Silence::Paused | Silence::Gone))) {
            self.resumed_at = Some(Instant::now());
            self.from_before_pause = self.created_at.keys().cloned().collect();
        }
        self.publish_answer(publish);
    }

    /// Ends a wait for statuses that never came. Call it now and then.
    pub(super) fn look_again(&mut self, publish: &impl Fn(News)) {
        if self
            .resumed_at
            .take_if(|at| at.elapsed() > STATUS_RETURNS_WITHIN)
            .is_some()
        {
            self.publish_answer(publish);
        }
    }

    fn publish_answer(&mut self, publish: &impl Fn(News)) {
        let (Some(objects), Some(cluster)) = (self.objects.clone(), self.cluster.clone()) else {
            return;
        };
        let snapshot = match objects {
            Ok(snapshot) => snapshot,
            Err(error) => return publish(News::Answer(Err(error))),
        };
        let silence = cluster.and_then(|()| self.check_resumed(&snapshot)).err();
        if silence.is_none() {
            self.has_seen_it_run = true;
            let bare = snapshot
                .machines
                .iter()
                .filter(|machine| machine.addresses.is_empty());
            self.had_no_address = bare.map(|machine| machine.name.clone()).collect();
        }
        // A hub that first sees it paused needs some last answer, by which nodes can renew.
        let is_best_so_far = silence == Some(Silence::Paused)
            && !self.has_seen_it_run
            && snapshot.machines.len() >= self.created_at.len();
        if silence.is_none() || is_best_so_far {
            publish(News::Answer(Ok(self.as_before_move(snapshot))));
        }
        if let Some(silence) = silence {
            publish(News::Answer(Err(silence.to_string())));
        }
    }

    fn check_resumed(&mut self, snapshot: &Snapshot) -> Result<(), Silence> {
        let lacks_status = |machine: &Arc<Machine>| {
            machine.provider_id.is_some()
                && machine.addresses.is_empty()
                && !self.had_no_address.contains(&machine.name)
        };
        // The two watches do not keep step, so the pause may end before its Machines are seen.
        let is_missing = |name: &String| {
            snapshot
                .machines
                .iter()
                .all(|machine| machine.name != *name)
        };
        if self.resumed_at.is_some()
            && (snapshot.machines.iter().any(lacks_status)
                || self.from_before_pause.iter().any(is_missing))
        {
            return Err(Silence::Resuming);
        }
        self.resumed_at = None;
        Ok(())
    }

    /// A machine that was made anew keeps its age, so that no `joinWindow` opens again.
    fn as_before_move(&mut self, mut snapshot: Snapshot) -> Snapshot {
        let earlier = std::mem::take(&mut self.created_at);
        for machine in &mut snapshot.machines {
            if let Some(&first) = earlier.get(&machine.name)
                && self.from_before_pause.contains(&machine.name)
                && machine.created_at > Some(first)
            {
                Arc::make_mut(machine).created_at = Some(first);
            }
            self.created_at
                .extend(machine.created_at.map(|at| (machine.name.clone(), at)));
        }
        self.from_before_pause
            .retain(|name| self.created_at.contains_key(name));
        snapshot
    }

    fn publish_time(&self, publish: &impl Fn(News)) {
        if let Some(as_of) = self.objects_as_of.min(self.cluster_as_of) {
            publish(News::Current { as_of, due: as_of });
        }
    }
}
