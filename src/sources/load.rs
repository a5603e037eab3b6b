//! Reads a policy and its machine files from disk.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};

use super::kinds::file::{self, FileSettings};
use super::{file_of, parse_policy};
use crate::model::Snapshot;
use crate::policy::{Policy, SourceSpec};
use crate::text::{Diagnostic, FileError, limits};

/// A policy whose files are all sound.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub policy: Arc<Policy>,
    /// One for each source, in their order; `None` for a source that is not a file.
    pub files: Vec<Option<Arc<Snapshot>>>,
}

impl Loaded {
    pub fn read(path: &Path) -> Result<Self, FileError> {
        Self::with_files(Arc::new(read_policy(path)?))
    }

    pub fn with_files(policy: Arc<Policy>) -> Result<Self, FileError> {
        let read = |source| {
            file_of(source)
                .map(|file| read_machines(source, &file))
                .transpose()
        };
        let files = policy.sources.iter().map(read).collect::<Result<_, _>>()?;
        Ok(Self { policy, files })
    }
}

pub(crate) fn read_machines(
    source: &SourceSpec,
    file: &FileSettings,
) -> Result<Arc<Snapshot>, FileError> {
    file.read().map(Arc::new).map_err(|mut error| {
        if matches!(file.path.try_exists(), Ok(false)) {
            error.diagnostic.hint = format!(
                "source {} reads this file; a relative path starts at the policy's folder",
                source.name
            );
        }
        error
    })
}

/// Its files are looked for beside `path` as given, not beside a symlink's target, which a ConfigMap
/// update removes.
pub fn read_policy(path: &Path) -> Result<Policy, FileError> {
    let text = read_text(path, limits::POLICY_BYTES)?;
    parse_policy(&text, path.parent().unwrap_or(Path::new(""))).map_err(|fault| {
        // A pipe cannot be read a second time.
        if path.is_file() && file::read(path).is_ok() {
            let hint = "give the policy that names it, as in sources: {rack: {file: {path: machines.yaml}}}";
            return Diagnostic::new("this is a machine file, not a policy", hint).in_file(path, "");
        }
        fault.in_file(path, &text)
    })
}

/// A file in UTF-8, or in UTF-16 with a byte order mark, of at most `limit` bytes.
pub fn read_text(path: &Path, limit: usize) -> Result<String, FileError> {
    if std::fs::metadata(path).is_ok_and(|file| file.len() > limit as u64) {
        return Err(too_large(path, limit));
    }
    read_stream(std::fs::File::open(path), path, limit)
}

/// The same from any reader, which messages call `path`.
pub fn read_stream(
    reader: io::Result<impl Read>,
    path: &Path,
    limit: usize,
) -> Result<String, FileError> {
    let fault = |message: String, hint: &str| Diagnostic::new(message, hint).in_file(path, "");
    let mut bytes = Vec::new();
    reader
        .and_then(|reader| reader.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| {
            fault(
                format!("cannot read it: {error}"),
                "check the path and its permissions",
            )
        })?;
    if bytes.len() > limit {
        return Err(too_large(path, limit));
    }
    let encoding = Encoding::for_bom(&bytes).map_or(UTF_8, |(encoding, _)| encoding);
    // The mark stays in the text, since it breaks some of the files that are linted.
    let text = encoding
        .decode_without_bom_handling_and_without_replacement(&bytes)
        .map(String::from);
    text.ok_or_else(|| {
        fault(
            format!("it is not {} text", encoding.name()),
            "save it as UTF-8",
        )
    })
}

fn too_large(path: &Path, limit: usize) -> FileError {
    let message = format!("it is larger than the limit of {}", limits::size(limit));
    Diagnostic::new(message, "make it smaller").in_file(path, "")
}
