//! The languages that kubelet settings are wrapped in. Each reads and gives text that is traced to
//! the user's file.

pub mod mime;
pub mod shell;
pub mod template;
pub mod traced;
pub mod tree;
pub mod yaml;
