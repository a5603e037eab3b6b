//! `check`, which asks the sources once and needs no API server.

use std::process::Command;

use lab::{Csr, Scratch, Value, json};

use crate::BINARY;

pub(crate) struct Check {
    command: Command,
    scratch: Scratch,
    objects: Vec<Value>,
}

impl Check {
    pub(crate) fn new(policy: &str) -> Self {
        let scratch = Scratch::new();
        let mut command = lab::isolated(BINARY);
        command
            .args(["check", "-o", "json", "--policy"])
            .arg(scratch.write("policy.yaml", policy));
        command.arg(scratch.join("dump.json"));
        Self {
            command,
            scratch,
            objects: Vec::new(),
        }
    }

    pub(crate) fn env(mut self, variables: &[(&str, &str)]) -> Self {
        self.command.envs(variables.iter().copied());
        self
    }

    /// A file beside the policy.
    pub(crate) fn file(self, name: &str, text: &str) -> Self {
        self.scratch.write(name, text);
        self
    }

    /// What the cluster holds.
    pub(crate) fn objects(self, objects: impl Into<Vec<Value>>) -> Self {
        Self {
            objects: objects.into(),
            ..self
        }
    }

    /// Asserts each CSR's reason, and returns all that the command printed.
    #[track_caller]
    pub(crate) fn expect(&mut self, cases: &[(Csr, &str)]) -> String {
        let requests = cases.iter().map(|(csr, _)| csr.object());
        let items: Vec<_> = self.objects.iter().cloned().chain(requests).collect();
        self.scratch.write(
            "dump.json",
            json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string(),
        );
        let output = self.command.output().unwrap();
        let log = String::from_utf8_lossy(&output.stderr);
        let results: Vec<Value> =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{log}"));
        let text = |result: &Value, key: &str| result[key].as_str().unwrap().to_owned();
        let printed = results.iter().fold(log.to_string(), |all, result| {
            all + &text(result, "message") + "\n"
        });
        let reasons: Vec<_> = results
            .iter()
            .map(|result| text(result, "reason"))
            .collect();
        assert_eq!(
            reasons,
            cases.iter().map(|(_, reason)| *reason).collect::<Vec<_>>(),
            "{printed}"
        );
        printed
    }
}
