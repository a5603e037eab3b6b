//! Who a message is for. Every node and every token can read what is written on a CSR, so a denial
//! there must not tell them which machines they could claim.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Audience {
    /// Reads Events, the log and `check`.
    Operator,
    /// Gets the reason, the fix and its own values, and nothing of any other machine.
    Requester,
}
