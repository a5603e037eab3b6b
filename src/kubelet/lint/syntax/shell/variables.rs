//! The variables of a script whose value is certain.

use std::collections::{BTreeMap, BTreeSet};

use crate::kubelet::lint::syntax::traced::{Text, Traced};
use crate::kubelet::placeholder::is_masked;

#[derive(Default)]
pub(super) struct Variables {
    /// The function that is being read.
    pub function: Option<usize>,
    /// Each with the function that set it.
    values: BTreeMap<String, (Traced, Option<usize>)>,
    /// The last function that read or set each.
    users: BTreeMap<String, usize>,
    /// Those whose value depends on when a function is called.
    unsure: BTreeSet<String>,
}

impl Variables {
    /// For a second reading, which knows from its start what changes later.
    pub(super) fn rewound(self) -> Self {
        Self {
            unsure: self.unsure,
            ..Self::default()
        }
    }

    pub(super) fn get(&mut self, name: &str) -> Option<&Traced> {
        let (value, setter) = self.values.get(name)?;
        self.users
            .extend(self.function.map(|function| (name.to_owned(), function)));
        (!self.unsure.contains(name) || (setter.is_some() && *setter == self.function))
            .then_some(value)
    }

    /// A value that says nothing is better shown by its name. An empty one is usually set again
    /// elsewhere.
    pub(super) fn assign(&mut self, name: &str, value: Option<&Text>) {
        self.change(name);
        match value.filter(|value| value.iter().any(|(c, _)| !is_masked(*c))) {
            Some(value) => self
                .values
                .insert(name.into(), (value.into(), self.function)),
            None => self.values.remove(name),
        };
    }

    /// `NAME+=more`
    pub(super) fn append(&mut self, name: &str, more: &Text) {
        self.change(name);
        if let Some((value, _)) = self.values.get_mut(name) {
            value.extend(more);
        }
    }

    /// A file that is sourced may set any of them.
    pub(super) fn forget(&mut self) {
        self.values.clear();
        self.unsure
            .extend(std::mem::take(&mut self.users).into_keys());
    }

    fn change(&mut self, name: &str) {
        if self
            .users
            .get(name)
            .is_some_and(|user| Some(*user) != self.function)
            || self
                .values
                .get(name)
                .is_some_and(|(_, setter)| *setter != self.function)
        {
            self.unsure.insert(name.into());
        }
        self.users
            .extend(self.function.map(|function| (name.to_owned(), function)));
    }
}
