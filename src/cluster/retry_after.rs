//! Honours `Retry-After`. As in client-go, it counts on a 429 or a 5xx, and a read is tried ten
//! more times. A write is left to its caller, who retries with fresh evidence and under its lease.

use std::cell::{Cell, OnceCell};
use std::time::Duration;

use http::{Method, Request, Response, StatusCode};
use kube::client::Body;
use tokio::time::{Instant, sleep, timeout_at};

const RETRIES: usize = 10;
pub(super) const LONGEST: Duration = Duration::from_secs(30);
/// A watch that waits here still counts as up, so no new wait begins after this long.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Default)]
struct Asked {
    waited: Duration,
    /// What the last reply asked for, if that is left to the caller.
    owed: Duration,
}

tokio::task_local! {
    /// kube's errors carry no headers, but it polls a reply in the caller's task.
    static ASKED: Cell<Asked>;
    /// Whom the call went to, which a `kube::Client` does not say.
    static SERVER: OnceCell<String>;
}

#[derive(Debug, thiserror::Error)]
#[error("the API server{} did not answer in time", .server.as_ref().map_or(String::new(), |server| format!(" at {server}")))]
pub(super) struct TimedOut {
    /// `None` if the call was still waiting for its turn.
    server: Option<String>,
}

pub(super) async fn send<F: Future<Output = kube::Result<Response<Body>>>>(
    server: String,
    mut request: Request<Body>,
    send_once: impl Fn(Request<Body>) -> F,
) -> kube::Result<Response<Body>> {
    _ = SERVER.try_with(|called| called.set(server));
    let mut retries = 0;
    let mut waited = Duration::ZERO;
    loop {
        let may_retry = request.method() == Method::GET && retries < RETRIES && waited < PATIENCE;
        let (head, body) = request.into_parts();
        let again = may_retry.then(|| Request::from_parts(head.clone(), Body::empty()));
        let reply = send_once(Request::from_parts(head, body)).await?;
        let Some(pause) = pause(&reply) else {
            return Ok(reply);
        };
        let Some(again) = again else {
            _ = ASKED.try_with(|asked| {
                asked.update(|so_far| Asked {
                    owed: pause,
                    ..so_far
                })
            });
            return Ok(reply);
        };
        drop(reply);
        _ = ASKED.try_with(|asked| {
            asked.update(|so_far| Asked {
                waited: so_far.waited + pause,
                ..so_far
            })
        });
        sleep(pause).await;
        request = again;
        retries += 1;
        waited += pause;
    }
}

fn pause(reply: &Response<Body>) -> Option<Duration> {
    let counts =
        reply.status() == StatusCode::TOO_MANY_REQUESTS || reply.status().is_server_error();
    let seconds = reply
        .headers()
        .get(http::header::RETRY_AFTER)
        .filter(|_| counts)?
        .to_str()
        .ok()?;
    Some(Duration::from_secs(seconds.parse().ok()?).min(LONGEST))
}

/// A call's outcome and the pause that it still owes, unless it takes longer than `limit`, its
/// waits aside.
pub(super) async fn within<T>(
    limit: Duration,
    call: impl Future<Output = T>,
) -> Result<(T, Duration), TimedOut> {
    let end = Instant::now() + limit;
    let mut call = Box::pin(call);
    let timed = async move {
        loop {
            let waited = ASKED.with(Cell::get).waited;
            match (
                timeout_at(end + waited, &mut call).await,
                ASKED.with(Cell::get),
            ) {
                (Ok(outcome), asked) => return Ok((outcome, asked.owed)),
                (Err(_), asked) if asked.waited == waited => {
                    let server = SERVER.with(|server| server.get().cloned());
                    return Err(TimedOut { server });
                }
                (Err(_), _) => {}
            }
        }
    };
    SERVER
        .scope(OnceCell::new(), ASKED.scope(Cell::default(), timed))
        .await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_call_that_times_out_names_its_server() {
        let request = Request::new(Body::empty());
        let silent = send("192.0.2.1:6443".into(), request, |_| std::future::pending());
        let error = within(Duration::ZERO, silent).await.err().unwrap();
        assert_eq!(
            error.to_string(),
            "the API server at 192.0.2.1:6443 did not answer in time"
        );
    }
}
