//! The languages that kubelet settings are wrapped in. Each reads and gives text that is traced to
//! the user's file.

pub(super) mod mime;
pub(super) mod shell;
pub(super) mod template;
pub(super) mod traced;
pub(super) mod tree;
pub(super) mod yaml;
