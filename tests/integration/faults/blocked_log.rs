//! A standard error that takes nothing stops nothing.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::process::Command;

use lab::{Cluster, Port, Process, Scratch};

use super::{sound, warden};

const O_NONBLOCK: i32 = 0o4000;
const DROPPED: &str = "\ncsr_warden_log_lines_dropped_total";

#[test]
fn a_blocked_standard_error_stops_nothing_and_a_working_one_loses_nothing() {
    let (cluster, scratch, port) = (Cluster::start(), Scratch::new(), Port::claim());
    let working = warden(&cluster).start();
    assert!(
        working
            .get("/metrics")
            .unwrap()
            .1
            .contains(&format!("{DROPPED} 0\n"))
    );
    assert!(
        working.terminate().success() && working.log().ends_with("stopped\n"),
        "{}",
        working.log()
    );

    let fifo = scratch.join("stderr");
    lab::run(Command::new("mkfifo").arg(&fifo), "");
    let start = || {
        let mut pipe = OpenOptions::new()
            .read(true)
            .write(true)
            .custom_flags(O_NONBLOCK)
            .open(&fifo)
            .unwrap();
        while pipe.write(b"\n").is_ok() {}
        let mut command = lab::isolated("sh");
        command
            .args(["-c", r#"exec "$@" 2>"$0""#])
            .arg(&fifo)
            .env("KUBECONFIG", cluster.kubeconfig());
        command.args([
            crate::BINARY,
            "run",
            "--listen",
            &port.address(),
            "--policy",
        ]);
        let process = Process::spawn(
            "csr-warden",
            command.arg(working.volume().join("policy.yaml")),
        );
        cluster.expect_approved(&cluster.submit(&sound(0)));
        (pipe, process)
    };
    let (_pipe, blocked) = start();
    assert!(blocked.terminate().success());

    drop(_pipe);
    let (pipe, broken) = start();
    drop(pipe);
    broken.wait_while_running("dropped lines", || {
        let page = lab::http()
            .get(format!("http://{}/metrics", port.address()))
            .send()
            .ok()?
            .text()
            .ok()?;
        (page.contains(DROPPED) && !page.contains(&format!("{DROPPED} 0\n"))).then_some(())
    });
}
