//! The product's own parsers, compiled without its Kubernetes and cloud dependencies.

#![allow(dead_code)]

#[path = "../../src/fleet/machine.rs"]
pub mod fleet;
#[path = "../../src/limits.rs"]
pub mod limits;
#[path = "../../src/names/mod.rs"]
pub mod names;
#[path = "../../src/request/mod.rs"]
pub mod request;
#[path = "../../src/kubelet/systemd.rs"]
pub mod systemd;
#[path = "../../src/policy/template.rs"]
pub mod template;
#[path = "../../src/text.rs"]
pub mod text;

/// The place of a character, as `systemd` wants it from its parent module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub line: usize,
    pub column: usize,
}

/// The targets call `FromStr` themselves, so nothing needs serde.
mod document {
    macro_rules! from_text {
        ($($name:ty),*) => {};
    }
    pub(crate) use from_text;
}
