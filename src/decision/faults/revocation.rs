//! Faults that the ledger shows.

use jiff::Timestamp;

use crate::fleet::Health;
use crate::ledger::{Unreadable, Withdrawal};
use crate::text::{Quoted, printable};

faults! {
    // The context is the node name whose record shows it.
    LedgerFault in node: &str;
    Barred(at: Timestamp) => CertificateRevoked, format!("node {} was revoked at {at}", Quoted(node)),
        format!(". To use its machine again, reinstall it, run `csr-warden revoke {0} --rejoin` and join it; if that \
                 was a mistake, run `csr-warden revoke {0} --undo`", printable(node));
    Revoked(at: Timestamp) => CertificateRevoked,
        format!("node {} was revoked at {at}, and asks with a certificate that is not from its rejoin", Quoted(node)),
        format!(". Find the host that holds it; if that is the right one, run `csr-warden revoke {} --rejoin` and join \
                 it again", printable(node));
    Superseded(at: Timestamp) => CertificateRevoked,
        format!("node {} asks with a certificate that its machine's bootstrap at {at} superseded", Quoted(node)),
        format!(". If this is the old host, run `csr-warden revoke {0} --superseded`; if it is the right one, run \
                 `kubectl delete nodeidentity {0}`", printable(node));
    Replaced(recorded: &'a str, listed: &'a str) => CertificateRevoked,
        format!("node {} asks with the certificate of a machine with providerID {}, but the name is now that of one \
                 with {}", Quoted(node), Quoted(recorded), Quoted(listed)),
        format!(". If this is the old host, run `csr-warden revoke {0} --rejoin` before its successor joins; if only \
                 the inventory was corrected, run `kubectl delete nodeidentity {0}`", printable(node));
    MayBeReplaced(recorded: &'a str) => NodeExists,
        format!("node {} joined while its name was that of a machine with providerID {}, and its Node has no \
                 providerID to show which machine it is", Quoted(node), Quoted(recorded)),
        format!(". If it is the new machine and gets none, run `kubectl delete nodeidentity {0}`; if it is the old \
                 one, run `csr-warden revoke {0}`", printable(node));
    RejoinNotAllowed(at: Timestamp) => CertificateRevoked,
        format!("node {} was revoked at {at}, so its machine may not bootstrap", Quoted(node)),
        format!(". If it has been reinstalled, run `csr-warden revoke {} --rejoin`; if not, the revoked host holds a \
                 bootstrap token", printable(node));
    RejoinUsed(at: Timestamp) => CertificateRevoked,
        format!("node {} was revoked, and its machine has used its one rejoin, at {at}", Quoted(node)),
        format!(". If it has been reinstalled again, run `csr-warden revoke {} --rejoin`; if not, someone else holds a \
                 bootstrap token", printable(node));
    EarlyRequest(at: Timestamp) => CertificateRevoked,
        format!("this request was made before node {} was allowed to rejoin, at {at}", Quoted(node)),
        ". Restart the kubelet if it sends no new one";
    RevokedKey(at: Timestamp) => CertificateRevoked,
        format!("this request is for a key that node {} had before it was revoked at {at}", Quoted(node)),
        ". Empty the kubelet's certificate folder, and join again";
    Full => LedgerFull, format!("the ledger has no room for another certificate of node {}", Quoted(node)),
        format!(". It has asked for far more than a kubelet needs: find out why, then run `csr-warden revoke {} \
                 --rejoin` and join it again, or wait until some expire", printable(node));
    Unreadable(cause: &'a Unreadable) => SourceUnavailable,
        format!("NodeIdentity {} cannot be read: {cause}", Quoted(node)),
        format!(". Mend it with `kubectl edit nodeidentity {}`, or delete it: a revocation is then put back",
                printable(node));
    Unconfirmed(health: &'a Health) => SourceUnavailable,
        format!("the ledger has not said whether node {} is revoked{}", Quoted(node), match health {
            Health::Failing { error, .. } => format!(": {error}"),
            _ => String::new(),
        }), ". It is asked again";
}

impl LedgerFault<'_> {
    pub(in crate::decision) fn of(withdrawal: Withdrawal) -> Self {
        match withdrawal {
            Withdrawal::Barred(at) => Self::Barred(at),
            Withdrawal::Revoked(at) => Self::Revoked(at),
            Withdrawal::Superseded(at) => Self::Superseded(at),
            Withdrawal::RejoinNotAllowed(at) => Self::RejoinNotAllowed(at),
            Withdrawal::RejoinUsed(at) => Self::RejoinUsed(at),
            Withdrawal::EarlyRequest(at) => Self::EarlyRequest(at),
            Withdrawal::RevokedKey(at) => Self::RevokedKey(at),
        }
    }
}
