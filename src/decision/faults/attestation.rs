//! Faults in a machine's proof of itself.

use std::net::SocketAddr;

use jiff::Timestamp;

use crate::attest::{Challenge, Flaw};
use crate::decision::Subject;
use crate::model::{MachineKey, Method, Network};
use crate::text::{Quoted, list};

faults! {
    ProofFault in subject: &Subject<'_>;
    Missing(methods: &'a [Method]) => AttestationRequired,
        format!("machine {subject} must prove itself by {}, and the request has no such proof",
                list(methods.iter().map(|method| method.as_str()), "or")),
        format!(". If it is that machine, run `csr-warden enroll{}` on it before the kubelet; if not, someone else holds a \
                 bootstrap token", if methods == [Method::Address] { " --method address" } else { "" });
    Flawed(flaw: Flaw) => AttestationFailed, format!("the proof for machine {subject} {flaw}"),
        ". If it is that machine, run `csr-warden enroll` on it again; if not, someone else holds a bootstrap token";
    Spent(at: Timestamp) => AttestationFailed,
        format!("the proof for machine {subject} is older than its last bootstrap or revocation, at {at}"),
        ". If it is that machine, run `csr-warden enroll` on it again; if not, someone else holds a bootstrap token";
    Unlisted(key: MachineKey) => MachineKeyMismatch,
        format!("the proof is by key {key}, which is not among the {} of machine {subject}", key.kind.field()),
        format!(". That key may be an impostor's, so run `csr-warden identify` on the machine itself, and {}",
                subject.how_to_list(key.kind.field()));
    Shared(key: MachineKey, other: &'a str) => MachineKeyMismatch,
        format!("key {key} is listed for machine {subject} and for {} too, so it proves neither",
                subject.case.private(other, "another machine")),
        ". If one was cloned from the other, give it new keys; then list what `csr-warden identify` prints on each";
    Challenged(challenge: &'a Challenge) => AttestationChallenge, challenge.message(), "";
    Unread(error: &'a str) => SourceUnavailable,
        format!("the API server has not shown the challenge that the proof answers: {error}"), ". It is asked again";
}

faults! {
    CallFault in subject: &Subject<'_>;
    OtherLine => AttestationFailed, format!("machine {subject} does not name this request when it is called"),
        ". If it is that machine, check that the inventory has its address right; if not, someone else holds a \
         bootstrap token";
    NoAnswer(address: SocketAddr, error: &'a str) => MachineUnreachable,
        format!("machine {subject} has not answered at {address}: {error}"),
        ". If it is that machine, let csr-warden's pods reach that port; if not, someone else holds a bootstrap token";
    NoAddress(networks: &'a [Network]) => MachineUnreachable,
        format!("machine {subject} has no address of its own in {}", list(networks, "or")),
        "; if its source does not add one, list one for it alone, or change client.callback.networks";
    Diverted(address: SocketAddr, service: &'a str) => MachineUnreachable,
        format!("a call to machine {subject} at {address} would go to Service {}", Quoted(service)),
        "; delete that Service, and find out who made it";
}
