//! What can be wrong with a request, as data, and the sentence for each. The checks hold no prose.

/// Declares an enum of faults. After `Name in context: Type;`, each row reads:
///
/// ```text
/// Fault(value: Type) => Reason, what is wrong, advice;
/// ```
///
/// The advice continues the sentence, so it starts with its own punctuation. Both texts may use the
/// values and the context.
macro_rules! faults {
    ($name:ident in $context:tt: $type:ty;
     $($(#[$doc:meta])* $fault:ident $(($($value:ident: $kind:ty),*))?
       => $reason:ident, $problem:expr, $advice:expr;)*) => {
        pub(in crate::decision) enum $name<'a> {
            $($(#[$doc])* $fault $(($($kind),*))?,)*
        }

        impl super::Fault<$type> for $name<'_> {
            fn reason(&self) -> crate::decision::Reason {
                match self {
                    $(Self::$fault { .. } => crate::decision::Reason::$reason,)*
                }
            }

            fn explain(&self, $context: $type) -> (String, String) {
                match *self {
                    $(Self::$fault $(($($value),*))? => ($problem.into(), $advice.into()),)*
                }
            }
        }
    };
}

mod attestation;
mod client;
mod dns;
mod identity;
mod outage;
mod phrases;
mod request;
mod revocation;
mod serving;

pub(super) use attestation::{CallFault, ProofFault};
pub(super) use client::ClientFault;
pub(super) use dns::DnsFault;
pub(super) use identity::IdentityFault;
pub(super) use outage::Outage;
pub(super) use request::{RequestFault, Reservation};
pub(super) use revocation::LedgerFault;
pub(super) use serving::{AddressFault, NameFault};

use super::Reason;

/// An enum of faults, which are explained in a context `C`.
pub(super) trait Fault<C> {
    fn reason(&self) -> Reason;
    /// What is wrong, and the advice.
    fn explain(&self, context: C) -> (String, String);
}
