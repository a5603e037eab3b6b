//! Judges each verdict against the history.
//!
//! A verdict must have been right at some moment of its window, which ends when it was written. Each source is read
//! in its own time, so each may be taken at another moment. A window starts at the latest of:
//!
//! - the start of the process that wrote it;
//! - the end of a pause of that process, unless the request is older than the pause, when the write may have been
//!   on its way;
//! - the end of `grace` for a late denial, and for any that the process had written before the request was made,
//!   since evidence never gets older;
//! - [`STALEST`] before the request.
//!
//! All but the last follow from the order of events, so a slow machine widens the windows by itself. While a
//! source is out for a whole window, the only right verdict is the approval of another source's live machine.

use std::collections::HashMap;
use std::ops::Range;

use lab::{Value, Verdict};

use super::history::{
    Ask, FILE, Fault, History, Machine, Moment, POLLED, Request, Slot, Time, WATCHED, Write, now,
    time,
};
use super::sources::GRACE;

/// A watch or a list may be silent for 33 s before it counts as failing. Then comes `maxStale`.
const STALEST: Time = 45.0;
/// The least time between two bootstraps of one machine.
const HOLD: Time = 60.0;
const APPROVED: &str = "MachineVerified";

pub(super) fn is_late(reason: &str) -> bool {
    ["UnknownMachine", "AddressNotAllowed", "MachineDeleting"].contains(&reason)
}

fn grace_end(request: Request) -> Time {
    request.at.floor() + GRACE
}

fn is_live(slot: Slot) -> bool {
    slot.machine.is_some_and(|machine| !machine.deleting)
}

/// Whether it waited on a Node. No rule here lets it be approved after that.
fn has_waited(csr: &Value) -> bool {
    csr["metadata"]["annotations"]["csr-warden.io/waited-on"].is_string()
}

pub(super) struct Oracle<'a> {
    history: &'a History,
    /// By the request's index.
    csrs: HashMap<usize, &'a Value>,
    /// The bootstraps that are approved, by index, with the API server's time for it, oldest first.
    identities: Vec<(usize, Time)>,
}

impl<'a> Oracle<'a> {
    pub(super) fn new(history: &'a History, csrs: &'a [Value]) -> Self {
        let index = |csr: &Value| {
            csr["metadata"]["name"]
                .as_str()
                .unwrap()
                .parse::<usize>()
                .unwrap()
        };
        let identity = |csr: &Value| {
            let is_bootstrap = matches!(history.requests[index(csr)].ask, Ask::Bootstrap { .. });
            Verdict::of(csr).filter(|verdict| verdict.approved && is_bootstrap)?;
            let at = csr["status"]["conditions"][0]["lastUpdateTime"]
                .as_str()
                .unwrap();
            Some((index(csr), time(at.parse().unwrap())))
        };
        let mut identities: Vec<_> = csrs.iter().filter_map(identity).collect();
        identities.sort_by(|one, other| one.1.total_cmp(&other.1));
        Self {
            history,
            csrs: csrs.iter().map(|csr| (index(csr), csr)).collect(),
            identities,
        }
    }

    /// Each wrong verdict, with its timeline.
    pub(super) fn wrong(&self) -> Vec<String> {
        let history = self.history;
        let verdicts = history.writes.iter().filter_map(|write| {
            Some(self.objection(write)? + &history.timeline(write.request, write.at))
        });
        let landed = self.csrs.iter().filter_map(|(index, csr)| {
            let Verdict {
                reason, approved, ..
            } = Verdict::of(csr)?;
            let is_checked = |write: &Write| write.request == *index && write.reason == reason;
            let objection = match approved {
                true if has_waited(csr) => "approved after it had waited on a Node",
                _ if approved == (reason == APPROVED) && history.writes.iter().any(is_checked) => {
                    return None;
                }
                _ => "its verdict is none that a replica wrote",
            };
            Some(format!("{objection}{}", history.timeline(*index, now())))
        });
        verdicts
            .chain(self.second_identities())
            .chain(landed)
            .collect()
    }

    /// Each request that is pending with no cause to wait, now that the world is still and the faults are over.
    pub(super) fn overdue(&self) -> Vec<String> {
        let history = self.history;
        let may_wait = |index: &usize| {
            let Request { slot, ask, .. } = history.requests[*index];
            let last = history.moments.last().unwrap().slots[slot];
            let is_held = |(other, at): &(usize, Time)| {
                history.requests[*other].slot == slot && now() < at + HOLD
            };
            matches!(ask, Ask::Bootstrap { .. })
                && is_live(last)
                && (last.node
                    || !has_waited(self.csrs[index]) && self.identities.iter().any(is_held))
        };
        let pending = self
            .csrs
            .iter()
            .filter(|(_, csr)| Verdict::of(csr).is_none())
            .map(|(index, _)| *index);
        let overdue = pending.filter(|index| !may_wait(index));
        overdue
            .map(|index| format!("never decided{}", history.timeline(index, now())))
            .collect()
    }

    fn objection(&self, write: &Write) -> Option<String> {
        let (history, reason) = (self.history, write.reason.as_str());
        let (request, window) = (history.requests[write.request], self.window(write));
        let (moments, is_bootstrap) = (
            history.moments_in(&window),
            matches!(request.ask, Ask::Bootstrap { .. }),
        );
        // What is said of a Node is the API server's own word, asked for this request.
        let mut nodes = history
            .moments_in(&(request.at..write.at))
            .into_iter()
            .map(|m| m.slots[request.slot].node);
        let outages = history
            .faults
            .iter()
            .filter(|it| it.during.start < window.start && window.end < it.during.end);
        let silent = outages.filter_map(|it| it.fault.source()).next();
        let stands_alone = |silent: Range<usize>| {
            reason == APPROVED
                && !silent.contains(&request.slot)
                && moments
                    .iter()
                    .any(|moment| is_live(moment.slots[request.slot]))
        };
        let objection = match reason {
            "RequestExpired"
                if is_bootstrap && nodes.any(|exists| exists) && nodes.any(|exists| !exists) =>
            {
                return None;
            }
            "RequestExpired" => "no Node that it waited on was deleted",
            _ if is_late(reason) && write.at < grace_end(request) => "its grace had not ended",
            _ if !silent.is_none_or(stands_alone) => "a source was silent",
            _ if !was_right(request, reason, &moments) => "it was never so",
            APPROVED if is_bootstrap && nodes.all(|exists| exists) => "the machine had a Node",
            _ => return None,
        };
        Some(format!(
            "{reason} is wrong for the window {window:.3?}: {objection}"
        ))
    }

    fn window(&self, write: &Write) -> Range<Time> {
        let History {
            requests, writes, ..
        } = self.history;
        let request = requests[write.request];
        let pauses = self
            .pauses_before(write)
            .filter(|pause| pause.start < request.at)
            .map(|pause| pause.end);
        let earlier = writes
            .iter()
            .rev()
            .filter(|other| other.by == write.by && other.at < request.at);
        let denials = earlier
            .chain([write])
            .filter(|it| is_late(&it.reason))
            .map(|it| grace_end(requests[it.request]));
        pauses
            .chain(denials)
            .fold(write.by.started.max(request.at - STALEST), Time::max)..write.at
    }

    fn pauses_before(&self, write: &Write) -> impl Iterator<Item = &Range<Time>> {
        let pauses = self
            .history
            .faults
            .iter()
            .filter(|it| it.fault == Fault::Pause && it.victim == Some(write.by));
        pauses
            .map(|pause| &pause.during)
            .filter(|pause| pause.end <= write.at)
    }

    /// Every request has a key of its own, so any two approvals are two identities.
    fn second_identities(&self) -> impl Iterator<Item = String> {
        let History {
            requests, writes, ..
        } = self.history;
        let mut latest = HashMap::new();
        self.identities.iter().filter_map(move |&(index, at)| {
            let (first, _) = latest
                .insert(requests[index].slot, (index, at))
                .filter(|(_, then)| at < then + HOLD)?;
            // Nothing can call back a write that a paused leader had on its way when it lost the Lease.
            let was_on_its_way = |write: &Write| {
                let lost_lease = |pause: &Range<Time>| pause.end - pause.start > 10.0;
                self.pauses_before(write).any(|pause| {
                    requests[index].at < pause.start
                        && lost_lease(pause)
                        && write.at < pause.end + 5.0
                })
            };
            let timelines = [first, index]
                .map(|index| self.history.timeline(index, at + 1.0))
                .join("\n");
            let is_excused = writes
                .iter()
                .filter(|write| write.request == index)
                .any(was_on_its_way);
            (!is_excused).then(|| format!("one machine has two identities{timelines}"))
        })
    }
}

/// Whether the sources, each at one of these moments, give the request this reason.
fn was_right(request: Request, reason: &str, moments: &[&Moment]) -> bool {
    moments.iter().any(
        |moment| match (moment.slots[request.slot].machine, request.ask) {
            (None, _) => reason == "UnknownMachine",
            (Some(Machine { deleting: true, .. }), Ask::Bootstrap { .. }) => {
                reason == "MachineDeleting"
            }
            (Some(_), Ask::Bootstrap { .. }) => reason == APPROVED,
            (Some(machine), Ask::Serving { address }) if machine.address != address => {
                reason == "AddressNotAllowed"
            }
            (Some(machine), Ask::Serving { address }) => {
                // A deleting machine yields to any other, and a live one only to a live one.
                let is_rival = |other: Machine| {
                    other.address == address && (machine.deleting || !other.deleting)
                };
                let could_be = |source: Range<usize>, contested: bool| {
                    let moments = if source.contains(&request.slot) {
                        std::slice::from_ref(moment)
                    } else {
                        moments
                    };
                    let others = || source.clone().filter(|slot| *slot != request.slot);
                    moments.iter().any(|m| {
                        others()
                            .filter_map(|slot| m.slots[slot].machine)
                            .any(is_rival)
                            == contested
                    })
                };
                let mut sources = [FILE, WATCHED, POLLED].into_iter();
                match reason {
                    APPROVED => sources.all(|source| could_be(source, false)),
                    _ => {
                        reason == "AddressNotAllowed"
                            && sources.any(|source| could_be(source, true))
                    }
                }
            }
        },
    )
}
