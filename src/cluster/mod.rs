//! Reads Kubernetes objects: once or by a watch from a cluster, or from what kubectl printed.

mod backoff;
mod call;
mod clock;
mod collection;
mod connect;
mod credentials;
mod csr;
mod describe;
mod dump;
mod facts;
mod json_stream;
mod kubeconfig;
mod ledger;
mod list;
mod proxy;
mod query;
mod read_error;
mod retry_after;
mod secret_kubeconfig;
mod target;
mod token;
mod transport;
mod updates;
mod watch;

use futures::{TryStreamExt, future};
use kube::Client;

pub(crate) use backoff::Backoff;
pub use backoff::WatchBackoff;
pub use call::{CallError, bounded};
pub(crate) use clock::Clock;
pub(crate) use collection::served_version;
pub(crate) use csr::{CSRS, csr_path, decided};
pub(crate) use describe::host_and_port;
pub use dump::Dump;
pub use facts::{api_identity, api_queries};
pub(crate) use ledger::{
    IdentityObject, NewFields, SetObject, delete_identity, find_identity, is_ledger_missing,
};
pub(crate) use list::{list, node};
pub use query::{Kind, Query};
pub use read_error::{BadObject, ReadError};
pub(crate) use secret_kubeconfig::{SecretError, SecretKubeconfig};
pub use target::Target;
pub(crate) use target::WATCH_SECONDS;
pub(crate) use token::token_signs;
pub use updates::Update;
pub(crate) use updates::reduced;
pub(crate) use watch::{Events, Seen, Start, WantedAsOf, watch, watch_from, watch_once};

use crate::ledger::{LedgerCache, NodeIdentity, Stored};
use crate::model::Object;

/// A cluster, or the objects that stand for one.
pub enum Objects {
    Live(Client),
    Dumped(Dump),
}

impl Objects {
    /// The API server's clock, if there is one.
    pub(crate) async fn clock(&self) -> Result<Clock, CallError> {
        match self {
            Self::Live(client) => Clock::of(client).await,
            Self::Dumped(_) => Ok(Clock::local()),
        }
    }

    /// Whether they are a dump with no object of the query's kind: it was probably not printed.
    pub(crate) fn lacks(&self, query: &Query) -> bool {
        matches!(self, Self::Dumped(dump) if !dump.has(&query.kind))
    }

    /// The ledger, abridged. One whose CRD is not installed is empty.
    pub(crate) async fn cache(&self, now: jiff::Timestamp) -> Result<LedgerCache, ReadError> {
        let abridge = |object: NodeIdentity| (object.meta.name.clone(), Stored::of(object, now));
        let stored = self.identities(abridge).await?.unwrap_or_default();
        let mut cache = LedgerCache::default();
        cache.replace(stored.into_iter().collect(), now);
        Ok(cache)
    }

    /// Every object that fits, each reduced as it arrives.
    pub(crate) async fn read<K: Object, V>(
        &self,
        query: &Query,
        mut reduce: impl FnMut(K) -> Option<V>,
    ) -> Result<Vec<V>, ReadError> {
        match self {
            Self::Live(client) => {
                let objects = list(client.clone(), query.clone());
                objects
                    .try_filter_map(|object| future::ok(reduce(object)))
                    .try_collect()
                    .await
            }
            Self::Dumped(dump) => {
                let objects = dump.select(query)?;
                Ok(objects.into_iter().filter_map(reduce).collect())
            }
        }
    }
}
