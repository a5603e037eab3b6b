//! Policies and machine files, as people write and save them.

mod fields;
mod machines;
mod openings;
mod policy;

use csr_warden::text::Diagnostic;

/// `wanted` is `LINE | words of the message | words of the hint`.
#[track_caller]
fn assert_fault<T: std::fmt::Debug>(text: &str, result: Result<T, Diagnostic>, wanted: &str) {
    let fault = result.expect_err(text);
    let [line, message, hint] = wanted.split(" | ").collect::<Vec<_>>()[..] else {
        panic!("{wanted}")
    };
    let right = fault.line.to_string() == line
        && fault.message.contains(message)
        && fault.hint.contains(hint);
    assert!(right, "{text}\nwanted {wanted}\ngot {fault:?}");
}
