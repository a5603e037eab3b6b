//! Where machines come from.

pub mod api;
