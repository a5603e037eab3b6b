//! A port's open connections, and which of them goes when there are too many.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::task::JoinHandle;

use crate::text::limits;

pub(super) struct Connection {
    pub peer: IpAddr,
    /// Bytes read from it.
    pub received: Arc<AtomicUsize>,
    pub task: JoinHandle<()>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Oldest first.
#[derive(Default)]
pub(super) struct Connections(Vec<Connection>);

impl Connections {
    pub fn add(&mut self, connection: Connection) {
        self.0.push(connection);
    }

    /// Refusing newcomers instead would let anyone lock out the probes and the API server.
    pub fn shed(&mut self, most_bytes: usize) {
        self.0.retain(|connection| !connection.task.is_finished());
        self.shed_to(limits::CONNECTIONS, |_| 1);
        self.shed_to(most_bytes, |connection| {
            connection.received.load(Ordering::Relaxed)
        });
    }

    /// The peer that costs most loses its costliest connection, and of equal ones the oldest.
    fn shed_to(&mut self, limit: usize, cost: fn(&Connection) -> usize) {
        while self.0.iter().map(cost).sum::<usize>() > limit {
            let mut peers: HashMap<_, usize> = HashMap::new();
            self.0
                .iter()
                .for_each(|each| *peers.entry(each.peer).or_default() += cost(each));
            let ranks = self
                .0
                .iter()
                .enumerate()
                .map(|(i, each)| (peers.get(&each.peer), cost(each), Reverse(i)));
            let Some((.., Reverse(index))) = ranks.max() else {
                return;
            };
            self.0.remove(index);
        }
    }
}
