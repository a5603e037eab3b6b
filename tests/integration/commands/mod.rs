//! `check`, `validate` and `schema`, through the binary.

mod check;
mod mistakes;
mod schema;
mod validate;

use std::io::Write;
use std::process::{Command, Stdio};

use lab::{Scratch, Value};

pub(crate) const POLICY: &str = "version: 1\nsources: {rack: {file: {path: machines.yaml}}}\n";

/// A folder with `policy.yaml` and `machines.yaml`, where commands run.
pub(crate) struct Desk(pub Scratch);

#[derive(Debug)]
pub(crate) struct Ran {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Desk {
    pub(crate) fn new() -> Self {
        let machines =
            "machines: [{name: ant, addresses: [192.0.2.1]}, {name: bee, addresses: [192.0.2.2]}]";
        Self(Scratch::new())
            .with("policy.yaml", POLICY)
            .with("machines.yaml", machines)
    }

    pub(crate) fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.0.write(name, content);
        self
    }

    pub(crate) fn run(&self, args: &str) -> Ran {
        self.pipe("", args)
    }

    pub(crate) fn pipe(&self, input: &str, args: &str) -> Ran {
        self.start(lab::isolated(crate::BINARY).args(args.split(' ')), input)
    }

    pub(crate) fn start(&self, command: &mut Command, input: &str) -> Ran {
        for name in ["NO_COLOR", "CLICOLOR", "CLICOLOR_FORCE", "COLUMNS"] {
            command.env_remove(name);
        }
        command
            .current_dir(self.0.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(input.as_bytes())
            .unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran {
            status: output.status.code(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }
}

impl Ran {
    /// Asserts the exit status, and words on either stream.
    #[track_caller]
    pub(crate) fn expect(&self, status: i32, words: &[&str]) -> &Self {
        let said = words
            .iter()
            .all(|word| self.out.contains(word) || self.err.contains(word));
        assert!(
            self.status == Some(status) && said,
            "wanted {status} and {words:?}, got {self:#?}"
        );
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{self:#?}"))
    }
}
