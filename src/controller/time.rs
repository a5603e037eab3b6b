//! Keeps the API server's time, and notices when this cluster's thread has lost some of its own.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tracing::info;

use super::Context;
use crate::cluster::{Backoff, Clock};
use crate::evidence::PULSE;

/// It is also read after each pause.
const READ_AGAIN: Duration = Duration::from_secs(60);
const RETRIES: Backoff = Backoff::millis(100, 1000);

pub(super) async fn follow_clock(context: Rc<Context>) {
    let mut resumptions = context.freshness.resumptions();
    let mut failures = 0;
    loop {
        let began = Instant::now();
        let Ok(clock) = Clock::of(&context.client).await else {
            failures += 1;
            sleep(RETRIES.after(failures)).await;
            continue;
        };
        failures = 0;
        context.clock.send_replace(clock);
        context.freshness.mark(|marks| marks.clock = Some(began));
        _ = timeout(READ_AGAIN, resumptions.wait_for(|at| *at > began)).await;
    }
}

pub(super) async fn notice_pauses(context: Rc<Context>) {
    let mut last = *context.freshness.resumptions().borrow();
    loop {
        let resumed = context.freshness.resumed();
        if resumed != last {
            info!("the process was paused; deciding again once the files and watches are current");
            last = resumed;
        }
        sleep(PULSE).await;
    }
}
