//! Gets a node's name, labels, taints and flags to its kubelet: writes the configuration, and reads it back.

mod arguments;
mod damage;
mod finding;
pub mod flags;
mod lint;
mod registration;
mod render;
pub mod systemd;
mod values;

pub use finding::{Code, Finding, Place, Severity};
pub use lint::{Kubelet, Report, lint};
pub use registration::Registration;
pub use render::{Discovery, Format, Join, KubeadmApi, Rendered, render};
