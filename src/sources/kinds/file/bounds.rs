//! The limits on what a machine file holds.

use std::sync::Arc;

use crate::model::Machine;
use crate::text::{Diagnostic, Quoted, limits};

pub(super) fn too_many() -> Diagnostic {
    let message = format!(
        "the file has more than the limit of {} machines",
        limits::MACHINES
    );
    Diagnostic::new(message, "list only this cluster's machines")
}

/// The machine, unless it has too many values.
pub(super) fn bounded(machine: Machine) -> Result<Arc<Machine>, Diagnostic> {
    let values = machine.hostnames.len()
        + machine.addresses.len()
        + machine.networks.len()
        + machine.keys.len();
    if values > limits::MACHINE_VALUES {
        let message = format!(
            "machine {} has more than the limit of {} hostnames, addresses, networks and keys",
            Quoted(&machine.name),
            limits::MACHINE_VALUES
        );
        let hint = "list a range of addresses under networks";
        return Err(Diagnostic::new(message, hint));
    }
    Ok(Arc::new(machine))
}
