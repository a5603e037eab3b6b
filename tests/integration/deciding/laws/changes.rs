//! Silence, a kubelet's word and a doubtful record open nothing. Both verdicts of each pair are the
//! product's.

use csr_warden::decision::{Decision, Verdict};
use proptest::prelude::*;
use proptest::sample::Index;

use super::generate::{ailing, holds, node, questions, value, zoo};
use super::machines::machines;
use super::model::Model;
use super::zoo::{Kind, Node, Question, Record, Source, State, TOKEN, Word, Zoo};

/// Gives the number of refusals that stayed so, though the node had a machine.
fn opens_only(
    before: &Zoo,
    after: &Zoo,
    excused: impl Fn(&Question, &Decision, &Decision) -> bool,
) -> usize {
    let before = before.world();
    let after = after.world();
    let mut met = 0;
    for question in questions() {
        let was = before.decide(&question.ask());
        if was.verdict != Verdict::Approve {
            let is = after.decide(&question.ask());
            let opened = is.verdict == Verdict::Approve;
            assert!(
                !opened || excused(&question, &was, &is),
                "{question:?} passes, after: {}",
                was.message
            );
            met += usize::from(!opened && is.machine.is_some());
        }
    }
    met
}

/// The same world with every source answering.
fn healed(zoo: &Zoo) -> Zoo {
    let mut zoo = zoo.clone();
    zoo.sources
        .iter_mut()
        .for_each(|source| source.state = State::Up);
    zoo
}

/// The first law's exception, judged by what the silent sources do hold, where the product must
/// guess.
fn is_its_own_and_unrestricted(ill: &Zoo, question: &Question) -> bool {
    let mut heard = ill.clone();
    heard
        .sources
        .iter_mut()
        .filter(|source| source.is_silent())
        .for_each(|source| source.state = State::Gone);
    let model = Model::new(&heard);
    let Some(m) = model.named(question.node()) else {
        return false;
    };
    let seen = &model.machines[m];
    let is_unrestricted = |whole: &super::machines::Machine| {
        let admits =
            whole.users().all(|user| user == TOKEN) || !matches!(question, Question::Bootstrap(_));
        // A providerID that stands twice closes the machine, but is no restriction that the law
        // names.
        admits
            && !whole.is_deleting()
            && (whole.closed || whole.rule(&ill.rules) == seen.rule(&ill.rules))
    };
    seen.node.is_none()
        && model.lists(m, &question.values())
        && machines(&healed(ill))
            .iter()
            .filter(|whole| whole.records.contains(&seen.records[0]))
            .all(is_unrestricted)
}

#[test]
fn silence_approves_only_what_is_a_live_machines_own() {
    holds(
        100,
        ailing(&[State::Stale, State::Gone, State::Gone]),
        |ill| {
            opens_only(&healed(&ill), &ill, |question, _, _| {
                is_its_own_and_unrestricted(&ill, question)
            })
        },
    );
}

#[test]
fn silence_denies_nothing_that_evidence_could_mend() {
    holds(
        40,
        ailing(&[State::Shaky, State::Stale, State::Gone]),
        |ill| {
            let well = healed(&ill).world();
            let ill = ill.world();
            let was_approved = |question: &Question| {
                let is = ill.decide(&question.ask());
                assert!(is.verdict != Verdict::Deny, "{question:?}: {}", is.message);
                is.verdict == Verdict::Wait
                    && well.decide(&question.ask()).verdict == Verdict::Approve
            };
            questions().filter(was_approved).count()
        },
    );
}

/// Under a `nodes` source, a Node is a machine if no other has its name.
#[test]
fn a_new_node_opens_nothing_but_a_machine_of_its_own() {
    holds(100, (zoo(), node()), |(mut before, node)| {
        before.nodes.retain(|other| other.name != node.name);
        let mut after = before.clone();
        after.nodes.push(Node {
            reports: Vec::new(),
            ..node
        });
        let model = Model::new(&after);
        let is_machine = model
            .named(node.name)
            .is_some_and(|m| model.machines[m].node.is_some());
        opens_only(&before, &after, |question, was, _| {
            is_machine && question.node() == node.name && was.machine.is_none()
        })
    });
}

#[test]
fn a_report_opens_nothing_but_an_uncontested_value_to_its_own_machine() {
    holds(
        100,
        (zoo(), any::<Index>(), value()),
        |(before, which, value)| {
            if before.nodes.is_empty() {
                return 0;
            }
            let mut after = before.clone();
            let node = which.get_mut(&mut after.nodes);
            node.reports.push(value);
            let name = node.name;
            let templated = format!("at-{}", value.replace('.', "-"));
            let model = Model::new(&before);
            opens_only(&before, &after, |question, _, _| {
                let Question::Serving(asker, san) = *question else {
                    return false;
                };
                let own = model.named(name).filter(|&m| model.named(asker) == Some(m));
                let is_anothers = |m| Some(m) != own && model.lists(m, &[san]);
                own.is_some()
                    && (san == value || san == templated)
                    && !(0..model.machines.len()).any(is_anothers)
            })
        },
    );
}

/// The place of a source, and of a record in it.
fn records(zoo: &Zoo) -> impl Iterator<Item = (usize, usize)> {
    zoo.sources
        .iter()
        .enumerate()
        .flat_map(|(source, s)| (0..s.records.len()).map(move |at| (source, at)))
}

/// A name that no question is about, and that fits the same rules.
fn another(name: &str) -> Word {
    format!("{name}-2").leak()
}

#[test]
fn a_doubled_record_opens_nothing() {
    holds(40, zoo(), |before| {
        let doubled = records(&before).map(|(source, at)| {
            let mut after = before.clone();
            let Source { kind, records, .. } = &mut after.sources[source];
            // An API server holds one object of a name.
            let name = if *kind == Kind::File {
                records[at].name
            } else {
                another(records[at].name)
            };
            records.push(Record {
                name,
                ..records[at].clone()
            });
            opens_only(&before, &after, |_, _, _| false)
        });
        doubled.sum()
    });
}

/// Nothing can tell what the name was, so what hung on it goes as it would with any other name.
#[test]
fn a_damaged_name_opens_no_more_than_a_sound_new_one() {
    holds(40, zoo(), |before| {
        let objects =
            records(&before).filter(|(source, _)| before.sources[*source].kind == Kind::ClusterApi);
        let damaged = objects.map(|(source, at)| {
            let mut after = before.clone();
            let mut renamed = before.clone();
            after.sources[source].records[at].skipped = true;
            renamed.sources[source].records[at].name =
                another(before.sources[source].records[at].name);
            opens_only(&before, &after, |question, _, _| {
                renamed.world().decide(&question.ask()).verdict == Verdict::Approve
            })
        });
        damaged.sum()
    });
}
