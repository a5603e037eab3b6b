//! The CSRs, from a watch and from a list that runs beside it, so that a new request waits for no
//! list.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::Client;
use kube::runtime::watcher::Event;
use tokio::time::{Instant, sleep_until};

use super::received::Received;
use crate::cluster::{self, Backoff, Events, Query, ReadError, Seen, Start, WantedAsOf};

/// Between two lists that only bring back what had to be forgotten.
const RECALL_GAP: Duration = Duration::from_secs(30);
const LIST_RETRIES: Backoff = Backoff::millis(100, 5000);

pub(super) enum FeedEvent {
    Present(Received),
    Gone(Received),
    ListBegan,
    /// What has not been `Present` since the list began is gone. If it `is_whole`, nothing has been
    /// missed.
    ListEnded {
        is_whole: bool,
    },
    Failed(String),
    /// The watch has shown everything up to this time.
    Current(Instant),
}

struct Listing {
    objects: BoxStream<'static, Result<Received, ReadError>>,
    /// Digests of the names that the watch has shown since the list began. Of those, it knows
    /// better.
    watched: HashSet<u64>,
    /// The watch has run for as long as the list.
    is_whole: bool,
}

impl Listing {
    fn digest(&self, received: &Received) -> u64 {
        self.watched.hasher().hash_one(&received.csr.meta.name)
    }
}

pub(super) struct Feed {
    client: Client,
    watch: Events<Received>,
    is_watching: bool,
    listing: Option<Listing>,
    next_list: Option<Instant>,
    last_list: Instant,
    failures: u32,
}

impl Feed {
    pub(super) fn new(client: Client, demand: WantedAsOf) -> Self {
        Self {
            watch: cluster::watch_from(Start::Now, client.clone(), Query::csrs(), demand),
            client,
            is_watching: false,
            listing: None,
            next_list: None,
            last_list: Instant::now(),
            failures: 0,
        }
    }

    /// Has everything listed again, unless a list is running or planned.
    pub(super) fn list_again(&mut self) {
        if self.listing.is_none() && self.next_list.is_none() {
            self.next_list = Some(Instant::now());
        }
    }

    pub(super) fn list_again_unless_recent(&mut self) {
        if self.last_list.elapsed() >= RECALL_GAP {
            self.list_again();
        }
    }

    /// The watch is always read, and the list only if `reads_list`. It is safe to cancel.
    pub(super) async fn next(&mut self, reads_list: bool) -> Option<FeedEvent> {
        loop {
            let list_due = self.next_list.filter(|_| self.listing.is_none());
            let listed = async { Some(self.listing.as_mut()?.objects.next().await) };
            let event = tokio::select! {
                seen = self.watch.next() => self.watched(seen?),
                Some(listed) = listed, if reads_list => self.listed(listed),
                () = sleep_until(list_due.unwrap_or(self.last_list)), if list_due.is_some() => {
                    self.begin_list();
                    Some(FeedEvent::ListBegan)
                }
            };
            if event.is_some() {
                return event;
            }
        }
    }

    fn watched(&mut self, seen: Seen<Result<Event<Received>, String>>) -> Option<FeedEvent> {
        let change = match seen {
            Seen::Current(as_of) => return Some(FeedEvent::Current(as_of)),
            Seen::Change(change) => change,
        };
        match change {
            Ok(Event::Init) => None,
            Ok(Event::InitDone) => {
                self.is_watching = true;
                self.next_list = Some(Instant::now());
                None
            }
            Ok(Event::Apply(received) | Event::InitApply(received)) => {
                self.hide_from_list(&received);
                Some(FeedEvent::Present(received))
            }
            Ok(Event::Delete(received)) => {
                self.hide_from_list(&received);
                Some(FeedEvent::Gone(received))
            }
            Err(error) => {
                self.is_watching = false;
                if let Some(listing) = &mut self.listing {
                    listing.is_whole = false;
                }
                Some(FeedEvent::Failed(error))
            }
        }
    }

    fn hide_from_list(&mut self, received: &Received) {
        if let Some(listing) = &mut self.listing {
            listing.watched.insert(listing.digest(received));
        }
    }

    fn begin_list(&mut self) {
        self.next_list = None;
        self.listing = Some(Listing {
            objects: cluster::list(self.client.clone(), Query::csrs()),
            watched: HashSet::new(),
            is_whole: self.is_watching,
        });
    }

    /// `listed` is `None` at the list's end.
    fn listed(&mut self, listed: Option<Result<Received, ReadError>>) -> Option<FeedEvent> {
        let listing = self.listing.as_ref()?;
        let is_whole = listing.is_whole;
        match listed {
            Some(Ok(received)) if listing.watched.contains(&listing.digest(&received)) => None,
            Some(Ok(received)) => Some(FeedEvent::Present(received)),
            Some(Err(error)) => {
                self.end_list();
                self.failures += 1;
                self.next_list = Some(Instant::now() + LIST_RETRIES.after(self.failures));
                Some(FeedEvent::Failed(error.into()))
            }
            None => {
                self.end_list();
                self.failures = 0;
                Some(FeedEvent::ListEnded { is_whole })
            }
        }
    }

    fn end_list(&mut self) {
        self.listing = None;
        self.last_list = Instant::now();
    }
}
