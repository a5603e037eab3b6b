//! Reads a text file of bounded size.

use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use crate::text::{Diagnostic, FileError, limits};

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
    let read = reader.and_then(|reader| reader.take(limit as u64 + 1).read_to_end(&mut bytes));
    if let Err(error) = read {
        let message = format!("cannot read it: {error}");
        return Err(fault(message, "check the path and its permissions"));
    }
    if bytes.len() > limit {
        return Err(too_large(path, limit));
    }
    let encoding = Encoding::for_bom(&bytes).map_or(UTF_8, |(encoding, _)| encoding);
    // A byte order mark stays in the text, since `kubelet lint` must see it.
    match encoding.decode_without_bom_handling_and_without_replacement(&bytes) {
        Some(text) => Ok(text.into()),
        None => {
            let message = format!("it is not {} text", encoding.name());
            Err(fault(message, "save it as UTF-8"))
        }
    }
}

fn too_large(path: &Path, limit: usize) -> FileError {
    let message = format!("it is larger than the limit of {}", limits::size(limit));
    Diagnostic::new(message, "make it smaller").in_file(path, "")
}
