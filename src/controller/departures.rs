//! The Nodes that were deleted lately. A requester can keep its bootstrap from being judged with a flood of others,
//! and that must not hide that a Node was in its way.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use crate::fleet::{Fleet, Purpose, Resolution};
use crate::model::{HostName, NodeRef};

/// A watch that is further behind than this is found dead.
const WATCH_LAG: Duration = Duration::from_secs(30);
/// No bootstrap lives longer.
const KEPT: Duration = Duration::from_secs(61 * 60);

/// By name: the Node's UID, and when its watch showed it deleted.
#[derive(Default)]
pub(super) struct Departures(HashMap<String, (String, Timestamp)>);

impl Departures {
    pub fn record(&mut self, name: String, uid: String, now: Timestamp) {
        self.0
            .retain(|_, (_, at)| at.checked_add(KEPT).is_ok_and(|end| end > now));
        self.0.insert(name, (uid, now));
    }

    /// A Node of the applicant's machine that was surely still there after a request was made.
    pub fn since(
        &self,
        created_at: Timestamp,
        applicant: &HostName,
        fleet: &Fleet,
    ) -> Option<NodeRef> {
        let Resolution::One(entry) = fleet.resolve(applicant.as_str(), Purpose::Identity) else {
            return None;
        };
        entry.possible_node_names().find_map(|name| {
            let (uid, at) = self.0.get(name.as_str())?;
            (created_at.checked_add(WATCH_LAG).ok()? < *at).then(|| NodeRef {
                name: name.clone(),
                uid: uid.clone(),
            })
        })
    }
}
