//! Token files. One is read for each list, so that a rotated token needs no restart.

use std::io;
use std::path::{Path, PathBuf};

use tokio::io::AsyncReadExt;

use crate::text::limits::{TOKEN_BYTES, size};

/// `key` is the setting that names the file.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TokenError {
    #[error("cannot read {key} {}: {error}", .path.display())]
    Unreadable {
        key: &'static str,
        path: PathBuf,
        error: io::Error,
    },
    #[error("{key} {} {problem}", .path.display())]
    Invalid {
        key: &'static str,
        path: PathBuf,
        problem: BadToken,
    },
}

/// None of these shows what the file holds.
#[derive(Debug, thiserror::Error)]
pub(crate) enum BadToken {
    #[error("is over the limit of {}", size(TOKEN_BYTES))]
    TooLarge,
    #[error("is not UTF-8; save it as UTF-8")]
    NotUtf8,
    #[error("is empty")]
    Empty,
    #[error("must hold the token alone, on one line")]
    NotAlone,
}

pub(crate) async fn read(path: &Path) -> Result<String, TokenError> {
    read_as("tokenFile", path).await
}

/// `key` is the setting that names the file.
pub(crate) async fn read_as(key: &'static str, path: &Path) -> Result<String, TokenError> {
    let path = path.to_owned();
    match read_bounded(&path).await {
        Ok(bytes) => parse(&bytes).map_err(|problem| TokenError::Invalid { key, path, problem }),
        Err(error) => Err(TokenError::Unreadable { key, path, error }),
    }
}

/// Reads one byte past the limit, which shows that a file is over it.
async fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    let file = tokio::fs::File::open(path).await?;
    let mut bytes = Vec::new();
    file.take(TOKEN_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .await?;
    Ok(bytes)
}

fn parse(bytes: &[u8]) -> Result<String, BadToken> {
    if bytes.len() > TOKEN_BYTES {
        return Err(BadToken::TooLarge);
    }
    let text = str::from_utf8(bytes).map_err(|_| BadToken::NotUtf8)?;
    let token = text.trim_start_matches('\u{feff}').trim();
    if token.is_empty() {
        return Err(BadToken::Empty);
    }
    if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(BadToken::NotAlone);
    }
    Ok(token.into())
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
        assert_eq!(parse(b"\n").unwrap_err().to_string(), "is empty");
        assert_eq!(
            parse(b"Bearer abc").unwrap_err().to_string(),
            "must hold the token alone, on one line"
        );
        assert_eq!(
            parse(b"\xff\xfea\0").unwrap_err().to_string(),
            "is not UTF-8; save it as UTF-8"
        );
        assert_eq!(
            parse(&[b'a'; TOKEN_BYTES + 1]).unwrap_err().to_string(),
            "is over the limit of 16 KiB"
        );
    }
}
