//! What a decision asks for when the facts at hand are not enough. `evidence` answers, and it is asked again.

use std::collections::HashMap;
use std::net::IpAddr;

use jiff::Timestamp;

use super::Bootstraps;
use crate::attest::Decided;
use crate::model::{HostName, Node, NodeRef};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    Dns(Lookup),
    /// What the API server itself says of a Node. A watch that has died in silence looks current for a while.
    Node(HostName),
    /// What became of the CSR of this name, which a proof says it answers.
    Challenge(String),
    /// Is every source and watch still current? The answer comes as a later [`Live::as_of`].
    Current,
    /// Is the ledger? The answer comes as a later [`super::Ledger`].
    Ledger,
}

impl Question {
    /// Its answer comes in its own time, and takes no call of the request's.
    pub fn is_of_freshness(&self) -> bool {
        matches!(self, Self::Current | Self::Ledger)
    }

    pub fn into_lookup(self) -> Option<Lookup> {
        if let Self::Dns(lookup) = self {
            Some(lookup)
        } else {
            None
        }
    }
}

/// What a running controller knows besides. Without it the facts are taken as just read, and the request as the
/// only one.
#[derive(Clone, Copy)]
pub struct Live<'a> {
    /// Every source and watch has answered, or been confirmed, since then and since the request was first seen.
    pub as_of: Option<Timestamp>,
    /// `None` while the watch on CSRs may have missed some.
    pub bootstraps: Option<&'a Bootstraps>,
    pub waited_on: Option<&'a NodeRef>,
}

/// The answers so far.
#[derive(Debug, Default)]
pub struct Answers {
    pub dns: DnsAnswers,
    pub nodes: HashMap<HostName, Result<Option<Node>, String>>,
    pub challenges: HashMap<String, Result<Option<Decided>, String>>,
}

impl Answers {
    pub fn extend(&mut self, more: Self) {
        self.dns.extend(more.dns);
        self.nodes.extend(more.nodes);
        self.challenges.extend(more.challenges);
    }

    /// What the API server said is good for one verdict. Says whether it had failed to say something.
    pub fn forget_cluster(&mut self) -> bool {
        let (nodes, challenges) = (
            std::mem::take(&mut self.nodes),
            std::mem::take(&mut self.challenges),
        );
        nodes.values().any(Result::is_err) || challenges.values().any(Result::is_err)
    }
}

/// One question for DNS: the A or the AAAA records of a name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lookup {
    pub name: HostName,
    pub ipv6: bool,
}

/// No such name is an empty answer, not an error.
pub type DnsAnswers = HashMap<Lookup, Result<Vec<IpAddr>, String>>;
