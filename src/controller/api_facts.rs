//! Keeps the API server's names and addresses current.

use std::collections::HashMap;
use std::net::IpAddr;
use std::rc::Rc;
use std::time::Duration;

use futures::future::select_all;
use tokio::time::{Instant, timeout};

use super::Context;
use super::mirror::Mirror;
use crate::cluster;
use crate::decision::ApiIdentity;
use crate::fleet::Health;
use crate::model::AnyObject;

/// An API server takes its address out of the endpoints while it is down, but will be back on it.
const REMEMBERED: Duration = Duration::from_secs(60 * 60);
/// How often addresses are looked at for expiry while nothing changes.
const LONGEST_GAP: Duration = Duration::from_secs(6 * 60);

pub(super) async fn run(context: Rc<Context>) {
    let mut mirrors = cluster::api_queries().map(|query| Mirror::new(&context, query, Some));
    let mut recent = RecentAddresses::default();
    loop {
        let changes = mirrors
            .iter_mut()
            .map(|mirror| Box::pin(mirror.changed(&context)));
        _ = timeout(LONGEST_GAP, select_all(changes)).await;

        let objects = mirrors.iter().flat_map(|mirror| mirror.objects.values());
        let current = cluster::api_identity(objects);
        context.cluster.send_modify(|facts| {
            facts.api = recent.added_to(current, Instant::now());
            facts.api_health = worst_health(&mirrors);
        });
        let as_of = mirrors.iter().filter_map(|mirror| mirror.as_of).min();
        context.freshness.mark(|marks| marks.api = as_of);
    }
}

/// Untried is worst, and then the failure whose last answer is oldest.
fn worst_health(mirrors: &[Mirror<AnyObject>]) -> Health {
    let healths = mirrors.iter().map(|mirror| &mirror.health);
    let worst = healths.min_by_key(|health| match health {
        Health::Untried => (0, None),
        Health::Failing { stale_since, .. } => (1, *stale_since),
        Health::Up => (2, None),
    });
    worst.cloned().unwrap_or_default()
}

/// Each address that an API server has had, and since when it has been gone.
#[derive(Default)]
struct RecentAddresses(HashMap<IpAddr, Option<Instant>>);

impl RecentAddresses {
    fn added_to(&mut self, current: ApiIdentity, now: Instant) -> ApiIdentity {
        for gone_since in self.0.values_mut() {
            gone_since.get_or_insert(now);
        }
        for address in &current.server_addresses {
            self.0.insert(*address, None);
        }
        self.0
            .retain(|_, gone_since| gone_since.is_none_or(|at| now - at < REMEMBERED));
        ApiIdentity {
            server_addresses: self.0.keys().copied().collect(),
            ..current
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_api_servers_address_stays_guarded_for_an_hour_after_it_is_withdrawn() {
        let mut recent = RecentAddresses::default();
        let start = Instant::now();
        let up = ApiIdentity {
            server_addresses: vec![[192, 0, 2, 1].into()],
            ..ApiIdentity::default()
        };
        let mut after = |minutes: u64, current: &ApiIdentity| {
            recent.added_to(current.clone(), start + Duration::from_secs(60 * minutes))
        };
        let down = ApiIdentity::default();
        assert_eq!(
            [after(0, &up), after(500, &down), after(559, &down)],
            [up.clone(), up.clone(), up]
        );
        assert_eq!(after(560, &down), down);
    }
}
