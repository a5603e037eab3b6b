//! One line that says what a command is waiting for.

use std::io::{IsTerminal, Write, stderr};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(200);
const PIPED_TICK: Duration = Duration::from_secs(3);

/// On a terminal, shows `step` and its age until `work` ends, and then wipes the line.
pub(super) async fn during<T>(step: &str, work: impl Future<Output = T>) -> T {
    showing(|| step.into(), work).await
}

/// The same for a step that counts. In a pipe, a long one gets a line now and then.
pub(super) async fn counting<T>(step: impl Fn() -> String, work: impl Future<Output = T>) -> T {
    if stderr().is_terminal() {
        return showing(step, work).await;
    }
    let say = async {
        loop {
            tokio::time::sleep(PIPED_TICK).await;
            _ = writeln!(stderr(), "{}", step());
        }
    };
    tokio::select! { never = say => never, done = work => done }
}

async fn showing<T>(step: impl Fn() -> String, work: impl Future<Output = T>) -> T {
    if !stderr().is_terminal() {
        return work.await;
    }
    let started = Instant::now();
    let mut width = 0;
    let draw = async {
        loop {
            let line = format!("{}... {:.1}s", step(), started.elapsed().as_secs_f32());
            width = line.len();
            _ = write!(stderr(), "\r{line}");
            tokio::time::sleep(TICK).await;
        }
    };
    let done = tokio::select! { biased; never = draw => never, done = work => done };
    _ = write!(stderr(), "\r{:width$}\r", "");
    done
}
