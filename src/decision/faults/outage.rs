//! Evidence that is missing.

use crate::decision::{Ask, Subject};
use crate::fleet::Health;
use crate::model::HostName;
use crate::policy::Span;
use crate::text::Quoted;

faults! {
    // The context is the machine that would otherwise be approved.
    Outage in approving: Option<&Subject<'_>>;
    Source(name: &'a str, health: &'a Health) => SourceUnavailable,
        format!("source {name} {}", state(health)), advice(approving);
    Watch(objects: &'static str, health: &'a Health) => SourceUnavailable,
        format!("the watch on {objects} {}", state(health)), advice(approving);
    Node(name: &'a HostName, error: &'a str) => SourceUnavailable,
        format!("the API server has not confirmed whether Node {} exists: {error}", Quoted(name)), ". It is asked again";
    Unconfirmed(name: &'a str) => SourceUnavailable,
        format!("source {name} has not confirmed since this request that it lists the machine"), ". It is being asked";
    Token(error: &'a str) => SourceUnavailable,
        format!("the API server has not confirmed that this request's token exists: {error}"), ". It is asked again";
    Bootstraps => SourceUnavailable, "the watch on CSRs is not current", ", so another bootstrap may have been approved";
}

fn state(health: &Health) -> String {
    match health {
        Health::Failing { error, .. } => format!("is failing: {error}"),
        _ => "has not answered yet".into(),
    }
}

fn advice(approving: Option<&Subject>) -> String {
    let Some(subject) = approving else {
        return ". Nothing is denied until it answers".into();
    };
    if subject.case.ask == Ask::Bootstrap {
        return format!(". Machine {subject} can join only while it answers");
    }
    let max_stale = Span(subject.case.inventory.policy.max_stale);
    format!(". Approving machine {subject} needs a recent answer from it (maxStale is {max_stale})")
}
