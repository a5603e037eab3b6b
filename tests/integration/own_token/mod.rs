//! A machine that has a token of its own may be bootstrapped by no other.

mod cluster_api;
mod live;
mod records;

/// The secret half of every token here.
const SECRET: &str = "s3cret0123456789";

fn token(id: &str) -> String {
    format!("{id}.{SECRET}")
}

#[track_caller]
fn assert_no_secret(text: &str) {
    assert!(!text.contains("s3cret"), "{text}");
}
