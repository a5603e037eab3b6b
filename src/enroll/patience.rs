//! Waits out an API server that is away, and tells the user of each kind of delay once.

use std::cell::RefCell;
use std::collections::HashSet;
use std::time::Duration;

use http::StatusCode;
use tokio::time::{Instant, sleep};

use crate::cluster::{Backoff, CallError};

/// An API server that has just started may not know the token, or its rights, yet.
const WARMING_UP: Duration = Duration::from_secs(10);
pub(super) const BACKOFF: Backoff = Backoff::millis(100, 2000);

pub(super) struct Patience<'a> {
    say: &'a dyn Fn(&str),
    said: RefCell<HashSet<String>>,
}

impl<'a> Patience<'a> {
    pub(super) fn new(say: &'a dyn Fn(&str)) -> Self {
        Self {
            say,
            said: RefCell::default(),
        }
    }

    /// Repeats a call for as long as the API server is away. It fails only if the API server goes
    /// on refusing.
    pub(super) async fn retry<T>(
        &self,
        call: impl AsyncFn() -> Result<T, CallError>,
    ) -> Result<T, CallError> {
        let mut failures = 0;
        let mut first_refusal = None;
        loop {
            let error = match call().await {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            if is_refusal(&error) {
                let refused_since = first_refusal.get_or_insert_with(Instant::now);
                if refused_since.elapsed() > WARMING_UP {
                    return Err(error);
                }
            } else {
                self.say_once(&format!("waiting for the API server: {error}"));
            }
            failures += 1;
            sleep(BACKOFF.after(failures).max(error.retry_after)).await;
        }
    }

    /// Lines that differ only in their digits count as one, since an error may have the time in it.
    pub(super) fn say_once(&self, line: &str) {
        let without_digits = line.replace(|c: char| c.is_ascii_digit(), "");
        if self.said.borrow_mut().insert(without_digits) {
            (self.say)(line);
        }
    }
}

/// Whether the API server said no, as against being away, broken or busy.
fn is_refusal(error: &CallError) -> bool {
    error.code.is_some_and(|code| {
        code < StatusCode::INTERNAL_SERVER_ERROR.as_u16() && code != StatusCode::TOO_MANY_REQUESTS
    })
}
