//! What a denial on the CSR tells, which every node and token can read.

use std::collections::BTreeSet;

use csr_warden::decision::{Answers, Facts, Verdict, judge, public_denial};

use super::world::{World, bootstrap, node, now, renewal, serving};

const POLICY: &str = "signers: [serving, client]
sources: {rack: {file: {path: rack}}}
enrich: {notes: {file: {path: notes}}, own: {nodes: {}}}
rules: [{name: all, match: {labels: {pool: a}}, nodeNames: ['{name}.vpn', '{hostname}']}]";
/// All but ant's values have `secret` or 198.51.100 in them. A request knows a machine by a host name.
const RACK: &str = "[
  {name: ant, hostnames: [ant, contested], addresses: [192.0.2.1, 192.0.2.9], labels: {pool: a}},
  {name: secret-1, hostnames: [one, contested, secret-alias], addresses: [192.0.2.2, 192.0.2.9, 198.51.100.1], labels: {pool: a}},
  {name: secret-2, hostnames: [two], bootstrapUser: 'system:bootstrap:secret', labels: {pool: a}},
  {name: secret-3, hostnames: [ruleless]},
  {name: secret-4, hostnames: [doubled], providerID: 'a://secret', labels: {pool: a}},
  {name: secret-5, providerID: 'a://secret', labels: {pool: a}},
  {name: near, hostnames: [secret-6], labels: {pool: a}},
  {name: secret-7, labels: {pool: a}}]";
const NOTES: &str = "[{name: secret-stray, hostnames: [stray], addresses: [192.0.2.3]}]";

#[test]
fn a_denial_tells_the_requester_nothing_of_other_machines() {
    let nodes = [node("ant", "192.0.2.4"), node("secret-7.vpn", "192.0.2.4")];
    let world = World::new(POLICY, &[("rack", RACK), ("notes", NOTES)], &nodes);
    let names = [
        "ant",
        "one",
        "two",
        "ruleless",
        "doubled",
        "contested",
        "near",
        "stray",
    ];
    let sans = names
        .iter()
        .chain(&["192.0.2.2", "192.0.2.3", "192.0.2.4", "192.0.2.9"]);
    let mut asks = Vec::new();
    for name in names {
        asks.push(bootstrap(name));
        for requester in ["ant", "nobody"] {
            asks.push(renewal(name).by_node(requester));
            asks.extend(
                sans.clone()
                    .map(|san| serving(name, san).by_node(requester)),
            );
        }
    }
    asks.push(serving("nobody", "192.0.2.2"));

    let has_secret = |message: &str| message.contains("secret") || message.contains("198.51.100");
    let facts = Facts::new(&world.inventory, &world.cluster, now());
    let mut withheld_under = BTreeSet::new();
    for ask in asks {
        let request = ask.aged("10m").request();
        let decision = judge(&request, facts, &Answers::default()).decision;
        if decision.verdict != Verdict::Deny {
            continue;
        }
        let public = public_denial(&request, facts, &Answers::default(), &decision);
        assert!(!has_secret(&public) && public.len() > 60, "{public}");
        if has_secret(&decision.message) {
            assert!(
                public.ends_with("The request's Event says more"),
                "{public}"
            );
            withheld_under.insert(decision.reason.as_str());
        }
    }
    let reasons = [
        "AddressNotAllowed",
        "AmbiguousMachine",
        "BootstrapNotAllowed",
        "DNSNameNotAllowed",
        "NoMatchingRule",
        "RenameNotAllowed",
        "RequesterMismatch",
        "UnknownMachine",
    ];
    assert_eq!(Vec::from_iter(withheld_under), reasons);
}
