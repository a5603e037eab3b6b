//! The product and the second model give the same answers.

use csr_warden::decision::Verdict;

use super::generate::{NAMES, ailing, holds, questions, zoo};
use super::model::{Model, Outcome};
use super::zoo::{Node, State, Zoo, joins};

/// Gives the number of approvals, since most questions are about strangers.
fn verdicts_agree(zoo: &Zoo) -> usize {
    let model = Model::new(zoo);
    let world = zoo.world();
    let outcomes = questions().map(|question| {
        let wanted = model.decide(&question);
        let got = world.decide(&question.ask());
        let verdict = match wanted {
            Outcome::Approve => Verdict::Approve,
            Outcome::Wait => Verdict::Wait,
            Outcome::Deny => Verdict::Deny,
        };
        assert!(
            got.verdict == verdict,
            "{question:?}: wanted {verdict}, got {} {}: {}",
            got.verdict,
            got.reason,
            got.message
        );
        wanted
    });
    outcomes
        .filter(|&outcome| outcome == Outcome::Approve)
        .count()
}

#[test]
fn on_verdicts() {
    holds(200, zoo(), |zoo| verdicts_agree(&zoo));
}

#[test]
fn on_verdicts_while_sources_fail() {
    holds(
        200,
        ailing(&[State::Shaky, State::Stale, State::Gone]),
        |zoo| verdicts_agree(&zoo),
    );
}

#[test]
fn on_the_rule_that_a_new_node_gets() {
    holds(
        200,
        ailing(&[
            State::Up,
            State::Up,
            State::Shaky,
            State::Stale,
            State::Gone,
        ]),
        |zoo| {
            let model = Model::new(&zoo);
            let world = zoo.world();
            let unseen = NAMES
                .iter()
                .filter(|&&name| zoo.nodes.iter().all(|node| node.name != name));
            let nodes = unseen
                .map(|&name| Node {
                    name,
                    ..Node::default()
                })
                .chain(zoo.nodes.clone());
            let rules = nodes.filter_map(|node| {
                let wanted = model.joins(&node);
                assert_eq!(joins(&world, &node), wanted, "{node:?}");
                wanted
            });
            rules.count()
        },
    );
}
