//! The CSRs, from a watch and from a list that runs beside it, so that a new request waits for no list.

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

pub(super) enum News {
    Present(Received),
    Gone(Received),
    ListBegan,
    /// What has not been `Present` since the list began is gone. If it `is_whole`, nothing has been missed.
    ListEnded {
        is_whole: bool,
    },
    Failed(String),
    /// The watch has shown everything up to this time.
    Current(Instant),
}

struct Listing {
    objects: BoxStream<'static, Result<Received, ReadError>>,
    /// Digests of the names that the watch has shown since the list began. Of those, it knows better.
    watched: HashSet<u64>,
    /// The watch has run for as long as the list.
    is_whole: bool,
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
    pub fn new(client: Client, demand: WantedAsOf) -> Self {
        let watch = cluster::watch_from(Start::Now, client.clone(), Query::csrs(), demand);
        let last_list = Instant::now();
        Self {
            client,
            watch,
            is_watching: false,
            listing: None,
            next_list: None,
            last_list,
            failures: 0,
        }
    }

    /// Has everything listed again. Unless it `is_urgent`, not if that has just been done.
    pub fn recall(&mut self, is_urgent: bool) {
        if self.listing.is_none() && (is_urgent || self.last_list.elapsed() >= RECALL_GAP) {
            self.next_list.get_or_insert_with(Instant::now);
        }
    }

    /// The watch is always read, and the list only if `reads_list`. It is safe to cancel.
    pub async fn next(&mut self, reads_list: bool) -> Option<News> {
        loop {
            let due = self.next_list.filter(|_| self.listing.is_none());
            let listed = async { self.listing.as_mut()?.objects.next().await.into() };
            let news = tokio::select! {
                seen = self.watch.next() => self.watched(seen?),
                Some(listed) = listed, if reads_list => self.listed(listed),
                () = sleep_until(due.unwrap_or(self.last_list)), if due.is_some() => {
                    let objects = cluster::list(self.client.clone(), Query::csrs());
                    self.listing = Some(Listing { objects, watched: HashSet::new(), is_whole: self.is_watching });
                    self.next_list = None;
                    Some(News::ListBegan)
                }
            };
            if news.is_some() {
                return news;
            }
        }
    }

    fn watched(&mut self, seen: Seen<Result<Event<Received>, String>>) -> Option<News> {
        let (received, news): (_, fn(Received) -> News) = match seen {
            Seen::Current(as_of) => return Some(News::Current(as_of)),
            Seen::Change(Ok(Event::Apply(received) | Event::InitApply(received))) => {
                (received, News::Present)
            }
            Seen::Change(Ok(Event::Delete(received))) => (received, News::Gone),
            Seen::Change(Ok(Event::Init)) => return None,
            Seen::Change(Ok(Event::InitDone)) => {
                (self.is_watching, self.next_list) = (true, Some(Instant::now()));
                return None;
            }
            Seen::Change(Err(error)) => {
                self.is_watching = false;
                self.listing
                    .iter_mut()
                    .for_each(|listing| listing.is_whole = false);
                return Some(News::Failed(error));
            }
        };
        if let Some(Listing { watched, .. }) = &mut self.listing {
            watched.insert(watched.hasher().hash_one(&received.csr.meta.name));
        }
        Some(news(received))
    }

    fn listed(&mut self, listed: Option<Result<Received, ReadError>>) -> Option<News> {
        let Listing {
            watched, is_whole, ..
        } = self.listing.as_ref()?;
        let news = match listed {
            Some(Ok(received)) => {
                let is_news =
                    !watched.contains(&watched.hasher().hash_one(&received.csr.meta.name));
                return is_news.then_some(News::Present(received));
            }
            Some(Err(error)) => {
                self.failures += 1;
                self.next_list =
                    Some(Instant::now() + Backoff::millis(100, 5000).after(self.failures));
                News::Failed(error.into())
            }
            None => {
                self.failures = 0;
                News::ListEnded {
                    is_whole: *is_whole,
                }
            }
        };
        (self.listing, self.last_list) = (None, Instant::now());
        Some(news)
    }
}
