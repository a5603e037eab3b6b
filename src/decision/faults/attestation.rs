//! Faults in a machine's proof of itself.

use jiff::Timestamp;

use crate::attest::{Challenge, Flaw};
use crate::decision::Subject;
use crate::model::{MachineKey, Method};
use crate::text::list;

faults! {
    ProofFault in subject: &Subject<'_>;
    Missing(methods: &'a [Method]) => AttestationRequired,
        format!("machine {subject} must prove itself by {}, and the request has no such proof",
                list(methods.iter().map(|method| method.as_str()), "or")),
        ". If it is that machine, run `csr-warden enroll` on it before the kubelet; if not, someone else holds a \
         bootstrap token";
    Flawed(flaw: Flaw) => AttestationFailed, format!("the proof for machine {subject} {flaw}"),
        ". If it is that machine, run `csr-warden enroll` on it again; if not, someone else holds a bootstrap token";
    Spent(at: Timestamp) => AttestationFailed,
        format!("the proof for machine {subject} is older than its last bootstrap or revocation, at {at}"),
        ". If it is that machine, run `csr-warden enroll` on it again; if not, someone else holds a bootstrap token";
    Unlisted(key: MachineKey) => MachineKeyMismatch,
        format!("the proof is by key {key}, which is not among the {} of machine {subject}", key.method.field()),
        format!(". That key may be an impostor's, so run `csr-warden identify` on the machine itself, and {}",
                subject.how_to_list(key.method.field()));
    Shared(key: MachineKey, other: &'a str) => MachineKeyMismatch,
        format!("key {key} is listed for machine {subject} and for {} too, so it proves neither",
                subject.case.private(other, "another machine")),
        ". If one was cloned from the other, give it new keys; then list what `csr-warden identify` prints on each";
    Challenged(challenge: &'a Challenge) => AttestationChallenge, challenge.message(), "";
    Unread(error: &'a str) => SourceUnavailable,
        format!("the API server has not shown the challenge that the proof answers: {error}"), ". It is asked again";
}
