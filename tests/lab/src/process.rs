//! Child processes and scratch folders that do not outlive their owner.

use std::ffi::OsStr;
use std::fs;
use std::io::{Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;

use tempfile::TempDir;

use crate::wait::{until, wait_for};

/// A shell that runs a command if this process dies without unwinding, as on Ctrl-C or `kill -9`.
///
/// It blocks on a pipe whose other end closes only with this process.
pub(crate) struct LastWill(Child);

impl LastWill {
    pub(crate) fn new(script: &str, argument: impl AsRef<OsStr>) -> Self {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &format!("read -r _; {script}"), "sh"])
            .arg(argument)
            .process_group(0);
        Self(
            shell
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        )
    }
}

impl Drop for LastWill {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A temporary folder.
pub struct Scratch {
    dir: TempDir,
    _will: LastWill,
}

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}

impl Scratch {
    pub fn new() -> Self {
        let dir = tempfile::Builder::new()
            .prefix("csr-warden-lab-")
            .tempdir()
            .unwrap();
        // The pause lets the processes that write here die first.
        Self {
            _will: LastWill::new(r#"sleep 1; rm -rf "$1""#, dir.path()),
            dir,
        }
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }

    /// Writes a file, with any folders that it needs, and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }
}

/// A running program whose standard output and error go to one log.
pub struct Process {
    name: String,
    pid: u32,
    child: Mutex<(Child, Option<LastWill>)>,
    scratch: Scratch,
}

impl Process {
    #[track_caller]
    pub fn spawn(name: &str, command: &mut Command) -> Self {
        let scratch = Scratch::new();
        let log = fs::File::create(scratch.join("log")).unwrap();
        command
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        let child = command
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        let pid = child.id();
        let will = LastWill::new(r#"kill -9 "$1""#, pid.to_string());
        Self {
            name: name.into(),
            pid,
            child: Mutex::new((child, Some(will))),
            scratch,
        }
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Its peak resident size.
    pub fn peak_mib(&self) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid)).unwrap();
        let kib = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        kib.unwrap().trim().parse::<usize>().unwrap() / 1024
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.scratch.join("log")).unwrap_or_default())
            .into_owned()
    }

    /// Waits for a log line that contains `text`, and returns it.
    #[track_caller]
    pub fn wait_log(&self, text: &str) -> String {
        self.wait_while_running(&format!("{text:?} in the log"), || {
            self.log()
                .split_inclusive('\n')
                .find(|l| l.ends_with('\n') && l.contains(text))
                .map(Into::into)
        })
    }

    /// Like [`wait_for`], but fails at once if the process ends.
    #[track_caller]
    pub fn wait_while_running<T>(&self, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
        wait_for(&format!("{what} of {}", self.name), || {
            let status = self.exit_status();
            probe().or_else(|| {
                status.map(|status| panic!("{} ended ({status}) before {what}", self.name))
            })
        })
    }

    /// How the process ended, or `None` while it runs.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        let mut guard = self.child.lock().unwrap();
        let status = guard.0.try_wait().unwrap();
        if status.is_some() {
            // The process ID may now be given to another program.
            guard.1 = None;
        }
        status
    }

    #[track_caller]
    pub fn wait_exit(&self) -> ExitStatus {
        wait_for(&format!("{} to end", self.name), || self.exit_status())
    }

    /// Sends a signal by name, such as `HUP`, `STOP` or `CONT`.
    #[track_caller]
    pub fn signal(&self, signal: &str) {
        assert_eq!(self.exit_status(), None, "{} has already ended", self.name);
        run(
            Command::new("sh").args(["-c", &format!("kill -{signal} {}", self.pid)]),
            "",
        );
    }

    /// Sends SIGTERM and waits for the end.
    #[track_caller]
    pub fn terminate(&self) -> ExitStatus {
        self.signal("TERM");
        self.wait_exit()
    }

    /// Sends SIGKILL and waits for the end.
    pub fn kill(&self) {
        let _ = self.child.lock().unwrap().0.kill();
        until("a killed process to end", || self.exit_status().is_some());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Ok((child, will)) = self.child.get_mut() {
            *will = None;
            let _ = child.kill();
            let _ = child.wait();
        }
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let shown = if self.name == "csr-warden" { 80 } else { 15 };
            let tail = lines[lines.len().saturating_sub(shown)..].join("\n");
            eprintln!("---- end of the log of {} ----\n{tail}", self.name);
        }
    }
}

/// Runs a command to its end with `input` on standard input, and returns its standard output.
/// Panics, with all that it printed, unless it succeeds.
#[track_caller]
pub fn run(command: &mut Command, input: &str) -> String {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_bytes()).unwrap();
    stdin.rewind().unwrap();
    let output = command
        .stdin(stdin)
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success(),
        "{command:?}: {}\n{stdout}{stderr}",
        output.status
    );
    stdout
}

/// Runs a command that may fail, and returns its standard error if it does.
pub(crate) fn attempt(command: &mut Command) -> Result<(), String> {
    let output = command
        .output()
        .map_err(|error| format!("{command:?}: {error}"))?;
    output
        .status
        .success()
        .then_some(())
        .ok_or_else(|| String::from_utf8_lossy(&output.stderr).trim().into())
}

/// A command for a program that must reach loopback only, and so has no use for a proxy.
pub(crate) fn local(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().to_lowercase().ends_with("_proxy") {
            command.env_remove(name);
        }
    }
    command
}
