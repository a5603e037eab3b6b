//! What the CSR watch has shown of each node's serving certificate. Every replica keeps it, and
//! keeps it after the cleaner has deleted the CSRs.

use std::collections::HashMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::model::{Csr, NODE_PREFIX, Node, Outcome};
use crate::policy::Signer;

/// A kubelet with no certificate asks as soon as it has an address, and again within 32 s of a
/// denial. One that is Ready and silent for this long has a certificate already, or will never ask
/// for one.
pub(super) const SILENCE: Duration = Duration::from_secs(120);
/// How long a kubelet waits on one request before it sends another.
const PATIENCE: SignedDuration = SignedDuration::from_mins(15);

/// A node's request for a serving certificate. Times are the API server's, in whole seconds.
pub(in crate::controller) struct ServingCsr {
    pub node: String,
    at: Timestamp,
    issued: bool,
}

impl ServingCsr {
    pub(in crate::controller) fn of(csr: &Csr) -> Option<Self> {
        let node = csr.request.username.strip_prefix(NODE_PREFIX)?;
        let approved_at = match csr.outcome {
            Outcome::Approved { at, .. } => at,
            _ => None,
        };
        let at = csr.request.created_at.max(approved_at)?;
        let is_serving = Signer::named(&csr.request.signer_name) == Some(Signer::Serving);
        is_serving.then(|| Self {
            node: node.into(),
            at,
            issued: csr.issued,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Progress {
    Issued,
    /// It has asked and has no certificate yet, or is in no state to ask.
    Expected,
    Silent,
}

#[derive(Default)]
struct History {
    asked: Option<Timestamp>,
    issued: Option<Timestamp>,
    /// The Node that had the name when the certificate was seen.
    issued_to: Option<String>,
}

#[derive(Default)]
pub(super) struct Certificates {
    by_node: HashMap<String, History>,
    /// The CSR watch is whole, so silence means something.
    pub current: bool,
}

impl Certificates {
    pub(super) fn note(&mut self, request: ServingCsr, node: Option<&Node>) {
        let history = self.by_node.entry(request.node).or_default();
        if !request.issued {
            history.asked = history.asked.max(Some(request.at));
        } else if history.issued <= Some(request.at) {
            history.issued = Some(request.at);
            history.issued_to = node.map(|node| node.meta.uid.clone());
        }
    }

    pub(super) fn progress(&self, node: &Node) -> Progress {
        let never = History::default();
        let History {
            asked,
            issued,
            issued_to,
        } = self.by_node.get(&node.meta.name).unwrap_or(&never);
        let created = node.meta.creation_timestamp.unwrap_or_default();
        // Within the second of its creation, the certificate may be its predecessor's.
        let is_for_this_node = issued_to.as_ref().is_none_or(|uid| *uid == node.meta.uid);
        if issued.is_some_and(|at| at > created || (at == created && is_for_this_node)) {
            return Progress::Issued;
        }
        let is_asking =
            asked > issued && asked.is_some_and(|at| created.duration_since(at) < PATIENCE);
        let could_ask =
            node.not_ready_since.is_none() && node.addresses.iter().any(|a| a.kind.ends_with("IP"));
        if self.current && could_ask && !is_asking {
            Progress::Silent
        } else {
            Progress::Expected
        }
    }

    /// Keeps what a Node waits on, and what one that is about to appear may.
    pub(super) fn prune(&mut self, now: Timestamp, is_joining: impl Fn(&str) -> bool) {
        let is_recent = |at: Timestamp| now.duration_since(at) < PATIENCE;
        self.by_node.retain(|name, seen| {
            is_joining(name) || seen.asked.max(seen.issued).is_some_and(is_recent)
        });
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::super::tracked::Tracked;
    use super::*;
    use crate::model::NodeAddress;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn node(uid: &str, created: i64) -> Node {
        let address = NodeAddress {
            kind: "InternalIP".into(),
            address: "192.0.2.1".into(),
        };
        let mut node = Node {
            addresses: vec![address],
            ..Node::default()
        };
        (node.meta.name, node.meta.uid) = ("ant".into(), uid.into());
        node.meta.creation_timestamp = Some(at(created));
        node
    }

    fn having_seen(second: i64, issued: bool) -> Certificates {
        let mut seen = Certificates {
            current: true,
            ..Certificates::default()
        };
        for issued in [false, issued] {
            seen.note(
                ServingCsr {
                    node: "ant".into(),
                    at: at(second),
                    issued,
                },
                Some(&node("first", 0)),
            );
        }
        seen
    }

    #[test]
    fn a_certificate_counts_only_for_the_node_it_was_issued_to() {
        let seen = having_seen(100, true);
        assert_eq!(seen.progress(&node("first", 100)), Progress::Issued);
        assert_eq!(seen.progress(&node("second", 100)), Progress::Silent);
        assert_eq!(seen.progress(&node("second", 101)), Progress::Silent);
    }

    #[test]
    fn silence_counts_only_from_a_kubelet_that_could_ask_and_would_be_heard() {
        let ant = node("first", 100);
        assert_eq!(having_seen(100, false).progress(&ant), Progress::Expected);
        assert_eq!(
            having_seen(100, false).progress(&node("second", 2000)),
            Progress::Silent
        );
        let seen = having_seen(0, true);
        assert_eq!(
            seen.progress(&Node {
                addresses: Vec::new(),
                ..ant.clone()
            }),
            Progress::Expected
        );
        assert_eq!(
            seen.progress(&Node {
                not_ready_since: Some(at(100)),
                ..ant.clone()
            }),
            Progress::Expected
        );
        assert_eq!(
            Certificates {
                current: false,
                ..seen
            }
            .progress(&ant),
            Progress::Expected
        );
    }

    #[test]
    fn a_request_restarts_the_silence() {
        let (mut known, start) = (Tracked::new(&node("first", 0), true), Instant::now());
        let later = start + SILENCE / 2;
        assert_eq!(
            known.silence_ends(Progress::Silent, start),
            Some(start + SILENCE)
        );
        assert_eq!(
            known.silence_ends(Progress::Silent, later),
            Some(start + SILENCE)
        );
        assert_eq!(known.silence_ends(Progress::Expected, later), None);
        assert_eq!(
            known.silence_ends(Progress::Silent, later),
            Some(later + SILENCE)
        );
    }

    #[test]
    fn an_old_certificate_is_remembered_for_as_long_as_its_node_waits() {
        let mut seen = having_seen(100, true);
        seen.prune(at(100_000), |_| true);
        assert_eq!(seen.progress(&node("first", 0)), Progress::Issued);
        seen.prune(at(100_000), |_| false);
        assert!(seen.by_node.is_empty());
    }
}
