//! Under the proof by address, a bootstrap passes only if it would without, and its machine alone can have answered.

use csr_warden::decision::{Answers, Facts, Reply, Verdict, judge};
use csr_warden::model::{Attached, Fingerprint, Request};

use super::generate::{ADDRESSES, NAMES, ailing, holds};
use super::model::{Model, Outcome};
use super::zoo::{Kind, Question, State, Word};
use crate::deciding::world::{self, World, now};

const CLIENT: &str = r#""attestation":["address"],"callback":{"networks":["10.0.0.0/23"]},"#;

/// Whether it is approved when the machine at `answering` names it, and every address that was called.
fn play(world: &World, node: Word, answering: Word) -> (bool, Vec<String>) {
    let ask = world::bootstrap(node);
    let proof = Attached {
        text: Some(format!(
            r#"{{"v":1,"method":"address","time":{}}}"#,
            ask.created_at.as_second()
        )),
        request: Fingerprint::of(b"its request"),
        is_signed: Default::default(),
    };
    let request = Request {
        proof: Some(Box::new(proof)),
        ..ask.request()
    };
    let mut answers = Answers::default();
    loop {
        let judgement = judge(
            &request,
            Facts::new(&world.inventory, &world.cluster, now()),
            &answers,
        );
        let Some(call) = judgement
            .questions
            .iter()
            .find_map(|question| question.call())
        else {
            let called = answers.calls.keys().map(|address| address.ip().to_string());
            return (
                judgement.decision.verdict == Verdict::Approve,
                called.collect(),
            );
        };
        let is_named = call.address.ip().to_string() == answering;
        let line = if is_named {
            call.awaited_line
        } else {
            Fingerprint::of(b"another")
        };
        answers.calls.insert(
            call.address,
            Reply {
                line: Ok(line),
                called_at: now(),
            },
        );
    }
}

#[test]
fn only_a_machines_own_address_is_called_and_proves_it() {
    let states = &[State::Up, State::Up, State::Up, State::Shaky, State::Gone];
    holds(600, ailing(states), |zoo| {
        let (model, world) = (Model::new(&zoo), zoo.world_with(CLIENT));
        let all_answer = zoo
            .sources
            .iter()
            .all(|source| source.kind == Kind::Nodes || source.state == State::Up);
        let mut approvals = 0;
        for &node in NAMES {
            let may_join =
                all_answer && model.decide(&Question::Bootstrap(node)) == Outcome::Approve;
            let proves = |address: Word| {
                may_join
                    && !address.starts_with("10.0.2.")
                    && model.answers_alone_at(model.named(node).unwrap(), address)
            };
            for &address in ADDRESSES {
                let (is_approved, called) = play(&world, node, address);
                assert_eq!(is_approved, proves(address), "{node} at {address}");
                let is_called = called.iter().any(|called| called == address);
                assert_eq!(is_called, proves(address), "{node} called at {called:?}");
                approvals += usize::from(is_approved);
            }
        }
        approvals
    });
}
