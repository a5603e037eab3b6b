//! Answers the decision's questions.

use std::collections::{BTreeSet, HashMap};
use std::net::SocketAddr;
use std::sync::Arc;

use futures::StreamExt;
use futures::future::join_all;
use jiff::Timestamp;
use kube::Client;

use super::Freshness;
use super::caller::{CONCURRENT_CALLS, hear};
use super::dns::Resolver;
use crate::attest::Decided;
use crate::cluster;
use crate::decision::{Answers, Decision, Facts, Question, Replies, Reply, judge};
use crate::model::{HostName, Node, Request};
use crate::policy::Policy;

/// Nodes asked about at once, for one request.
const NODE_CALLS: usize = 4;

/// The default is a command's. Its facts were just read, so it has no need to ask the cluster.
#[derive(Default)]
pub(crate) struct Driver {
    /// Kept for as long as the policy's `dns` stays the same.
    resolver: Option<Resolver>,
    live: Option<LiveCluster>,
}

struct LiveCluster {
    client: Client,
    freshness: Arc<Freshness>,
}

impl Driver {
    /// A running controller's.
    pub(crate) fn live(client: Client, freshness: Arc<Freshness>) -> Self {
        Self {
            resolver: None,
            live: Some(LiveCluster { client, freshness }),
        }
    }

    /// Has the sources or the ledger confirmed, if a question asks for that. There is no reply to
    /// wait for: the request loop sees the confirmation.
    pub(crate) fn demand_freshness(&self, questions: &BTreeSet<Question>) {
        let Some(live) = &self.live else {
            return;
        };
        if questions.contains(&Question::Current) {
            live.freshness.demand();
        }
        if questions.contains(&Question::Ledger) {
            live.freshness.demand_ledger();
        }
    }

    /// Gives an answer or an error for every question but those of freshness, which it demands.
    pub(crate) fn answer(
        &mut self,
        policy: &Policy,
        questions: BTreeSet<Question>,
    ) -> impl Future<Output = Answers> + use<> {
        self.demand_freshness(&questions);
        let mut lookups = Vec::new();
        let mut node_names = Vec::new();
        let mut csr_names = Vec::new();
        let mut token_ids = Vec::new();
        let mut addresses = BTreeSet::new();
        for question in questions {
            match question {
                Question::Dns(lookup) => lookups.push(lookup),
                Question::Node(name) => node_names.push(name),
                Question::Challenge(name) => csr_names.push(name),
                Question::Token(id) => token_ids.push(id),
                // A controller has its `Caller` for these.
                Question::Call(_) if self.live.is_some() => {}
                Question::Call(call) => _ = addresses.insert(call.address),
                Question::Source(_) | Question::Current | Question::Ledger => {}
            }
        }
        let resolver = self.resolver_for(policy);
        let client = self.live.as_ref().map(|live| live.client.clone());
        async move {
            let (dns, nodes, challenges, tokens, calls) = tokio::join!(
                resolver.answer(lookups),
                read_nodes(client.as_ref(), node_names),
                read_csrs(client.as_ref(), csr_names),
                read_tokens(client.as_ref(), token_ids),
                call_each(addresses),
            );
            Answers {
                dns,
                nodes,
                challenges,
                tokens,
                calls,
            }
        }
    }

    fn resolver_for(&mut self, policy: &Policy) -> Resolver {
        match &self.resolver {
            Some(resolver) if *resolver.settings() == policy.dns => resolver.clone(),
            _ => self.resolver.insert(Resolver::new(&policy.dns)).clone(),
        }
    }
}

async fn read_nodes(
    client: Option<&Client>,
    names: Vec<HostName>,
) -> HashMap<HostName, Result<Option<Node>, String>> {
    let Some(client) = client else {
        return HashMap::new();
    };
    let read = |name: HostName| async move {
        let answer = cluster::node(client, &name).await;
        (name, answer.map_err(|error| error.message))
    };
    let calls = futures::stream::iter(names).map(read);
    calls.buffer_unordered(NODE_CALLS).collect().await
}

async fn read_csrs(
    client: Option<&Client>,
    names: Vec<String>,
) -> HashMap<String, Result<Option<Decided>, String>> {
    let read = |name: String| async move {
        let answer = match client {
            Some(client) => cluster::decided(client, &name).await,
            // A command has read every challenge beforehand, so there is no other.
            None => Ok(None),
        };
        (name, answer.map_err(|error| error.message))
    };
    let answers = join_all(names.into_iter().map(read)).await;
    answers.into_iter().collect()
}

async fn read_tokens(
    client: Option<&Client>,
    ids: Vec<String>,
) -> HashMap<String, Result<bool, String>> {
    let mut answers = HashMap::new();
    for id in ids {
        let answer = match client {
            Some(client) => cluster::token_signs(client, &id).await,
            // A command takes the token to exist.
            None => Ok(true),
        };
        answers.insert(id, answer.map_err(|error| error.message));
    }
    answers
}

async fn call_each(addresses: BTreeSet<SocketAddr>) -> Replies {
    let call = |address| async move {
        let called_at = Timestamp::now();
        let line = hear(address).await;
        (address, Reply { line, called_at })
    };
    let calls = futures::stream::iter(addresses).map(call);
    calls.buffer_unordered(CONCURRENT_CALLS).collect().await
}

/// Decides each request by itself, for a command. The questions that `answers` leaves open are
/// asked together, and each only once.
pub(crate) async fn decide_all(
    requests: &[&Request],
    facts: Facts<'_>,
    mut answers: Answers,
) -> Vec<Decision> {
    let mut driver = Driver::default();
    loop {
        let mut decisions = Vec::new();
        let mut questions = BTreeSet::new();
        for request in requests {
            let judgement = judge(request, facts, &answers);
            decisions.push(judgement.decision);
            questions.extend(judgement.questions);
        }
        if questions.is_empty() {
            return decisions;
        }
        answers.extend(driver.answer(&facts.inventory.policy, questions).await);
    }
}
