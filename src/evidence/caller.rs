//! Calls machines at their addresses. However many requests ask, a machine gets one call a second,
//! and a call that hangs holds up no request's turn.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use crate::attest::address::LINE_BYTES;
use crate::decision::Call;
use crate::model::Fingerprint;
use crate::policy::Span;

const DEADLINE: Duration = Duration::from_secs(2);
/// From the end of one call to a machine to the start of the next.
const REST: Duration = Duration::from_secs(1);
/// Each holds a socket.
pub(super) const CONCURRENT_CALLS: usize = 256;

#[derive(Debug, thiserror::Error)]
enum NoAnswer {
    #[error("no line in {}", Span(DEADLINE))]
    TimedOut,
    #[error("it hung up before the end of a line")]
    HungUp,
    #[error("{}", .0.kind())]
    Failed(#[from] io::Error),
}

/// Sends nothing, and gives the hash of the first line. One that is too long counts as far as it
/// is read.
pub(super) async fn hear(address: SocketAddr) -> Result<Fingerprint, String> {
    let read = async {
        let stream = TcpStream::connect(address).await?.take(LINE_BYTES as u64);
        let mut line = Vec::new();
        BufReader::with_capacity(LINE_BYTES, stream)
            .read_until(b'\n', &mut line)
            .await?;
        if line.len() < LINE_BYTES && !line.ends_with(b"\n") {
            return Err(NoAnswer::HungUp);
        }
        Ok(Fingerprint::of(&line))
    };
    let heard = timeout(DEADLINE, read)
        .await
        .unwrap_or(Err(NoAnswer::TimedOut));
    heard.map_err(|error| error.to_string())
}

/// A request's name, and the hash of the line that would prove it.
pub(crate) type Asker = (Arc<str>, Fingerprint);

/// A call that has ended. It began after each of its askers had asked.
pub(crate) struct Called {
    pub address: SocketAddr,
    pub began: Instant,
    pub line: Result<Fingerprint, String>,
    pub askers: Vec<Asker>,
}

enum Ended {
    Call { machine: String, called: Called },
    Rest { machine: String },
}

pub(crate) struct Caller {
    /// The machines that are being called or rested, each with the calls that it has yet to get.
    busy: HashMap<String, VecDeque<(SocketAddr, Vec<Asker>)>>,
    running: FuturesUnordered<BoxFuture<'static, Ended>>,
    sockets: Arc<Semaphore>,
}

impl Caller {
    pub(crate) fn new() -> Self {
        Self {
            busy: HashMap::new(),
            running: FuturesUnordered::new(),
            sockets: Arc::new(Semaphore::new(CONCURRENT_CALLS)),
        }
    }

    pub(crate) fn ask(&mut self, request: Arc<str>, call: &Call) {
        let asker = (request, call.awaited_line);
        let queue = match self.busy.entry(call.machine.clone()) {
            Entry::Occupied(busy) => busy.into_mut(),
            Entry::Vacant(idle) => {
                idle.insert(VecDeque::new());
                return self.start(call.machine.clone(), call.address, vec![asker]);
            }
        };
        match queue
            .iter_mut()
            .find(|(address, _)| *address == call.address)
        {
            Some((_, askers)) => askers.push(asker),
            None => queue.push_back((call.address, vec![asker])),
        }
    }

    /// The next call to end, or `None` if no machine is busy. It is safe to cancel.
    pub(crate) async fn next(&mut self) -> Option<Called> {
        loop {
            match self.running.next().await? {
                Ended::Call { machine, called } => {
                    self.running
                        .push(sleep(REST).map(|()| Ended::Rest { machine }).boxed());
                    return Some(called);
                }
                Ended::Rest { machine } => {
                    match self.busy.get_mut(&machine).and_then(VecDeque::pop_front) {
                        Some((address, askers)) => self.start(machine, address, askers),
                        None => _ = self.busy.remove(&machine),
                    }
                }
            }
        }
    }

    fn start(&mut self, machine: String, address: SocketAddr, askers: Vec<Asker>) {
        let sockets = self.sockets.clone();
        self.running.push(Box::pin(async move {
            let _socket = sockets.acquire().await;
            let called = Called {
                address,
                began: Instant::now(),
                line: hear(address).await,
                askers,
            };
            Ended::Call { machine, called }
        }));
    }
}
