//! What kubectl printed, standing for a cluster.

use std::path::PathBuf;

use super::output;
use crate::cluster::{Dump, Objects};
use crate::fleet::Inventory;
use crate::policy::SourceSpec;
use crate::sources::query_of;
use crate::text::{FileError, limits};

pub(super) fn read(paths: &[PathBuf]) -> Result<Dump, FileError> {
    let mut dump = Dump::default();
    for path in paths {
        let text = output::read_input(path, limits::DUMP_BYTES)?;
        match dump.add(&text) {
            Ok(()) => {}
            Err(mut fault) if may_hold_secrets(&text) => {
                fault.message = "it is malformed, and is not quoted since it may hold a KubeadmConfig's secrets".into();
                return Err(fault.in_file(path, ""));
            }
            Err(fault) => return Err(fault.in_file(path, &text)),
        }
    }
    Ok(dump)
}

/// A file that is cut off may have lost the kind, and kept the rest.
pub(super) fn may_hold_secrets(text: &str) -> bool {
    [
        "KubeadmConfig",
        "joinConfiguration",
        "bootstrap.cluster.x-k8s.io",
    ]
    .iter()
    .any(|mark| text.contains(mark))
}

/// A line for each source of machines that reads objects, and found none among these.
pub(super) fn empty_sources(
    Inventory { policy, fleet, .. }: &Inventory,
) -> impl Iterator<Item = String> {
    let is_empty = |source: &&SourceSpec| {
        query_of(source).is_some()
            && !source.enriches
            && !fleet
                .entries()
                .iter()
                .any(|entry| entry.has_record_in(source.id))
    };
    let empty = policy.sources.iter().filter(is_empty);
    empty.map(|source| {
        format!(
            "the input gives source {} no machine; add its objects",
            source.name
        )
    })
}

pub(super) fn cut_off(objects: &Objects) -> Option<&'static str> {
    matches!(objects, Objects::Dumped(dump) if dump.is_partial()).then_some(
        "the input holds one page of a longer list; print it with `kubectl get`, which \
         reads them all",
    )
}
