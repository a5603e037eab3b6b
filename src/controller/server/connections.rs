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
    pub(super) fn add(&mut self, connection: Connection) {
        self.0.push(connection);
    }

    /// Refusing newcomers instead would let anyone lock out the probes and the API server.
    pub(super) fn shed(&mut self, most_bytes: usize) {
        self.0.retain(|connection| !connection.task.is_finished());
        self.shed_to(limits::CONNECTIONS, |_| 1);
        self.shed_to(most_bytes, |connection| {
            connection.received.load(Ordering::Relaxed)
        });
    }

    fn shed_to(&mut self, limit: usize, cost: fn(&Connection) -> usize) {
        while self.0.iter().map(cost).sum::<usize>() > limit {
            let Some(index) = self.costliest(cost) else {
                return;
            };
            self.0.remove(index);
        }
    }

    /// The costliest connection of the peer that costs most, and of equal ones the oldest.
    fn costliest(&self, cost: fn(&Connection) -> usize) -> Option<usize> {
        let mut peers: HashMap<IpAddr, usize> = HashMap::new();
        for connection in &self.0 {
            *peers.entry(connection.peer).or_default() += cost(connection);
        }
        let (index, _) = self
            .0
            .iter()
            .enumerate()
            .max_by_key(|(index, connection)| {
                (
                    peers.get(&connection.peer),
                    cost(connection),
                    Reverse(*index),
                )
            })?;
        Some(index)
    }
}
