//! A wall clock that is wrong, by libfaketime.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::process::Scratch;
use crate::tools::tool;

/// The time of day for the programs that are given it. Their monotonic clock stays true.
pub struct WallClock {
    /// `faketime` forks, so a program run through it would get no signals. This one only lends its environment,
    /// and frees the shared memory, which a killed program would leave behind, when its input ends.
    lender: Child,
    lent: Vec<String>,
    scratch: Scratch,
}

impl WallClock {
    /// `ahead` is in seconds, and negative for a clock that is behind.
    pub fn new(ahead: i32) -> Self {
        let mut command = Command::new(tool("faketime"));
        command.args([
            "-m",
            "-f",
            "+0",
            "sh",
            "-c",
            "printenv LD_PRELOAD FAKETIME_SHARED; read -r _; true",
        ]);
        let mut lender = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lent = BufReader::new(lender.stdout.take().unwrap())
            .lines()
            .take(2)
            .map(Result::unwrap)
            .collect();
        let clock = Self {
            lender,
            lent,
            scratch: Scratch::new(),
        };
        clock.set(ahead);
        clock
    }

    /// Steps the clock. A running program sees that within two seconds.
    pub fn set(&self, ahead: i32) {
        fs::rename(
            self.scratch.write("next", format!("{ahead:+}\n")),
            self.scratch.join("offset"),
        )
        .unwrap();
    }

    pub(crate) fn give_to(&self, command: &mut Command) {
        command
            .env("LD_PRELOAD", &self.lent[0])
            .env("FAKETIME_SHARED", &self.lent[1]);
        command.env("FAKETIME_TIMESTAMP_FILE", self.scratch.join("offset"));
        command.envs(
            [
                "FAKETIME_CACHE_DURATION",
                "FAKETIME_DONT_FAKE_MONOTONIC",
                "NO_FAKE_STAT",
            ]
            .map(|name| (name, "1")),
        );
    }
}

impl Drop for WallClock {
    fn drop(&mut self) {
        // Waiting closes its input.
        let _ = self.lender.wait();
    }
}
