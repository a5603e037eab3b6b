use std::fmt;

use serde::Serialize;

/// What to do with a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Verdict {
    Approve,
    Deny,
    /// Leave it pending, and look again when anything changes.
    Wait,
    /// Write nothing.
    Ignore,
}

impl Verdict {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Approve => "Approve",
            Self::Deny => "Deny",
            Self::Wait => "Wait",
            Self::Ignore => "Ignore",
        }
    }
}

/// How a reason becomes a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    NotOurs,
    /// No new evidence can change it, so it is denied at once.
    Final,
    /// Evidence may still come: it waits for `grace`, and is then denied.
    Late,
    /// It waits for as long as it takes.
    Held,
    Sound,
}

macro_rules! reasons {
    ($($name:ident, $class:ident, $check:literal;)*) => {
        /// Why a request got its verdict. Of several, the earliest here is the one reported.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        pub enum Reason {
            $($name,)*
        }

        impl Reason {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            /// The condition's reason, the metric label and the heading in the docs.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }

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
    BootstrapNotAllowed, Late, "the requester may bootstrap this machine";
    MachineDeleting, Late, "the machine is not being deleted";
    JoinWindowClosed, Late, "the join window is open";
    NodeExists, Held, "no Node holds the machine's place";
    SourceUnavailable, Held, "the evidence is current";
    DNSUnavailable, Held, "DNS answered";
    MachineVerified, Sound, "nothing speaks against it";
}

macro_rules! grounds {
    ($($name:ident like $nearest:ident;)*) => {
        /// A reason as it is shown. The released [`Reason`] cannot grow, so a later one stands here, and a caller of
        /// the library sees the nearest released one.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Ground {
            Released(Reason),
            $($name,)*
        }

        impl Ground {
            pub fn all() -> impl Iterator<Item = Self> {
                Reason::ALL.iter().copied().map(Self::Released).chain([$(Self::$name),*])
            }

            pub fn as_str(self) -> &'static str {
                match self {
                    Self::Released(reason) => reason.as_str(),
                    $(Self::$name => stringify!($name),)*
                }
            }

            /// The released reason whose class and rank it has.
            pub fn nearest(self) -> Reason {
                match self {
                    Self::Released(reason) => reason,
                    $(Self::$name => Reason::$nearest,)*
                }
            }
        }
    };
}

grounds! {
    CertificateRevoked like RequesterMismatch;
    AttestationRequired like RequesterMismatch;
    AttestationFailed like RequesterMismatch;
    AttestationChallenge like RequesterMismatch;
    MachineKeyMismatch like BootstrapNotAllowed;
    LedgerFull like NodeExists;
}

impl Ground {
    /// Of a decision with this reason and these violations.
    pub fn of(reason: Reason, violations: &[super::Violation]) -> Self {
        violations
            .first()
            .map_or(Self::Released(reason), |first| first.ground)
    }
}

impl From<Reason> for Ground {
    fn from(reason: Reason) -> Self {
        Self::Released(reason)
    }
}

impl Serialize for Ground {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.as_str())
    }
}

impl fmt::Display for Ground {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
