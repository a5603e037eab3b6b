//! Answers the questions that `verifyDNS` and `resolveAll` ask.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::join_all;
use hickory_resolver::TokioResolver;
use hickory_resolver::config::{NameServerConfig, ResolveHosts, ResolverConfig};
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::net::{DnsError, NetError, NoRecords};
use hickory_resolver::proto::ProtoError;
use hickory_resolver::proto::op::ResponseCode;
use hickory_resolver::proto::rr::{Name, RData, Record, RecordType};
use tokio::sync::Semaphore;

use crate::decision::{DnsAnswers, Lookup};
use crate::policy::{DnsServer, DnsSettings, Span};
use crate::text::causes;

/// Each lookup holds a socket.
const CONCURRENT_LOOKUPS: usize = 128;
/// Aliases can lead in a circle.
const LONGEST_CHAIN: usize = 16;

#[derive(Debug, thiserror::Error)]
enum LookupError {
    #[error("no answer in {0}")]
    TimedOut(Span),
    #[error("the server only refers to others; name a recursive one in dns.servers")]
    OnlyReferral,
    #[error("the server answered with the unknown code {0}")]
    UnknownCode(u16),
    #[error("no system resolver: {}", causes(.0))]
    NoSystemResolver(NetError),
    #[error("{}", causes(.0))]
    BadName(ProtoError),
    #[error("{}", causes(.0))]
    Failed(NetError),
}

/// A resolver with no cache, hosts file or search domains. It is set up at its first question.
#[derive(Clone)]
pub(super) struct Resolver(Arc<Shared>);

struct Shared {
    settings: DnsSettings,
    hickory: OnceLock<TokioResolver>,
    sockets: Semaphore,
}

impl Resolver {
    pub(super) fn new(settings: &DnsSettings) -> Self {
        Self(Arc::new(Shared {
            settings: settings.clone(),
            hickory: OnceLock::new(),
            sockets: Semaphore::new(CONCURRENT_LOOKUPS),
        }))
    }

    pub(super) fn settings(&self) -> &DnsSettings {
        &self.0.settings
    }

    /// An answer or an error for every one of `lookups`.
    pub(super) async fn answer(&self, lookups: Vec<Lookup>) -> DnsAnswers {
        let answers = lookups.into_iter().map(|lookup| async {
            let answer = self.ask_in_turn(&lookup).await;
            (lookup, answer.map_err(|error| error.to_string()))
        });
        join_all(answers).await.into_iter().collect()
    }

    /// The timeout starts only once a socket is free.
    async fn ask_in_turn(&self, lookup: &Lookup) -> Result<Vec<IpAddr>, LookupError> {
        let _socket = self.0.sockets.acquire().await;
        let timeout = self.settings().timeout;
        match tokio::time::timeout(timeout.0, self.ask(lookup)).await {
            Ok(answer) => answer,
            Err(_) => Err(LookupError::TimedOut(timeout)),
        }
    }

    async fn ask(&self, lookup: &Lookup) -> Result<Vec<IpAddr>, LookupError> {
        let name = Name::from_ascii(format!("{}.", lookup.name)).map_err(LookupError::BadName)?;
        let record_type = if lookup.ipv6 {
            RecordType::AAAA
        } else {
            RecordType::A
        };
        match self.hickory()?.lookup(name.clone(), record_type).await {
            Ok(reply) => Ok(addresses_of(name, reply.answers())),
            Err(NetError::Dns(DnsError::NoRecordsFound(reply))) => {
                check_proves_absence(&reply)?;
                Ok(Vec::new())
            }
            Err(error) => Err(LookupError::Failed(error)),
        }
    }

    fn hickory(&self) -> Result<&TokioResolver, LookupError> {
        if let Some(ready) = self.0.hickory.get() {
            return Ok(ready);
        }
        let built = build_hickory(self.settings())?;
        Ok(self.0.hickory.get_or_init(|| built))
    }
}

fn build_hickory(settings: &DnsSettings) -> Result<TokioResolver, LookupError> {
    let mut builder = if settings.servers.is_empty() {
        TokioResolver::builder_tokio().map_err(LookupError::NoSystemResolver)?
    } else {
        let servers = settings.servers.iter().map(name_server).collect();
        let config = ResolverConfig::from_name_servers(servers);
        TokioResolver::builder_with_config(config, TokioRuntimeProvider::default())
    };
    let options = builder.options_mut();
    options.timeout = settings.timeout.0;
    options.cache_size = 0;
    options.positive_max_ttl = Some(Duration::ZERO);
    options.negative_max_ttl = Some(Duration::ZERO);
    options.max_active_requests = CONCURRENT_LOOKUPS;
    options.use_hosts_file = ResolveHosts::Never;
    builder.build().map_err(LookupError::Failed)
}

fn name_server(server: &DnsServer) -> NameServerConfig {
    let mut config = NameServerConfig::udp_and_tcp(server.0.ip());
    for connection in &mut config.connections {
        connection.port = server.0.port();
    }
    config
}

/// A reply with no records can deny a request, so it must really say that there are none.
fn check_proves_absence(reply: &NoRecords) -> Result<(), LookupError> {
    let is_referral = reply.ns.is_some() && reply.soa.is_none();
    match reply.response_code {
        ResponseCode::NoError if is_referral => Err(LookupError::OnlyReferral),
        ResponseCode::NoError | ResponseCode::NXDomain => Ok(()),
        code => Err(LookupError::UnknownCode(code.into())),
    }
}

/// A reply may hold any records. Only the name's own count, and those of the aliases that it leads
/// through.
fn addresses_of(name: Name, records: &[Record]) -> Vec<IpAddr> {
    let aliases = std::iter::successors(Some(name), |name| alias_target(name, records));
    let chain: Vec<_> = aliases.take(LONGEST_CHAIN).collect();
    records
        .iter()
        .filter(|record| chain.contains(&record.name))
        .filter_map(|record| record.data.ip_addr())
        .collect()
}

fn alias_target(name: &Name, records: &[Record]) -> Option<Name> {
    for record in records {
        if let RData::CNAME(target) = &record.data
            && record.name == *name
        {
            return Some(target.0.clone());
        }
    }
    None
}
