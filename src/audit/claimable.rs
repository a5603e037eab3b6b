//! What a stolen bootstrap token could claim right now.

use super::forecast::client_request;
use super::{Input, Item, Topic};
use crate::decision::{Answers, Verdict, judge};
use crate::fleet::Entry;
use crate::model::{Request, TokenId};
use crate::policy::Signer;
use crate::text::{Quoted, list};

/// Stands for every token that no machine's `bootstrapUser` names. No real token has this ID.
const ANY_TOKEN: &str = "system:bootstrap:*";

pub(super) fn find(input: Input) -> Vec<Item> {
    let everything = |message: String| Item::new(Topic::Claimable, "*", message);
    if !input.inventory.policy.signers.contains(&Signer::Client) {
        // A finding says so already.
        if !input.bypasses.is_empty() {
            return Vec::new();
        }
        let message = "client is not among the signers, so this policy sets no limit on the node \
            names that a stolen bootstrap token could claim";
        // A `nodes` source lets no machine join, so `client` alone would shut every new node out.
        let no_inventory = input
            .inventory
            .policy
            .sources
            .iter()
            .all(|s| s.enriches || s.is_self_reported());
        let first = if no_inventory {
            "list the machines in an inventory, as `init` does, and then "
        } else {
            ""
        };
        let fix = format!("to decide who joins, {first}set signers: [serving, client]");
        return vec![everything(message.into()).fix(fix)];
    }
    let bindings = list(
        input.bypasses.iter().map(|bypass| Quoted(&bypass.binding)),
        "or",
    );
    let bypassed = (!bindings.is_empty()).then(|| {
        everything(format!(
            "whoever is bound by {bindings} could claim any node name, whatever the policy says"
        ))
    });
    let machines = input
        .inventory
        .fleet
        .entries()
        .iter()
        .filter_map(|entry| claim(input, entry));
    bypassed.into_iter().chain(machines).collect()
}

fn bound_thief(input: Input, user: &str) -> String {
    let fleet = &input.inventory.fleet;
    match TokenId::of_user(user).map(|token| fleet.machines_with_token(token)) {
        Some(machines @ 2..) => format!(
            "the token of {}, which {machines} machines share,",
            Quoted(user)
        ),
        _ => format!("only the token of {}", Quoted(user)),
    }
}

fn claim(input: Input, entry: &Entry) -> Option<Item> {
    let bootstrappers = &input.inventory.policy.bootstrappers;
    let (requester, thief) = match (
        entry.bootstrap_users().next(),
        bootstrappers.groups.is_empty(),
    ) {
        (Some(user), _) => (user, bound_thief(input, user)),
        (None, true) => (
            bootstrappers.users.first()?.as_str(),
            "any bootstrapper's token".into(),
        ),
        (None, false) => (ANY_TOKEN, "any bootstrapper's token".into()),
    };
    let is_approved = |name: &str| {
        let username = requester.into();
        let groups = bootstrappers.groups.clone();
        let request = Request {
            username,
            groups,
            ..client_request(name, input.now)
        };
        let decision = judge(&request, input.facts(), &Answers::default()).decision;
        decision.verdict == Verdict::Approve
            && decision.machine.as_ref() == Some(&entry.machine.name)
    };
    let names = list(
        entry
            .node_names
            .iter()
            .filter(|name| is_approved(name.as_str()))
            .map(Quoted),
        "or",
    );
    (!names.is_empty()).then(|| {
        let message = format!(
            "{thief} could claim machine {} now, as node {names}",
            Quoted(&entry.machine.name)
        );
        let client = entry.rule.as_ref().map(|rule| &rule.client);
        let is_down = entry
            .node_names
            .iter()
            .any(|name| input.cluster.nodes.contains_key(name.as_str()));
        let steps = [
            (true, "have it prove itself with client.attestation"),
            (
                entry.bootstrap_users().next().is_none(),
                "give the machine a bootstrapUser",
            ),
            (
                !is_down && client.is_some_and(|client| client.join_window.is_none()),
                "set client.joinWindow in its rule",
            ),
            (is_down, "bring its Node back"),
            (true, "remove it"),
        ];
        let steps = list(
            steps
                .into_iter()
                .filter(|(helps, _)| *helps)
                .map(|(_, step)| step),
            "or",
        );
        Item::new(Topic::Claimable, &entry.machine.name, message)
            .fix(format!("unless it is about to join, {steps}"))
    })
}
