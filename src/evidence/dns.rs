//! Answers the questions that `verifyDNS` asks.

use std::sync::{Arc, OnceLock};

use hickory_resolver::config::{NameServerConfig, ResolveHosts, ResolverConfig};
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::net::{DnsError, NetError};
use hickory_resolver::proto::op::ResponseCode;
use hickory_resolver::proto::rr::{Name, RData, Record, RecordType};
use hickory_resolver::{Resolver as Hickory, TokioResolver};
use tokio::sync::Semaphore;

use crate::decision::{DnsAnswers, Lookup};
use crate::policy::{DnsServer, DnsSettings};
use crate::text::causes;

/// Each lookup holds a socket.
const CONCURRENT_LOOKUPS: usize = 128;
/// Aliases can lead in a circle.
const LONGEST_CHAIN: usize = 16;

/// A resolver with no cache, hosts file or search domains. It is set up at its first question.
#[derive(Clone)]
pub struct Resolver(Arc<Inner>);

struct Inner {
    settings: DnsSettings,
    hickory: OnceLock<TokioResolver>,
    turns: Semaphore,
}

impl Resolver {
    pub fn new(settings: &DnsSettings) -> Self {
        let turns = Semaphore::new(CONCURRENT_LOOKUPS);
        Self(Arc::new(Inner {
            settings: settings.clone(),
            hickory: OnceLock::new(),
            turns,
        }))
    }

    pub fn settings(&self) -> &DnsSettings {
        &self.0.settings
    }

    /// An answer or an error for every one of `lookups`.
    pub async fn answer(&self, lookups: Vec<Lookup>) -> DnsAnswers {
        let each = lookups.into_iter().map(|lookup| async {
            let _turn = self.0.turns.acquire().await;
            let deadline = self.0.settings.timeout;
            let answer = tokio::time::timeout(deadline.0, self.ask(&lookup)).await;
            (
                lookup,
                answer.unwrap_or_else(|_| Err(format!("no answer in {deadline}"))),
            )
        });
        futures::future::join_all(each).await.into_iter().collect()
    }

    async fn ask(&self, lookup: &Lookup) -> Result<Vec<std::net::IpAddr>, String> {
        let name = Name::from_ascii(format!("{}.", lookup.name)).map_err(|error| causes(&error))?;
        let kind = if lookup.ipv6 {
            RecordType::AAAA
        } else {
            RecordType::A
        };
        match self.hickory()?.lookup(name.clone(), kind).await {
            Ok(found) => Ok(own_addresses(name, found.answers())),
            Err(NetError::Dns(DnsError::NoRecordsFound(none))) => match none.response_code {
                ResponseCode::NoError if none.ns.is_some() && none.soa.is_none() => Err(
                    "the server only refers to others; name a recursive one in dns.servers".into(),
                ),
                ResponseCode::NoError | ResponseCode::NXDomain => Ok(Vec::new()),
                code => Err(format!(
                    "the server answered with the unknown code {}",
                    u16::from(code)
                )),
            },
            Err(error) => Err(causes(&error)),
        }
    }

    fn hickory(&self) -> Result<&TokioResolver, String> {
        if let Some(ready) = self.0.hickory.get() {
            return Ok(ready);
        }
        let mut builder = match self.0.settings.servers.as_slice() {
            [] => Hickory::builder_tokio()
                .map_err(|error| format!("no system resolver: {}", causes(&error)))?,
            servers => {
                let config =
                    ResolverConfig::from_name_servers(servers.iter().map(name_server).collect());
                Hickory::builder_with_config(config, TokioRuntimeProvider::default())
            }
        };
        let options = builder.options_mut();
        options.timeout = self.0.settings.timeout.0;
        options.cache_size = 0;
        options.positive_max_ttl = Some(std::time::Duration::ZERO);
        options.negative_max_ttl = Some(std::time::Duration::ZERO);
        options.max_active_requests = CONCURRENT_LOOKUPS;
        options.use_hosts_file = ResolveHosts::Never;
        let built = builder.build().map_err(|error| causes(&error))?;
        Ok(self.0.hickory.get_or_init(|| built))
    }
}

/// A reply may hold any records. Only the name's own count, and those of the aliases that it leads through.
fn own_addresses(name: Name, records: &[Record]) -> Vec<std::net::IpAddr> {
    let alias = |name: &Name| {
        records.iter().find_map(|record| match &record.data {
            RData::CNAME(target) if record.name == *name => Some(target.0.clone()),
            _ => None,
        })
    };
    let chain: Vec<_> = std::iter::successors(Some(name), alias)
        .take(LONGEST_CHAIN)
        .collect();
    records
        .iter()
        .filter(|record| chain.contains(&record.name))
        .filter_map(|record| record.data.ip_addr())
        .collect()
}

fn name_server(server: &DnsServer) -> NameServerConfig {
    let mut config = NameServerConfig::udp_and_tcp(server.0.ip());
    config
        .connections
        .iter_mut()
        .for_each(|connection| connection.port = server.0.port());
    config
}
