//! The one driver that answers the decision's questions, for the controller and the commands alike.

mod dns;
mod freshness;
mod handshake;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use dns::Resolver;
pub(crate) use freshness::{Freshness, PAUSE, PULSE};
use futures::StreamExt;
use futures::future::join_all;
pub(crate) use handshake::{Finding, Prober, Served};
use kube::Client;
use tokio::time::Instant;

use crate::attest::Decided;
use crate::cluster;
use crate::decision::{Answers, Decision, Facts, Question, judge};
use crate::model::{HostName, Node, Request};
use crate::policy::Policy;

/// Nodes asked about at once, for one request.
const NODE_CALLS: usize = 4;

#[derive(Default)]
pub(crate) struct Driver {
    /// Kept for as long as the policy's `dns` stays the same.
    resolver: Option<Resolver>,
    /// `None` for a command, whose facts were just read and raise no question about the cluster.
    live: Option<(Client, Arc<Freshness>)>,
}

impl Driver {
    pub fn live(client: Client, freshness: Arc<Freshness>) -> Self {
        Self {
            resolver: None,
            live: Some((client, freshness)),
        }
    }

    /// An answer or an error for every question but those of freshness.
    pub fn answer(
        &mut self,
        policy: &Policy,
        questions: BTreeSet<Question>,
    ) -> impl Future<Output = Answers> + use<> {
        let resolver = self
            .resolver
            .take()
            .filter(|resolver| *resolver.settings() == policy.dns);
        let resolver = self
            .resolver
            .insert(resolver.unwrap_or_else(|| Resolver::new(&policy.dns)))
            .clone();
        let (mut lookups, mut nodes, mut challenges) = (Vec::new(), Vec::new(), Vec::new());
        for question in questions {
            match (question, &self.live) {
                (Question::Dns(lookup), _) => lookups.push(lookup),
                (Question::Node(name), Some((client, _))) => nodes.push(node(client.clone(), name)),
                (Question::Challenge(name), live) => {
                    challenges.push(challenge(live.as_ref().map(|it| it.0.clone()), name))
                }
                (Question::Current, Some((_, freshness))) => freshness.demand(),
                (Question::Ledger, Some((_, freshness))) => {
                    _ = freshness.ledger.send_replace(Instant::now())
                }
                (Question::Node(_) | Question::Current | Question::Ledger, None) => {}
            }
        }
        async move {
            let nodes = futures::stream::iter(nodes)
                .buffer_unordered(NODE_CALLS)
                .collect();
            let (dns, nodes, challenges) =
                tokio::join!(resolver.answer(lookups), nodes, join_all(challenges));
            Answers {
                dns,
                nodes,
                challenges: challenges.into_iter().collect(),
            }
        }
    }
}

async fn node(client: Client, name: HostName) -> (HostName, Result<Option<Node>, String>) {
    let answer = cluster::node(&client, &name).await;
    (name, answer.map_err(|error| error.message))
}

/// A command has read every challenge that there is.
async fn challenge(
    client: Option<Client>,
    name: String,
) -> (String, Result<Option<Decided>, String>) {
    let Some(client) = client else {
        return (name, Ok(None));
    };
    let answer = cluster::decided(&client, &name).await;
    (name, answer.map_err(|error| error.message))
}

/// Decides each request by itself. The questions that `answers` leaves are asked together, and each only once.
pub(crate) async fn decide_all(
    requests: &[&Request],
    facts: Facts<'_>,
    mut answers: Answers,
) -> Vec<Decision> {
    let mut driver = Driver::default();
    loop {
        let judged = requests
            .iter()
            .map(|request| judge(request, facts, &answers));
        let (decisions, questions): (Vec<_>, Vec<_>) =
            judged.map(|one| (one.decision, one.questions)).unzip();
        let questions: BTreeSet<_> = questions.into_iter().flatten().collect();
        if questions.is_empty() {
            return decisions;
        }
        answers.extend(driver.answer(&facts.inventory.policy, questions).await);
    }
}
