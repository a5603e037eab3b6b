//! Machines, and the index from names and addresses to them.

mod machine;

pub use machine::{Listing, Machine};
