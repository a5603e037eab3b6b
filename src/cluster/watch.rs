//! Lists, then watches. kube-runtime's watcher resumes in silence after an error, and then nobody
//! can tell when the objects are current again.

use std::io;
use std::time::Duration;

use futures::stream::{self, BoxStream};
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt};
use kube::Client;
use kube::core::WatchEvent;
use kube::runtime::watcher::Event;
use tokio::sync::watch;
use tokio::time::Instant;

use super::collection::Collection;
use super::list::{self, List};
use super::target::WATCH_SECONDS;
use super::{Query, ReadError, WatchBackoff};
use crate::model::Object;

/// The shortest that the API server takes.
const SHORT_WATCH: Duration = Duration::from_secs(1);

enum Stage {
    Listing(Box<List>),
    /// The version to watch from is known.
    Started,
    Listed,
    /// Between two watches.
    Closed,
    Watching(BoxStream<'static, io::Result<String>>),
}

/// The time as of which a watch is wanted to be current.
pub(crate) type WantedAsOf = watch::Receiver<Instant>;

/// What a watch tells.
pub(crate) enum Seen<T> {
    Change(T),
    /// What it has told so far, be it objects or a failure, was still so at this time or later.
    Current(Instant),
}

pub(crate) type Events<K> = BoxStream<'static, Seen<Result<Event<K>, String>>>;

/// A check that nothing has been missed. The API server's version at its start is reached by the
/// changes that follow or, since other kinds of object raise that version too, a short watch from
/// ours shows that there are none.
struct Probe {
    began: Instant,
    version: Option<u64>,
    /// When the short watch was opened, if it has shown no change.
    quiet_since: Option<Instant>,
}

/// Where a watch starts.
#[derive(Clone, Copy)]
pub(crate) enum Start {
    WithList,
    /// As if the list were empty, for a caller that reads it alongside.
    Now,
}

/// One list, and the changes since.
struct Cursor {
    collection: Collection,
    version: String,
    stage: Stage,
    as_of: Instant,
    probe: Option<Probe>,
}

impl Cursor {
    async fn open(client: Client, query: Query, start: Start) -> Result<Self, ReadError> {
        let as_of = Instant::now();
        let collection = Collection::locate(client, query, "list and watch").await?;
        let (version, stage) = match start {
            Start::WithList => (String::new(), Stage::Listing(Box::default())),
            Start::Now => (list::version(&collection).await?, Stage::Started),
        };
        Ok(Self {
            collection,
            version,
            stage,
            as_of,
            probe: None,
        })
    }

    async fn next<K: Object>(
        &mut self,
        wanted_as_of: &mut WantedAsOf,
    ) -> Result<Seen<Event<K>>, ReadError> {
        loop {
            let reached = |probe: &mut Probe| {
                probe
                    .version
                    .zip(self.version.parse().ok())
                    .is_some_and(|(wanted, ours): (_, u64)| ours >= wanted)
            };
            if let Some(probe) = self.probe.take_if(reached) {
                return Ok(self.current(probe.began));
            }
            let lines = match &mut self.stage {
                Stage::Listing(list) => {
                    if let Some(object) = list.next(&self.collection).await? {
                        return Ok(Seen::Change(Event::InitApply(object)));
                    }
                    self.version = std::mem::take(&mut list.version);
                    self.stage = Stage::Started;
                    continue;
                }
                Stage::Started => {
                    self.stage = Stage::Listed;
                    return Ok(Seen::Change(Event::InitDone));
                }
                Stage::Listed => {
                    self.stage = Stage::Closed;
                    return Ok(Seen::Current(self.as_of));
                }
                Stage::Closed => {
                    self.watch().await?;
                    continue;
                }
                Stage::Watching(lines) => lines,
            };
            let is_wanted = async { wanted_as_of.wait_for(|at| *at > self.as_of).await.is_ok() };
            let line = tokio::select! {
                true = is_wanted, if self.probe.is_none() => {
                    let began = Instant::now();
                    let version = list::version(&self.collection).await?.parse().ok();
                    self.probe = Some(Probe { began, version, quiet_since: None });
                    self.stage = Stage::Closed;
                    continue;
                }
                line = lines.try_next() => line.map_err(|error| self.collection.explain(&kube::Error::ReadEvents(error)))?,
            };
            let Some(line) = line else {
                self.stage = Stage::Closed;
                let was_quiet = |probe: &mut Probe| {
                    probe
                        .quiet_since
                        .is_some_and(|since| since.elapsed() >= SHORT_WATCH)
                };
                match self.probe.take_if(was_quiet) {
                    Some(probe) => return Ok(self.current(probe.began)),
                    None => continue,
                }
            };
            if let Some(event) = self.read(&line)? {
                return Ok(Seen::Change(event));
            }
        }
    }

    fn current<K>(&mut self, as_of: Instant) -> Seen<Event<K>> {
        self.as_of = as_of;
        Seen::Current(as_of)
    }

    async fn watch(&mut self) -> Result<(), ReadError> {
        let seconds = if self.probe.is_some() {
            SHORT_WATCH.as_secs()
        } else {
            WATCH_SECONDS.into()
        };
        if let Some(probe) = &mut self.probe {
            probe.quiet_since = Some(Instant::now());
        }
        let options = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", self.version.as_str()),
            ("timeoutSeconds", &seconds.to_string()),
        ];
        self.stage = Stage::Watching(self.collection.stream(&options).await?.lines().boxed());
        Ok(())
    }

    /// `None` for a bookmark.
    fn read<K: Object>(&mut self, line: &str) -> Result<Option<Event<K>>, ReadError> {
        let explain = |error| self.collection.explain(&error);
        let (object, event): (K, fn(K) -> Event<K>) = match serde_json::from_str(line)
            .map_err(|error| explain(kube::Error::SerdeError(error)))?
        {
            WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, Event::Apply),
            WatchEvent::Deleted(object) => (object, Event::Delete),
            WatchEvent::Error(status) => return Err(explain(kube::Error::Api(status))),
            WatchEvent::Bookmark(mark) => {
                self.version = mark.metadata.resource_version;
                return Ok(None);
            }
        };
        self.version.clone_from(&object.meta().resource_version);
        if let Some(probe) = &mut self.probe {
            probe.quiet_since = None;
        }
        Ok(Some(event(object)))
    }
}

/// Lists, then watches, and ends after the first failure.
pub(crate) fn watch_once<K: Object>(
    client: Client,
    query: Query,
    wanted_as_of: WantedAsOf,
) -> Events<K> {
    attempt(client, query, wanted_as_of, Start::WithList)
}

fn attempt<K: Object>(
    client: Client,
    query: Query,
    wanted_as_of: WantedAsOf,
    start: Start,
) -> Events<K> {
    let open = async move {
        let began = Instant::now();
        let rest = |state| {
            stream::try_unfold(
                state,
                |(mut cursor, mut wanted_as_of): (Cursor, WantedAsOf)| async {
                    Ok::<_, ReadError>(Some((
                        cursor.next(&mut wanted_as_of).await?,
                        (cursor, wanted_as_of),
                    )))
                },
            )
        };
        let opened = Box::pin(Cursor::open(client, query, start))
            .await
            .map(|cursor| rest((cursor, wanted_as_of)));
        // A failure says nothing new of the time since the attempt began: a pause of ours may be
        // its cause.
        stream::iter([opened]).try_flatten().flat_map(move |seen| {
            let (first, then) = match seen {
                Ok(Seen::Change(event)) => (Seen::Change(Ok(event)), None),
                Ok(Seen::Current(as_of)) => (Seen::Current(as_of), None),
                Err(error) => (Seen::Change(Err(error.into())), Some(Seen::Current(began))),
            };
            stream::iter(std::iter::once(first).chain(then))
        })
    };
    stream::iter([Seen::Change(Ok(Event::Init))])
        .chain(stream::once(open).flatten())
        .boxed()
}

/// One watch after another, for ever.
pub(crate) fn watch<K: Object>(
    client: Client,
    query: Query,
    wanted_as_of: WantedAsOf,
) -> Events<K> {
    watch_from(Start::WithList, client, query, wanted_as_of)
}

pub(crate) fn watch_from<K: Object>(
    start: Start,
    client: Client,
    query: Query,
    wanted_as_of: WantedAsOf,
) -> Events<K> {
    let attempts = stream::unfold(None, move |backoff: Option<WatchBackoff>| {
        let next = attempt(client.clone(), query.clone(), wanted_as_of.clone(), start);
        async move {
            let backoff = match backoff {
                Some(backoff) => backoff.wait().await,
                None => WatchBackoff::default(),
            };
            Some((next, Some(backoff)))
        }
    });
    attempts.flatten().boxed()
}
