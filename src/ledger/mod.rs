//! Every kubelet certificate that was issued, whose it is, and whether it still counts.
//!
//! A *line* is a bootstrap's certificate and all that were asked for with it, or with one of its renewals.
//! Revoking and superseding take whole lines.

mod arrivals;
mod cache;
mod certificate;
mod figures;
mod identity;
mod joined_around;
mod lineage;
mod retention;
mod retirement;
mod revocation;
mod revocation_set;
mod room;
mod survey;
mod unknown_fields;
mod withdrawal;

pub use cache::{LedgerCache, Loss, Stored};
pub use certificate::{Certificate, Issued, Proven, State};
pub use figures::Figures;
pub use identity::{Identity, NodeIdentity, Unreadable};
pub use joined_around::{ACCEPTED, JoinedAround};
pub use retirement::Surroundings;
pub use revocation::{Order, Revocation};
pub use revocation_set::{RevocationSet, Scope};
pub use room::Unsigned;
pub use survey::Survey;
pub use unknown_fields::rewrite;
pub use withdrawal::Withdrawal;

#[cfg(test)]
mod tests;
