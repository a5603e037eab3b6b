//! Gives equal sources the same reader, which ends with its last user.

use std::sync::{Arc, Mutex, PoisonError, Weak};

pub(super) struct Registry<K, R>(Mutex<Vec<(K, Weak<R>)>>);

impl<K, R> Default for Registry<K, R> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + PartialEq, R> Registry<K, R> {
    pub(super) fn get_or_start(&self, key: &K, start: impl FnOnce() -> R) -> Arc<R> {
        let mut readers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        readers.retain(|(_, reader)| reader.strong_count() > 0);
        let mut equal = readers.iter().filter(|(other, _)| other == key);
        if let Some(reader) = equal.find_map(|(_, reader)| reader.upgrade()) {
            return reader;
        }
        let reader = Arc::new(start());
        readers.push((key.clone(), Arc::downgrade(&reader)));
        reader
    }
}
