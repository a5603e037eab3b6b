//! Log lines on their way to a standard error that may block. tracing-appender's queue is bounded
//! in lines, not in bytes.

use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use prometheus::IntCounter;

use crate::text::limits;

/// How long the last lines may take at exit.
const LAST_LINES: Duration = Duration::from_secs(3);

/// Each write is one line, and is queued or dropped whole.
#[derive(Clone)]
pub(in crate::controller) struct LogQueue {
    lines: mpsc::Sender<Vec<u8>>,
    backlog: Arc<Backlog>,
}

struct Backlog {
    bytes: Mutex<usize>,
    shrunk: Condvar,
    dropped: IntCounter,
}

impl Backlog {
    fn bytes(&self) -> MutexGuard<'_, usize> {
        self.bytes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl LogQueue {
    pub(super) fn start(
        mut out: impl Write + Send + 'static,
        dropped: IntCounter,
    ) -> io::Result<Self> {
        let (lines, queued) = mpsc::channel::<Vec<u8>>();
        let backlog = Arc::new(Backlog {
            bytes: Mutex::new(0),
            shrunk: Condvar::new(),
            dropped,
        });
        let queue = Self {
            lines,
            backlog: backlog.clone(),
        };
        std::thread::Builder::new()
            .name("log".into())
            .spawn(move || {
                for line in queued {
                    if out.write_all(&line).is_err() {
                        backlog.dropped.inc();
                    }
                    *backlog.bytes() -= line.len();
                    backlog.shrunk.notify_all();
                }
            })?;
        Ok(queue)
    }

    pub(in crate::controller) fn push(&self, line: &[u8]) {
        let mut bytes = self.backlog.bytes();
        let has_room = *bytes + line.len() <= limits::LOG_BYTES;
        if has_room && self.lines.send(line.into()).is_ok() {
            *bytes += line.len();
        } else {
            self.backlog.dropped.inc();
        }
    }

    /// Waits for the queued lines to be written, but not for long.
    pub(in crate::controller) fn drain(&self) {
        drop(
            self.backlog
                .shrunk
                .wait_timeout_while(self.backlog.bytes(), LAST_LINES, |bytes| *bytes > 0),
        );
    }
}

impl Write for LogQueue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.push(line);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn behind_a_blocked_pipe_each_line_is_kept_whole_or_counted() {
        let ((reader, writer), dropped) = (
            io::pipe().unwrap(),
            IntCounter::new("dropped", "-").unwrap(),
        );
        let queue = LogQueue::start(writer, dropped.clone()).unwrap();
        let (line, fitting) = (format!("{:1023}\n", ""), limits::LOG_BYTES / 1024);
        (0..4 * fitting).for_each(|_| queue.push(line.as_bytes()));
        drop(queue);
        let kept = io::read_to_string(reader).unwrap();
        assert_eq!(
            kept.len(),
            line.len() * (4 * fitting - dropped.get() as usize)
        );
        assert!((limits::LOG_BYTES..=2 * limits::LOG_BYTES).contains(&kept.len()));
    }

    #[test]
    fn draining_waits_for_a_slow_reader() {
        struct Slow(mpsc::Sender<Vec<u8>>);
        impl Write for Slow {
            fn write(&mut self, line: &[u8]) -> io::Result<usize> {
                std::thread::sleep(Duration::from_millis(50));
                self.0
                    .send(line.into())
                    .map(|()| line.len())
                    .map_err(io::Error::other)
            }
            fn flush(&mut self) -> io::Result<()> {
                Ok(())
            }
        }
        let (out, written) = mpsc::channel();
        let queue = LogQueue::start(Slow(out), IntCounter::new("dropped", "-").unwrap()).unwrap();
        queue.push(b"last\n");
        queue.drain();
        assert_eq!(written.try_recv().unwrap(), b"last\n");
    }
}
