//! What `decide` says, in process: no API server, file or clock.

mod addresses;
mod advice;
mod client;
pub(crate) mod der;
mod doubts;
mod encoding;
mod invariants;
mod keys;
pub(crate) mod laws;
mod merging;
mod names;
mod nodes;
mod outages;
mod secrets;
mod shape;
pub(crate) mod world;
