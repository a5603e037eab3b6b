//! The Nodes that were deleted lately. A requester can keep its bootstrap from being judged with a
//! flood of others, and that must not hide that a Node was in its way.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use crate::fleet::{Fleet, Purpose, Resolution};
use crate::model::{HostName, NodeRef};

/// A watch that is further behind than this is found dead.
const WATCH_LAG: Duration = Duration::from_secs(30);
/// No bootstrap lives longer.
const KEPT: Duration = Duration::from_secs(61 * 60);

/// By the Node's name.
#[derive(Default)]
pub(super) struct Departures(HashMap<String, Departure>);

struct Departure {
    uid: String,
    /// When the watch showed it.
    at: Timestamp,
}

impl Departures {
    pub(super) fn record(&mut self, name: String, uid: String, now: Timestamp) {
        self.0
            .retain(|_, departure| departure.at.checked_add(KEPT).is_ok_and(|end| end > now));
        self.0.insert(name, Departure { uid, at: now });
    }

    /// A Node of the applicant's machine that was surely still there after a request was made.
    pub(super) fn since(
        &self,
        created_at: Timestamp,
        applicant: &HostName,
        fleet: &Fleet,
    ) -> Option<NodeRef> {
        let Resolution::One(entry) = fleet.resolve(applicant.as_str(), Purpose::Identity) else {
            return None;
        };
        let surely_later = created_at.checked_add(WATCH_LAG).ok()?;
        for name in entry.possible_node_names() {
            if let Some(departure) = self.0.get(name.as_str())
                && departure.at > surely_later
            {
                return Some(NodeRef {
                    name: name.clone(),
                    uid: departure.uid.clone(),
                });
            }
        }
        None
    }
}
