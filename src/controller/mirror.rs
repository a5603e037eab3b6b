//! A copy of a few objects, kept current by a watch.

use std::collections::HashMap;

use futures::StreamExt;
use futures::stream::BoxStream;
use tokio::time::Instant;
use tracing::{Instrument, Span};

use super::Context;
use super::context::watch_span;
use crate::cluster::{self, Query, Seen, Update};
use crate::fleet::Health;
use crate::model::AnyObject;

/// It is confirmed after each pause. While its watch fails, it keeps the objects that it last saw.
pub(super) struct Mirror<T> {
    pub objects: HashMap<String, T>,
    pub health: Health,
    /// When the objects, or the failure, were last known to be so.
    pub as_of: Option<Instant>,
    resource: &'static str,
    /// Whether its health shows in the metrics and the log.
    is_reported: bool,
    updates: BoxStream<'static, Seen<Update<T>>>,
    span: Span,
}

impl<T: Send + 'static> Mirror<T> {
    /// `reduce` gives what is kept of an object, or `None` for one of no interest.
    pub(super) fn new(context: &Context, query: Query, reduce: fn(AnyObject) -> Option<T>) -> Self {
        let mut mirror = Self::unreported(context, query, reduce);
        mirror.is_reported = true;
        context.expect_watch(mirror.resource);
        mirror
    }

    /// For objects that the controller need not be able to read.
    pub(super) fn unreported(
        context: &Context,
        query: Query,
        reduce: fn(AnyObject) -> Option<T>,
    ) -> Self {
        let resource = query.kind.plural().unwrap_or_default();
        let resumptions = context.freshness.resumptions();
        let events = cluster::watch(context.client.clone(), query, resumptions);
        Self {
            objects: HashMap::new(),
            health: Health::Untried,
            as_of: None,
            resource,
            is_reported: false,
            updates: cluster::reduced(events, reduce),
            span: watch_span(resource),
        }
    }

    /// Waits for the next thing that the watch tells, and takes it in. It is safe to cancel.
    pub(super) async fn changed(&mut self, context: &Context) {
        let Some(seen) = self.updates.next().instrument(self.span.clone()).await else {
            return std::future::pending().await;
        };
        let _span = self.span.clone().entered();
        match seen {
            Seen::Current(as_of) => self.as_of = self.as_of.max(Some(as_of)),
            Seen::Change(Update::Listed(objects)) => {
                self.objects = objects;
                self.set_health(context, Ok(()));
            }
            Seen::Change(Update::Changed(key, Some(object))) => {
                _ = self.objects.insert(key, object)
            }
            Seen::Change(Update::Changed(key, None)) => _ = self.objects.remove(&key),
            Seen::Change(Update::Failed(error)) => self.set_health(context, Err(error)),
        }
    }

    /// Why its watch is failing.
    pub(super) fn error(&self) -> Option<&str> {
        match &self.health {
            Health::Failing { error, .. } => Some(error),
            Health::Untried | Health::Up => None,
        }
    }

    pub(super) fn has_only_failed(&self) -> bool {
        matches!(
            self.health,
            Health::Failing {
                stale_since: None,
                ..
            }
        )
    }

    /// Ends the watch, and drops its series.
    pub(super) fn close(self, context: &Context) {
        _ = context
            .metrics
            .watch_up
            .remove_label_values(&[self.resource]);
    }

    fn set_health(&mut self, context: &Context, result: Result<(), String>) {
        if self.is_reported {
            return context.watch_health(self.resource, &mut self.health, self.as_of, result);
        }
        self.health = match result {
            Ok(()) => Health::Up,
            Err(error) => context.failed(&self.health, error, self.as_of),
        };
    }
}
