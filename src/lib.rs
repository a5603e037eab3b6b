//! Decides which machines become Kubernetes nodes.
//!
//! `request`, `policy`, `fleet`, `decision` and `join` are pure: no client, clock, file or network. The other
//! modules gather their inputs and act on their results.

#![cfg_attr(
    not(test),
    warn(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::indexing_slicing)
)]

pub mod audit;
pub mod bypass;
pub mod cli;
pub mod cluster;
pub mod controller;
pub mod decision;
pub mod dns;
pub mod document;
pub mod fleet;
pub mod inventory;
pub mod join;
pub mod kubelet;
pub mod limits;
pub mod names;
pub mod objects;
pub mod policy;
pub mod request;
pub mod scaffold;
mod spelling;
pub mod telemetry;
pub mod text;
