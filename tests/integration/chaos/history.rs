//! What was true, asked, broken and decided, and when.

use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use jiff::Timestamp;

/// Seconds on this host's clock, which is the API server's too. It starts on a whole one, so `floor` rounds as a
/// `creationTimestamp` does.
pub(super) type Time = f64;

pub(super) fn time(of: Timestamp) -> Time {
    static START: LazyLock<i64> = LazyLock::new(|| Timestamp::now().as_second());
    (of.as_millisecond() - *START * 1000) as f64 / 1000.0
}

pub(super) fn now() -> Time {
    time(Timestamp::now())
}

/// A slot is a name, which one machine after another has. Each source lists a range of them.
pub(super) const SLOTS: usize = 18;
pub(super) const FILE: Range<usize> = 0..6;
pub(super) const WATCHED: Range<usize> = 6..12;
pub(super) const POLLED: Range<usize> = 12..SLOTS;

pub(super) fn name(slot: usize) -> String {
    format!(
        "{}-{slot}",
        ["file", "watched", "polled"][slot / FILE.len()]
    )
}

pub(super) fn ip(address: u16) -> String {
    format!("10.1.{}.{}", address / 256, address % 256)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Machine {
    pub address: u16,
    pub deleting: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Slot {
    pub machine: Option<Machine>,
    pub node: bool,
}

/// The world between two changes. A change takes time, so one moment overlaps the next.
#[derive(Clone)]
pub(super) struct Moment {
    pub during: Range<Time>,
    pub slots: [Slot; SLOTS],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ask {
    Serving { address: u16 },
    Bootstrap { second_name: bool },
}

/// Its CSR is named by its index.
#[derive(Clone, Copy)]
pub(super) struct Request {
    /// Just before it was created.
    pub at: Time,
    pub slot: usize,
    pub ask: Ask,
}

/// One process of the controller.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Run {
    pub replica: usize,
    pub started: Time,
}

/// A verdict as it left a replica, whether or not the API server took it.
#[derive(Clone)]
pub(super) struct Write {
    pub at: Time,
    pub by: Run,
    pub request: usize,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    Pause,
    Kill,
    Blackhole,
    Skew,
    StallWatched,
    FailWatched,
    StallPolled,
    FailPolled,
}

impl Fault {
    /// The slots of the source that it silences.
    pub(super) fn source(self) -> Option<Range<usize>> {
        match self {
            Self::StallWatched | Self::FailWatched => Some(WATCHED),
            Self::StallPolled | Self::FailPolled => Some(POLLED),
            Self::Pause | Self::Kill | Self::Blackhole | Self::Skew => None,
        }
    }
}

#[derive(Clone)]
pub(super) struct Injected {
    pub fault: Fault,
    /// `None` for a fault of a source, which both replicas have.
    pub victim: Option<Run>,
    /// It held for all of this time.
    pub during: Range<Time>,
}

#[derive(Clone, Default)]
pub(super) struct History {
    pub moments: Vec<Moment>,
    pub requests: Vec<Request>,
    pub writes: Vec<Write>,
    pub faults: Vec<Injected>,
}

pub(super) fn overlap(one: &Range<Time>, other: &Range<Time>) -> bool {
    one.start <= other.end && other.start <= one.end
}

impl History {
    pub(super) fn moments_in(&self, window: &Range<Time>) -> Vec<&Moment> {
        self.moments
            .iter()
            .filter(|moment| overlap(&moment.during, window))
            .collect()
    }

    /// What bears on a request up to `end`: the faults, and its slot and the others that had its address.
    pub(super) fn timeline(&self, index: usize, end: Time) -> String {
        let Request { at, slot, ask } = self.requests[index];
        let window = at - 10.0..end;
        let moments = self.moments_in(&window);
        let has_address = |slot: Slot| {
            slot.machine.is_some_and(|it| {
                ask == Ask::Serving {
                    address: it.address,
                }
            })
        };
        let mut lines = vec![(
            at,
            format!("request {index}: {} asks for {ask:?}", name(slot)),
        )];
        for other in
            (0..SLOTS).filter(|it| *it == slot || moments.iter().any(|m| has_address(m.slots[*it])))
        {
            for same in moments.chunk_by(|one, next| one.slots[other] == next.slots[other]) {
                lines.push((
                    same[0].during.start,
                    format!("{} is {:?}", name(other), same[0].slots[other]),
                ));
            }
        }
        for Injected {
            fault,
            victim,
            during,
        } in self.faults.iter().filter(|it| overlap(&it.during, &window))
        {
            let victim = victim.map_or(String::new(), |run| format!(" replica {}", run.replica));
            lines.push((
                during.start,
                format!("{fault:?}{victim} until {:.3}", during.end),
            ));
        }
        for Write { at, by, reason, .. } in
            self.writes.iter().filter(|write| write.request == index)
        {
            lines.push((*at, format!("replica {} writes {reason}", by.replica)));
        }
        lines.sort_by(|one, other| one.0.total_cmp(&other.0));
        lines
            .iter()
            .map(|(at, what)| format!("\n{at:9.3}  {what}"))
            .collect()
    }
}

#[derive(Clone, Default)]
pub(super) struct Recorder(Arc<Mutex<History>>);

impl Recorder {
    pub(super) fn history(&self) -> MutexGuard<'_, History> {
        self.0.lock().unwrap()
    }

    /// Call it just before the fault is ended.
    pub(super) fn fault(&self, fault: Fault, victim: Option<Run>, began: Time) {
        self.history().faults.push(Injected {
            fault,
            victim,
            during: began..now(),
        });
    }
}
