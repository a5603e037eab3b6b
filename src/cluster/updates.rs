//! A watch's events as changes to a set of objects.

use std::collections::HashMap;

use futures::stream::BoxStream;
use futures::{StreamExt, future};
use kube::runtime::watcher::Event;

use super::{Events, Seen};
use crate::model::Object;

/// A change to a set of objects, each reduced to a `V` under its key.
#[derive(Debug)]
pub enum Update<V> {
    /// The whole set. It is current from here until `Failed`.
    Listed(HashMap<String, V>),
    /// `None` when the object is gone, or is of no interest.
    Changed(String, Option<V>),
    Failed(String),
}

/// Holds a list back until it is whole.
pub(crate) fn reduced<K: Object, V: Send + 'static>(
    events: Events<K>,
    reduce: impl Fn(K) -> Option<V> + Send + 'static,
) -> BoxStream<'static, Seen<Update<V>>> {
    let mut listed = HashMap::new();
    let step = move |seen: Seen<Result<Event<K>, String>>| {
        let update = match seen {
            Seen::Change(Err(error)) => Update::Failed(error),
            Seen::Current(as_of) => return Some(Seen::Current(as_of)),
            Seen::Change(Ok(Event::Init)) => {
                listed.clear();
                return None;
            }
            Seen::Change(Ok(Event::InitApply(object))) => {
                let key = object.meta().key();
                listed.extend(reduce(object).map(|value| (key, value)));
                return None;
            }
            Seen::Change(Ok(Event::InitDone)) => Update::Listed(std::mem::take(&mut listed)),
            Seen::Change(Ok(Event::Apply(object))) => {
                Update::Changed(object.meta().key(), reduce(object))
            }
            Seen::Change(Ok(Event::Delete(object))) => Update::Changed(object.meta().key(), None),
        };
        Some(Seen::Change(update))
    };
    events.map(step).filter_map(future::ready).boxed()
}
