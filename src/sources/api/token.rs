//! Token files. One is read for each list, so that a rotated token needs no restart.

use std::path::Path;

use tokio::io::AsyncReadExt;

use crate::text::limits::{TOKEN_BYTES, size};

pub async fn read(path: &Path) -> Result<String, String> {
    read_as("tokenFile", path).await
}

/// `key` is the setting that names the file.
pub async fn read_as(key: &str, path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let load = async {
        tokio::fs::File::open(path)
            .await?
            .take(TOKEN_BYTES as u64 + 1)
            .read_to_end(&mut bytes)
            .await
    };
    load.await
        .map_err(|error| format!("cannot read {key} {}: {error}", path.display()))?;
    parse(&bytes).map_err(|problem| format!("{key} {} {problem}", path.display()))
}

fn parse(bytes: &[u8]) -> Result<String, String> {
    if bytes.len() > TOKEN_BYTES {
        return Err(format!("is over the limit of {}", size(TOKEN_BYTES)));
    }
    let text = str::from_utf8(bytes).map_err(|_| "is not UTF-8; save it as UTF-8")?;
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Err("is empty".into()),
        token if token.bytes().all(|b| b.is_ascii_graphic()) => Ok(token.into()),
        _ => Err("must hold the token alone, on one line".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_an_editor_adds_is_dropped() {
        for text in ["abc", "abc\n", "\u{feff}abc\r\n", "\n abc \n\n"] {
            assert_eq!(parse(text.as_bytes()).unwrap(), "abc");
        }
    }

    #[test]
    fn anything_else_is_refused_without_being_shown() {
        assert_eq!(parse(b"\n").unwrap_err(), "is empty");
        assert_eq!(
            parse(b"Bearer abc").unwrap_err(),
            "must hold the token alone, on one line"
        );
        assert_eq!(
            parse(b"\xff\xfea\0").unwrap_err(),
            "is not UTF-8; save it as UTF-8"
        );
        assert_eq!(
            parse(&[b'a'; TOKEN_BYTES + 1]).unwrap_err(),
            "is over the limit of 16 KiB"
        );
    }
}
