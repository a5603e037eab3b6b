//! The reasons for a verdict, from the gravest to the mildest.

use serde::Serialize;
use strum::{Display, IntoStaticStr, VariantArray};

/// How a reason becomes a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// The policy does not cover this signer or requester.
    NotOurs,
    /// No new evidence can change it, so it is denied at once.
    Final,
    /// Evidence may still come: it waits for `grace`, and is then denied.
    Late,
    /// It waits for as long as it takes.
    Held,
    /// Nothing is wrong.
    Sound,
}

/// Declares [`Reason`]. A row has its name, its class, and what holds when its check passes.
macro_rules! reasons {
    ($($name:ident, $class:ident, $check:literal;)*) => {
        /// Why a request got its verdict. Of several, the earliest here is the one reported.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        #[derive(Display, IntoStaticStr, VariantArray)]
        pub enum Reason {
            $($name,)*
        }

        impl Reason {
            pub fn class(self) -> Class {
                match self {
                    $(Self::$name => Class::$class,)*
                }
            }

            /// What holds when the check for this reason passes.
            pub fn check(self) -> &'static str {
                match self {
                    $(Self::$name => $check,)*
                }
            }
        }
    };
}

reasons! {
    OtherSigner, NotOurs, "the policy lists this signer";
    ForeignRequester, NotOurs, "the requester may use this signer";
    MalformedRequest, Final, "one well-formed request, correctly signed";
    InvalidSubject, Final, "the subject names one node";
    RequesterMismatch, Final, "the node asks for itself";
    CertificateRevoked, Final, "the credential has not been withdrawn";
    AttestationRequired, Final, "the machine offers a proof";
    AttestationFailed, Final, "the proof is sound and fresh";
    AttestationChallenge, Final, "the TPM has answered its challenge";
    InvalidUsages, Final, "the usages are the signer's";
    ForbiddenExtension, Final, "it does not ask to be a CA";
    InvalidSAN, Final, "the SANs are of the right kinds";
    WeakKey, Final, "the key and signature are strong";
    LifetimeTooLong, Final, "the lifetime is within maxLifetime";
    RequestExpired, Final, "the request is under an hour old";
    ReservedIdentity, Final, "no SAN is reserved";
    NoMatchingRule, Late, "the machine fits a rule";
    UnknownMachine, Late, "a machine has this node name";
    AmbiguousMachine, Late, "only one machine has it";
    DNSNameNotAllowed, Late, "every DNS name is the machine's";
    AddressNotAllowed, Late, "every address is the machine's";
    DNSMismatch, Late, "DNS confirms the addresses";
    RenameNotAllowed, Late, "the node may have this name";
    MachineKeyMismatch, Late, "the proof is by a key of this machine alone";
    BootstrapNotAllowed, Late, "the requester may bootstrap this machine";
    TokenUnknown, Late, "the machine's own token is known";
    MachineDeleting, Late, "the machine is not being deleted";
    JoinWindowClosed, Late, "the join window is open";
    NodeExists, Held, "no Node holds the machine's place";
    MachineUnreachable, Held, "the machine has answered at its address";
    LedgerFull, Held, "the ledger has room for the certificate";
    SourceUnavailable, Held, "the evidence is current";
    DNSUnavailable, Held, "DNS answered";
    MachineVerified, Sound, "nothing speaks against it";
}

impl Reason {
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The condition's reason, the metric label and the heading in the docs.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
