//! The laws of a verdict on generated worlds: a second model of them, and what no change may bring
//! about.

mod agreement;
mod callbacks;
mod changes;
pub(crate) mod generate;
mod machines;
mod model;
pub(crate) mod zoo;
