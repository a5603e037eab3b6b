//! What is wrong with a file, with the place and the faulty line.

use std::fmt;
use std::path::{Path, PathBuf};

use super::{BadValue, NO_TOKEN, mask_tokens, printable};

/// A long line is shown from at most so many characters before the fault.
const SNIPPET_LEAD_CHARS: usize = 100;
const SNIPPET_CHARS: usize = 160;

/// What is wrong with a text, where, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub message: String,
    pub hint: String,
    /// From 1; 0 when the fault is the whole file's.
    pub line: usize,
    /// In characters from 1; 0 when the fault is the whole line's.
    pub column: usize,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            hint: hint.into(),
            line: 0,
            column: 0,
        }
    }

    pub fn on_line(self, line: usize) -> Self {
        Self { line, ..self }
    }

    pub fn at(self, place: serde_saphyr::Location) -> Self {
        Self {
            line: place.line() as usize,
            column: place.column() as usize,
            ..self
        }
    }

    /// Names the file, and takes the faulty line from its text. A bootstrap token in either is masked.
    pub fn in_file(mut self, path: &Path, text: &str) -> FileError {
        self.message = mask_tokens(&self.message);
        let snippet = self
            .snippet(text)
            .filter(|_| !self.message.contains(NO_TOKEN));
        FileError {
            path: path.into(),
            diagnostic: Box::new(self),
            snippet,
        }
    }

    fn snippet(&self, text: &str) -> Option<Snippet> {
        let mut lines = text.trim_start_matches('\u{feff}').lines();
        let line = mask_tokens(lines.nth(self.line.checked_sub(1)?)?);
        let skipped = self.column.saturating_sub(SNIPPET_LEAD_CHARS);
        let shown = |chars| printable(&line.chars().skip(skipped).take(chars).collect::<String>());
        let before_fault = shown(self.column.saturating_sub(skipped + 1));
        Some(Snippet {
            text: shown(SNIPPET_CHARS),
            indent: before_fault.chars().count(),
        })
    }
}

impl From<BadValue> for Diagnostic {
    fn from(bad: BadValue) -> Self {
        Self::new(bad.problem, bad.hint)
    }
}

/// A [`Diagnostic`] with its file. It displays on several lines; [`FileError::line`] gives one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileError {
    pub path: PathBuf,
    pub diagnostic: Box<Diagnostic>,
    snippet: Option<Snippet>,
}

/// The faulty line, printable and clipped.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Snippet {
    text: String,
    /// How many of its characters stand before the fault.
    indent: usize,
}

impl FileError {
    pub fn line(&self) -> String {
        format!("{}; {}", self.headline(), printable(&self.diagnostic.hint))
    }

    /// The faulty line, printable and clipped.
    pub fn snippet(&self) -> Option<&str> {
        self.snippet.as_ref().map(|snippet| snippet.text.as_str())
    }

    fn headline(&self) -> String {
        let Diagnostic {
            message,
            line,
            column,
            ..
        } = &*self.diagnostic;
        let place = match (line, column) {
            (0, _) => String::new(),
            (_, 0) => format!(", line {line}"),
            _ => format!(", line {line}, column {column}"),
        };
        printable(&format!("{}{place}: {message}", self.path.display()))
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.headline())?;
        if let Some(Snippet { text, indent }) = &self.snippet {
            writeln!(f, "{:>6} | {text}", self.diagnostic.line)?;
            if self.diagnostic.column > 0 {
                writeln!(f, "{:>6} | {:indent$}^", "", "")?;
            }
        }
        write!(f, "  hint: {}", printable(&self.diagnostic.hint))
    }
}

impl std::error::Error for FileError {}
