use std::fmt;
use std::time::Duration;

use crate::text::{Quoted, printable};

/// Why a Node is given nothing for now or, for `AwaitingCertificate`, why it only keeps the join
/// taint.
#[derive(Clone, Debug, PartialEq, Eq, strum::IntoStaticStr)]
pub enum Hold {
    UnknownMachine,
    NoMatchingRule {
        machine: String,
    },
    /// Only a `nodes` source lists the Node, and an inventory may be about to.
    AwaitingInventory {
        left: Duration,
    },
    AmbiguousMachine {
        machines: [String; 2],
    },
    MachineDeleting {
        machine: String,
    },
    /// The machine is up under another of its names.
    NodeExists {
        machine: String,
        node: String,
    },
    #[strum(serialize = "ProviderIDMismatch")]
    ProviderIdMismatch {
        machine: String,
        expected: String,
        actual: String,
    },
    SourceUnavailable {
        source: String,
    },
    /// A `nodes` source has not caught up with the Node's labels.
    #[strum(serialize = "SourceUnavailable")]
    SourceBehind {
        source: String,
    },
    UntrustedSelector {
        source: String,
        label: String,
    },
    UnknownRecord {
        version: String,
    },
    AwaitingCertificate,
}

impl Hold {
    /// The reason of its Event.
    pub fn reason(&self) -> &'static str {
        self.into()
    }

    /// Whether it ends by itself within seconds, and so is not worth reporting.
    pub fn is_brief(&self) -> bool {
        matches!(
            self,
            Self::SourceBehind { .. } | Self::AwaitingInventory { .. }
        )
    }

    /// Whether a source's next answer could end it.
    pub fn wants_refresh(&self) -> bool {
        matches!(
            self,
            Self::UnknownMachine
                | Self::MachineDeleting { .. }
                | Self::NoMatchingRule { .. }
                | Self::AwaitingInventory { .. }
                | Self::SourceUnavailable { .. }
                | Self::ProviderIdMismatch { .. }
        )
    }

    /// Whether it is a fault even on a Node that is in service. Many sound Nodes have no machine.
    pub fn is_fault(&self) -> bool {
        matches!(
            self,
            Self::AmbiguousMachine { .. }
                | Self::NodeExists { .. }
                | Self::ProviderIdMismatch { .. }
                | Self::UntrustedSelector { .. }
                | Self::UnknownRecord { .. }
        )
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoMatchingRule { machine } => write!(
                f,
                "machine {} fits no rule; add a rule that matches it",
                Quoted(machine)
            ),
            Self::AwaitingInventory { .. } => {
                f.write_str("an inventory may be about to list this new Node")
            }
            Self::UnknownMachine => f.write_str(
                "no machine has this node name; add the machine to a source, or mend \
                 its rule's nodeNames, where {nodeRef} does not count",
            ),
            Self::AmbiguousMachine {
                machines: [first, second],
            } if first == second => write!(
                f,
                "machine {} is in doubt, as its name or its providerID stands twice; \
                 remove the copy",
                Quoted(first)
            ),
            Self::AmbiguousMachine {
                machines: [first, second],
            } => write!(
                f,
                "this node name fits both machine {} and machine {}; remove the name from one",
                Quoted(first),
                Quoted(second)
            ),
            Self::MachineDeleting { machine } => write!(
                f,
                "machine {} is being deleted, and a new Node gets nothing from it; wait for the \
                 source to list its successor, or delete the Node",
                Quoted(machine)
            ),
            Self::NodeExists { machine, node } => write!(
                f,
                "machine {} is already up as Node {}, and has one name at a time; if that Node is \
                 gone, run `kubectl delete node {}`, and if these are two hosts, list \
                 each as a machine",
                Quoted(machine),
                Quoted(node),
                printable(node)
            ),
            Self::ProviderIdMismatch {
                machine,
                expected,
                actual,
            } => write!(
                f,
                "the Node has providerID {}, but machine {} has {}; mend the inventory, or \
                 delete the Node",
                Quoted(actual),
                Quoted(machine),
                Quoted(expected)
            ),
            Self::SourceUnavailable { source } => {
                write!(
                    f,
                    "the Node's machine and rule depend on source {source}, which has \
                     no recent answer"
                )
            }
            Self::SourceBehind { source } => {
                write!(f, "source {source} has not seen the Node's labels yet")
            }
            Self::UntrustedSelector { source, label } => write!(
                f,
                "source {source} selects by label {label}, which any kubelet can give itself; \
                 select by one under node-restriction.kubernetes.io"
            ),
            Self::UnknownRecord { version } => write!(
                f,
                "the Node's ownership record has version {}, which this release cannot read; \
                 upgrade csr-warden",
                Quoted(version)
            ),
            Self::AwaitingCertificate => {
                f.write_str("the join taint stays until a serving certificate is issued")
            }
        }
    }
}
