//! What can be wrong with a request, as data, and the sentence for each. The checks hold no prose.

/// Declares an enum of faults. A row has a fault's values, its reason, what is wrong, and advice that continues
/// the sentence with its own punctuation. The sentences may use the values and the context.
macro_rules! faults {
    ($name:ident in $context:tt: $type:ty;
     $($(#[$doc:meta])* $fault:ident $(($($value:ident: $kind:ty),*))? => $reason:ident, $problem:expr, $advice:expr;)*) => {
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
mod request;
mod revocation;
mod serving;

pub(super) use attestation::ProofFault;
pub(super) use client::ClientFault;
pub(super) use dns::DnsFault;
pub(super) use identity::IdentityFault;
pub(super) use outage::Outage;
pub(super) use request::{RequestFault, Reservation};
pub(super) use revocation::LedgerFault;
pub(super) use serving::{AddressFault, NameFault};

use super::Reason;
use crate::model::{Machine, first_label};

/// An enum of faults, which are explained in a context `C`.
pub(super) trait Fault<C> {
    fn reason(&self) -> Reason;
    /// What is wrong, and the advice.
    fn explain(&self, context: C) -> (String, String);
}

/// A template that gives `machine` this name, and other machines one like it.
fn template_for(name: &str, machine: &Machine) -> Option<String> {
    // A request can ask this for each of its SANs, and a machine is named after its first values.
    const TRIED: usize = 16;
    let mut values = vec![(
        "{name}",
        machine.name.trim_end_matches('.').to_ascii_lowercase(),
    )];
    values.extend(
        machine
            .hostnames
            .iter()
            .take(TRIED)
            .map(|hostname| ("{hostname}", hostname.to_string())),
    );
    values.extend(
        machine
            .own_names()
            .take(TRIED)
            .filter_map(|own| Some(("{short}", first_label(own.as_str())?.into()))),
    );
    values.extend(
        machine
            .infra_name
            .as_ref()
            .map(|infra| ("{infraName}", infra.to_ascii_lowercase())),
    );
    for address in machine
        .addresses
        .iter()
        .filter(|address| address.is_ipv4())
        .take(TRIED)
    {
        values.extend([
            ("{ip}", address.to_string()),
            ("{ip-dashed}", address.to_string().replace('.', "-")),
        ]);
    }
    values.extend(machine.id().map(|id| ("{id}", id.to_ascii_lowercase())));
    let around = |(placeholder, value): &(&str, String)| {
        let (before, after) = name
            .split_once(value.as_str())
            .filter(|_| !value.is_empty())?;
        let whole = (before.is_empty() || before.ends_with(['.', '-']))
            && (after.is_empty() || after.starts_with('.'));
        whole.then(|| {
            (
                before.len() + after.len(),
                format!("{before}{placeholder}{after}"),
            )
        })
    };
    values
        .iter()
        .filter_map(around)
        .min_by_key(|(literal, _)| *literal)
        .map(|(_, template)| template)
}
