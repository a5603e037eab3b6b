//! Gets what a decision asks for, for the controller and the commands alike, and knows how old it
//! is. The probe's handshake with a kubelet is here too.

mod caller;
mod dns;
mod driver;
mod freshness;
mod handshake;
mod probe;

pub(crate) use caller::{Called, Caller};
pub(crate) use driver::{Driver, decide_all};
pub(crate) use freshness::{Freshness, PAUSE, PULSE};
pub(crate) use probe::{Finding, Prober, Served};
