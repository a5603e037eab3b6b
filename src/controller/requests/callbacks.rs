//! The calls to machines. A request ends its turn while it waits for one, and is queued again with
//! the reply.

use std::collections::BTreeSet;

use super::Reconciler;
use super::queue::{End, Turn};
use super::tracked::Stage;
use crate::decision::{Question, Replies, Reply};
use crate::evidence::Called;

/// One request's.
#[derive(Default)]
pub(super) struct Callbacks {
    pub replies: Replies,
    is_calling: bool,
}

impl Reconciler {
    /// Has the machine called, if a question asks for that. Says whether nothing has been heard of it yet.
    pub(super) fn start_callback(&mut self, turn: &Turn, questions: &BTreeSet<Question>) -> bool {
        let call = questions.iter().find_map(Question::call);
        let (Some(call), Some(tracked)) = (call, self.table.still_in(turn)) else {
            return false;
        };
        let callbacks = tracked.callbacks.get_or_insert_default();
        if !callbacks.is_calling {
            callbacks.is_calling = true;
            self.caller.ask(turn.name.clone(), call);
        }
        callbacks.replies.is_empty()
    }

    pub(super) fn callback_ended(&mut self, called: Called) {
        let reply = Reply {
            line: called.line,
            called_at: self.context.clock.borrow().at(called.began),
        };
        for (name, awaited_line) in called.askers {
            let Some(tracked) = self.table.tracked.get_mut(&name) else {
                continue;
            };
            let Some(callbacks) = &mut tracked.callbacks else {
                continue;
            };
            callbacks.is_calling = false;
            callbacks.replies.insert(called.address, reply.clone());
            let is_proven = reply.line == Ok(awaited_line);
            tracked.is_likely_sound |= is_proven;
            // In any other stage it is about to be judged again, and then finds the reply.
            if matches!(tracked.stage, Stage::Idle | Stage::Queued(_)) {
                let end = if is_proven { End::Front } else { End::Back };
                self.table.enqueue(&name, end);
            }
        }
    }
}
