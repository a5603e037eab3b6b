//! The laws of a verdict on generated worlds: a second model of them, and what no change may bring
//! about.

mod agreement;
mod changes;
pub mod generate;
mod machines;
mod model;
pub mod zoo;
