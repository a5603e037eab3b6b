//! What a decision asks for when the facts at hand are not enough. `evidence` gets the answers, and
//! the request is judged again.

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, SocketAddr};

use jiff::Timestamp;

use crate::attest::Decided;
use crate::model::{Fingerprint, HostName, Node};
use crate::policy::SourceId;

/// Stands in a message, in the place of an error, while a question is open.
pub(super) const NO_ANSWER_YET: &str = "no answer yet";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    Dns(Lookup),
    /// What does the API server itself say of this Node? A watch that has died in silence looks
    /// current for a while.
    Node(HostName),
    /// Which challenge did the CSR of this name get? A proof claims to answer it.
    Challenge(String),
    /// Does the bootstrap token with this ID still exist?
    Token(String),
    Call(Call),
    /// Does this source still list the machine? The answer is a later [`super::Live`].
    Source(SourceId),
    /// Is every source and watch still current? The answer is a later [`super::Live::confirmed_at`].
    Current,
    /// Is the ledger still current? The answer is a later [`super::Ledger`].
    Ledger,
}

impl Question {
    /// Whether its answer comes as newer facts, and not from a call made for this request.
    pub fn is_of_freshness(&self) -> bool {
        matches!(self, Self::Source(_) | Self::Current | Self::Ledger)
    }

    pub fn call(&self) -> Option<&Call> {
        match self {
            Self::Call(call) => Some(call),
            _ => None,
        }
    }

    pub fn source(&self) -> Option<SourceId> {
        match self {
            Self::Source(id) => Some(*id),
            _ => None,
        }
    }

    pub fn into_lookup(self) -> Option<Lookup> {
        match self {
            Self::Dns(lookup) => Some(lookup),
            _ => None,
        }
    }
}

/// The answers so far. An error is one printable line, which the decision only quotes.
#[derive(Debug, Default)]
pub struct Answers {
    pub dns: DnsAnswers,
    /// `None` if there is no such Node.
    pub nodes: HashMap<HostName, Result<Option<Node>, String>>,
    /// `None` if there is no such CSR.
    pub challenges: HashMap<String, Result<Option<Decided>, String>>,
    /// By ID: whether the token is known to exist.
    pub tokens: HashMap<String, Result<bool, String>>,
    pub calls: Replies,
}

impl Answers {
    pub fn extend(&mut self, more: Self) {
        self.dns.extend(more.dns);
        self.nodes.extend(more.nodes);
        self.challenges.extend(more.challenges);
        self.tokens.extend(more.tokens);
        self.calls.extend(more.calls);
    }

    /// Whether the API server failed to answer a question.
    pub fn has_api_error(&self) -> bool {
        self.nodes.values().any(Result::is_err)
            || self.challenges.values().any(Result::is_err)
            || self.tokens.values().any(Result::is_err)
    }

    /// The API server's answers are good for one verdict only.
    pub fn drop_api_answers(&mut self) {
        self.nodes = HashMap::new();
        self.challenges = HashMap::new();
        self.tokens = HashMap::new();
    }
}

/// One question for DNS: the A or the AAAA records of a name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lookup {
    pub name: HostName,
    pub ipv6: bool,
}

/// A name that does not exist has an empty answer, not an error.
pub type DnsAnswers = HashMap<Lookup, Result<Vec<IpAddr>, String>>;

/// What does the machine say at this address?
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call {
    pub machine: String,
    pub address: SocketAddr,
    /// The hash of the line that would prove the request.
    pub awaited_line: Fingerprint,
}

#[derive(Clone, Debug)]
pub struct Reply {
    /// The hash of what it said, so that none of that can be quoted.
    pub line: Result<Fingerprint, String>,
    pub called_at: Timestamp,
}

/// The last reply from each address.
pub type Replies = BTreeMap<SocketAddr, Reply>;
