use std::fmt;
use std::path::{Path, PathBuf};

use super::{BadValue, printable};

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

    /// Names the file, and takes the faulty line from its text.
    pub fn in_file(self, path: &Path, text: &str) -> FileError {
        let line = self
            .line
            .checked_sub(1)
            .and_then(|index| text.trim_start_matches('\u{feff}').lines().nth(index));
        let snippet = line.map(|line| {
            let skipped = self.column.saturating_sub(100);
            let part =
                |chars| printable(&line.chars().skip(skipped).take(chars).collect::<String>());
            (
                part(160),
                part(self.column.saturating_sub(skipped + 1))
                    .chars()
                    .count(),
            )
        });
        FileError {
            path: path.into(),
            diagnostic: Box::new(self),
            snippet,
        }
    }
}

impl From<BadValue> for Diagnostic {
    fn from(bad: BadValue) -> Self {
        Self::new(bad.problem, bad.hint)
    }
}

/// Gives a type its `FromStr`, and makes it readable from a file, where a bad value becomes a [`Diagnostic`].
macro_rules! parsed {
    ($name:ty, $parse:expr) => {
        impl std::str::FromStr for $name {
            type Err = $crate::text::BadValue;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let parse: fn(&str) -> Result<Self, Self::Err> = $parse;
                parse(text)
            }
        }
        $crate::text::from_text!($name);
    };
}
pub(crate) use parsed;

/// A [`Diagnostic`] with its file. It displays on several lines; [`FileError::line`] gives one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileError {
    pub path: PathBuf,
    pub diagnostic: Box<Diagnostic>,
    /// The faulty line, and how far into it the fault is.
    snippet: Option<(String, usize)>,
}

impl FileError {
    pub fn line(&self) -> String {
        format!("{}; {}", self.headline(), printable(&self.diagnostic.hint))
    }

    /// The faulty line, printable and clipped.
    pub fn snippet(&self) -> Option<&str> {
        self.snippet.as_ref().map(|(text, _)| text.as_str())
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
        if let Some((text, indent)) = &self.snippet {
            writeln!(f, "{:>6} | {text}", self.diagnostic.line)?;
            if self.diagnostic.column > 0 {
                writeln!(f, "{:>6} | {:indent$}^", "", "")?;
            }
        }
        write!(f, "  hint: {}", printable(&self.diagnostic.hint))
    }
}

impl std::error::Error for FileError {}
